from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ackrec
from ackrec.recommending.models.markov import decayed_transitions
from data_pipeline.graph.timeline import Events, Timeline

ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4), st.integers(0, 6)), max_size=30)


def clicks(**histories):
    """Each history is moments apart by spaces, and each letter is a concept."""
    rows = [
        (user, concept, order)
        for user, history in histories.items()
        for order, moment in enumerate(history.split())
        for concept in moment
    ]
    return {"clicks": pd.DataFrame(rows, columns=["user_id", "concept_id", "order"])}


@given(ROWS, st.integers(1, 4), st.sampled_from([0.0, 0.3, 1.0]))
def test_transitions_match_counting_by_hand(rows, window, decay):
    expected = np.zeros((5, 5))
    for learner in range(3):
        times = sorted({time for who, _, time in rows if who == learner})
        moments = [{item for who, item, at in rows if (who, at) == (learner, t)} for t in times]
        for (i, sources), (j, targets) in product(enumerate(moments), repeat=2):
            if 0 < j - i <= window:
                for cell in product(sources, targets):
                    expected[cell] += decay ** (j - i - 1) / len(sources) / len(targets)
    activity = Timeline.of(Events(*np.array(rows, np.int64).reshape(-1, 3).T, "order"), 3)

    counted = decayed_transitions(activity, 5, window, decay)

    np.testing.assert_allclose(counted.toarray(), expected, 1e-5)


def test_follows_the_last_moment_and_breaks_ties_by_popularity():
    recommender = ackrec.train(clicks(u1="a b c", u2="e", u3="e", u4="d", me="f a"), "markov")

    rows = recommender.recommend("me")

    assert rows["concept_id"].tolist() == ["b", "c", "e", "d"]
    assert rows["score"][:2].tolist() == pytest.approx([1 / 1.3, 0.3 / 1.3], abs=1e-3)
    assert rows["reason"][0] == "Other learners went on to this after a"
    assert rows["reason"][2] == "Other learners have studied this"


def test_rows_of_one_moment_do_not_follow_each_other():
    rows = ackrec.train(clicks(u1="ab c", u2="ab", me="a"), "markov").recommend("me")

    assert rows["concept_id"].tolist() == ["c", "b"]
    assert rows["reason"][1] == "Learners who studied a also studied this"


def test_memory_lets_earlier_moments_vote():
    data = clicks(u1="a x", u2="b y", u3="z", u4="z", me="a b")

    def ranked(memory):
        recommender = ackrec.train(data, "markov", {"memory": memory})
        return recommender.recommend("me")["concept_id"].tolist()

    assert ranked(0.0) == ["y", "z", "x"]
    assert ranked(0.5) == ["y", "x", "z"]
