"""The desk: what any door into Hilum does with a study. It knows nothing of HTTP."""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Self

import sqlalchemy as sa

from gateway.folder import DataFolder
from gateway.intake import fingerprint
from gateway.manifest import drawing_name, store_study
from gateway.metrics import Metrics
from gateway.pictures import Drawing
from gateway.records.keys import Keys
from gateway.records.studies import WAITING, Job, StudyRecords
from gateway.records.worklist import Worklist
from gateway.settings import Settings
from gateway.waiters import Waiters
from gateway.worker import Analyzer, Worker
from hilum_core.objects import ObjectStore
from hilum_core.report import Report
from hilum_core.study import Study

_SWEEP_BATCH = 500


class Desk:
    """Files go in before their row and out after it, so a row never lacks its files."""

    def __init__(
        self, settings: Settings, pipeline: Analyzer, folder: DataFolder, engine: sa.Engine
    ) -> None:
        self.settings = settings
        self.folder = folder
        self.cards = pipeline.cards
        self.keys = Keys(engine)
        self.records = StudyRecords(engine)
        self.worklist = Worklist(engine)
        self.metrics = Metrics(self.records, folder)
        self._objects = ObjectStore(folder.objects)
        self._waiters = Waiters()
        self.worker = Worker(
            pipeline,
            self.records,
            self._objects,
            attempts=settings.server.attempts,
            on_finish=self._finished,
        )

    @contextmanager
    def staffed(self) -> Iterator[Self]:
        """Clear up after the last server, and work the queue. The folder must be held."""
        self._sweep()
        with self.worker.running():
            yield self

    def submit(self, study: Study, *, sender: int | None) -> Report:
        """Take a study's files, unless it is known. When this returns, no crash can lose it."""
        digest = fingerprint(study)
        report = self.records.resend(digest, sender=sender) or self._add(study, digest, sender)
        self.worker.wake()
        return report

    async def wait(self, study_id: str, *, timeout_s: float) -> Report | None:
        """The report once it is final, or as it stands when time is up. None if it is erased."""
        with self._waiters.listen(study_id) as changed, suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while True:
                    report = await asyncio.to_thread(self.records.report, study_id)
                    if report is None or report.status not in WAITING:
                        return report
                    await changed.wait()
                    changed.clear()
        return await asyncio.to_thread(self.records.report, study_id)

    def drawing(self, study_id: str, index: int) -> Drawing | None:
        """The drawing of one of a report's radiographs, if it is still stored."""
        try:
            data = self._objects.path(study_id, drawing_name(index)).read_bytes()
        except FileNotFoundError:
            return None
        return Drawing.from_bytes(data)

    def erase(self, study_id: str) -> bool:
        """Remove a study's rows and files, whatever its state. False if there is no such study."""
        if not self.records.erase(study_id):
            return False
        self._waiters.announce(study_id)
        self._objects.erase(study_id)
        self.records.scrub()
        return True

    def _add(self, study: Study, digest: str, sender: int | None) -> Report:
        report = Report(
            id=str(uuid.uuid4()),
            status="queued",
            study=study.identity,
            sources=tuple(source.name for source in study.sources),
            issues=study.issues,
        )
        manifest = store_study(study, self._objects, report.id)
        added = False
        try:
            # Another request may add the same study first, and a third may then erase it.
            while not (
                added := self.records.add(report, digest=digest, manifest=manifest, sender=sender)
            ):
                if twin := self.records.resend(digest, sender=sender):
                    return twin
            return report
        finally:
            if not added:
                self._objects.erase(report.id)

    def _finished(self, job: Job, report: Report) -> None:
        self.metrics.count_finished(job, report)
        self._waiters.announce(report.id)

    def _sweep(self) -> None:
        self.folder.sweep()
        self._objects.sweep()
        stored = filter(_is_study_id, self._objects.groups())
        while batch := list(islice(stored, _SWEEP_BATCH)):
            for orphan in self.records.unknown(batch):
                self._objects.erase(orphan)
        self.records.scrub()


def _is_study_id(name: str) -> bool:
    try:
        return str(uuid.UUID(name)) == name
    except ValueError:
        return False
