"""Risks, their reasons and their track record, on classes in which the truth is planted."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from ackrec.classroom.class_data import ClassData
from ackrec.classroom.risk import assess_risk
from data_pipeline.tables.dataset import load

STARTS = {"first": "2023-01-02", "second": "2023-06-05", "present": "2024-01-01"}
AS_OF = pd.Timestamp("2024-02-12 12:00")
LENGTH = 84
DAY = pd.Timedelta(days=1)


def course_tables(course, learners, random):
    """Learners who fail have lower marks, and most of them stop on some day."""
    start = pd.Timestamp(STARTS[course])
    users = np.array([f"{course}-{number:03}" for number in range(learners)])
    fails = random.permutation(learners) < 0.4 * learners
    stops = np.where(fails & (random.random(learners) < 0.8), random.integers(0, 60, learners), 99)
    is_there = np.arange(LENGTH) < stops[:, None]
    viewer, day = np.nonzero(is_there & (random.random(is_there.shape) < 0.4))
    answerer, week = np.nonzero(is_there[:, 5::7] & (random.random((learners, 12)) < 0.9))
    videos = np.array([f"{course}-v{number}" for number in range(LENGTH // 3)])
    questions = np.array([f"{course}-q{number}" for number in range(12)])
    end = start + LENGTH * DAY
    tables = {
        "courses": {"course_id": [course], "opens": start, "closes": end},
        "enrollments": {
            "user_id": users,
            "course_id": course,
            "timestamp": start,
            "left": (start + pd.to_timedelta(stops + 20, "D")).where(stops % 4 == 0),
        },
        "course_videos": {"course_id": course, "video_id": videos},
        "course_questions": {
            "course_id": course,
            "question_id": questions,
            "due": start + pd.to_timedelta(np.arange(12) * 7 + 6.5, "D"),
        },
        "views": {
            "user_id": users[viewer],
            "video_id": videos[day // 3],
            "timestamp": start + pd.to_timedelta(day + 0.25, "D"),
        },
        "answers": {
            "user_id": users[answerer],
            "question_id": questions[week],
            "correct": random.random(len(week)) < np.where(fails[answerer], 0.4, 0.8),
            "timestamp": start + pd.to_timedelta(week * 7 + 5.25, "D"),
        },
        "outcomes": {"user_id": users, "course_id": course, "passed": ~fails, "timestamp": end},
    }
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def platform(courses=tuple(STARTS), learners=100, without=()):
    random = np.random.default_rng(0)
    parts = [course_tables(course, learners, random) for course in courses]
    names = [name for name in parts[0] if name not in without]
    return {name: pd.concat([part[name] for part in parts], ignore_index=True) for name in names}


def assess(tables, as_of=AS_OF, courses=None):
    data = ClassData.at(load(tables, transcripts=False, class_tables=True), as_of)
    return assess_risk(data, data.select(courses))


def with_truth(learners, tables):
    rows = learners.merge(tables["outcomes"])
    return rows.assign(failed=~rows["passed"])


@pytest.mark.parametrize(
    ("method", "courses", "without"),
    [
        ("outcomes", tuple(STARTS), ()),
        ("outcomes", ("second", "present"), ("courses", "enrollments", "course_questions")),
        ("stopped", tuple(STARTS), ("outcomes",)),
        ("stopped", tuple(STARTS), ("outcomes", "courses")),
        ("earlier weeks", ("present",), ()),
    ],
)
def test_the_best_past_is_used_and_finds_who_fails(method, courses, without):
    found = assess(platform(courses, without=without))
    [told] = found.methods.itertuples()
    rows = with_truth(found.learners, platform(courses))
    assert (told.course_id, told.method) == ("present", method)
    assert roc_auc_score(rows["failed"], rows["risk"]) > 0.85
    assert rows["risk"].is_monotonic_decreasing
    assert told.top_share > told.overall_share + 0.3
    assert f"against {told.overall_share:.0%} of all {told.checked} learners" in told.track_record


def test_a_large_past_gives_chances_that_come_true():
    tables = platform(learners=600)
    rows = with_truth(assess(tables).learners, tables)
    gaps = (rows["risk"] - rows["failed"]).groupby(rows["risk"] // 0.25).sum()
    assert gaps.abs().sum() / len(rows) < 0.05


@pytest.mark.parametrize("courses", [tuple(STARTS), ("second", "present")])
def test_the_track_record_of_results_drawn_by_lot_is_chance(courses):
    tables = platform(courses, learners=200)
    tables["outcomes"]["passed"] = np.random.default_rng(1).random(len(tables["outcomes"])) < 0.5
    assert assess(tables).methods["auc"].item() == pytest.approx(0.5, abs=0.1)


def test_results_decide_what_counts_as_trouble():
    tables = platform()
    tables["outcomes"]["passed"] ^= True
    rows = with_truth(assess(tables).learners, tables)
    assert roc_auc_score(rows["failed"], rows["risk"]) > 0.85


def test_a_class_is_not_at_risk_for_being_marked_harshly():
    tables = platform()
    usual = assess(tables).learners["risk"].mean()
    answers = tables["answers"]
    scale = np.where(answers["user_id"].str.startswith("present"), 0.5, 1)
    tables["answers"] = answers.assign(correct=answers["correct"] * scale)
    assert assess(tables).learners["risk"].mean() == pytest.approx(usual, abs=0.02)


def test_results_of_one_kind_are_passed_over():
    tables = platform()
    tables["outcomes"]["passed"] = True
    assert assess(tables).methods["method"].item() == "stopped"


@pytest.mark.parametrize(
    ("learners", "as_of", "without"),
    [
        (5, AS_OF, ()),
        (1, AS_OF, ("answers",)),
        (60, "2024-01-04", ()),
        (60, AS_OF, ("answers", "views")),
    ],
)
def test_too_little_past_gets_the_rule_and_says_so(learners, as_of, without):
    found = assess(platform(("present",), learners, without), as_of)
    [told] = found.methods.itertuples()
    assert told.method == "rule"
    assert "too little past" in told.track_record
    assert found.learners["risk"].between(0, 1).all()
    assert found.learners["reason"].str.len().min() > 0


@pytest.mark.parametrize("courses", [("present",), tuple(STARTS)])
def test_undated_work_is_ranked_by_marks_and_amount(courses):
    tables = platform(courses, without=("courses", "enrollments"))
    for name in ("views", "answers", "outcomes"):
        rows = tables[name]
        tables[name] = rows[rows["timestamp"] < AS_OF].drop(columns="timestamp")
    found = assess(tables)
    rows = with_truth(found.learners, platform(courses))
    assert found.methods["method"].item() == ("rule" if len(courses) == 1 else "outcomes")
    assert roc_auc_score(rows["failed"], rows["risk"]) > 0.85
    assert rows["change"].isna().all()
    assert not rows["reason"].str.contains("day|activ").any()


def test_the_change_is_since_a_week_earlier():
    tables = platform(("present",), learners=8)
    now, before = (assess(tables, time).learners for time in (AS_OF, AS_OF - 7 * DAY))
    rows = now.merge(before, on="user_id", suffixes=("", "_before"))
    assert rows["change"].abs().max() > 0.05
    np.testing.assert_allclose(rows["change"], rows["risk"] - rows["risk_before"], atol=1e-5)


def test_a_course_has_the_same_risks_whatever_else_is_asked_for():
    tables = platform()
    alone, both = (assess(tables, courses=ids).learners for ids in (None, ["second", "present"]))
    pd.testing.assert_frame_equal(both[-len(alone) :].reset_index(drop=True), alone)


def test_whoever_has_finished_a_self_paced_course_is_not_at_risk():
    views = pd.DataFrame(
        (f"u{number}", f"v{video}", pd.Timestamp("2023-03-01") + (8 * number + video) * DAY)
        for number in range(43)
        for video in range(10 if number % 2 else 3)
    ).set_axis(["user_id", "video_id", "timestamp"], axis=1)
    rows = assess({"views": views}).learners.set_index("user_id")
    assert rows.loc["u1", "risk"] < 0.3 < 0.7 < rows.loc["u2", "risk"]
    assert rows.loc["u1", "reason"] == "has done nearly everything so far; opened 10 resources"


def true_facts(tables, user):
    """Everything that may be said of a learner, worked out from the tables."""
    views, answers = (
        rows[(rows["user_id"] == user) & (rows["timestamp"] <= AS_OF)]
        for rows in (tables["views"], tables["answers"])
    )
    times = pd.concat([views["timestamp"], answers["timestamp"]])
    due = tables["course_questions"].set_index("question_id")["due"]
    missed = [f"{day.day} {day:%b %Y}" for day in due[due < AS_OF].drop(answers["question_id"])]
    facts = [f"missed the work due on {' and '.join(missed)}"]
    if missed:
        facts.append(f"missed the work due on {len(missed)} dates, the latest {missed[-1]}")
    if times.empty:
        return [*facts, "no activity in the course"]
    last, mark = times.max(), f"average mark {answers['correct'].mean():.0%}"
    opened = f"opened {views['video_id'].nunique()} resource"
    answered = f"answered {answers['question_id'].nunique()} question"
    days = times[times > AS_OF - 28 * DAY].dt.date.nunique()
    return [
        *facts,
        *(mark, f"{mark} over {len(answers)} answer", opened, answered, f"{opened} and {answered}"),
        f"no activity for {(AS_OF - last).days} day",
        f"last active on {last.day} {last:%b %Y}",
        f"active on {days} day in the last 4 weeks",
    ]


def test_every_reason_is_true_of_the_tables():
    tables = platform(("present",))
    rows = assess(tables).learners
    for row in rows.itertuples():
        singular = re.sub(r"\b(day|answer|resource|question)s\b| \(class .*?\)", r"\1", row.reason)
        assert set(singular.split("; ")) <= set(true_facts(tables, row.user_id))
    assert re.match("no activity .*; missed the work", rows["reason"].iloc[0])
    assert rows["reason"].iloc[-1].startswith("last active on")


def with_another_future(tables, as_of, random, kept_share):
    """Delete some of the later rows, change the rest, and add some with new ids and far times."""
    changed = dict(tables)
    for name, rows in tables.items():
        if "timestamp" not in rows:
            continue
        is_later = rows["timestamp"] > as_of
        later = rows[is_later & (random.random(len(rows)) < kept_share)]
        later = later.assign(
            **{key: later[key].sample(frac=1, random_state=random).array for key in later}
        )
        added = rows.sample(3, random_state=random).assign(timestamp=as_of + pd.Timedelta("1s"))
        strays = added.assign(timestamp=pd.Timestamp("2025-12-31"))
        strays = strays.assign(**{column: "0-new" for column in rows if column.endswith("_id")})
        if name == "answers":
            strays = strays.assign(correct=0.5)
            rows = rows.astype({"correct": float})
            later, added = (part.astype({"correct": float}) for part in (later, added))
        if name == "enrollments":
            will_leave = pd.Series(as_of + DAY, rows.index).where(random.random(len(rows)) < 0.5)
            rows = rows.assign(left=rows["left"].where(rows["left"] <= as_of, will_leave))
        parts = [later, rows[~is_later], added, strays] if kept_share else [rows[~is_later]]
        changed[name] = pd.concat([part for part in parts if len(part)] or [rows[:0]])
    return changed


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    as_of=st.sampled_from(["2023-01-05", "2023-02-20", "2023-07-03", "2024-02-12", "2024-05-01"]),
    without=st.sets(st.sampled_from(["outcomes", "courses", "enrollments", "course_questions"])),
    has_timed_outcomes=st.booleans(),
    kept_share=st.sampled_from([0.5, 0, 1]),
    seed=st.integers(0, 99),
)
def test_rows_after_the_time_change_nothing(as_of, without, has_timed_outcomes, kept_share, seed):
    tables, as_of = platform(learners=40, without=without), pd.Timestamp(as_of)
    changed = with_another_future(tables, as_of, np.random.default_rng(seed), kept_share)
    if "outcomes" in tables and not has_timed_outcomes:
        results = tables["outcomes"]
        flipped = results.assign(passed=results["passed"] ^ (results["timestamp"] > as_of))
        tables["outcomes"] = results.drop(columns="timestamp")
        changed["outcomes"] = flipped.drop(columns="timestamp")
    first, second = assess(tables, as_of), assess(changed, as_of)
    pd.testing.assert_frame_equal(first.learners, second.learners, check_exact=True)
    pd.testing.assert_frame_equal(first.methods, second.methods, check_exact=True)
