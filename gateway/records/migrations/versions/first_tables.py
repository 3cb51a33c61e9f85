"""Keys, studies and their senders."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    """Create the tables."""
    op.create_table(
        "keys",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("revoked_at", sa.DateTime),
    )
    live = sa.text("revoked_at IS NULL")
    op.create_index("keys_by_sha256", "keys", ["sha256"], unique=True)
    op.create_index(
        "live_keys_by_name", "keys", ["name"], unique=True, sqlite_where=live, postgresql_where=live
    )

    op.create_table(
        "studies",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("digest", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("received_at", sa.DateTime, nullable=False),
        sa.Column("date", sa.Date, nullable=False),
        sa.Column("study_instance_uid", sa.String),
        sa.Column("accession_number", sa.String),
        sa.Column("patient_id", sa.String),
        sa.Column("modality", sa.String),
        sa.Column("acquired_at", sa.DateTime),
        sa.Column("report", sa.Text, nullable=False),
        sa.Column("manifest", sa.Text, nullable=False),
    )
    order = ["rank", "received_at", "id"]
    op.create_index("studies_by_digest", "studies", ["digest"], unique=True)
    op.create_index("studies_by_patient", "studies", ["patient_id", "status"])
    op.create_index("worklist", "studies", order)
    # Between equally good indexes SQLite takes the newest, so the most selective comes last.
    for column in ("modality", "status", "date", "accession_number"):
        op.create_index(f"worklist_by_{column}", "studies", [column, *order])

    op.create_table(
        "senders",
        sa.Column(
            "study_id", sa.String, sa.ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("key_id", sa.Integer, sa.ForeignKey("keys.id"), primary_key=True),
    )
