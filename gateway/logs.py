"""The server's log, which holds no patient data."""

import logging
import traceback
import warnings
from pathlib import Path

# Other libraries quote what they read: pydicom logs tag values, and uvicorn's access log queries.
_TRUSTED = ("gateway", "services", "hilum_core", "uvicorn.error")


def describe(error: BaseException) -> str:
    """An exception's type and place in the code. Its message may quote a patient's data."""
    frames = reversed(traceback.extract_tb(error.__traceback__)[-6:])
    places = (f"{Path(*Path(f.filename).parts[-2:])}:{f.lineno} in {f.name}" for f in frames)
    described = f"{type(error).__name__} at {' < '.join(places)}"
    return f"{described}, caused by {describe(error.__cause__)}" if error.__cause__ else described


def configure() -> None:
    """Log to standard error, from the sources that are known to be safe."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger().handlers = [logging.NullHandler()]
    for name in _TRUSTED:
        logging.getLogger(name).handlers = [handler]
        logging.getLogger(name).setLevel(logging.INFO)
    warnings.showwarning = _show_warning


def _show_warning(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: object = None,
    line: str | None = None,
) -> None:
    logging.getLogger(__name__).warning(
        "%s at %s:%d", category.__name__, Path(filename).name, lineno
    )
