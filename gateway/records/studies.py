"""Studies' rows: each is a report, and until that is final, a job."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from gateway.records.database import scrub_journal
from gateway.records.tables import RANKS, WORKLIST_ORDER, senders, sent_by, studies
from hilum_core.report import Report, Status

WAITING: tuple[Status, ...] = ("queued", "running")


@dataclass(frozen=True)
class Job:
    """A study that a worker has taken."""

    report: Report
    """As it stood in the queue."""
    manifest: str
    attempt: int
    received_at: datetime


def stored_report(report: str, status: Status) -> Report:
    """The report in a row, from the two columns that hold it."""
    return Report.model_validate_json(report).model_copy(update={"status": status})


class StudyRecords:
    """Each change is one transaction, and conditional on the state that it expects."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def add(self, report: Report, *, digest: str, manifest: str, sender: int | None) -> bool:
        """Queue a new study. False if there already is one with this digest."""
        now = datetime.now(UTC)
        acquired_at = _on_scanner_clock(report)
        row = {
            "id": report.id,
            "digest": digest,
            "attempts": 0,
            "received_at": now,
            "date": (acquired_at or now).date(),
            "study_instance_uid": report.study.study_instance_uid,
            "accession_number": report.study.accession_number,
            "patient_id": report.study.patient_id,
            "modality": report.study.modality,
            "acquired_at": acquired_at,
            "manifest": manifest,
        }
        try:
            with self._engine.begin() as connection:
                connection.execute(studies.insert(), row | _columns(report))
                if sender is not None:
                    connection.execute(senders.insert(), {"study_id": report.id, "key_id": sender})
        except sa.exc.IntegrityError:
            return False
        return True

    def resend(self, digest: str, *, sender: int | None) -> Report | None:
        """The study with this digest, now this sender's too, and queued again if it had failed."""
        same = studies.c.digest == digest
        with self._engine.begin() as connection:
            # An update that changes nothing locks the row against an erasure or another resend.
            lock = studies.update().where(same).values(attempts=studies.c.attempts)
            row = connection.execute(lock.returning(studies.c.report, studies.c.status)).first()
            if row is None:
                return None
            report = stored_report(*row)
            if sender is not None:
                new = sa.select(studies.c.id, sa.literal(sender)).where(same, ~sent_by(sender))
                connection.execute(senders.insert().from_select(["study_id", "key_id"], new))
            if report.status == "failed":
                report = Report(
                    id=report.id, status="queued", study=report.study, sources=report.sources
                )
                connection.execute(studies.update().where(same), _columns(report) | {"attempts": 0})
            return report

    def report(self, study_id: str, *, sender: int | None = None) -> Report | None:
        """A study's report; with `sender`, only if that key sent it."""
        query = sa.select(studies.c.report, studies.c.status)
        with self._engine.connect() as connection:
            row = connection.execute(query.where(studies.c.id == study_id, sent_by(sender))).first()
        return stored_report(*row) if row else None

    def erase(self, study_id: str) -> bool:
        """Remove a study's rows. False if it has none."""
        with self._engine.begin() as connection:
            erased = connection.execute(studies.delete().where(studies.c.id == study_id)).rowcount
        return bool(erased)

    def scrub(self) -> None:
        """Leave no trace of erased rows in the database's files."""
        scrub_journal(self._engine)

    def take(self) -> Job | None:
        """Start the study that has waited longest."""
        queued = studies.c.status == "queued"
        oldest = sa.select(studies.c.id).where(queued).order_by(*WORKLIST_ORDER).limit(1)
        update = (
            studies.update()
            .where(studies.c.id == oldest.scalar_subquery(), queued)
            .values(status="running", attempts=studies.c.attempts + 1)
            .returning(*studies.c["report", "manifest", "attempts", "received_at"])
        )
        with self._engine.begin() as connection:
            row = connection.execute(update).first()
        if row is None:
            return None
        return Job(stored_report(row.report, "queued"), row.manifest, row.attempts, row.received_at)

    def finish(self, job: Job, report: Report) -> bool:
        """Record a job's final report. False if the study is no longer this job's."""
        update = studies.update().where(
            studies.c.id == job.report.id,
            studies.c.status == "running",
            studies.c.attempts == job.attempt,
        )
        with self._engine.begin() as connection:
            return bool(connection.execute(update, _columns(report)).rowcount)

    def requeue_running(self) -> None:
        """Put back what a worker left unfinished. No worker may be busy."""
        with self._engine.begin() as connection:
            running = studies.update().where(studies.c.status == "running")
            connection.execute(running.values(status="queued"))

    def is_follow_up(self, job: Job) -> bool:
        """Whether this patient has another, earlier, complete study."""
        identity = job.report.study
        if not identity.patient_id:
            return False
        earlier = studies.c.received_at < job.received_at
        if acquired_at := _on_scanner_clock(job.report):
            earlier = sa.case(
                (studies.c.acquired_at != acquired_at, studies.c.acquired_at < acquired_at),
                else_=earlier,
            )
        query = sa.exists().where(
            studies.c.patient_id == identity.patient_id, studies.c.status == "complete", earlier
        )
        if identity.study_instance_uid:
            query = query.where(
                studies.c.study_instance_uid.is_distinct_from(identity.study_instance_uid)
            )
        with self._engine.connect() as connection:
            return bool(connection.scalar(query.select()))

    def count_waiting(self) -> int:
        """How many studies are queued or running."""
        query = sa.select(sa.func.count()).where(studies.c.status.in_(WAITING))
        with self._engine.connect() as connection:
            return connection.execute(query).scalar_one()

    def longest_wait_s(self) -> float:
        """The age of the oldest study that is queued or running."""
        query = sa.select(sa.func.min(studies.c.received_at)).where(studies.c.status.in_(WAITING))
        with self._engine.connect() as connection:
            oldest: datetime | None = connection.scalar(query)
        return (datetime.now(UTC) - oldest).total_seconds() if oldest else 0.0

    def unknown(self, study_ids: Collection[str]) -> set[str]:
        """Those of these ids that have no row."""
        query = sa.select(studies.c.id).where(studies.c.id.in_(study_ids))
        with self._engine.connect() as connection:
            return set(study_ids).difference(connection.scalars(query))


def _columns(report: Report) -> dict[str, object]:
    return {
        "status": report.status,
        "rank": RANKS[report.triage.priority],
        "report": report.model_dump_json(),
    }


def _on_scanner_clock(report: Report) -> datetime | None:
    return report.study.acquired_at and report.study.acquired_at.replace(tzinfo=None)
