"""The worklist: studies in the order to read them, a page at a time."""

import base64
import datetime as dt
from typing import Annotated

import sqlalchemy as sa
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from gateway.records.studies import stored_report
from gateway.records.tables import RANKS, WORKLIST_ORDER, sent_by, studies
from hilum_core.errors import InputError
from hilum_core.report import Part, Priority, Report, Status, StudyIdentity

_Position = tuple[Annotated[int, Field(ge=0, lt=len(RANKS))], AwareDatetime, str]
_POSITION: TypeAdapter[_Position] = TypeAdapter(_Position)


class WorklistQuery(BaseModel):
    """Which rows are wanted. A misspelt filter is refused: it would otherwise match everything."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    accession: str | None = None
    """The whole accession number."""
    status: Status | None = None
    modality: str | None = None
    """Such as `DX` or `CR`."""
    date: dt.date | None = None
    """The Study Date; for a study without one, the day of its arrival in UTC."""
    limit: Annotated[int, Field(ge=1, le=500)] = 50
    cursor: str | None = None
    """The previous page's `next_cursor`."""


class WorklistRow(StudyIdentity):
    """A study, in as much as it takes to choose the next one to read."""

    id: str
    status: Status
    priority: Priority | None
    """Null when the study was not analysed."""
    reasons: tuple[str, ...]
    issue_codes: tuple[str, ...]
    received_at: dt.datetime


class WorklistPage(Part):
    """Stat, urgent, without a priority, then routine; within each, the first to arrive first."""

    items: tuple[WorklistRow, ...]
    next_cursor: str | None
    """Null on the last page."""


class Worklist:
    """Pages by key on an index, so a late page costs what the first does."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def page(self, query: WorklistQuery, *, sender: int | None = None) -> WorklistPage:
        """One page; with `sender`, of the studies that this key sent."""
        filters = {
            "accession_number": query.accession,
            "status": query.status,
            "modality": query.modality and query.modality.upper(),
            "date": query.date,
        }
        select = (
            sa.select(studies.c.report, studies.c.status, *WORKLIST_ORDER)
            .filter_by(**{name: value for name, value in filters.items() if value is not None})
            .where(sent_by(sender))
            .order_by(*WORKLIST_ORDER)
            .limit(query.limit + 1)
        )
        if query.cursor:
            select = select.where(sa.tuple_(*WORKLIST_ORDER) > _decode(query.cursor))
        with self._engine.connect() as connection:
            found = connection.execute(select).all()
        rows = found[: query.limit]
        return WorklistPage(
            items=tuple(_row(stored_report(r.report, r.status), r.received_at) for r in rows),
            next_cursor=_encode((rows[-1].rank, rows[-1].received_at, rows[-1].id))
            if len(found) > len(rows)
            else None,
        )


def _row(report: Report, received_at: dt.datetime) -> WorklistRow:
    return WorklistRow(
        id=report.id,
        status=report.status,
        priority=report.triage.priority,
        reasons=report.triage.reasons,
        issue_codes=tuple(dict.fromkeys(issue.code for issue in report.issues)),
        received_at=received_at,
        **dict(report.study),
    )


def _encode(position: _Position) -> str:
    return base64.urlsafe_b64encode(_POSITION.dump_json(position)).decode().rstrip("=")


def _decode(cursor: str) -> _Position:
    try:
        rank, received_at, study_id = _POSITION.validate_json(
            base64.urlsafe_b64decode(cursor + "==")
        )
        return rank, received_at.astimezone(dt.UTC), study_id
    except (ValueError, OverflowError):
        raise InputError(
            "The cursor is not one that the worklist gave. Start again without it.",
            code="invalid_cursor",
        ) from None
