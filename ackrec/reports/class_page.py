"""A teacher's page on one course, and the index of several."""

import math
from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import Any

import pandas as pd

from ackrec.classroom.participation import ACTIVE, FINISHED, NOT_STARTED, STARTED, STOPPED
from ackrec.reports import class_sections
from ackrec.reports.class_tables import CourseTables, day
from ackrec.reports.page import Page
from data_pipeline.base.messages import counted

_FIRST_LEARNERS, _MOST_LEARNERS, _LEARNERS_IN_INDEX = 15, 2_500, 5
_HIGH_RISK, _HIGH_SCORE = 0.5, 0.75
_LEAST_CHANGE, _SHARP_RISE, _RISING_LEARNERS = 0.03, 0.1, 5
_SMALL_CLASS, _MOST_ABSENT = 20, 10
_ACTIVE_LEARNERS = 10
_MOST_COURSES_WITH_LEARNERS = 50  # in the index, which would be too long to open
_ENDINGS = {
    FINISHED: "finished",
    ACTIVE: "stayed to the end",
    STOPPED: "stopped",
    STARTED: "started",
    NOT_STARTED: "never started",
}
_WEEK = pd.Timedelta(days=7)
# The address is relative, so that it holds under a proxy's prefix, from /lti/ and /learner/ alike.
_BUTTON = (
    '<form class="class-button" method="post" action="../learner/{}">'
    '<input type="hidden" name="session" value="{}"><button>{}</button></form>'
)


def course_page(course: CourseTables, notes: Sequence[str] = ()) -> Page:
    """The page, which names no learner of another course."""
    page = Page(course.summary["name"], _finding(course), _about(course))
    page.template("class_style.html")
    for note in [*notes, *_limits(course)]:
        page.note(note)
    _who_needs_help(page, course)
    class_sections.hard_concepts(page, course)
    class_sections.questions(page, course)
    class_sections.where_learners_stop(page, course)
    class_sections.watched_again(page, course)
    return page


def index_page(courses: Sequence[CourseTables], files: Sequence[str]) -> Page:
    """Each course's finding and first few learners, with a link to its page."""
    page = Page(
        "Class reports",
        f"There is a page for each of {counted(len(courses), 'course')}. Each stands alone, so "
        "send a teacher only their own: this index names learners of every course.",
        f"As of {day(courses[0].as_of)}",
    )
    page.template("class_style.html")
    has_learners = len(courses) <= _MOST_COURSES_WITH_LEARNERS
    for course, file in zip(courses, files, strict=True):
        first = _apart(course)[0].head(_LEARNERS_IN_INDEX) if has_learners else None
        page.template(
            "class_index.html",
            file=file,
            title=course.summary["name"],
            about=_about(course),
            finding=_finding(course),
            learners=[] if first is None else _learner_rows(course, first),
        )
    return page


def notice_page(title: str, text: str) -> Page:
    """What a server shows to a teacher in place of the report."""
    page = Page(title, text)
    page.template("class_style.html")
    return page


def with_buttons(html: str, session: str, can_retry: bool) -> str:
    """Add a server's buttons, which post the `session`, to a page that several teachers share."""
    buttons = {"class": "Try again"} if can_retry else {}
    buttons["page"] = "See the page that learners get"
    forms = (_BUTTON.format(to, escape(session), text) for to, text in buttons.items())
    return html.replace("<!-- buttons -->", "".join(forms), 1)


def _about(course: CourseTables) -> str:
    summary = course.summary
    parts = [f"{counted(summary['enrolled'], 'learner')} enrolled", f"as of {day(course.as_of)}"]
    if summary["course_id"] != summary["name"] and summary["course_id"] != "all":
        parts.append(f"course {summary['course_id']}")
    return " · ".join(parts)


def _finding(course: CourseTables) -> str:
    summary = course.summary
    if summary["not_started"] == summary["enrolled"]:
        sentences = ["No learner has any recorded activity in this course."]
    elif pd.notna(summary["end"]):
        sentences = [_how_it_ended(course)]
    else:
        sentences = [_first_in_need(course) if summary["method"] == "rule" else _at_risk(course)]
    if course.concepts["hard"].any():
        noun = "concept" if summary["has_question_tags"] else "question"
        sentences.append(f"The hardest {noun} is “{course.concepts['name'].iloc[0]}”.")
    if flagged := sum(map(bool, course.questions["flag"].tolist())):
        sentences.append(f"{counted(flagged, 'question')} need{'s' * (flagged == 1)} a look.")
    return " ".join([*sentences, *filter(None, [class_sections.main_stop(course)])])


def _how_it_ended(course: CourseTables) -> str:
    counts = Counter(course.learners["state"].tolist())
    parts = [f"{counts[state]:,} {words}" for state, words in _ENDINGS.items() if counts[state]]
    return f"Of {counted(counts.total(), 'learner')}, {', '.join(parts)}."


def _first_in_need(course: CourseTables) -> str:
    """Names only those whom the rule sets above the rest."""
    ranked, absent = _apart(course)
    risk, most = ranked["risk"].to_numpy(), min(3, math.ceil(len(ranked) / 5))
    first = ranked["label"][(risk >= _HIGH_RISK) & (risk > risk[most:].max(initial=0))].tolist()
    if first:
        # A bare number would read as a count.
        names = ", ".join(f"learner {label}" if label.isdigit() else label for label in first)
        sentence = f"First in need of help: {names}."
    elif risk[0] >= _HIGH_RISK:
        sentence = f"{(risk == risk[0]).sum():,} learners share the highest risk."
    else:
        sentence = f"No {'other ' * bool(len(absent))}learner stands out as in need of help."
    if absent.empty:
        return sentence
    return f"{len(absent):,} of {len(course.learners):,} learners have not started. {sentence}"


