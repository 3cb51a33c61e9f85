"""Requests that wait for a study's report. This only wakes them: the row is the truth."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Waiters:
    """Coroutines listen, and any thread may announce."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[asyncio.Event, tuple[str, asyncio.AbstractEventLoop]] = {}

    @contextmanager
    def listen(self, study_id: str) -> Iterator[asyncio.Event]:
        """An event that is set when the study is finished or erased."""
        event = asyncio.Event()
        with self._lock:
            self._waiting[event] = study_id, asyncio.get_running_loop()
        try:
            yield event
        finally:
            with self._lock:
                del self._waiting[event]

    def announce(self, study_id: str) -> None:
        """Wake whoever listens for this study."""
        with self._lock:
            for event, (awaited, loop) in self._waiting.items():
                if awaited == study_id:
                    loop.call_soon_threadsafe(event.set)
