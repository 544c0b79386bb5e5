import numpy as np
import pandas as pd
import pytest

import ackrec
from ackrec.recommending.models.default import counts, folds
from data_pipeline.graph.outliers import outliers

VIDEOS = [f"v{number}" for number in range(2_500)]
ORDINARY = pd.DataFrame(
    [(f"u{user}", VIDEOS[(user + at) % 40], at) for user in range(30) for at in range(8)],
    columns=["user_id", "video_id", "order"],
)
ACCOUNTS = {
    "each video once": {"video_id": VIDEOS, "order": range(2_500)},
    "in two moments": {"video_id": VIDEOS, "order": np.arange(2_500) % 2},
    "one video": {"video_id": ["v0"] * 2_490 + VIDEOS[:10], "order": range(2_500)},
}


def with_account(name):
    return pd.concat([ORDINARY, pd.DataFrame(ACCOUNTS[name] | {"user_id": "crawler"})])


@pytest.mark.parametrize("account", ACCOUNTS)
def test_an_outlier_adds_no_work_to_training_and_still_gets_a_list(account, monkeypatch, caplog):
    work = []
    priors, fold = counts.column_priors, folds.FoldBuilder._fold

    def counted_priors(network, steps, met, switched_to):
        work.append(int(np.diff(met.indptr) @ np.diff(met.indptr)))
        return priors(network, steps, met, switched_to)

    def counted_fold(*arguments):
        made = fold(*arguments)
        work.append(made.met.nnz)
        return made

    monkeypatch.setattr(counts, "column_priors", counted_priors)
    monkeypatch.setattr(folds.FoldBuilder, "_fold", counted_fold)
    catalogue = {"videos": pd.DataFrame({"video_id": [*VIDEOS, "unseen"]})}
    ackrec.train(catalogue | {"views": ORDINARY}, settings={"epochs": 1})
    usual = sum(work)
    work.clear()
    views = with_account(account)
    model = ackrec.train(catalogue | {"views": views}, settings={"epochs": 1})

    assert sum(work) == usual > 0
    assert "1 account with far more activity than the rest (crawler)" in caplog.text
    listed = set(model.recommend("crawler")["video_id"])
    assert listed and not listed & set(ACCOUNTS[account]["video_id"])


@pytest.mark.parametrize("name", ["markov", "item-knn"])
def test_an_outlier_adds_no_pairs_to_a_baseline(name):
    catalogue = {"videos": pd.DataFrame({"video_id": VIDEOS})}
    usual, crawled = (
        ackrec.train(catalogue | {"views": views}, name).model.votes
        for views in (ORDINARY, with_account("in two moments"))
    )
    assert usual.nnz and (usual != crawled).nnz == 0


def test_videos_that_only_an_outlier_names_are_left_out(caplog):
    listed = {"videos": pd.DataFrame({"video_id": ["v99"]})}
    dataset = ackrec.build_network(listed | {"views": with_account("each video once")}).dataset

    assert set(dataset.ids["video"]) == {*ORDINARY["video_id"], "v99"}
    assert len(dataset.tables["views"]) == len(ORDINARY) + dataset.size("video")
    assert "Leaving out 2,462 videos found only in the views of 1 account" in caplog.text


@pytest.mark.parametrize(
    ("rows", "count"),
    [([5] * 20 + [2_000], 0), ([400] * 20 + [5_000], 0), ([9_000], 0), ([5, 9_000], 1)],
)
def test_a_keen_learner_is_no_outlier(rows, count):
    views = pd.DataFrame({"user_id": np.repeat(range(len(rows)), rows), "video_id": "v"})
    assert outliers(ackrec.load({"views": views})).sum() == count
