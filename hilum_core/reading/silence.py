"""Keeps the parsers' logs and warnings, which quote tag values, inside the reading thread.

`warnings.catch_warnings` is not thread-safe, and pydicom's switches are global. These filters
match only while the current thread is reading, so the rest of the program is left as it was.
"""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_reading = ContextVar("reading", default=False)
_filters_lock = threading.Lock()

# A logger's filter does not cover its children, so each is named.
_LOGGERS = (
    "pydicom",
    "pydicom.pixels.decoders.base",
    "pydicom.pixels.utils",
    "imagecodecs",
    "PIL.Image",
    "PIL.PngImagePlugin",
    "PIL.TiffImagePlugin",
)
for _name in _LOGGERS:
    logging.getLogger(_name).addFilter(lambda _: not _reading.get())


class _MatchesWhileReading(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _reading.get()


class _RaisedWhileReadingWarning(Warning, metaclass=_MatchesWhileReading):
    """As a filter's category: any warning of a thread that is reading, and no other."""


@contextmanager
def silenced() -> Iterator[None]:
    """Drop this thread's warnings, and its log records from the parsers."""
    with _filters_lock:
        if not warnings.filters or warnings.filters[0][2] is not _RaisedWhileReadingWarning:
            warnings.simplefilter("ignore", _RaisedWhileReadingWarning)
    token = _reading.set(True)
    try:
        yield
    finally:
        _reading.reset(token)
