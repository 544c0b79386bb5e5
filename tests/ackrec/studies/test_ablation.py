import subprocess
import sys

import pandas as pd
import pytest

import ackrec
from ackrec.reports.ablation import finding
from ackrec.studies import runs

PATHS = ["U-K-U", "U-C-U", "U-V-U", "U-C-T-C-U"]
TINY = {"epochs": 1, "dim": 4, "layers": 1}
LAYERS = ["--over", "layers", "--model", "ackrec-paper", "--set", "epochs=3", "--set", "dim=8"]
# The process dies with no chance to tidy up, as the third setting begins.
KILLED = """
import os, sys
from ackrec.cli.main import run
from ackrec.studies import runs

fit = runs.fit_model
runs.fit_model = lambda *given: os._exit(9) if given[1].layers == 3 else fit(*given)
run(sys.argv[1:])
"""


@pytest.fixture
def trained(monkeypatch):
    """The layers of each model that is trained. Those in `trained.failing` fail."""
    fit, layers = runs.fit_model, type("Layers", (list,), {"failing": ()})()

    def record(kind, settings, task, run):
        layers.append(settings.layers)
        if settings.layers in layers.failing:
            raise MemoryError("no room")
        return fit(kind, settings, task, run)

    monkeypatch.setattr(runs, "fit_model", record)
    return layers


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("ackrec-paper", {"epochs": 40, "dim": 32}),
        (
            "ackrec",
            {
                "epochs": 10,
                "patience": 10,
                "learning_rate": 0.03,
                "batch_size": 128,
                "candidates": 8,
            },
        ),
    ],
)
def test_the_study_finds_the_only_path_with_signal(planted, model, settings):
    study = ackrec.ablate(planted, "user-paths", model, "last", settings=settings, values=PATHS)
    assert study.paths["metapath"][0] == "U-C-U"
    assert "Alone, U-C-U is the strongest path in this run." in finding(study)


def test_a_combination_with_a_lacking_path_has_no_number(planted):
    data = {name: table for name, table in planted.items() if name != "course_teachers"}
    study = ackrec.ablate(data, "user-paths", "ackrec-paper", settings=TINY)
    metrics = study.metrics
    assert metrics["setting"].nunique() == 15
    lacking = metrics["setting"].str.contains("U-C-T-C-U")
    assert metrics.loc[lacking, ["value", "low", "high"]].isna().all(axis=None)
    assert set(metrics.loc[lacking, "status"]) == {"unsupported"}
    assert metrics.loc[lacking, "note"].str.contains("course_teachers").all()
    assert metrics.loc[~lacking, "value"].notna().all()

    value = study.primary_values
    gains = [
        value["U-K-U+U-C-U"] - value["U-K-U"],
        value["U-C-U+U-V-U"] - value["U-V-U"],
        value["U-K-U+U-C-U+U-V-U"] - value["U-K-U+U-V-U"],
    ]
    assert study.paths.set_index("metapath")["added"]["U-C-U"] == pytest.approx(sum(gains) / 3)


@pytest.mark.parametrize("model", ["ackrec", "ackrec-paper"])
@pytest.mark.parametrize(("over", "count"), [("concept-paths", 7), ("variants", 5)])
def test_both_models_run_every_setting(model, over, count):
    data = ackrec.sample(learners=12, concepts=20)
    metrics = ackrec.ablate(data, over, model, settings=TINY).metrics
    assert metrics.dropna(subset="value")["setting"].nunique() == count


def test_a_setting_scores_as_it_does_in_evaluate(planted):
    study = ackrec.ablate(planted, "factors", "ackrec-paper", settings=TINY)
    alone = ackrec.evaluate(planted, "ackrec-paper", settings=TINY | {"factors": 20})
    assert list(study.run_results) == ["10", "20", "30", "40"]
    assert list(study.metrics.query("setting == '20'")["value"]) == list(alone.metrics["value"])


def test_a_killed_study_goes_on_and_gives_the_same_files(cli, planted_folder, tmp_path, trained):
    command = ["ablate", planted_folder, *LAYERS, "--out"]
    killed = subprocess.run([sys.executable, "-c", KILLED, *command, tmp_path / "broken"])
    assert killed.returncode == 9
    assert not (tmp_path / "broken" / "metrics.csv").exists()
    assert cli(*command, tmp_path / "broken").status == 0
    assert trained == [3, 4]
    assert cli(*command, tmp_path / "whole").status == 0
    broken, whole = (sorted((tmp_path / name).iterdir()) for name in ("broken", "whole"))
    assert [path.name for path in broken] == [path.name for path in whole]
    for resumed, unbroken in zip(broken, whole, strict=True):
        assert resumed.suffix != ".csv" or resumed.read_bytes() == unbroken.read_bytes()


def test_a_failing_setting_loses_no_other(cli, planted_folder, tmp_path, trained):
    trained.failing = [2]
    outcome = cli("ablate", planted_folder, *LAYERS, "--out", tmp_path)
    assert (outcome.status, "2: failed. MemoryError: no room" in outcome.err) == (2, True)
    metrics = pd.read_csv(tmp_path / "metrics.csv").groupby("setting").first()
    assert list(metrics["status"]) == ["ok", "failed", "ok", "ok"]
    assert list(metrics["value"].isna()) == [False, True, False, False]
    assert "no room" in (tmp_path / "report.html").read_text(encoding="utf-8")
    trained.failing = []
    assert cli("ablate", planted_folder, *LAYERS, "--out", tmp_path).status == 0
    assert trained == [1, 2, 3, 4, 2]


def test_a_stale_or_damaged_checkpoint_is_not_used(planted, tmp_path, trained):
    def trains(**changes):
        given = {"data": planted, "settings": TINY, "values": [1]} | changes
        trained.clear()
        ackrec.ablate(over="layers", model="ackrec-paper", checkpoints=tmp_path, **given)
        return bool(trained)

    assert (trains(), trains()) == (True, False)
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-20])
    assert trains()
    assert trains(seed=1)
    assert trains(settings=TINY | {"l2": 1})
    assert trains(split="period", cutoff="2024-01-05")
    assert trains(data=planted | {"views": planted["views"][1:]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--over layer", "user-paths, concept-paths, variants, factors, dim, layers"),
        ("--over dim --model ease", "Use ackrec or ackrec-paper"),
        ("--over dim --value 8 --value 0", "dim = '0' cannot be used"),
        ("--over dim --split replay --cutoff 2030-01-01", "up to 2024-01-07"),
        ("--over user-paths --set variant=h", "ignores node types"),
        ("--over concept-paths --value K-K", "prerequisites or concept_links"),
    ],
)
def test_bad_input_is_refused_before_training(
    cli, planted_folder, tmp_path, no_training, options, message
):
    outcome = cli("ablate", planted_folder, "--out", tmp_path / "out", *options.split())
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert not (tmp_path / "out").exists()


def test_the_report_says_what_was_not_run_and_why(planted):
    undated = planted | {"enrollments": planted["enrollments"].drop(columns="timestamp")}
    values = ["U-K-U+U-V-U", "U-V-U+U-K-U", "U-C-U"]
    study = ackrec.ablate(
        undated, "user-paths", "ackrec-paper", settings={"epochs": 1}, values=values
    )
    assert list(study.settings) == ["U-K-U+U-V-U", "U-C-U"]
    assert "1 of the 2 settings could not be run" in finding(study)
    assert "enrollments, which has no time to cut at" in study.problems["U-C-U"][1]
