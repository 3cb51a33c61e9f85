"""The SQLite database, opened and brought up to date."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock

from hilum_core.errors import HilumError

_log = logging.getLogger(__name__)
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON", "foreign_keys=ON")
_BUSY_TIMEOUT_S = 30


@contextmanager
def open_database(path: Path) -> Iterator[sa.Engine]:
    """An engine whose commits are durable, and whose errors quote no parameters."""
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        hide_parameters=True,
        connect_args={"timeout": _BUSY_TIMEOUT_S},
        max_overflow=-1,
    )
    sa.event.listen(engine, "connect", _set_pragmas)
    try:
        _migrate(engine, path)
        yield engine
    finally:
        engine.dispose()


def scrub_journal(engine: sa.Engine) -> None:
    """Empty the write-ahead log, which still holds the earlier versions of erased rows."""
    deadline = time.monotonic() + _BUSY_TIMEOUT_S
    with engine.connect() as connection:
        # SQLite waits for readers and writers, but answers "busy" at once to a second checkpoint.
        while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            if time.monotonic() > deadline:
                _log.warning("Erased rows stay in the database's log while a program reads it")
                return
            time.sleep(0.01)


def _set_pragmas(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}").close()


def _migrate(engine: sa.Engine, path: Path) -> None:
    config = Config()
    config.set_main_option("script_location", "gateway.records:migrations")
    try:
        with FileLock(path.with_name("migration.lock"), mode=0o600), engine.begin() as connection:
            # Python's driver opens no transaction for DDL: a crash would leave half a schema.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except CommandError as error:
        raise HilumError(
            f"A newer Hilum wrote {path}. Upgrade, or restore a backup.", code="database_unusable"
        ) from error
    except (sa.exc.DatabaseError, OSError) as error:
        raise HilumError(
            f"Cannot open {path}: {getattr(error, 'orig', error)}. "
            "Check its owner and its disk, or restore a backup.",
            code="database_unusable",
        ) from error
