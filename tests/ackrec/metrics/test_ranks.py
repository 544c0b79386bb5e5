from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.metrics import ndcg_score, roc_auc_score

from ackrec.metrics.lists import LIST_METRICS, list_metric_values
from ackrec.metrics.ranks import METRICS, metric_values, rank_positives, sample_negatives
from data_pipeline.graph.relations import binary, row_of


def evaluation_set(roles, seed=0):
    """`roles` is (queries, concepts): 1 for a positive, 2 for a met concept."""
    positives, met = (binary(sparse.csr_array(np.asarray(roles) == role)) for role in (1, 2))
    return positives, met, sample_negatives(positives, met, np.random.default_rng(seed))


def ranked(scores, roles):
    return pd.DataFrame(rank_positives(np.asarray(scores, np.float32), *evaluation_set(roles)))


def metrics(ranks, candidates):
    return pd.DataFrame(metric_values(ranks, candidates), columns=METRICS)


def first_is_positive(concepts, queries=1):
    return np.tile(np.arange(concepts) == 0, (queries, 1)).astype(int)


@st.composite
def random_exams(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    shape = draw(st.integers(1, 4)), draw(st.integers(3, 200))
    roles = rng.choice(3, shape, p=[0.78, 0.02, 0.2])
    roles[:, :2] = [1, 0]
    # Few levels make many ties.
    return rng.integers(draw(st.sampled_from([2, 10, 10**6])), size=shape), roles


@pytest.mark.parametrize("candidates", ["sampled", "full"])
def test_rank_three_and_beating_ninety(candidates):
    scores = np.tile(np.arange(100.0), (2, 1))
    scores[:, 0] = 97.5, 90.5
    third, tenth = metrics(ranked(scores, first_is_positive(100, 2)), candidates).iloc
    assert list(third[["NDCG@10", "MRR", "HR@1", "HR@5"]]) == pytest.approx([0.5, 1 / 3, 0, 1])
    assert list(tenth[["AUC", "HR@10", "NDCG@5"]]) == pytest.approx([90 / 99, 1, 0])


@pytest.mark.parametrize("candidates", ["sampled", "full"])
def test_equal_scores_win_nothing(candidates):
    values = metrics(ranked(np.ones((1, 300)), first_is_positive(300)), candidates)
    chance = 10 / (100 if candidates == "sampled" else 300)
    assert (values["HR@10"][0], values["AUC"][0]) == pytest.approx((chance, 0.5))


def test_nineteen_tied_at_the_top_share_its_places():
    values = metrics(ranked([np.arange(100) < 19], first_is_positive(100)), "full").iloc[0]
    mean_reciprocal = np.mean(1 / np.arange(1, 20))
    expected = [5 / 19, 10 / 19, 1, mean_reciprocal]
    assert list(values[["HR@5", "HR@10", "HR@20", "MRR"]]) == pytest.approx(expected)


def test_random_scores_are_at_chance():
    scores = np.random.default_rng(0).random((4000, 500))
    ranks = ranked(scores, first_is_positive(500, 4000))
    assert metrics(ranks, "sampled")["HR@10"].mean() == pytest.approx(0.10, abs=0.015)
    assert metrics(ranks, "full")["HR@10"].mean() == pytest.approx(0.02, abs=0.008)


def test_an_empty_list_is_a_miss_even_in_a_tiny_catalogue():
    values = metrics(ranked(np.full((1, 3), -np.inf), first_is_positive(3)), "full")
    assert values.drop(columns="AUC").to_numpy().max() == 0


@given(random_exams())
def test_ranks_and_auc_match_scipy_and_scikit_learn(case):
    scores, roles = case
    positives, _, negatives = evaluation_set(roles)
    ranks = ranked(scores, roles)
    auc = {among: metrics(ranks, among)["AUC"] for among in ("sampled", "full")}
    for row in range(0, positives.nnz, 3):
        query, drawn = row_of(positives)[row], negatives[row][negatives[row] >= 0]
        for among, rivals in {"sampled": drawn, "full": roles[query] == 0}.items():
            field = np.append(scores[query, positives.indices[row]], scores[query, rivals])
            assert ranks[f"{among}_rank"][row] == stats.rankdata(-field)[0]
            labels = first_is_positive(len(field))[0]
            assert auc[among][row] == pytest.approx(roc_auc_score(labels, field))


@pytest.mark.parametrize("levels", [4, 10**6])
def test_ndcg_matches_scikit_learn(levels):
    scores, roles = (
        np.random.default_rng(1).integers(levels, size=(200, 40)),
        first_is_positive(40, 200),
    )
    values = metrics(ranked(scores, roles), "full").mean()
    for k in (5, 10, 20):
        assert values[f"NDCG@{k}"] == pytest.approx(ndcg_score(roles, scores, k=k))


@given(random_exams())
def test_full_ranking_never_flatters(case):
    ranks = ranked(*case)
    gaps = metrics(ranks, "full") - metrics(ranks, "sampled")
    assert (gaps.drop(columns="AUC") < 1e-12).all(axis=None)


@given(random_exams())
def test_negatives_are_distinct_unmet_and_as_many_as_exist(case):
    _, roles = case
    positives, _, negatives = evaluation_set(roles)
    for query, padded in zip(row_of(positives), negatives, strict=True):
        drawn = padded[padded >= 0]
        assert len(set(drawn)) == len(drawn) == min(99, np.sum(roles[query] == 0))
        assert not roles[query, drawn].any()


def test_negatives_are_uniform():
    roles = first_is_positive(300, 2000)
    roles[:, 100:150] = 2
    counts = np.bincount(evaluation_set(roles)[2].ravel(), minlength=300)[roles[0] == 0]
    assert stats.chisquare(counts).pvalue > 0.01


def list_metrics(scores, roles):
    ranks = ranked(scores, roles).assign(query=row_of(evaluation_set(roles)[0]))
    return pd.DataFrame(list_metric_values(ranks), columns=LIST_METRICS)


def trec_metrics(scores, roles):
    """trec_eval's figures, in the order of LIST_METRICS, for scores that do not tie."""
    names = [f"{name}_{k}" for name in ("recall", "P", "ndcg_cut", "map_cut") for k in (5, 10, 20)]
    relevant = {
        str(q): {str(c): 1 for c in np.flatnonzero(row == 1)} for q, row in enumerate(roles)
    }
    run = {
        str(q): {str(c): float(scores[q][c]) for c in np.flatnonzero(row != 2)}
        for q, row in enumerate(roles)
    }
    found = pytrec_eval.RelevanceEvaluator(relevant, set(names)).evaluate(run)
    return np.array([[found[query][name] for name in names] for query in relevant])


@given(st.integers(0, 10_000), st.integers(2, 60), st.sampled_from([0.1, 0.6]))
def test_list_metrics_match_trec_eval_and_with_ties_scikit_learn(seed, concepts, share):
    rng = np.random.default_rng(seed)
    roles = rng.choice(3, (3, concepts), p=[0.8 - share, share, 0.2])
    roles[:, :2] = [1, 0]
    scores = rng.permuted(np.tile(np.arange(concepts), (3, 1)), axis=1)
    np.testing.assert_allclose(list_metrics(scores, roles), trec_metrics(scores, roles), atol=1e-9)
    tied = scores // 7
    for row, role, found in zip(tied, roles, list_metrics(tied, roles)["NDCG@10"], strict=True):
        assert found == pytest.approx(ndcg_score([role[role != 2]], [row[role != 2]], k=10))


@pytest.mark.parametrize("seed", range(8))
def test_list_metrics_with_ties_are_the_mean_over_every_order(seed):
    rng = np.random.default_rng(seed)
    roles, scores = rng.permutation(np.arange(7) <= seed % 5) * 1, rng.integers(3, size=7)
    orders = 10 * scores + np.array(list(permutations(range(7))))
    every = trec_metrics(orders, np.tile(roles, (len(orders), 1)))
    np.testing.assert_allclose(list_metrics([scores], [roles]).iloc[0], every.mean(axis=0))