def _at_risk(course: CourseTables) -> str:
    states = course.learners["state"][course.learners["risk"].to_numpy() >= _HIGH_RISK]
    if states.empty:
        return "No learner is at high risk."
    verb, active = "is" if len(states) == 1 else "are", int((states == ACTIVE).sum())
    reachable = f", {active:,} of them still active" * (0 < active < len(states))
    everyone = counted(len(course.learners), "learner")
    return f"{len(states):,} of {everyone} {verb} at high risk{reachable}."


def _limits(course: CourseTables) -> list[str]:
    """What the page cannot know."""
    summary, notes = course.summary, []
    start, end, last = summary["start"], summary["end"], summary["last_active"]
    if start > course.as_of:
        notes.append(f"The course opens on {day(start)}, so there is little to tell yet.")
    elif course.as_of - start <= _WEEK:
        notes.append(
            "This is the course’s first week. It is too early to tell who has stopped, or to "
            "compare with last week. The list mainly shows who has done least so far."
        )
    if summary["has_closed"]:
        notes.append(f"The course ended on {day(end)}, so the risks are those of that day.")
    elif pd.notna(end):
        notes.append(
            f"The course seems to have ended on {day(end)}, so the risks are those of that day. "
            "If it is still running, newer records are missing."
        )
    elif course.as_of - last > _WEEK:
        notes.append(f"The latest activity is of {day(last)}. Newer records may be missing.")
    if summary["started"]:
        notes.append(
            "Activity with no dates cannot show who has stopped, or what has changed this week."
        )
    if summary["enrolled"] < _SMALL_CLASS:
        notes.append(
            f"With {counted(summary['enrolled'], 'learner')}, one person can decide a figure. "
            "Go by each learner’s reason, and take the class’s figures as hints."
        )
    return notes


def _apart(course: CourseTables) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The learners to rank, and those who have not started if they would crowd the others out."""
    learners = course.learners
    if _MOST_ABSENT < course.summary["not_started"] < len(learners):
        is_absent = learners["state"] == NOT_STARTED
        return learners[~is_absent], learners[is_absent]
    return learners, learners[:0]


def _learner_list(
    page: Page, course: CourseTables, learners: pd.DataFrame, shown: int, summary: str
) -> None:
    """The first few, and the rest folded under `summary`."""
    rows = _learner_rows(course, learners.head(_MOST_LEARNERS))
    values = {"first": rows[:shown], "rest": rows[shown:], "unlisted": len(learners) - len(rows)}
    page.template("class_learners.html", summary=summary, **values)


def _who_needs_help(page: Page, course: CourseTables) -> None:
    summary = course.summary
    scale = "It runs from 0 to 100." if summary["method"] == "rule" else "From 50% it is high."
    page.section("Who needs help", f"{summary['meaning']} {scale}")
    ranked, absent = _apart(course)
    if len(absent):
        _learner_list(page, course, absent, 0, f"{len(absent):,} have not started. Show them")
        page.text("Of those who have started:")
    others = ranked.iloc[_FIRST_LEARNERS:]
    _learner_list(page, course, ranked, _FIRST_LEARNERS, f"Show the other {len(others):,}")
    # Where many have long gone, they fill the list, and hide those whom a word may still keep.
    if len(others) and pd.isna(summary["end"]):
        room = _ACTIVE_LEARNERS - (ranked["state"].head(_FIRST_LEARNERS) == ACTIVE).sum()
        active = others[(others["state"] == ACTIVE) & (others["risk"] >= _high_risk(course))]
        if room > 0 and len(active):
            page.subsection("Others at high risk who are still active")
            _learner_list(page, course, active.head(room), room, "")
            others = others.drop(active.index[:room])
    rising = others[others["change"].to_numpy() >= _SHARP_RISE]
    if len(rising):
        page.subsection("Others whose risk rose most this week")
        rising = rising.nlargest(_RISING_LEARNERS, "change")
        _learner_list(page, course, rising, len(rising), "")
    page.subsection("How far to trust this", summary["track_record"], summary["description"])


def _risk_text(course: CourseTables, risk: float) -> str:
    if course.summary["method"] == "rule":  # a score, which must not read as a chance
        return f"{100 * risk:.0f}"
    return f"{min(max(risk, 0.01), 0.99):.0%}" if risk else "0%"


def _high_risk(course: CourseTables) -> float:
    return _HIGH_SCORE if course.summary["method"] == "rule" else _HIGH_RISK


def _learner_rows(course: CourseTables, learners: pd.DataFrame) -> list[dict[str, Any]]:
    columns = (learners[name].tolist() for name in ("label", "risk", "reason", "change"))
    return [
        {
            "label": label,
            "risk": _risk_text(course, risk),
            "is_high": risk >= _high_risk(course),
            "reason": reason[:1].upper() + reason[1:],
            "change": _change_text(change),
        }
        for label, risk, reason, change in zip(*columns, strict=True)
    ]


def _change_text(change: float) -> str:
    if pd.isna(change):
        return ""
    if abs(change) < _LEAST_CHANGE:
        return "same"
    return f"{'up' if change > 0 else 'down'} {100 * abs(change):.0f}"
