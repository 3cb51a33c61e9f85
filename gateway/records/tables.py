"""The tables as they are today. A change here needs a migration."""

from datetime import UTC, datetime

import sqlalchemy as sa

from hilum_core.report import Priority

RANKS: dict[Priority | None, int] = {"stat": 0, "urgent": 1, None: 2, "routine": 3}
"""The worklist's order: a study that was not analysed never sinks below a normal one."""


class UtcDateTime(sa.TypeDecorator[datetime]):
    """A moment, stored in UTC because SQLite keeps no time zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        """On the way in."""
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        """On the way out."""
        return value and value.replace(tzinfo=UTC)


metadata = sa.MetaData()
_LIVE = sa.text("revoked_at IS NULL")
_ORDER = ("rank", "received_at", "id")

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.String, nullable=False),
    sa.Column("role", sa.String, nullable=False),
    sa.Column("sha256", sa.String, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("revoked_at", UtcDateTime),
    sa.Index("keys_by_sha256", "sha256", unique=True),
    sa.Index("live_keys_by_name", "name", unique=True, sqlite_where=_LIVE, postgresql_where=_LIVE),
)

studies = sa.Table(
    "studies",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("digest", sa.String, nullable=False),
    sa.Column("status", sa.String, nullable=False),
    sa.Column("rank", sa.Integer, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("received_at", UtcDateTime, nullable=False),
    # The Study Date; without one, the day of arrival in UTC.
    sa.Column("date", sa.Date, nullable=False),
    sa.Column("study_instance_uid", sa.String),
    sa.Column("accession_number", sa.String),
    sa.Column("patient_id", sa.String),
    sa.Column("modality", sa.String),
    sa.Column("acquired_at", sa.DateTime),
    # JSON. While the study waits, `status` above overrules the report's own.
    sa.Column("report", sa.Text, nullable=False),
    # JSON: the `Study`, with objects' names for paths.
    sa.Column("manifest", sa.Text, nullable=False),
    sa.Index("studies_by_digest", "digest", unique=True),
    sa.Index("studies_by_patient", "patient_id", "status"),
    sa.Index("worklist", *_ORDER),
    *(
        sa.Index(f"worklist_by_{column}", column, *_ORDER)
        for column in ("modality", "status", "date", "accession_number")
    ),
)
WORKLIST_ORDER = tuple(studies.c[name] for name in _ORDER)

senders = sa.Table(
    "senders",
    metadata,
    sa.Column(
        "study_id", sa.String, sa.ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True
    ),
    sa.Column("key_id", sa.Integer, sa.ForeignKey("keys.id"), primary_key=True),
)


def sent_by(key_id: int | None) -> sa.ColumnElement[bool]:
    """The studies that this key sent; all of them, for None."""
    if key_id is None:
        return sa.true()
    return sa.exists().where(senders.c.study_id == studies.c.id, senders.c.key_id == key_id)
