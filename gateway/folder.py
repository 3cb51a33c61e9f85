"""The data folder: what lies where, who holds it, and whether there is room."""

import errno
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hilum_core.errors import HilumError

MB = 1 << 20
_UPLOAD = "hilum-upload-"


class DataFolder:
    """All of the embedded topology's state. Whatever Hilum makes in it is private to its owner."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "hilum.db"
        self.objects = root / "objects"
        self._incoming = root / "incoming"
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._incoming.mkdir(mode=0o700, exist_ok=True)
            # SQLite gives its journal files the database's mode.
            if not self.database.exists():
                self._refuse_orphans()
                self.database.touch(mode=0o600)
        except OSError as error:
            raise HilumError(
                f"Cannot use {root} as the data folder: {error.strerror}. Set HILUM_DATA_DIR.",
                code="data_folder_unusable",
            ) from error

    def _refuse_orphans(self) -> None:
        """With a new database, the sweep at the start would erase every stored study."""
        if any(self.objects.glob("*/*")):
            raise HilumError(
                f"{self.root} holds studies, but no {self.database.name}. "
                "Restore the database, or move the objects folder away.",
                code="database_missing",
            )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other servers out. The system lets go of the lock when the process dies."""
        lock = FileLock(self.root / "server.lock", mode=0o600, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise HilumError(
                f"Another server is using {self.root}. Stop it, or set HILUM_DATA_DIR.",
                code="data_folder_in_use",
            ) from None
        try:
            yield
        finally:
            lock.release()

    def new_scratch(self) -> Path:
        """An empty folder for one upload, on the object store's file system."""
        return Path(tempfile.mkdtemp(prefix=_UPLOAD, dir=self._incoming))

    def sweep(self) -> None:
        """Remove the uploads that a stopped server left."""
        for scratch in self._incoming.glob(f"{_UPLOAD}*"):
            shutil.rmtree(scratch)

    def free_bytes(self) -> int:
        """The room left on the folder's disk."""
        return shutil.disk_usage(self.root).free


def is_disk_full(error: BaseException | None) -> bool:
    """Whether this error, or one that caused it, is a file's or SQLite's want of room."""
    if error is None:
        return False
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return True
    return is_disk_full(error.__cause__)
