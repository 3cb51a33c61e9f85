"""The object store: named bytes, kept in groups that are made and erased as a whole."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_UNFINISHED = ".unfinished-"
_SYNCS_AT_ONCE = 16


class ObjectStore:
    """A private folder for each group. A write is on disk when it returns, or has no effect."""

    def __init__(self, root: Path) -> None:
        root.mkdir(mode=0o700, exist_ok=True)
        self._root = root

    def adopt(self, group: str, files: Mapping[str, Path]) -> None:
        """Make a group by moving files in, without a copy. They must be on the same file system."""
        folder = self._unfinished()
        folder.mkdir(mode=0o700)
        try:
            for name, path in files.items():
                path.chmod(0o600)
                path.rename(folder / _plain(name))
            folder = folder.rename(self._root / _plain(group))
            # Syncs that wait together share the file system's journal commits.
            with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
                list(pool.map(_sync, [*folder.iterdir(), folder, self._root]))
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def put(self, group: str, name: str, data: bytes) -> None:
        """Add or replace an object. An erased group stays erased: `FileNotFoundError`."""
        target, draft = self.path(group, name), self._unfinished()
        try:
            draft.touch(mode=0o600)
            draft.write_bytes(data)
            _sync(draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        _sync(target.parent)

    def path(self, group: str, name: str) -> Path:
        """Where an object can be read."""
        return self._root / _plain(group) / _plain(name)

    def erase(self, group: str) -> None:
        """Remove a group, if it exists."""
        try:
            # Renamed first, so that a writer cannot add to it while it is being emptied.
            doomed = (self._root / _plain(group)).rename(self._unfinished())
        except FileNotFoundError:
            return
        shutil.rmtree(doomed)

    def groups(self) -> Iterator[str]:
        """Every group's name."""
        return (path.name for path in self._root.iterdir() if not path.name.startswith("."))

    def sweep(self) -> None:
        """Remove what interrupted writers left. Nothing else may be writing."""
        for path in self._root.glob(f"{_UNFINISHED}*"):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    def _unfinished(self) -> Path:
        return self._root / f"{_UNFINISHED}{uuid.uuid4().hex}"


def _plain(name: str) -> str:
    if not name or name.startswith(".") or Path(name).name != name:
        raise ValueError("A group's or an object's name is one plain path component.")
    return name


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
