import html
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ackrec
from ackrec.reports.evaluation import evaluation_page

QUICK = {"epochs": 10, "dim": 16, "layers": 1}


@pytest.fixture(scope="module")
def study(platform):
    return ackrec.evaluate(platform, ["popularity", "markov", "ease"], "last")


def test_metrics_follow_from_the_saved_ranks(study):
    metrics = study.metrics.set_index(["candidates", "metric", "model"]).sort_index()
    assert list(study.metrics) == ["model", "candidates", "metric", "value", "low", "high"]
    assert len(metrics) == 3 * (2 * 9 + 12)
    assert ((metrics["low"] <= metrics["value"]) & (metrics["value"] <= metrics["high"])).all()
    for among in ("sampled", "full"):
        rank, ties = study.ranks[f"{among}_rank"], study.ranks[f"{among}_ties"]
        chance = ((11 - rank + ties / 2) / (ties + 1)).clip(0, 1)
        hits = chance.groupby(study.ranks["model"]).mean()
        np.testing.assert_allclose(metrics.loc[(among, "HR@10"), "value"], hits)
        curve = study.hit_rates(among).query("k == 10").sort_values("model")
        np.testing.assert_allclose(curve["value"], hits)


def test_ranks_name_each_learners_last_new_concepts(study, platform):
    met = platform["views"].merge(platform["video_concepts"])
    met = pd.concat([met, platform["clicks"]]).groupby(["user_id", "concept_id"])["timestamp"].min()
    times = met.groupby("user_id")
    last = met[(met == times.transform("max")) & (met > times.transform("min"))]
    ranks = study.ranks.query("model == 'ease'")
    assert sorted(zip(ranks["user_id"], ranks["concept_id"], strict=True)) == sorted(last.index)
    assert study.split.skipped_learners == times.ngroups - ranks["user_id"].nunique()


def test_bands_add_up_to_the_whole(study):
    for bands in (study.by_history, study.by_popularity):
        for name, its in bands.groupby("model"):
            whole = np.average(its["value"], weights=its["positives"])
            assert whole == pytest.approx(study.primary_values[name])


def test_the_others_are_tested_against_the_best(study):
    tests = study.tests.query("candidates == 'full' and metric == 'NDCG@10'").set_index("model")
    assert set(tests["against"]) == {"markov"}
    gap = study.primary_values["popularity"] - study.primary_values["markov"]
    assert tests.loc["popularity", "difference"] == pytest.approx(gap)
    assert tests.loc["popularity", "different"]


def test_seeds_are_averaged_and_each_can_be_had_alone(planted):
    both = ackrec.evaluate(planted, ["ackrec-paper", "ease"], settings=QUICK, seed=4, seeds=2)
    runs = both.seeds.query("metric == 'MRR' and candidates == 'full'")
    assert runs[["model", "seed"]].to_numpy().tolist() == [
        ["ackrec-paper", 4],
        ["ackrec-paper", 5],
        ["ease", 4],
    ]
    first, second, _ = runs["value"]
    assert first != second
    mean = both.metrics.query("metric == 'MRR' and candidates == 'full'")["value"].iloc[0]
    assert mean == pytest.approx((first + second) / 2)
    alone = ackrec.evaluate(planted, "ackrec-paper", settings=QUICK, seed=5)
    assert alone.ranks.equals(both.ranks.query("seed == 5").reset_index(drop=True))


def test_a_single_run_is_tested_on_learners_alone_and_the_report_says_so(planted):
    study = ackrec.evaluate(planted, ["ackrec-paper", "popularity"], settings=QUICK)
    assert set(study.tests["covers"]) == {"learners"}
    assert (study.tests["p_adjusted"] < 0.05).any() and not study.tests["different"].any()
    assert "not chance in training" in evaluation_page(study).html()


def test_with_several_seeds_even_an_erratic_model_is_not_told_from_itself(planted):
    class HalfTrained:
        """Stopped while some seeds have found the planted signal and some have not."""

        def __init__(self, offset):
            self.offset = offset

        def fit(self, tables, seed):
            model = ackrec.train(tables, "ackrec-paper", QUICK | {"epochs": 30}, seed + self.offset)
            lists = model.recommend(top=10).set_index("concept_id").groupby("user_id")["score"]
            self.lists = dict(list(lists))

        def score(self, user_id, history):
            return self.lists[user_id]

    study = ackrec.evaluate(planted, {"a": HalfTrained(0), "b": HalfTrained(3)}, "last", seeds=3)
    runs = study.seeds.query("candidates == 'full' and metric == 'NDCG@10'")["value"]
    assert runs.max() - runs.min() > 0.1
    assert not study.tests["different"].any()


def test_a_default_baseline_that_the_data_cannot_support_is_left_out(planted):
    study = ackrec.evaluate(planted, settings={"epochs": 1})
    assert list(study.run_results) == ["ackrec", "popularity", "ease", "markov"]
    assert "syllabus is left out" in study.notes[0]


def test_the_reports_command_gives_the_same_metrics(cli, platform_folder, tmp_path):
    (tmp_path / "given.toml").write_text("[ease]\nl2 = 3")
    options = "--model", "ease", "--split", "replay", "--config", tmp_path / "given.toml"
    first = cli("evaluate", platform_folder, "--out", tmp_path / "first", *options)
    assert first.status == 0
    assert "ease" in first.out
    page = (tmp_path / "first" / "report.html").read_text(encoding="utf-8")
    words = shlex.split(html.unescape(re.search("<pre>ackrec (.*?)</pre>", page)[1]))
    assert cli(*(tmp_path / "again" if word == "DIR" else word for word in words)).status == 0
    for name in ("metrics.csv", "ranks.csv"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model eese", 'Did you mean "ease"'),
        ("--split random", "last, period, replay"),
        ("--split period --cutoff 1999-01-01", "Choose a time after 2024-01-02"),
        ("--seeds 0", "1 or more"),
        ("--model ease --model syllabus", "course_videos"),
        ("--scores mine", "needs a name and a file"),
        ("--scores mine=absent.csv", "absent.csv is not a file"),
        ("--model ease --scores ease=absent.csv", "Two models are named"),
    ],
)
def test_bad_input_is_refused_before_training(
    cli, planted_folder, tmp_path, no_training, options, message
):
    outcome = cli("evaluate", planted_folder, "--out", tmp_path / "out", *options.split())
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["evaluate", "split", "ablate --over dim"])
def test_the_data_folder_is_never_the_output(cli, planted_folder, no_training, command):
    outcome = cli(*command.split(), planted_folder, "--out", planted_folder)
    assert (outcome.status, "did not write" in outcome.err) == (2, True)


def test_demo_runs_twice_and_its_model_gives_its_list(cli, tmp_path, monkeypatch):
    sample = ackrec.sample
    monkeypatch.setattr("data_pipeline.synthetic.sample", lambda **given: sample(15, 20, **given))
    monkeypatch.chdir(tmp_path)
    first, second = cli("demo"), cli("demo")
    assert (first.status, second.status, first.out) == (0, 0, second.out)
    report = (tmp_path / "ackrec-demo" / "report.html").read_text(encoding="utf-8")
    assert '<p class="finding">This platform is made up' in report
    assert "<article" in Path(re.search("Found in text: +(.*)", first.out)[1]).read_text("utf-8")
    learner_page = Path(re.search("Learner's page: +(.*)", first.out)[1]).read_text("utf-8")
    assert '<section id="continue"' in learner_page
    again = cli(*shlex.split(re.search("That list again: (.*)", first.out)[1])[1:])
    assert again.out.splitlines()[1].split(",")[3] in first.out
