import tracemalloc

import numpy as np
import pandas as pd
import pytest

import ackrec


def cliques(learners=120):
    """Each learner clicks five of their clique's eight concepts."""
    rng = np.random.default_rng(0)
    rows = [(u, u % 5 * 8 + k) for u in range(learners) for k in rng.permutation(8)[:5]]
    return {
        "clicks": pd.DataFrame(rows, columns=["user_id", "concept_id"]),
        "course_concepts": pd.DataFrame({"course_id": np.arange(40) // 8, "concept_id": range(40)}),
        "concept_vectors": pd.DataFrame(rng.normal(size=(40, 8))),
    }


@pytest.mark.parametrize(
    "settings",
    [
        *({"variant": variant} for variant in ("h", "c", "s", "r")),
        *({"loss": loss} for loss in ("sampled", "softmax")),
        {"skip": True, "user_paths": "U-K-C-K-U"},
    ],
    ids=str,
)
def test_every_form_finds_the_rest_of_a_clique(settings):
    brief = {"dim": 16, "epochs": 40}
    lists = ackrec.train(cliques(), "ackrec-paper", brief | settings).recommend(top=3)

    is_own = lists["concept_id"].astype(int) // 8 == lists["user_id"].astype(int) % 5
    assert is_own.mean() > 0.9


def test_one_huge_course_never_builds_its_pairs_of_learners():
    learners = np.arange(50_000)
    tables = {
        "clicks": pd.DataFrame({"user_id": learners, "concept_id": learners % 7}),
        "enrollments": pd.DataFrame({"user_id": learners, "course_id": "c"}),
        "concept_vectors": pd.DataFrame(np.eye(7)),
    }
    settings = {"dim": 4, "factors": 2, "epochs": 1}
    ackrec.train(cliques(10), "ackrec-paper", settings)  # imports are not what is measured

    tracemalloc.start()
    recommender = ackrec.train(tables, "ackrec-paper", settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 100e6
    assert "U-C-U" in recommender.model.attention()["learner"]


def test_a_path_that_the_data_lacks_is_skipped_or_refused(caplog):
    caplog.set_level("INFO", "ackrec")
    weights = ackrec.train(cliques(), "ackrec-paper", {"epochs": 2}).export("attention")

    assert "without the metapath U-V-U" in caplog.text
    assert set(weights["metapath"]) == {"U-K-U", "K-U-K", "K-C-K"}
    np.testing.assert_allclose(weights.groupby(["kind", "id"])["weight"].sum(), 1, rtol=1e-5)
    with pytest.raises(ackrec.InputError, match="none of the metapaths"):
        ackrec.train(cliques(), "ackrec-paper", {"user_paths": ["U-V-U"]})


def test_new_activity_moves_a_stored_learner_and_leaves_the_others_alone():
    recommender = ackrec.train(cliques(), "ackrec-paper", {"dim": 16, "epochs": 40})
    model = recommender.model
    trained = model.products(model.learned["learners"])
    np.testing.assert_array_equal(model.score(model.network.histories), trained)

    clicks = pd.DataFrame({"user_id": ["0", "new"] * 5, "concept_id": np.repeat(range(8, 13), 2)})
    lists = recommender.recommend(["0", "new", "5"], history={"clicks": clicks}, top=3)

    clique = (lists["concept_id"].astype(int) // 8).groupby(lists["user_id"]).agg(set)
    assert clique.to_dict() == {"0": {1}, "new": {1}, "5": {0}}
