"""The cut at a time, the courses that are running, and whose work belongs where."""

import pandas as pd
import pytest

from ackrec.classroom.class_data import ClassData
from data_pipeline.base.messages import InputError, collected_notes
from data_pipeline.tables.dataset import load

VIEWS, ENROLLMENTS = "user_id video_id timestamp", "user_id course_id timestamp left"


def table(columns, *rows):
    cells = [["" if cell == "-" else cell for cell in row.split()] for row in rows]
    return pd.DataFrame(cells, columns=columns.split())


def at(as_of, **tables):
    return ClassData.at(load(tables, transcripts=False, class_tables=True), as_of)


def ids(courses):
    return [course.course_id for course in courses]


def users(course, name="views"):
    return course.activity[name]["user_id"].tolist()


def test_the_enrolled_are_those_who_had_joined_and_not_left():
    enrollments = table(
        ENROLLMENTS,
        "idle c 2024-01-01 -",
        "gone c 2024-01-01 2024-01-05",
        "going c 2024-01-01 2024-03-01",
        "coming c 2024-03-01 -",
        "back c 2024-01-01 2024-01-03",
        "back c 2024-01-04 -",
    )
    views = table(VIEWS, "going v 2024-02-01", "teacher v 2024-01-20", "coming w 2024-03-02")
    data = at("2024-02-01", enrollments=enrollments, views=views)
    [course] = data.select()
    assert course.enrolled["user_id"].tolist() == ["back", "going", "idle"]
    assert users(course) == ["going"]
    assert "coming" not in data.dataset.ids["learner"]
    assert data.dataset.ids["video"].tolist() == ["v"]


def test_a_log_with_few_enrolments_takes_its_learners_from_activity():
    views = table(VIEWS, "a v 2024-01-02", "b v 2024-01-02")
    data = at("2024-01-03", enrollments=table(ENROLLMENTS, "late c 2024-01-02 -"), views=views)
    assert data.courses["c"].enrolled["user_id"].tolist() == ["a", "b", "late"]


def test_data_with_no_courses_is_one_and_undated_rows_are_past():
    [course] = at("2000-01-01", answers=table("user_id question_id correct", "a q 1")).select()
    assert (course.course_id, users(course, "answers")) == ("all", ["a"])


def test_a_shared_video_belongs_to_the_run_that_the_learner_was_in():
    data = at(
        "2024-03-01",
        courses=table(
            "course_id opens closes", "old 2023-01-01 2023-06-01", "new 2024-01-01 2024-06-01"
        ),
        course_videos=table("course_id video_id", "old v", "new v"),
        enrollments=table("user_id course_id", "again old", "again new", "once old"),
        views=table(VIEWS, "again v 2023-02-01", "again v 2024-02-01", "once v 2024-02-01"),
    )
    assert users(data.courses["old"]) == ["again", "once"]
    assert data.courses["new"].activity["views"]["timestamp"].dt.year.tolist() == [2024]


def test_an_unlisted_question_is_placed_by_its_concepts_or_else_by_enrolment():
    data = at(
        None,
        enrollments=table("user_id course_id", "a maths", "a art", "b art"),
        course_concepts=table("course_id concept_id", "maths sums", "art colour"),
        question_concepts=table("question_id concept_id", "q1 sums"),
        answers=table("user_id question_id correct", "a q1 1", "b q2 1"),
    )
    assert users(data.courses["maths"], "answers") == ["a"]
    assert users(data.courses["art"], "answers") == ["b"]


@pytest.fixture
def platform():
    names = ("dated", "closed", "unopened", "busy", "quiet")
    return {
        "courses": table(
            "course_id opens closes",
            "dated 2024-01-01 2024-03-01",
            "closed 2024-01-01 2024-02-28",
            "unopened 2024-04-01 -",
        ),
        "enrollments": table("user_id course_id", *(f"a {name}" for name in names)),
        "course_videos": table("course_id video_id", *(f"{name} {name}" for name in names)),
        "views": table(
            VIEWS,
            "a closed 2024-03-01",
            "a busy 2024-02-25",
            "a quiet 2024-01-05",
            "a quiet 2024-05-01",
        ),
        "outcomes": table("user_id course_id passed", *(f"a {name} true" for name in names)),
    }


def test_courses_run_by_their_dates_or_else_their_activity(platform):
    assert ids(at("2024-03-01 12:00", **platform).select()) == ["busy", "dated"]


def test_a_result_with_no_time_is_known_once_its_course_has_ended(platform):
    courses = at("2024-03-01 12:00", **platform).courses.values()
    assert ids(one for one in courses if one.members["passed"].any()) == ["closed", "quiet"]


def test_with_nothing_running_the_last_course_to_run_is_taken():
    with collected_notes() as notes:
        assert ids(at(None, views=table(VIEWS, "a v 2020-01-01")).select()) == ["all"]
    assert "No course is running" in notes[0]


def test_an_unknown_course_is_refused_with_the_near_ones(platform):
    with pytest.raises(InputError, match=r'Unknown course "Closd". The nearest are: closed\.'):
        at(None, **platform).select("Closd")


def test_a_time_before_any_learner_is_refused():
    with pytest.raises(InputError, match="No course has a learner on 2020-01-01"):
        at("2020-01-01", views=table(VIEWS, "a v 2024-01-01")).select()


def test_a_near_course_is_given_with_its_name():
    courses, enrolled = table("course_id name", "158 Algebra"), table("user_id course_id", "a 158")
    with pytest.raises(InputError, match=r"The nearest are: 158 \(Algebra\)\."):
        at(None, courses=courses, enrollments=enrolled).select("algebra")


def test_many_courses_with_no_dates_are_reported_on_only_if_asked(monkeypatch):
    monkeypatch.setattr("ackrec.classroom.class_data._MOST_UNDATED", 1)
    tables = {
        "enrollments": table("user_id course_id", "a A", "b B", "c B"),
        "course_videos": table("course_id video_id", "A v", "B w"),
    }
    views = table(VIEWS, "a v 2024-03-01", "b w 2024-03-01")
    undated = at("2024-03-02", views=views.drop(columns="timestamp"), **tables)
    with pytest.raises(InputError, match=r"2 courses have no dates.*The largest are: B, A\."):
        undated.select()
    assert ids(undated.select("all")) == ["A", "B"]
    assert ids(at("2024-03-02", views=views, **tables).select()) == ["A", "B"]
