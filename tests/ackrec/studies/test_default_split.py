"""Which split a study takes when none is named, and how many of its queries it tests."""

import pandas as pd
import pytest

import ackrec
from ackrec.reports.evaluation import evaluation_page


def clicks(days):
    """Each learner clicks a new concept on each of their days."""
    rows = [
        (user, (user + step) % 9, f"2024-01-{day:02}")
        for user, its_days in enumerate(days)
        for step, day in enumerate(its_days)
    ]
    return pd.DataFrame(rows, columns=["user_id", "concept_id", "timestamp"])


def test_by_default_nothing_that_is_trained_on_is_later_than_a_query(platform):
    tables = ackrec.split(platform)
    latest = max(tables.train[name]["timestamp"].max() for name in ("views", "clicks"))
    assert latest < tables.queries["before"].min()
    assert tables.queries["query_id"].str.startswith("replay-").all()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (clicks([range(1, 7)] * 4).drop(columns="timestamp"), "no timestamps"),
        (clicks([[1, 2]] * 6), "share a time"),
        (clicks([[1, 2, 3], [4, 5, 6], [7, 8, 9]]), "fewer than two learners"),
    ],
)
def test_last_is_taken_where_replay_cannot_work_and_the_report_says_why(rows, cause):
    study = ackrec.evaluate({"clicks": rows}, "popularity")
    assert study.split.kind == "last"
    assert cause in study.notes[0]
    assert not ackrec.evaluate({"clicks": rows}, "popularity", "last").notes


def test_a_cutoff_alone_means_replay():
    rows = clicks([[1, 2, 3], [4, 5, 6], [7, 8, 9]])
    assert (
        ackrec.evaluate({"clicks": rows}, "popularity", cutoff="2024-01-08").split.kind == "replay"
    )


def test_split_and_every_run_test_the_same_sample(platform):
    whole, sample = ackrec.split(platform, max_queries=0), ackrec.split(platform, max_queries=25)
    assert len(sample.queries) == 25 < len(whole.queries)
    assert len(sample.queries.merge(whole.queries, on=["user_id", "before"])) == 25

    scores = {"mine": sample.candidates.assign(score=1)}
    study = ackrec.evaluate(platform, "popularity", seed=3, scores=scores, max_queries=25)
    tested = study.ranks.query("model == 'popularity'")[list(sample.positives)]
    assert tested.to_numpy().tolist() == sample.positives.to_numpy().tolist()
    page = evaluation_page(study).html()
    assert f"{len(whole.queries)} queries, a random 25" in page
    assert "--max-queries 25" in page

    with pytest.raises(ackrec.InputError, match="not a query of this split"):
        ackrec.evaluate(platform, [], scores=scores)
    with pytest.raises(ackrec.InputError, match="out of range"):
        ackrec.split(platform, max_queries=-1)
