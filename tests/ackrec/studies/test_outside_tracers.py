"""Tracers that are not built in: Python objects, and files of probabilities."""

import shlex
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ackrec
from ackrec.metrics import intervals
from ackrec.metrics.answers import PredictedAnswers, fold_means, paired_bootstrap
from ackrec.reports.tracing import _command
from data_pipeline.base.messages import collected_notes
from data_pipeline.tables.writing import write_tables


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(intervals.resampled_learners, "__defaults__", (100,))


@pytest.fixture(scope="module")
def data():
    """Shuffled rows, three to a moment, of learners whose skills differ."""
    rng, row = np.random.default_rng(0), np.arange(30 * 12)
    answers = pd.DataFrame(
        {
            "user_id": [f"u{learner}" for learner in row // 12],
            "question_id": [f"q{number}" for number in rng.integers(6, size=len(row))],
            "correct": (rng.random(len(row)) < np.linspace(0.05, 0.95, 30)[row // 12]) * 1,
            "timestamp": pd.Timestamp("2024-03-01")
            + pd.to_timedelta(row % 12 // 3 * 20 + row // 12, "h"),
        }
    )
    links = pd.DataFrame({"question_id": [f"q{number}" for number in range(6)], "concept_id": "c"})
    return {"answers": answers.sample(frac=1, random_state=0), "question_concepts": links}


class ShareRight:
    def fit(self, tables):
        self.prior = tables["answers"]["correct"].mean()

    def predict(self, user_id, history, question_id):
        return (history["correct"].sum() + self.prior) / (len(history) + 1)


def share_right(fold):
    """The same tracer, from the tables of `kt split` alone."""
    prior, rows = fold.train["answers"]["correct"].mean(), []
    for _, answers in fold.test.groupby("user_id"):
        right = np.append(0, answers["correct"].cumsum())[answers["earlier"]]
        rows.append(answers.assign(probability=(right + prior) / (answers["earlier"] + 1)))
    return pd.concat(rows).query("tested == 1")[["answer_id", "probability"]]


def scores_for(data, **options):
    folds = ackrec.split_tracing(data, **options).folds.values()
    return pd.concat(map(share_right, folds), ignore_index=True)


@pytest.mark.parametrize(
    ("split", "dropped"), [("learners", []), ("time", []), ("cold", []), ("cold", ["timestamp"])]
)
def test_an_object_and_a_file_of_one_tracer_get_the_same_figures(data, split, dropped):
    data = data | {"answers": data["answers"].drop(columns=dropped)}
    scores = {"file": scores_for(data, split=split).sample(frac=1, random_state=0)}
    study = ackrec.evaluate_tracers(data, ShareRight(), split, folds=[1], scores=scores)
    own, file = (rows["probability"].to_numpy() for _, rows in study.predictions.groupby("model"))
    np.testing.assert_allclose(own, file)
    assert own.std() > 0.1 and study.tests["difference"].abs().max() < 1e-9


@pytest.mark.parametrize("split", ["learners", "time", "cold"])
def test_an_object_is_shown_nothing_of_an_answer_before_predicting_it(data, split):
    answers, calls, fitted = data["answers"], [], []

    class Spy:
        def fit(self, tables, validation):
            assert not hasattr(self, "known"), "another fold's training carried over"
            self.known = pd.concat([tables["answers"], validation])
            fitted.append(set(tables))

        def predict(self, user_id, history, question_id, timestamp):
            own = answers[answers["user_id"] == user_id]
            assert len(history) == (own["timestamp"] < timestamp).sum()
            assert (history["timestamp"] < timestamp).all()
            column = history["correct"].to_numpy()
            while column.base is not None:
                column = column.base
            assert column.size == len(history)
            known = self.known[self.known["user_id"] == user_id]
            assert (known["timestamp"] < timestamp).all()
            calls.append((len(fitted), timestamp, user_id, question_id))
            return 0.5

    views = pd.DataFrame({"user_id": ["u1"], "video_id": "v"})
    folds = [1] if split == "time" else [1, 2]
    study = ackrec.evaluate_tracers(data | {"views": views}, Spy(), split, folds=folds)
    assert fitted == [{"answers", "question_concepts"}] * len(folds)
    assert [call[:2] for call in calls] == sorted(call[:2] for call in calls)
    assert len(set(calls)) == len(calls) < len(study.predictions)


def returning(value):
    return type("Odd", (ShareRight,), {"predict": lambda self, user, history, question: value})()


def locked():
    tracer = ShareRight()
    tracer.lock = threading.Lock()
    return tracer


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (ShareRight, "is a class"),
        (7, "needs the methods"),
        (None, "needs the methods"),
        (type("Other", (ShareRight,), {"predict": lambda self, data: 0})(), "needs the methods"),
        ([ShareRight(), ShareRight()], 'Two tracers are named "ShareRight"'),
        ([], "nothing to evaluate"),
        (locked(), "cannot be copied"),
        (returning(1.5), "returned 1.5"),
        (returning(np.nan), "returned nan"),
        (returning([0.5]), "returned a list"),
    ],
)
def test_an_object_of_the_wrong_kind_is_refused(data, models, message):
    with pytest.raises(ackrec.InputError, match=message):
        ackrec.evaluate_tracers(data, models, folds=[1])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[3:], "no probability for 3 of 360 test answers, in fold 1"),
        (lambda rows: rows[:0], "360 of 360"),
        (lambda rows: pd.concat([rows, rows[:4]]), "second probability.* 4 such rows"),
        (lambda rows: rows.assign(probability=[-0.1, 1.2, np.nan] * 120), "0 to 1.* 360 such rows"),
        (lambda rows: rows.drop(columns="answer_id"), "no column answer_id"),
        (lambda rows: rows.assign(seed=0.5), "not a whole number"),
        (lambda rows: pd.concat([rows.assign(seed=0), rows[2:].assign(seed=1)]), "seed 1 for 2 of"),
        (lambda rows: rows["probability"].to_numpy(), "is not a file"),
    ],
)
def test_bad_scores_are_refused_with_counts(data, spoil, message):
    with pytest.raises(ackrec.InputError, match=message):
        ackrec.evaluate_tracers(data, [], scores={"mine": spoil(scores_for(data))})


