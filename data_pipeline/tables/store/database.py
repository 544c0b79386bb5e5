"""Connecting to a store in SQLite or PostgreSQL, and bringing its tables up to date."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    QueuePool,
    Table,
    create_engine,
    event,
    exc,
    inspect,
    make_url,
)
from sqlalchemy.dialects import postgresql, sqlite

from data_pipeline.base.extras import require_extra
from data_pipeline.base.messages import InputError
from data_pipeline.tables.store.schema import REVISION, VERSION_TABLE

StoreLocation = str | os.PathLike[str]
_LOCK_SECONDS = 10
_ADVISORY_LOCK = 0x61636B726563
_POSTGRES_OPTIONS = {
    "connect_timeout": "5",
    "application_name": "ackrec",
    # These find a connection whose other end has gone without a word.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
_POSTGRES_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
    f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'"
)
_SQLITE_PRAGMAS = (
    "synchronous = FULL",  # in WAL mode, the default may lose a commit when the power fails
    "secure_delete = ON",
    "cache_size = -32000",
    "wal_autocheckpoint = 8000",
    "journal_size_limit = 64000000",
)


class Database:
    """A store's connections.

    Attributes:
        file: The SQLite file, if it is one.
        place: What messages call it, which holds no user or password.
    """

    def __init__(self, location: StoreLocation | None) -> None:
        """Connect to nothing yet. With no location, the database is in memory."""
        url = _url(location)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.file = Path(url.database) if self.is_sqlite and url.database else None
        self.place = str(self.file or f"The store {url.database or url.host or 'in memory'}")
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgres_engine(url)

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that can say what to do on a conflict."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    @contextmanager
    def writing(self, alone: bool = False) -> Iterator[Connection]:
        """A transaction that is durable when the block ends. `alone` keeps other writers out."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                lock = "pg_advisory_xact_lock" + ("" if alone else "_shared")
                connection.exec_driver_sql(f"{_POSTGRES_BEGIN}; SELECT {lock}({_ADVISORY_LOCK})")
            yield connection
            connection.exec_driver_sql("COMMIT")

    def streaming(self) -> Connection:
        """A connection whose results can be fetched in parts, which needs a transaction."""
        connection = self.engine.connect()
        if not self.is_sqlite:
            connection.execution_options(isolation_level="REPEATABLE READ")
        return connection

    def abandon_connections(self) -> None:
        """Make new connections from now on, as those in use may never answer."""
        if not self.is_sqlite:
            self.engine.dispose()

    def prepare(self, create: bool) -> None:
        """Check the store and migrate it. Any number of processes may do so at once."""
        if self.file is not None:
            self._check_file(self.file, create)
        with self.explained():
            with self.engine.connect() as connection:
                if self._revision(connection, create) == REVISION:
                    return
                if self.file is not None:
                    _use_wal(connection)
            with self.writing(alone=True) as connection:
                if self._revision(connection, create) != REVISION:
                    _upgrade(connection)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Raise the block's database errors as InputError."""
        try:
            yield
        except exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")
            remedy = "the file" if self.is_sqlite else "the URL, and that the server is running"
            raise InputError(f"{self.place} cannot be used: {cause}. Check {remedy}.") from None

    def _check_file(self, file: Path, create: bool) -> None:
        if create and not file.exists():
            try:
                # SQLite gives its -wal and -shm files the same mode.
                with suppress(FileExistsError):
                    file.touch(0o600, exist_ok=False)
            except OSError as error:
                raise InputError(f"Cannot make {file}: {error.strerror}.") from error
        if not file.is_file():
            raise InputError(f"{file} is not a file. Give the store's file or URL.")

    def _revision(self, connection: Connection, create: bool) -> str | None:
        tables = inspect(connection).get_table_names()
        if VERSION_TABLE not in tables:
            # A PostgreSQL database may be shared, but another program's file is left alone.
            if not create or (tables and self.is_sqlite):
                raise InputError(f"{self.place} is not an ackrec store. Name another.")
            return None
        found = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar_one()
        if found > REVISION:
            raise InputError(
                f"{self.place} has schema {found}, and this ackrec reads up to {REVISION}. "
                "Upgrade ackrec."
            )
        return found


def _url(location: StoreLocation | None) -> URL:
    if location is None:
        return URL.create("sqlite")
    if "://" not in str(location):
        return URL.create("sqlite", database=str(Path(location).absolute()))
    try:
        url = make_url(str(location))
    except (exc.ArgumentError, ValueError):
        url = URL.create("invalid")
    if url.get_backend_name() == "sqlite" and url.database:
        return _url(url.database)
    # The rest of a password that holds an @ would be taken for the host, and shown.
    if url.get_backend_name() not in ("postgres", "postgresql") or "@" in (url.host or ""):
        raise InputError(
            "A store is a file, or a URL like postgresql://USER:PASSWORD@HOST/NAME. "
            "Write an @ in the password as %40."
        )
    require_extra("database", "A store in PostgreSQL", "psycopg")
    return url.set(drivername="postgresql+psycopg", query=_POSTGRES_OPTIONS | dict(url.query))


def _engine(url: URL, **options: Any) -> Engine:
    """A read is then one round trip, and `writing` begins its own transactions."""
    return create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        poolclass=QueuePool,
        pool_timeout=_LOCK_SECONDS,
        **options,
    )


def _postgres_engine(url: URL) -> Engine:
    return _engine(url, pool_size=8, max_overflow=4, connect_args={"client_encoding": "utf8"})


def _sqlite_engine(url: URL) -> Engine:
    # A database in memory lives in its one connection.
    size = 8 if url.database else 1
    arguments = {"timeout": _LOCK_SECONDS, "check_same_thread": False}
    engine = _engine(url, pool_size=size, max_overflow=0, connect_args=arguments)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _use_wal(connection: Connection) -> None:
    """Let readers and a writer work at once. SQLite does not wait for a lock to make the change."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            return
        except exc.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _upgrade(connection: Connection) -> None:
    require_extra("serve", "Making or upgrading a store", "alembic")
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", f"{__package__}:migrations")
    command.upgrade(config, "head")
