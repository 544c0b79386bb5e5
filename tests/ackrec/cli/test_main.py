"""A job that does not fit in memory, or is interrupted, ends with no traceback."""

import signal
import threading
from types import SimpleNamespace

import psutil
import pytest

import ackrec
from data_pipeline import synthetic
from data_pipeline.tables.writing import database, write_tables


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    folder = tmp_path_factory.mktemp("platform")
    write_tables(ackrec.sample(learners=300), folder / "data")
    ackrec.train(folder / "data", "popularity").save(folder / "model")
    (folder / "grades.csv").write_text("user_id,mark\n" + "someone,1\n" * 100_000)
    return folder


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("sample {out} --learners 1000000000", "Lower --learners"),
        ("evaluate data --model popularity --seeds 1000000000 --out {out}", "Lower --seeds"),
        ("ablate data --over dim --seeds 1000000000 --out {out}", "Lower --seeds"),
        ("split data --split replay --out {out}", "a later --cutoff"),
        ("plan model --top 1000 --out {out}.csv", "Lower --top"),
        ("cluster data --clusters 240 --out {out}", "Lower --clusters"),
        ("cluster grades.csv --out {out}", "fewer rows"),
    ],
)
def test_a_job_is_refused_with_its_estimate(platform, tmp_path, cli, monkeypatch, command, remedy):
    monkeypatch.chdir(platform)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1_500_000))
    outcome = cli(*(word.format(out=tmp_path / "out") for word in command.split()))
    assert outcome.status == 2 and "GB of memory" in outcome.err and remedy in outcome.err
    assert not list(tmp_path.iterdir())


def test_a_failed_allocation_is_one_line(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(synthetic, "sample", lambda *_: bytearray(2**60))
    outcome = cli("sample", tmp_path / "data")
    assert outcome.status == 2 and outcome.err.startswith("Error: Memory ran out")
    assert outcome.err.count("\n") == 1


def test_ctrl_c_inside_a_query_ends_quietly(tmp_path, cli, monkeypatch, request):
    def endless_query(*_):
        with database() as connection:
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            connection.execute("SELECT sum(hash(range)) FROM range(2000000000)")

    monkeypatch.setattr(synthetic, "sample", endless_query)
    # A process started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    outcome = cli("sample", tmp_path / "data")
    assert (outcome.status, outcome.err.strip()) == (130, "")