@pytest.mark.parametrize("other", [{"seed": 1}, {"split": "cold"}])
def test_scores_of_another_split_are_refused_though_it_tests_the_same_answers(data, other):
    with pytest.raises(ackrec.InputError, match=r"not a test answer of this split.* 360 such rows"):
        ackrec.evaluate_tracers(data, [], scores={"mine": scores_for(data, **other)})


def test_seeds_keep_the_folds_and_let_a_test_cover_training(data, tmp_path):
    class Seeded(ShareRight):
        def fit(self, tables, seed):
            super().fit(tables)

    class Guess(ShareRight):
        def fit(self, tables, seed):
            self.rng = np.random.default_rng(seed)

        def predict(self, user_id, history, question_id):
            return self.rng.random()

    models = {"best": Seeded(), "guess": Guess()}
    first = ackrec.evaluate_tracers(data, models, seeds=3, seed=4)
    guessed = first.predictions.query("model == 'guess'")
    assert set(guessed["seed"]) == {4, 5, 6}
    assert (guessed.groupby("answer_id")["probability"].nunique() == 3).all()
    auc = first.metrics.query("metric == 'AUC'").set_index("model")["value"]
    assert auc["guess"] == pytest.approx(first.folds.query("model == 'guess'")["AUC"].mean())
    ackrec.write_tracing(first, tmp_path / "out")
    assert "significantly ahead of guess" in (tmp_path / "out/report.html").read_text("utf-8")

    scores = {"three": guessed, "one": guessed.query("seed == 4")}
    again = ackrec.evaluate_tracers(data, {"best": Seeded()}, seeds=2, seed=4, scores=scores)
    tests = again.tests.query("metric == 'AUC'").set_index("model")
    assert tests["covers"].to_dict() == {"three": "learners and training", "one": "learners"}
    assert tests["different"].to_dict() == {"three": True, "one": False}
    assert tests["difference"]["three"] == pytest.approx(auc["guess"] - auc["best"])


def test_where_only_seeds_vary_the_test_is_welchs():
    correct, learner = np.ones(20, bool), np.arange(20)
    chances = [0.6, 0.7, 0.75], [0.5, 0.52, 0.58, 0.66]
    runs = [[PredictedAnswers(correct, np.full(20, p), learner) for p in ps] for ps in chances]
    test = paired_bootstrap(*(fold_means(parts, 20, runs=len(parts)) for parts in runs), "RMSE")
    expected = stats.ttest_ind(*(1 - np.array(ps) for ps in chances), equal_var=False)
    assert test["p"] == pytest.approx(expected.pvalue)
    assert [test["low"], test["high"]] == pytest.approx(expected.confidence_interval())


