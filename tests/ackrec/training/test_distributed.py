import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ackrec
from ackrec.training.distributed import batches_of_this_process
from data_pipeline.tables.writing import write_tables

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
SMALL = ["--set=epochs=2", "--set=dim=8"]
OPTIONS = {
    "ackrec-kt": SMALL,
    "bkt": [],
    "dkt": [*SMALL, "--set=embedding=graph", "--set=refit=false"],  # pre-trains first
    "dkvmn": SMALL,
    "sakt": SMALL,
    "akt": [*SMALL, "--set=feed_forward=8", "--set=head=8"],
    "simplekt": [*SMALL, "--set=feed_forward=8", "--set=head=8"],
    "saint-plus": [*SMALL, "--set=feed_forward=8"],
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Each process has a folder of its own, as it would on another machine."""
    folder, tables = tmp_path_factory.mktemp("torchrun"), ackrec.sample(learners=20, concepts=20)
    write_tables(
        tables | {"answers": tables["answers"].groupby("user_id").head(4)}, folder / "data"
    )

    def train(model, name, *more):
        out = f"--out={folder}/RANK/{name}"
        return [
            "kt",
            "train",
            str(folder / "data"),
            f"--model={model}",
            out,
            *OPTIONS[model],
            *more,
        ]

    commands = [train(model, model) for model in OPTIONS]
    commands += [train("ackrec-kt", "resumed", last) for last in ("STOP", "--resume")]
    commands += [train("ackrec-kt", "unfinished", "STOP")]
    script = Path(__file__).with_name("under_torchrun.py")
    ended = subprocess.run(
        [*TORCHRUN, "--nproc-per-node=2", script, json.dumps(commands)],
        capture_output=True,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(script.parents[3])},
    )
    assert ended.returncode == 0, ended.stderr
    return folder, ended.stderr


def test_each_tracer_is_written_and_reported_once(trained):
    folder, said = trained
    written = {path.name for path in (folder / "0").iterdir()}

    assert written == {*OPTIONS, "resumed", "unfinished.checkpoint"}
    assert not (folder / "1").exists()
    assert said.count("Trained ") == len(OPTIONS) + 1 and "Warning" not in said
    for model in OPTIONS:
        assert ackrec.Tracer.load(folder / "0" / model).mastery()["mastery"].between(0, 1).all()


def test_processes_resume_from_the_first_ones_checkpoint(trained):
    folder, said = trained

    assert said.count("Resuming") == 1
    assert (folder / "0/resumed").read_bytes() == (folder / "0/ackrec-kt").read_bytes()


def test_one_process_does_not_resume_what_two_began(cli, trained):
    out = trained[0] / "0/unfinished"
    outcome = cli("kt", "train", trained[0] / "data", "--out", out, *SMALL, "--resume")

    assert outcome.status == 2 and "differs in its number of processes." in outcome.err


def test_other_commands_are_refused_under_torchrun(cli, monkeypatch):
    for name, value in {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)

    assert "--shard" in cli("recommend", "model").err
    assert "by itself" in cli("kt", "mastery", "tracer").err


@pytest.mark.parametrize("batches", [0, 1, 5, 6])
def test_shares_are_equally_long_and_cover_the_epoch(monkeypatch, batches):
    shares = []
    for rank in range(3):
        for name, value in {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 3}.items():
            monkeypatch.setenv(name, str(value))
        shares.append(batches_of_this_process(range(batches)))

    assert set(map(len, shares)) == {-(-batches // 3)}
    assert set().union(*shares) == set(range(batches))
