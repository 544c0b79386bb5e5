"""The learner's page on platforms that lack one table or another."""

import pandas as pd
import pytest

import ackrec
from ackrec.live.records import StoredLearner
from ackrec.planning.planner import Planner
from ackrec.reports.learner_page import learner_page
from ackrec.reports.suggestions import Suggester
from ackrec.wording import english


def table(columns, *rows):
    return pd.DataFrame([row.split(",") for row in rows], columns=columns.split(","))


STEPS = [f"u{user},{at},{at}" for user in (1, 2, 9) for at in range(user)]
VIEWS = {
    "views": table("user_id,video_id,order", *STEPS),
    "video_concepts": table("video_id,concept_id", *(f"{at},k{at}" for at in range(9))),
}
RUNS = table(
    "course_id,video_id,position,url",
    *(f"{run},{at},{at},https://lms.example.org/{run}/{at}" for run in "ab" for at in range(9)),
)


def suggester(tables, course):
    model = ackrec.train(tables, "markov")
    return Suggester(Planner(model), None, model.schedule(), course, english())


def page(tables, course, goal=None, dismissed=()):
    goals = {course or "": goal} if goal else {}
    learner = StoredLearner("u1", ["u1"], goals=goals, dismissed=frozenset(dismissed))
    return suggester(tables, course).suggestions(learner)


def keys(found, section):
    return [entry.key for entry in found.sections[section]]


def test_with_no_courses_any_launch_is_served_and_explore_goes_further():
    found = page(VIEWS, "any course")
    assert list(found.sections) == ["continue", "explore"]
    assert keys(found, "continue")[0] == "video:1"
    assert len({*keys(found, "continue"), *keys(found, "explore")}) == 7
    assert "no link" not in learner_page(found, english())


@pytest.mark.parametrize(("titled", "offered"), [("17", "7"), ("", "678")])
def test_explore_offers_no_bare_id_where_others_have_titles(titled, offered):
    courses = table("course_id,video_id", *(f"{'ab'[at > 5]},{at}" for at in range(9)))
    titles = table("video_id,name", *(f"{at},{'Part' * (str(at) in titled)}" for at in range(9)))
    found = page(VIEWS | {"course_videos": courses, "videos": titles}, "a")
    assert sorted(keys(found, "explore")) == [f"video:{at}" for at in offered]


def test_with_no_videos_the_entries_are_concepts():
    clicks = {"clicks": table("user_id,concept_id,order", *STEPS)}
    assert keys(page(clicks, None), "continue")[0] == "concept:1"
    assert "concept:1" not in keys(page(clicks, None, dismissed=[("concept", "1")]), "continue")


def test_a_course_with_no_videos_lists_its_concepts():
    listed = {"course_videos": RUNS, "course_concepts": table("course_id,concept_id", "c,k5")}
    assert keys(page(VIEWS | listed, "c"), "continue") == ["concept:k5"]


@pytest.mark.parametrize("run", "ab")
def test_a_resource_that_runs_share_has_the_link_of_the_pages_run(run):
    found = page(VIEWS | {"course_videos": RUNS}, run, goal="k8")
    assert found.goal.steps
    for entry in found.entries:
        assert entry.item.course_id == run
        assert entry.url == f"https://lms.example.org/{run}/{entry.item.video_id}"


def test_what_is_closed_is_no_match_and_no_reached_goal():
    dated = RUNS.assign(opens=["2999-01-01" if at == "8" else "" for at in RUNS["video_id"]])
    tables = VIEWS | {"course_videos": dated}
    assert list(suggester(tables, "a").find_goals("K")) == [f"k{at}" for at in range(8)]
    assert "is not open at the moment" in learner_page(page(tables, "a", goal="k8"), english())
