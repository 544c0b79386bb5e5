import io
from types import SimpleNamespace

import pandas as pd
import pytest

import ackrec
from ackrec.training.checkpoint import Checkpoint
from data_pipeline.tables.writing import write_tables

HOSTILE = "<script>alert(1)</script> $x$ 树"


@pytest.fixture
def data(tmp_path):
    tables = ackrec.sample(learners=30, concepts=20)
    tables["concepts"]["name"] = HOSTILE
    names = ("answers", "questions", "question_concepts", "concepts")
    write_tables({name: tables[name] for name in names}, tmp_path / "data")
    return tmp_path / "data"


def test_train_predict_mastery_and_bloom(cli, data, tmp_path):
    tracer, out = tmp_path / "tracer", tmp_path / "out.csv"
    assert (
        cli("kt", "train", data, "--out", tracer, "--set", "epochs=1", "--set", "dim=8").status == 0
    )
    answers = pd.read_csv(data / "answers.csv")
    assert cli("kt", "predict", tracer, data, "--out", out).status == 0
    assert pd.read_csv(out)["question_id"].equals(answers["question_id"])
    assert cli("kt", "bloom", data, "--out", out).status == 0
    assert pd.read_csv(out)["level"].equals(pd.read_csv(data / "questions.csv")["bloom"])
    for table in data.iterdir():
        table.unlink()
    user = answers["user_id"][0]
    mastery = pd.read_csv(io.StringIO(cli("kt", "mastery", tracer, "--user", user).out))
    assert list(mastery) == [
        "user_id",
        "concept_id",
        "name",
        "mastery",
        "answers",
        "right",
        "low",
        "high",
        "predicted",
    ]
    assert set(mastery["user_id"]) == {user} and mastery["answers"].sum() > 0
    practised = cli("kt", "mastery", tracer, "--user", "nobody", "--practised").out
    assert practised.splitlines() == [",".join(mastery)]


def test_a_resumed_training_equals_an_unbroken_one(cli, data, tmp_path, monkeypatch):
    train = ("kt", "train", data, "--set", "epochs=2", "--set", "dim=8", "--out")
    cli(*train, tmp_path / "unbroken")
    save = Checkpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise OSError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_stop)
        assert "stopped" in cli(*train, tmp_path / "resumed").err
    assert "Resuming" in cli(*train, tmp_path / "resumed", "--resume").err
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()


def test_evaluate_writes_metrics_and_a_page_where_names_stay_text(cli, data, tmp_path, open_page):
    outcome = cli(
        "kt", "evaluate", data, "--out", tmp_path / "out", "--model", "bkt", "--split", "cold"
    )
    assert outcome.status == 0 and "AUC" in outcome.out
    metrics = pd.read_csv(tmp_path / "out/metrics.csv")
    assert list(metrics) == ["model", "subset", "metric", "value", "low", "high"]
    assert set(metrics["subset"]) == {"all", "cold"}
    visit = open_page(tmp_path / "out/report.html", width=390)
    assert not (visit.errors or visit.requests or visit.scrolls_sideways)
    assert "Predicted chance" in visit.plot_texts
    assert any(text.startswith("<script>") for text in visit.plot_texts)


@pytest.mark.parametrize("correct", ["2", "1.5", "maybe", ""])
def test_an_answer_that_is_not_right_or_wrong_is_refused_with_its_row(cli, tmp_path, correct):
    rows = f"user_id,question_id,correct\nu,q,True\nu,q,{correct}\n"
    (tmp_path / "answers.csv").write_text(rows, encoding="utf-8")
    outcome = cli("kt", "train", tmp_path, "--out", tmp_path / "tracer")
    assert outcome.status == 2 and "answers.csv, row 3" in outcome.err
    assert not (tmp_path / "tracer").exists()


def test_a_disk_too_full_for_the_tracer_keeps_the_old_one_and_the_training(
    cli, data, tmp_path, full_disk
):
    out = tmp_path / "out/tracer"
    train = ("kt", "train", data, "--set", "epochs=1", "--set", "dim=8", "--out", out)
    cli(*train)
    old = out.read_bytes()
    with full_disk(len(old) * 3 // 4):  # room for the checkpoint alone
        outcome = cli(*train, "--seed", 1)

    assert outcome.status == 2 and "Free some space" in outcome.err and "--resume" in outcome.err
    assert out.read_bytes() == old
    assert "Resuming" in cli(*train, "--seed", 1, "--resume").err
    assert out.read_bytes() != old and list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(
    ("model", "setting", "remedy"),
    [("dkt", "dim=4096", "setting dim."), ("akt", "head=16384", "setting head.")],
)
def test_a_tracer_too_large_for_memory_is_refused(
    cli, data, tmp_path, monkeypatch, model, setting, remedy
):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=5e8))
    options = ("--model", model, "--set", setting, "--device", "cpu")
    outcome = cli("kt", "train", data, "--out", tmp_path / "tracer", *options)

    assert outcome.status == 2 and "is free" in outcome.err and remedy in outcome.err
