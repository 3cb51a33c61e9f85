"""Whether there is room for one more upload, decided before its body is read."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from gateway.api.problems import RefusalError
from gateway.desk import Desk


class Admission:
    """Counts uploads under way with the queue, so that a burst cannot overfill it."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._uploads = 0

    @asynccontextmanager
    async def place(self) -> AsyncIterator[Path]:
        """A place in the queue, and a folder for the upload that is gone afterwards."""
        ahead = self._uploads
        self._uploads += 1
        try:
            scratch = await asyncio.to_thread(self._admit, ahead)
            try:
                yield scratch
            finally:
                await asyncio.to_thread(shutil.rmtree, scratch)
        finally:
            self._uploads -= 1

    def _admit(self, uploads_ahead: int) -> Path:
        most = self._desk.settings.server.waiting_studies
        if uploads_ahead + self._desk.records.count_waiting() >= most:
            raise RefusalError(
                429,
                "queue_full",
                f"The limit of {most} waiting studies is reached. Send this one again shortly.",
                {"Retry-After": "5"},
            )
        return self._desk.folder.new_scratch()
