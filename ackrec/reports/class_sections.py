"""The sections of a course's page that are about its content."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ackrec.classroom.hard_concepts import FEWEST_LEARNERS
from ackrec.classroom.item_analysis import FEWEST_ANSWERS, TELLS_NOTHING, TOO_HARD, WRONG_KEY
from ackrec.classroom.participation import QUIET_DAYS
from ackrec.reports.class_heat_map import heat_map
from ackrec.reports.class_tables import CourseTables, day, percent
from ackrec.reports.page import Page
from data_pipeline.base.messages import counted

_MOST_CONCEPTS, _MOST_QUESTIONS, _MOST_VIDEOS = 10, 25, 8
_PRIOR_VIEWERS = 10  # in ranking by a share, so that one viewer of one does not come first
_ADVICE = {
    WRONG_KEY: "The answer key may be wrong: stronger learners do no better, or worse.",
    TOO_HARD: "Very few get it right. Check its wording, and that it has been taught.",
    TELLS_NOTHING: "Strong and weak learners do about equally well on it.",
}
_STATES = {
    "active": "still active",
    "finished": "finished",
    "stopped": "stopped",
    "left": "withdrew",
    "started": "started",
    "not_started": "not started",
}


def hard_concepts(page: Page, course: CourseTables) -> None:
    page.section("Hard concepts")
    concepts, summary = course.concepts, course.summary
    if not concepts["learners"].any():
        cause = "No quiz answers are recorded"
        if course.questions["answers"].any():
            cause = "No question that was answered is tagged with a concept"
        page.text(f"{cause}, so this page cannot tell which concepts are hard.")
        return
    answered = concepts[concepts["learners"] > 0]
    source = "the tracer’s estimate" if summary["is_traced"] else "an estimate"
    page.text(
        f"Mastery is {source} of a learner’s chance to get the next question on a concept right, "
        "or for marked work their average mark. Below 60% they are weak on it. A concept is hard "
        "if a third of its learners are weak."
        + " Those who withdrew count in this list, and not in the map."
        * bool(summary["left"])
    )
    if not summary["has_question_tags"]:
        page.text("No question is tagged with a concept, so each question stands for one here.")
    elif not summary["has_prerequisites"]:
        page.text("No prerequisites are recorded, so what lies behind a hard concept is not known.")
    shown = answered[answered["hard"]].head(_MOST_CONCEPTS)
    hard = int(answered["hard"].sum())
    caption = (
        "The hardest first" if hard == len(shown) else f"The hardest of {hard:,} hard concepts"
    )
    if shown.empty:
        shown, caption = answered.head(3), "No concept is hard. These come nearest"
        if answered["learners"].max() < FEWEST_LEARNERS:
            caption = "Too few have answered to call a concept hard. The weakest so far"
    rows = [
        (row.name, _concept_remark(row), row.share_weak, f"{_weak(row):,} of {row.learners:,} weak")
        for row in shown.itertuples()
    ]
    _bars(page, caption, rows)
    if len(course.mastery):
        page.template("class_heat_map.html", **heat_map(course))


def _weak(concept: Any) -> int:
    return round(concept.share_weak * concept.learners)


def _concept_remark(concept: Any) -> str:
    remark = f"Average mark at the first try: {percent(concept.mean_mark)}."
    if concept.prerequisite_id:
        remark += (
            f" It builds on “{concept.prerequisite}”, where "
            f"{percent(concept.prerequisite_share_weak)} of those who struggle here are weak too."
        )
    if concept.wrong_keys:
        remark += f" {counted(concept.wrong_keys, 'question')} on it may have a wrong key."
    return remark


def questions(page: Page, course: CourseTables) -> None:
    page.section("Questions to check")
    if not course.questions["answers"].any():
        page.text("No quiz answers are recorded, so no question can be checked.")
        return
    answered = course.questions[course.questions["answers"] > 0]
    is_judged = answered["answers"] >= FEWEST_ANSWERS
    remarked = answered[answered["remark"] != ""]
    if not is_judged.any():
        page.text(
            f"A question can be judged once {FEWEST_ANSWERS} learners have answered it, and none "
            "has so many. These had the lowest marks at the first try."
        )
        lowest = answered.assign(rank=(answered["mean_mark"] * answered["answers"] + 1))
        lowest["rank"] /= answered["answers"] + 2
        page.template("class_questions.html", rows=_question_rows(lowest.nsmallest(5, "rank")))
        return
    outcome = ", and none stands out" * remarked.empty
    judged = f"First tries were checked for {counted(int(is_judged.sum()), 'question')}{outcome}."
    if few := int((~is_judged).sum()):
        judged += f" The other {few:,} had fewer than the {FEWEST_ANSWERS} answers that this takes."
    if answered["discrimination"].isna().all():
        judged += " There are too few different marks to tell strong learners from weak ones."
    page.text(judged)
    flagged, others = remarked[remarked["flag"] != ""], remarked[remarked["flag"] == ""]
    if len(flagged):
        page.template("class_questions.html", rows=_question_rows(flagged))
    if len(others):
        page.subsection("Less clear cases")
        page.template("class_questions.html", rows=_question_rows(others))
    if unlisted := sum(max(len(rows) - _MOST_QUESTIONS, 0) for rows in (flagged, others)):
        page.text(f"Another {unlisted:,} are in the report’s questions.csv.")


def _question_rows(questions: pd.DataFrame) -> list[dict[str, str]]:
    rows = []
    for row in questions.head(_MOST_QUESTIONS).itertuples():
        is_marked = abs(row.mean_mark - row.share_right) > 1e-9
        result = "Average mark {}" if is_marked else "{} right"
        result = f"{result.format(percent(row.mean_mark))}, of {counted(row.answers, 'learner')}."
        rows.append(
            {
                "id": row.question_id,
                "text": row.text,
                "remark": row.remark + "?" * (row.remark == WRONG_KEY),
                "detail": f"{result} {_ADVICE.get(row.remark, '')}",
            }
        )
    return rows


def main_stop(course: CourseTables) -> str | None:
    """A sentence on the resource after which most learners stopped, if one stands out.

    The last resource is passed over: everyone who gets through them all ends there.
    """
    stopped = course.videos["stopped"].to_numpy(int, na_value=0)
    most = stopped[:-1].max(initial=0)
    if most < 2 or (stopped[:-1] == most).sum() > 1:
        return None
    lead = "Before the last resource, the" if stopped[-1] >= most else "The"
    name = course.videos["name"].iloc[stopped[:-1].argmax()]
    return f"{lead} most common place to stop is “{name}”."


def where_learners_stop(page: Page, course: CourseTables) -> None:
    page.section("Where learners stop")
    summary, videos = course.summary, course.videos
    counts = {words: summary[state] for state, words in _STATES.items() if summary[state]}
    if pd.notna(summary["end"]) or (course.as_of - summary["last_active"]).days > QUIET_DAYS:
        counts = {
            words.replace("still active", "active to the last"): counts[words] for words in counts
        }
    page.template("class_counts.html", counts=counts)
    if pd.notna(summary["last_active"]):
        latest = pd.Series([summary["last_active"], summary["end"]]).min()
        page.text(
            f"A learner has stopped if they did not finish, and did nothing in the class’s last "
            f"{QUIET_DAYS} days of activity, up to {day(latest)}."
        )
    if len(course.weeks) > 1:
        ends, active = course.weeks["week_ending"], course.weeks["active"].tolist()
        labels = [f"Week to {day(end)}" for end in ends]
        _columns(page, "Learners active in each week", labels, active)
    if not videos["viewers"].any():
        page.text("No views of resources are recorded, so the place of stopping is not known.")
        return
    reached = videos[: videos["viewers"].to_numpy().nonzero()[0][-1] + 1]
    if len(reached) > 1:
        caption = "Learners who opened each resource, from the first to the last"
        caption += " that anyone has opened" * (len(reached) < len(videos))
        _columns(page, caption, reached["name"].tolist(), reached["viewers"].tolist())
    if videos["stopped"].isna().all():
        column, caption = "latest", "How far most learners have come; they may still be active"
    else:
        column, caption = "stopped", "The last new resource of those who stopped or withdrew"
    places = videos[videos[column] > 0].nlargest(_MOST_VIDEOS, column)
    most = places[column].max()
    rows = [
        (row.name, _place(row, len(videos)), count / most, counted(count, "learner"))
        for row, count in zip(places.itertuples(), places[column], strict=True)
    ]
    _bars(page, caption, rows)


def watched_again(page: Page, course: CourseTables) -> None:
    page.section("What they watch again")
    videos = course.videos
    if not videos["rewatched"].any():
        has_views = videos["viewers"].any()
        page.text("No resource was opened again." if has_views else "No views are recorded.")
        return
    page.text("Learners come back to what is unclear, and also to what is useful.")
    again = videos[videos["rewatched"] > 0]
    again = again.assign(rank=again["rewatched"] / (again["viewers"] + _PRIOR_VIEWERS))
    shown = again.nlargest(_MOST_VIDEOS, "rank").sort_values("share_rewatched", ascending=False)
    rows = [
        (
            row.name,
            _place(row, len(videos)),
            row.share_rewatched,
            f"{row.rewatched:,} of {row.viewers:,}",
        )
        for row in shown.itertuples()
    ]
    _bars(page, "The viewers who came back to a resource", rows)


def _place(video: Any, videos: int) -> str:
    place = f"Resource {video.position:,} of {videos:,}"
    if video.position == videos:
        place = "The last resource"
    return f"{place}; opened by {video.viewers:,}."


def _bars(page: Page, caption: str, rows: Iterable[tuple[str, str, float, str]]) -> None:
    """A list of names, each with a remark, a bar's length from 0 to 1, and its figure."""
    if listed := list(rows):
        page.template("class_bars.html", caption=caption, rows=listed)


def _columns(page: Page, caption: str, labels: list[str], counts: list[int]) -> None:
    if any(counts):
        page.template("class_columns.html", caption=caption, labels=labels, counts=counts)
