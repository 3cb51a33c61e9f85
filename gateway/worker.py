"""The thread that takes queued studies to their final report, one at a time."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

from sqlalchemy.exc import OperationalError

from gateway.folder import is_disk_full
from gateway.logs import describe
from gateway.manifest import drawing_name, load_study
from gateway.records.studies import Job, StudyRecords
from hilum_core.cards import Card
from hilum_core.objects import ObjectStore
from hilum_core.report import Issue, Report
from hilum_core.study import Study

if TYPE_CHECKING:
    from gateway.pipeline import Analysis

_log = logging.getLogger(__name__)
_PAUSE_S = 1.0


class Analyzer(Protocol):
    """What the gateway needs of `gateway.pipeline.Pipeline`."""

    @property
    def cards(self) -> tuple[Card, ...]:
        """The models in use."""

    def analyze(self, study: Study, *, report_id: str, follow_up: bool = False) -> "Analysis":
        """A complete or rejected report, and its drawings."""


class Worker:
    """The data folder's only worker, so any running row that it does not hold was abandoned."""

    def __init__(
        self,
        pipeline: Analyzer,
        records: StudyRecords,
        objects: ObjectStore,
        *,
        attempts: int,
        on_finish: Callable[[Job, Report], None],
    ) -> None:
        self._pipeline = pipeline
        self._records = records
        self._objects = objects
        self._attempts = attempts
        self._on_finish = on_finish
        self._woken = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="hilum-worker", daemon=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Work until the block ends, then finish the study in hand."""
        self._thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self.wake()
            self._thread.join()

    @property
    def alive(self) -> bool:
        """Whether a queued study will be taken."""
        return self._thread.is_alive()

    def wake(self) -> None:
        """Say that a row has been queued."""
        self._woken.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._records.requeue_running()
                self._work()
            except Exception as error:  # noqa: BLE001 - the worker outlives any one fault
                _log.error("The worker will try again after %s", describe(error))
                self._stopping.wait(_PAUSE_S)

    def _work(self) -> None:
        while not self._stopping.is_set():
            if job := self._records.take():
                self._record(job, *self._analyze(job))
            else:
                self._woken.wait()
                self._woken.clear()

    def _analyze(self, job: Job) -> tuple[Report, Sequence[bytes]]:
        study_id = job.report.id
        if job.attempt > self._attempts:
            cause = f"The analysis was started {self._attempts} times, and never ended."
            return _failed(job, "analysis_interrupted", cause), ()
        follow_up = self._records.is_follow_up(job)
        try:
            study = load_study(job.manifest, self._objects, study_id)
            analysis = self._pipeline.analyze(study, report_id=study_id, follow_up=follow_up)
            return analysis.report, [drawing.to_bytes() for drawing in analysis.drawings]
        except Exception as error:  # noqa: BLE001 - any fault becomes a failed report
            _log.error("Study %s failed with %s", study_id, describe(error))
            return _failed(job, "analysis_failed", "A fault in Hilum stopped the analysis."), ()

    def _record(self, job: Job, report: Report, drawings: Sequence[bytes]) -> None:
        """Store a result. A full disk is not the study's fault, so it waits for room."""
        while True:
            try:
                return self._store(job, report, drawings)
            except (OSError, OperationalError) as error:
                if not is_disk_full(error) or self._stopping.wait(_PAUSE_S):
                    raise
                _log.error("Study %s waits for room on the disk", report.id)

    def _store(self, job: Job, report: Report, drawings: Sequence[bytes]) -> None:
        try:
            for index, drawing in enumerate(drawings):
                self._objects.put(report.id, drawing_name(index), drawing)
        except FileNotFoundError:
            if self._records.report(report.id) is not None:
                raise
        if self._records.finish(job, report):
            _log.info("Study %s is %s", report.id, report.status)
            self._on_finish(job, report)


def _failed(job: Job, code: str, cause: str) -> Report:
    message = f"{cause} Read the study without Hilum, or send it again."
    issue = Issue(code=code, severity="rejected", message=message)
    return job.report.model_copy(update={"status": "failed", "issues": (issue,)})
