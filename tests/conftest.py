import os
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from ackrec.cli.main import run
from experiments.postgres_server import PostgresServer

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run an `ackrec` command in this process."""

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def full_disk():
    """Within `with full_disk():`, the system refuses to let any file grow past a few bytes."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def limited(most_bytes=64):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited


@pytest.fixture(scope="session")
def postgres_server():
    """A real PostgreSQL on loopback. `new_database()` gives the URL of an empty database."""
    if not PostgresServer.is_installed():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Debian's postgresql is absent")
    with PostgresServer.temporary(durable=False) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_location(request, tmp_path):
    """Where a new store may be made, in each kind of database."""
    if request.param == "sqlite":
        return tmp_path / "ackrec.db"
    return request.getfixturevalue("postgres_server").new_database()
