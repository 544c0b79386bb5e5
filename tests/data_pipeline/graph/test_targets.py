"""Each target's steps and splits, beside a plain walk through the histories."""

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from data_pipeline.base.messages import InputError
from data_pipeline.graph.network import build_network
from data_pipeline.graph.splits import NothingHeldOut, split_network
from data_pipeline.graph.targets import TARGETS, Target

HOLDS = {"c0": {"v0", "v1", "v2"}, "c1": {"v2", "v3"}, "c2": {"v4", "v5"}}
TEACHES = {"v0": "a", "v1": "ab", "v2": "c", "v3": "d", "v4": "ae", "v5": "f", "v6": "g", "v7": ""}
START = pd.Timestamp("2024-03-01")
CUTOFF = 3


def rows_of(items, most):
    row = st.tuples(st.sampled_from("uw"), st.sampled_from(list(items)), st.integers(0, 5))
    return st.lists(row, min_size=1, max_size=most)


def network_of(views, enrollments):
    def dated(rows, column):
        frame = pd.DataFrame(rows, columns=["user_id", column, "timestamp"])
        return frame.assign(timestamp=START + pd.to_timedelta(frame["timestamp"], "D"))

    def pairs(groups, *columns):
        return pd.DataFrame([(key, one) for key in groups for one in groups[key]], columns=columns)

    return build_network(
        {
            # Two fixed rows, so that there is always a concept and more than one time.
            "views": dated([*views, ("z", "v0", 0), ("z", "v7", 5)], "video_id"),
            "enrollments": dated([*enrollments, ("z", "c0", 0), ("z", "c0", 1)], "course_id"),
            "course_videos": pairs(HOLDS, "course_id", "video_id"),
            "video_concepts": pairs(TEACHES, "video_id", "concept_id"),
        }
    )


def walked(views, enrollments, target, kind):
    """Each query's learner and positives."""

    def columns(videos):
        return {one for v in videos for one in ([v] if target.by == "video" else TEACHES[v])}

    queries = []
    for user in "uw":
        found = []
        for day in [CUTOFF] if kind == "period" else range(6):
            before = {video for u, video, at in views if u == user and at < day}
            days = range(day, 6 if kind == "period" else day + 1)
            new = columns({video for u, video, at in views if u == user and at in days})
            own = {course for u, course, at in enrollments if u == user and at < day}
            own |= {course for course, videos in HOLDS.items() if videos & before}
            closed = set().union(*(HOLDS[course] for course in own if target.other_courses))
            new -= columns(before | closed)
            if new and columns(before) and (kind == "last" or day >= CUTOFF):
                found.append((user, new))
        queries += found[-1:] if kind == "last" else found
    return queries


@settings(max_examples=40)
@given(
    rows_of(TEACHES, 14).filter(lambda rows: len(rows) > 5),
    rows_of(HOLDS, 2),
    st.sampled_from(TARGETS),
    st.sampled_from(["last", "period", "replay"]),
)
def test_a_split_holds_out_what_a_plain_walk_finds(views, enrollments, target, kind):
    network, expected = network_of(views, enrollments), walked(views, enrollments, target, kind)
    cutoff = None if kind == "last" else START + pd.Timedelta(days=CUTOFF)
    assume(expected)

    queries = split_network(network, kind, cutoff, target=target).queries

    ids = network.dataset.ids
    found = [
        (ids["learner"][learner], set(ids[target.by][queries.positives[[query]].indices]))
        for query, learner in enumerate(queries.learner)
    ]
    assert [query for query in found if query[0] != "z"] == expected
    assert not target.ruled_out(network, queries.histories()).multiply(queries.positives).nnz


def test_data_in_which_nobody_leaves_their_courses_says_so():
    network = network_of([("u", "v0", 0), ("u", "v1", 1)], [])

    with pytest.raises(NothingHeldOut, match="a new concept outside their own courses"):
        split_network(network, target=Target(other_courses=True))


def test_an_unknown_kind_of_list_is_refused():
    with pytest.raises(InputError, match='Did you mean "video"'):
        Target("videos")
