"""A temporary PostgreSQL server on loopback, from Debian's package, for tests and experiments."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

PASSWORD = "open-sesame"
_INSTALLED = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class PostgresServer:
    """A server whose files are in `home`. One that is not `durable` never waits for the disk."""

    def __init__(self, home: Path, durable: bool) -> None:
        self.home, self.port, self._durable = home, free_port(), durable
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._numbers = count()
        (home / "password").write_text(PASSWORD)
        for path in (home, home / "password") if self._user else ():
            shutil.chown(path, self._user)
        self._run(
            "initdb", "-Ulms", "-Apassword", "--pwfile=password", "-EUTF8", "--no-locale", "-N"
        )

    @staticmethod
    def is_installed() -> bool:
        return bool(_INSTALLED)

    @classmethod
    @contextmanager
    def temporary(cls, durable: bool = True) -> Iterator["PostgresServer"]:
        with tempfile.TemporaryDirectory() as home:
            server = cls(Path(home), durable)
            server.start()
            try:
                yield server
            finally:
                server.crash()

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://lms:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """Make an empty database, and return its URL."""
        import psycopg

        name = f"database{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self) -> None:
        # A zone far from UTC shows up any time that is read as local.
        options = f"-h 127.0.0.1 -p {self.port} -k {self.home} -c timezone=Asia/Tokyo"
        options += "" if self._durable else " -F"
        self._run("pg_ctl", "-o", options, "-l", "log", "-w", "start")

    def crash(self) -> None:
        """Stop with no checkpoint, so that the next start must recover."""
        if (self.home / "data/postmaster.pid").exists():
            self._run("pg_ctl", "-m", "immediate", "stop")

    def _run(self, program: str, *arguments: str) -> None:
        command = [_INSTALLED[-1].with_name(program), "-D", "data", *arguments]
        subprocess.run(
            command, cwd=self.home, user=self._user, check=True, stdout=subprocess.DEVNULL
        )
