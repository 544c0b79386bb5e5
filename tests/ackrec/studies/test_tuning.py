import tomllib

import pandas as pd
import pytest

import ackrec
from ackrec.recommending.fitting import fit_trial
from ackrec.studies import search

pytest.importorskip("optuna")


def test_the_held_out_steps_play_no_part(planted):
    views = planted["views"]
    is_last = ~views.duplicated("user_id", keep="last")
    # A video that nobody else watches replaces every held-out one.
    carries = pd.concat(
        [planted["video_concepts"], pd.DataFrame({"video_id": [99], "concept_id": [99]})]
    )
    data = planted | {"video_concepts": carries}
    changed = data | {"views": views.assign(video_id=views["video_id"].mask(is_last, 99))}
    first, second = (ackrec.tune(tables, "markov", 4, "last") for tables in (data, changed))
    assert first.trials["validation_ndcg"].nunique() > 1
    assert first.trials.equals(second.trials)


def test_trials_are_distinct_start_from_the_defaults_and_the_best_wins(platform):
    tuned = ackrec.tune(platform, "ease", trials=50)
    trials = tuned.trials.set_index("l2")["validation_ndcg"]
    assert trials.index.is_unique
    assert trials.index[0] == ackrec.train(platform, "ease").model.settings.l2
    assert tuned.settings == {"ease": {"l2": trials.idxmax()}}


def test_a_large_space_is_searched_without_repeats_and_past_failures(platform, monkeypatch):
    trained = []

    def fit(model_type, settings, *rest):
        trained.append(settings)
        if settings.window == 1:
            raise RuntimeError("broken")
        return fit_trial(model_type, settings, *rest)

    monkeypatch.setattr(search, "fit_trial", fit)
    tuned = ackrec.tune(platform, "markov", trials=15)

    assert len(set(trained)) == len(trained) == len(tuned.trials) == 15
    assert trained[0].model_dump() == type(trained[0])().model_dump()
    failed = tuned.trials.loc[tuned.trials["window"] == 1, "trial"]
    assert len(failed) and tuned.failures == dict.fromkeys(map(str, failed), "RuntimeError: broken")


def test_one_file_gathers_models_and_config_reads_it(cli, planted_folder, tmp_path):
    out, fixed = tmp_path / "tuned.toml", ["--set", "epochs=2", "--set", "dim=8", "--set", "l2=2"]
    for model, *options in (["ease"], ["ackrec-paper", *fixed], ["ease"]):
        outcome = cli(
            "tune", planted_folder, "--out", out, "--model", model, "--trials", 2, *options
        )
        assert outcome.status == 0
    sections = tomllib.loads(out.read_text())
    assert list(sections) == ["ackrec-paper", "ease"]
    assert sections["ackrec-paper"]["l2"] == 2
    study = ackrec.evaluate(planted_folder, list(sections), settings=out)
    for model, section in sections.items():
        assert study.settings[model].model_dump().items() >= section.items()


def test_a_users_own_settings_are_never_overwritten(cli, planted_folder, tmp_path):
    out = tmp_path / "tuned.toml"
    command = "tune", planted_folder, "--out", out, "--model", "ease", "--trials", 1
    assert cli(*command).status == 0
    for text in (out.read_text() + "# mine\n", "[ease]\nl2 = 7\n"):
        out.write_text(text)
        outcome = cli(*command)
        assert (outcome.status, "Trial" in outcome.err, out.read_text()) == (2, False, text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model popularity", "no setting to tune"),
        ("--model ease --set l2=5", "is fixed by --set"),
        ("--model ease --trials 0", "1 or more"),
        ("--model ease --split period --cutoff 2030-01-01", "outside the data"),
    ],
)
def test_bad_input_is_refused_before_training(
    cli, planted_folder, tmp_path, no_training, options, message
):
    outcome = cli("tune", planted_folder, "--out", tmp_path / "tuned.toml", *options.split())
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert not list(tmp_path.iterdir())
