import pandas as pd
import pytest

import ackrec

SYLLABI = {"Trees": "abcde", "Graphs": "xcy"}


def scores(watched, orders=None, **settings):
    """Each letter is a video and its concept. `e` teaches `b` again, and `z` is in no course."""
    slots = [(course, video) for course, videos in SYLLABI.items() for video in videos]
    taught = [*((video, video.upper()) for video in "abcdexyz"), ("e", "B")]
    views = {"user_id": "me", "video_id": list(watched), "order": orders or range(len(watched))}
    tables = {
        "views": pd.DataFrame(views),
        "course_videos": pd.DataFrame(slots, columns=["course_id", "video_id"]),
        "video_concepts": pd.DataFrame(taught, columns=["video_id", "concept_id"]),
    }
    rows = ackrec.train(tables, "syllabus", settings).recommend().set_index("concept_id")
    return rows[rows["score"] > 0]


def test_a_concept_scores_by_its_first_video_after_the_last_one_watched():
    rows = scores("xa")

    expected = {"B": 1, "C": 1 / 2, "D": 1 / 3, "E": 1 / 4}
    assert rows["score"].to_dict() == pytest.approx(expected, abs=1e-6)
    assert rows.loc["B", ["reason", "video_id"]].tolist() == ["Next in Trees after a", "b"]


def test_a_video_in_two_courses_leads_on_in_both():
    rows = scores("c")

    assert rows["score"].to_dict() == {"D": 1, "Y": 1, "B": 0.5, "E": 0.5}
    assert rows.loc["Y", "reason"] == "Next in Graphs after c"


def test_the_end_of_a_course_does_not_run_into_the_next_course():
    assert scores("y").empty
    assert scores("e").empty


def test_a_video_outside_every_syllabus_is_passed_over():
    assert scores("dz")["score"].to_dict() == {"B": 1, "E": 1}


def test_of_one_moment_the_furthest_video_counts():
    assert scores("da", orders=[1, 1])["score"].to_dict() == {"B": 1, "E": 1}


def test_the_window_limits_how_far_it_looks():
    assert scores("a", window=2).index.tolist() == ["B", "C"]
