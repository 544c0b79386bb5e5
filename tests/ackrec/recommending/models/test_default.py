from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ackrec
from ackrec.recommending.models.default import graph
from ackrec.recommending.models.default.crowd import crowd_of
from ackrec.recommending.models.default.evidence import Pathfinder
from ackrec.recommending.models.default.folds import folds_of
from ackrec.recommending.models.default.paths import PATHS, TABLES, WALKS
from ackrec.recommending.models.default.settings import AckrecSettings

LENGTH = 8
VIDEOS = [f"{course}{place}" for course in "abn" for place in range(LENGTH)]
CATALOGUE = {
    "course_videos": pd.DataFrame({"course_id": [v[0] for v in VIDEOS], "video_id": VIDEOS}),
    "video_concepts": pd.DataFrame({"video_id": VIDEOS, "concept_id": [f"k{v}" for v in VIDEOS]}),
    "videos": pd.DataFrame({"video_id": VIDEOS, "name": [f"Lesson {{{v}}}" for v in VIDEOS]}),
    "courses": pd.DataFrame({"course_id": list("abn"), "name": ["Algebra", "Botany", "Nets"]}),
    "prerequisites": pd.DataFrame({"prerequisite_id": ["ka1"], "concept_id": ["kb6"]}),
}
histories = st.lists(st.lists(st.sampled_from(VIDEOS), min_size=1, max_size=9), min_size=1)


def views(watched):
    rows = [(f"u{user}", video) for user, videos in enumerate(watched) for video in videos]
    return pd.DataFrame(rows, columns=["user_id", "video_id"])


def network_of(watched):
    return ackrec.build_network(CATALOGUE | {"views": views(watched)})


@pytest.fixture(scope="module")
def recommender():
    """Everyone follows course a or b but jumps from b2 to b5. Nobody has watched course n."""
    routes = [VIDEOS[:LENGTH], ["b0", "b1", "b2", "b5", "b6", "b7"]]
    watched = [routes[user % 2][: 3 + user % 7] for user in range(300)]
    return ackrec.train(CATALOGUE | {"views": views(watched)})


def first_row(recommender, *videos):
    history = {"views": pd.DataFrame({"user_id": "new", "video_id": videos})}
    return recommender.recommend(history=history).iloc[0]


def test_it_follows_the_crowd_where_the_crowd_leaves_the_syllabus(recommender):
    assert first_row(recommender, "a0", "a1")["concept_id"] == "ka2"
    jump = first_row(recommender, "b0", "b1", "b2")
    assert (jump["concept_id"], jump["video_id"], jump["course_id"]) == ("kb5", "b5", "b")
    assert "Next in" not in jump["reason"] and "Lesson {b2}" in jump["reason"]


def test_a_course_that_nobody_watched_is_followed_by_its_syllabus(recommender):
    row = first_row(recommender, "n0", "n1")

    assert (row["concept_id"], row["reason"]) == ("kn2", "Next in Nets after Lesson {n1}")


def test_attention_sums_to_one_over_the_paths_that_reach_a_concept(recommender):
    parts = recommender.explain(["u0", "u1"], top=2)
    weights = recommender.export("attention").groupby(["kind", "id"])["weight"].sum()

    np.testing.assert_allclose(parts.groupby(["user_id", "rank"])["attention"].sum(), 1)
    np.testing.assert_allclose(weights, 1, rtol=1e-5)
    assert set(weights.index.get_level_values("kind")) == {"learner", "concept"}


@given(histories)
def test_the_kernel_agrees_with_plain_sums(watched):
    network = network_of(watched)
    tables = crowd_of(network, network.histories.activity).tables
    found = Pathfinder(network, tables, 100, ())(network.histories.select(np.array([0])))
    amounts = np.zeros((network.concepts, len(PATHS)))
    np.add.at(amounts, found.candidates[0], found.shares[0] * found.masses[0])

    items = [VIDEOS.index(video) for video in watched[0]]
    expected = defaultdict(lambda: np.zeros(network.concepts))
    for path, (table, decay) in WALKS.items():
        weights = decay ** np.arange(len(items))[::-1]
        rows = tables[TABLES.index(table) * network.items + np.array(items)]
        expected[path] = (weights * (weights >= 0.03) / weights.sum()) @ rows
    course, last = (
        range(items[-1] // LENGTH * LENGTH, (items[-1] // LENGTH + 1) * LENGTH),
        items[-1],
    )
    ahead = [video for video in course if video > last and video not in items]
    behind = [video for video in reversed(course) if video < last and video not in items]
    for path, stops in (("syllabus", ahead), ("skipped", behind)):
        expected[path][stops] = 1 / np.arange(1, len(stops) + 1) ** 2
    for path, values in expected.items():
        values[items] = 0
        np.testing.assert_allclose(amounts[:, PATHS.index(path)], values, atol=1e-5, err_msg=path)


def test_a_training_step_sees_nothing_of_its_learners_future():
    others = [VIDEOS[start : start + 4] for start in range(12)]

    def first_step(*future):
        network = network_of([["n6", "a3", *future], *others])
        hops = graph.Hops(network, ["U-K-U", "U-V-U"])
        (fold,) = (
            fold
            for fold in folds_of(network, hops, AckrecSettings(), 1, seed=0)
            if fold.met[[0]].indices.tolist() == [VIDEOS.index("n6")]
        )
        crowd = fold.crowd.tables.toarray(), fold.crowd.priors, fold.crowd.met.toarray()
        return *crowd, *(part[0] for part in fold.evidence[:4]), fold.bags[[0]].toarray()

    for one, other in zip(first_step("b1", "b2"), first_step("n0", "a7", "b4"), strict=True):
        np.testing.assert_array_equal(one, other)


def test_rows_of_one_moment_do_not_follow_each_other():
    rows = views([["a0", "a1", "b0"]]).assign(order=[1, 1, 2])
    network = ackrec.build_network(CATALOGUE | {"views": rows})
    following = crowd_of(network, network.histories.activity).tables[: network.items]

    assert set(following.indices) == {VIDEOS.index("b0")}


@pytest.mark.parametrize(
    "settings",
    [
        *({"variant": variant} for variant in "hcr"),
        {"without": "attention,next,network"},
        {"user_paths": "U-V-K-V-U", "concept_paths": "K-V-K", "horizon": 3},
    ],
    ids=str,
)
def test_every_form_follows_a_syllabus(settings):
    watched = [VIDEOS[: 3 + user % 5] for user in range(40)]
    trained = ackrec.train(CATALOGUE | {"views": views(watched)}, settings=settings | {"epochs": 2})

    assert first_row(trained, "a0", "a1")["concept_id"] == "ka2"


@pytest.mark.parametrize(
    "tables", [{}, {"course_videos": CATALOGUE["course_videos"].assign(position=0)}]
)
def test_no_reason_claims_an_order_that_is_not_known(tables):
    watched = [["a0", "a1", "a2"], ["a0", "a2"], ["b3", "b1"], ["n4"]]
    reasons = ackrec.train(tables | {"views": views(watched)}).recommend(top=30)["reason"]

    assert not reasons.str.contains("Next in|Further on|Skipped|furthest|Carries on").any()
    assert reasons.str.startswith("Nothing in your history").any()