def test_the_commands_go_from_a_split_to_a_paired_test(data, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    users = data["answers"]["user_id"].unique()
    folds = pd.DataFrame({"user_id": users, "fold": np.resize(["../a", "b", "c"], len(users))})
    write_tables(data | {"folds": folds}, tmp_path / "data")
    assert cli("kt", "split", "data", "--out", "split").status == 0
    tests = sorted((tmp_path / "split").glob("fold-*/test.csv"))
    for test in tests:
        parts = test, test.with_name("validation.csv"), test.parent / "train/answers.csv"
        assert sorted(user for p in parts for user in set(pd.read_csv(p)["user_id"])) == sorted(
            users
        )
    assert len(tests) == 3 and ackrec.load(tests[0].parent / "train").has("question_concepts")
    scores = pd.concat(map(pd.read_csv, tests)).assign(score=0.6)
    scores.to_csv("mine.csv", sep=";", decimal=",", index=False)

    study = ackrec.evaluate_tracers("data", "bkt", folds=["b"], seeds=2, scores={"m": "mine.csv"})
    assert cli(*shlex.split(_command(study))[1:]).status == 0
    written = pd.read_csv("DIR/tests.csv")
    assert written.query("metric == 'AUC'")[["model", "against"]].values.tolist() == [["m", "bkt"]]
    np.testing.assert_allclose(written["p"], study.tests["p"], atol=1e-5)
    assert len(pd.read_csv("DIR/predictions.csv")) == 3 * 120


@pytest.fixture(scope="module")
def viewed(data):
    """Views just before, at and long after the answers. The first learner has none."""
    # Off the hour, since a view at midnight is taken to be dated by the day.
    answers = data["answers"].assign(timestamp=lambda rows: rows["timestamp"] + pd.Timedelta("7s"))
    rows = answers.query("user_id != 'u0'").head(150)
    shift = pd.to_timedelta(np.resize([-61, 0, 10**7 + 1], len(rows)), "s")
    videos = [f"v{number}" for number in range(len(rows))]
    views = rows[["user_id"]].assign(video_id=videos, timestamp=rows["timestamp"] + shift)
    links = pd.DataFrame({"video_id": videos, "concept_id": "c"})
    return data | {"answers": answers, "views": views, "video_concepts": links}


@pytest.mark.parametrize("split", ["learners", "time", "cold"])
def test_an_outside_tracer_gets_every_earlier_view_and_no_later_one(viewed, split, tmp_path):
    def before(user_id, timestamp):
        views = viewed["views"]
        return set(
            views["video_id"][(views["user_id"] == user_id) & (views["timestamp"] < timestamp)]
        )

    def before_any(answers):
        last = answers.groupby("user_id")["timestamp"].max()
        return set().union(*map(before, last.index, last))

    tables = ackrec.split_tracing(viewed, split, folds=1)
    fold = tables.folds["1"]
    assert set(fold.train["views"]["video_id"]) == before_any(fold.train["answers"])
    if split == "learners":
        assert set(fold.validation_views["video_id"]) == before_any(fold.validation)
    tables.write(tmp_path / "split")
    views = pd.read_csv(tmp_path / "split/fold-1/test_views.csv")
    assert fold.test["earlier_views"].any()
    for row in fold.test.itertuples():
        allowed = views[views["user_id"] == row.user_id].head(row.earlier_views)
        assert set(allowed["video_id"]) == before(row.user_id, row.timestamp)

    class Watching(ShareRight):
        def predict(self, user_id, history, question_id, timestamp, views):
            return float(set(views["video_id"]) == before(user_id, timestamp))

    study = ackrec.evaluate_tracers(viewed, Watching(), split, folds=1)
    assert (study.predictions["probability"] == 1).all()


def test_a_tracer_that_takes_no_seed_runs_once_and_every_pair_is_tested(data):
    models = {"mine": ShareRight(), "again": ShareRight(), "bkt": "bkt"}
    study = ackrec.evaluate_tracers(data, models, folds=[1], seeds=2)
    assert study.folds["model"].value_counts().to_dict() == {"bkt": 2, "mine": 1, "again": 1}
    assert set(study.pairs["covers"]) == {"learners"}
    assert len(study.pairs.query("metric == 'AUC'")) == 3
    with pytest.raises(ackrec.InputError, match=r"rows of 3 models \(mine, again, bkt\)"):
        ackrec.evaluate_tracers(data, [], folds=[1], scores={"all": study.predictions})


def test_the_split_by_time_does_not_speak_of_a_history_that_nobody_gave(data):
    with collected_notes() as notes:
        study = ackrec.evaluate_tracers(data, "bkt", "time")
    assert len(study.examples)
    assert not [note for note in notes if "history" in note]
