import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ackrec
from ackrec.studies import tracing
from ackrec.tracing import pebg


@pytest.fixture(scope="module")
def platform():
    tables = ackrec.sample(learners=40, concepts=20)
    return {name: tables[name] for name in ("answers", "questions", "question_concepts")}


def test_every_answer_is_predicted_once_and_the_value_is_the_mean_over_folds(platform):
    study = ackrec.evaluate_tracers(platform, ["bkt"])
    assert len(study.predictions) == len(platform["answers"])
    by_fold = study.predictions.groupby("fold")
    aucs = [roc_auc_score(rows["correct"], rows["probability"]) for _, rows in by_fold]
    auc = study.metrics.set_index("metric").loc["AUC"]
    assert auc["low"] < auc["value"] == pytest.approx(sum(aucs) / 5) and auc["value"] < auc["high"]


@pytest.mark.parametrize("split", ["learners", "cold", "time"])
def test_test_answers_change_nothing_that_is_learned(platform, monkeypatch, split):
    learned, fit_tracer = [], tracing.fit_tracer

    def spy(*arguments):
        tracer = fit_tracer(*arguments)
        calibrated = tracer._calibrated
        arrays = calibrated.encoder.stored()[1] | calibrated.model.arrays()
        learned.append((calibrated.answer_scaling, {k: v.tobytes() for k, v in arrays.items()}))
        return tracer

    monkeypatch.setattr(tracing, "fit_tracer", spy)
    monkeypatch.setattr(pebg, "_STEPS", 5)
    answers = platform["answers"]
    (fold,) = tracing.split_answers(ackrec.load(platform), split, 0, [1])
    settings = {"embedding": "graph", "epochs": 1, "dim": 8, "precision": "float32", "refit": False}
    for correct in (answers["correct"], answers["correct"] ^ fold.test):
        data = platform | {"answers": answers.assign(correct=correct)}
        ackrec.evaluate_tracers(data, ["ackrec-kt"], split, settings, folds=[1])
    assert learned[0] == learned[1]


def test_all_right_gives_accuracy_and_a_report_without_auc(platform, tmp_path):
    study = ackrec.evaluate_tracers(
        platform | {"answers": platform["answers"].assign(correct=1)}, ["bkt"], folds=[2]
    )
    ackrec.write_tracing(study, tmp_path / "out")
    values = pd.read_csv(tmp_path / "out/metrics.csv").set_index("metric")["value"]
    assert pd.isna(values["AUC"]) and values["accuracy"] == 1
    assert "AUC is undefined" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def rivals(platform):
    """bkt, and under dkt's name its predictions with a little noise."""
    run_fold = tracing._run_fold

    def rival(dataset, fold, settings, run, *rest):
        if run.label == "bkt":
            rival.result = run_fold(dataset, fold, settings, run, *rest)
            return rival.result
        rows = rival.result.predictions
        is_lost = np.random.default_rng(0).random(len(rows)) < 0.06
        worse = rows["probability"].mask(is_lost, 0.9 - 0.8 * rows["correct"])
        rows = rows.assign(model="dkt", probability=worse)
        return rival.result._replace(predictions=rows, example=None)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracing, "_run_fold", rival)
        return {
            split: ackrec.evaluate_tracers(platform, ["bkt", "dkt"], split, folds=folds)
            for split, folds in (("time", None), ("cold", [1]))
        }


def test_a_paired_test_finds_a_lead_that_overlapping_intervals_hide(rivals, tmp_path):
    study = rivals["time"]
    ackrec.write_tracing(study, tmp_path / "out")
    auc = study.metrics.query("subset == 'all' and metric == 'AUC'").set_index("model")
    assert auc["high"]["dkt"] > auc["low"]["bkt"]
    tests = pd.read_csv(tmp_path / "out/tests.csv")
    [test] = tests.query("subset == 'all' and metric == 'AUC'").itertuples()
    assert (test.model, test.against, test.covers) == ("dkt", "bkt", "learners")
    assert test.difference == pytest.approx(auc["value"]["dkt"] - auc["value"]["bkt"], abs=1e-5)
    assert test.high < 0 and test.p_adjusted < 0.05 and not test.different
    assert set(tests.query("metric == 'log_loss'")["against"]) == {"bkt"}
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert f"ahead of dkt ({auc['value']['dkt']:.3f}) in this run. With one seed" in report
    written = pd.read_csv(tmp_path / "out/predictions.csv").query("model == 'bkt'")
    assert roc_auc_score(written["correct"], written["probability"]) == pytest.approx(
        auc["value"]["bkt"], abs=1e-3
    )


def test_a_cold_report_leads_with_the_cold_subset_and_draws_no_empty_plot(
    rivals, tmp_path, open_page
):
    ackrec.write_tracing(rivals["cold"], tmp_path / "out")
    visit = open_page(tmp_path / "out/report.html", 390)
    finding = visit.page.inner_text(".finding")
    assert finding.startswith("On questions that training never saw")
    assert "cannot tell it from" in finding
    assert visit.text.index("Answers to questions that") < visit.text.index("All test answers")
    assert "never saw: too few for a plot" in visit.text
    assert visit.page.locator(".figures figcaption", has_text="never saw").count() == 0
    assert visit.plot_faults == []
