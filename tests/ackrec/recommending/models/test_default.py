from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ackrec
from ackrec.recommending.models.default.bags import HistoryBags
from ackrec.recommending.models.default.candidates import CandidateFinder
from ackrec.recommending.models.default.counts import count_activity, count_among, next_concepts
from ackrec.recommending.models.default.folds import FoldBuilder
from ackrec.recommending.models.default.settings import AckrecSettings
from ackrec.recommending.models.default.sources import Syllabus, store_sources, stored_sources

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


def sources_and_tables():
    learned = {}
    tables = store_sources(learned)
    return stored_sources(learned), tables


@pytest.fixture(scope="module")
def recommender():
    """Everyone follows course a or b but jumps from b2 to b5. Nobody has watched course n."""
    routes = [VIDEOS[:LENGTH], ["b0", "b1", "b2", "b5", "b6", "b7"]]
    watched = [routes[user % 2][: 3 + user % 7] for user in range(300)]
    return ackrec.train(CATALOGUE | {"views": views(watched)})


def first_row(recommender, *videos):
    history = {"views": pd.DataFrame({"user_id": "new", "video_id": videos})}
    return recommender.recommend(history=history).iloc[0]


def test_it_follows_other_learners_where_they_leave_the_syllabus(recommender):
    assert first_row(recommender, "a0", "a1")["concept_id"] == "ka2"
    jump = first_row(recommender, "b0", "b1", "b2")
    assert (jump["concept_id"], jump["video_id"], jump["course_id"]) == ("kb5", "b5", "b")
    assert "Next in" not in jump["reason"] and "Lesson {b2}" in jump["reason"]


def test_a_course_that_nobody_watched_is_followed_by_its_syllabus(recommender):
    row = first_row(recommender, "n0", "n1")

    assert (row["concept_id"], row["reason"]) == ("kn2", "Next in Nets after Lesson {n1}")


def test_attention_sums_to_one_over_the_sources_that_reach_a_concept(recommender):
    parts = recommender.explain(["u0", "u1"], top=2)
    weights = recommender.export("attention").groupby(["kind", "id"])["weight"].sum()

    np.testing.assert_allclose(parts.groupby(["user_id", "rank"])["attention"].sum(), 1)
    np.testing.assert_allclose(weights, 1, rtol=1e-5)
    assert set(weights.index.get_level_values("kind")) == {"learner", "concept"}


@given(histories)
def test_the_kernel_agrees_with_plain_sums(watched):
    network = network_of(watched)
    sources, counters = sources_and_tables()
    names = [source.name for source in sources]
    tables = count_activity(network, network.histories.activity, counters).tables
    finder = CandidateFinder(network, sources, tables, AckrecSettings())
    found, _ = finder.find(network.histories.select(np.array([0])))
    amounts = np.zeros((network.concepts, len(sources)))
    np.add.at(amounts, found.concepts[0], found.shares[0] * found.totals[0])

    items = [VIDEOS.index(video) for video in watched[0]]
    expected = defaultdict(lambda: np.zeros(network.concepts))
    for source in sources:
        if isinstance(source.table, Syllabus):
            continue
        weights = source.decay ** np.arange(len(items))[::-1]
        rows = tables[source.table * network.items + np.array(items)]
        expected[source.name] = (weights * (weights >= 0.03) / weights.sum()) @ rows
    course, last = (
        range(items[-1] // LENGTH * LENGTH, (items[-1] // LENGTH + 1) * LENGTH),
        items[-1],
    )
    ahead = [video for video in course if video > last and video not in items]
    behind = [video for video in reversed(course) if video < last and video not in items]
    for name, stops in (("syllabus", ahead), ("skipped", behind)):
        expected[name][stops] = 1 / np.arange(1, len(stops) + 1) ** 2
    for name, values in expected.items():
        values[items] = 0
        np.testing.assert_allclose(amounts[:, names.index(name)], values, atol=1e-5, err_msg=name)


def test_a_training_step_sees_nothing_of_its_learners_future():
    others = [VIDEOS[start : start + 4] for start in range(12)]

    def first_step(*future):
        network = network_of([["n6", "a3", *future], *others])
        bags, settings = HistoryBags(network, ["U-K-U", "U-V-U"]), AckrecSettings()
        sources, tables = sources_and_tables()
        finder_for = partial(CandidateFinder, network, sources, settings=settings)
        count = partial(count_among, network, tables)
        (fold,) = (
            fold
            for fold in FoldBuilder(network, settings, 1, count, finder_for, bags).folds(0, 1_000)
            if fold.met[[0]].indices.tolist() == [VIDEOS.index("n6")]
        )
        counts = fold.counts.tables.toarray(), fold.counts.priors, fold.counts.met.toarray()
        return *counts, *(part[0] for part in fold.candidates), fold.bags[[0]].toarray()

    for one, other in zip(first_step("b1", "b2"), first_step("n0", "a7", "b4"), strict=True):
        np.testing.assert_array_equal(one, other)


def test_rows_of_one_moment_do_not_follow_each_other():
    rows = views([["a0", "a1", "b0"]]).assign(order=[1, 1, 2])
    network = ackrec.build_network(CATALOGUE | {"views": rows})
    following = count_activity(network, network.histories.activity, [next_concepts]).tables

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


@pytest.mark.parametrize("run", [ackrec.train, ackrec.evaluate, ackrec.tune])
def test_a_misspelt_part_is_refused_before_any_training(run, monkeypatch):
    monkeypatch.setattr("ackrec.recommending.models.default.model.Ackrec.fit", pytest.fail)
    with pytest.raises(ackrec.InputError, match=r'setting without .* Did you mean "syllabus"'):
        run(ackrec.sample(60, 30), settings={"without": "sylabus"})


@pytest.mark.parametrize(
    "tables", [{}, {"course_videos": CATALOGUE["course_videos"].assign(position=0)}]
)
def test_no_reason_claims_an_order_that_is_not_known(tables):
    watched = [["a0", "a1", "a2"], ["a0", "a2"], ["b3", "b1"], ["n4"]]
    reasons = ackrec.train(tables | {"views": views(watched)}).recommend(top=30)["reason"]

    assert not reasons.str.contains("Next in|Further on|Skipped|furthest|Carries on").any()
    assert reasons.str.startswith("Other learners").any()
