"""What the learner's page suggests: what to continue, review and explore, and a goal's route."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ackrec.live.histories import with_stored
from ackrec.live.records import ItemKind, ListItem, StoredLearner
from ackrec.live.syllabus import syllabus_list
from ackrec.planning.levels import MasteryLevels
from ackrec.planning.mastery import PlanMastery
from ackrec.planning.planner import Planner
from ackrec.queries import Query, platform_positions, positions, time_of_asking
from ackrec.recommending.availability import Schedule
from ackrec.recommending.filters import CandidateFilter
from ackrec.recommending.learners import LearnerHistories
from ackrec.results import QueryResult
from ackrec.wording import Language
from data_pipeline.graph.targets import CONCEPTS, VIDEOS, Target, own_courses

if TYPE_CHECKING:
    from ackrec.tracing.tracer import Tracer

_CONTINUE_ROWS, _REVIEW_ROWS, _EXPLORE_ROWS, _GOAL_ROWS = 4, 3, 3, 5
_MATCHES = 8
# Only some of a plan's steps are reviews, so it takes a long one to fill the section.
_REVIEW_PLAN_STEPS = 60
_LEVELS = MasteryLevels()
_Row = dict[str, Any]


@dataclass(frozen=True)
class Suggestion:
    """One entry of the page."""

    item: ListItem
    key: str  # what "not for me" rules out, as "video:ID" or "concept:ID"
    title: str
    reason: str
    url: str | None
    topic: str | None  # the concept's name, unless the title says it
    course: str | None  # the course's name, unless it is the page's own


@dataclass(frozen=True)
class GoalRoute:
    name: str
    steps: list[Suggestion]
    further: int  # how many steps come after these
    is_open: bool


@dataclass(frozen=True)
class LearnerSuggestions:
    """All that the page shows of one learner."""

    course: str | None
    sections: dict[str, list[Suggestion]]
    takes_goal: bool
    goal: GoalRoute | None
    dismissed: dict[str, str]  # titles, by key
    is_new: bool
    lacks_course: bool  # whether the page is of a course that the model does not know

    @property
    def entries(self) -> list[Suggestion]:
        parts = *self.sections.values(), self.goal.steps if self.goal else []
        return [entry for entries in parts for entry in entries]


class _Learner(NamedTuple):
    """A learner as the models take them."""

    stored: StoredLearner
    histories: LearnerHistories
    mastery: PlanMastery


class Suggester:
    """Makes the pages of one course in one language, as of now.

    With no `course_id`, a page draws on all of its learner's courses.

    Attributes:
        course_id: As the model has it, if it does.
        lacks_course: Whether the model has courses, and not this one.
    """

    def __init__(
        self,
        planner: Planner,
        tracer: "Tracer | None",
        schedule: Schedule,
        course_id: str | None,
        language: Language,
    ) -> None:
        self._planner, self._tracer, self._language = planner, tracer, language
        self._recommender, self._network = planner.recommender, planner.network
        self._time, self._ids = time_of_asking(None), self._network.dataset.ids
        self._catalogue, self._open = schedule.catalogue, schedule.at(self._time)
        self._target = VIDEOS if self._network.videos else CONCEPTS
        self._has_courses = self._target.course_columns(self._network).nnz > 0
        self._course: int | None = None
        if course_id is not None and self._has_courses:
            given = pd.Index([course_id], dtype="str")
            if (found := platform_positions(self._ids["course"], given, "course")[0]) >= 0:
                self._course, course_id = int(found), self._ids["course"][found]
        self.course_id = course_id
        self.lacks_course = course_id is not None and self._has_courses and self._course is None

    def suggestions(self, stored: StoredLearner) -> LearnerSuggestions:
        """A learner's page. One who is held out has the plain syllabus, and nothing else."""
        learner = self._looked_up(stored)
        ahead = [] if self.lacks_course else self._ahead(learner)
        rows, goal = {"continue": ahead[:_CONTINUE_ROWS]}, None
        if not stored.held_out:
            if self._tracer is not None:
                rows["review"] = self._reviews(learner)
            rows["explore"] = self._elsewhere(learner, rows["continue"]) or ahead[_CONTINUE_ROWS:]
            goal = self._goal(learner)
        titles = {f"{kind}:{one}": self.title(kind, one) for kind, one in sorted(stored.dismissed)}
        return LearnerSuggestions(
            course=None if self._course is None else self._course_name(self.course_id),
            sections={section: self._entries(section, rows[section]) for section in rows},
            takes_goal=not stored.held_out,
            goal=goal,
            dismissed={key: title for key, title in titles.items() if title is not None},
            is_new=stored.is_complete and bool(ahead) and _has_no_activity(learner),
            lacks_course=self.lacks_course,
        )

    def title(self, kind: ItemKind, item_id: str) -> str | None:
        """The name of a video or a concept. None if the model does not know it."""
        [at] = positions(self._ids[kind], [item_id])
        return None if at < 0 else self._catalogue.names[kind][at]

    def find_goals(self, text: str) -> dict[str, str]:
        """The open concepts whose names hold each word, by id. This course's come first."""
        names = self._catalogue.name_columns["concept"].all.str.lower()
        words, matches = text.lower().split(), np.ones(len(names), bool)
        matches[self._open.closed("concept")] = False
        for word in words:
            matches &= names.str.contains(word, regex=False)
        found = np.flatnonzero(matches)
        is_elsewhere = ~np.isin(found, self._course_concepts())
        best = found[np.lexsort((names[found].str.len(), is_elsewhere))][:_MATCHES]
        titles = self._catalogue.concept_titles(self._language)
        return {self._ids["concept"][at]: titles[at] for at in best}

    def _looked_up(self, stored: StoredLearner) -> _Learner:
        query = Query.of_one(stored.user_id, {})
        query = with_stored(query, stored, self._recommender, self._tracer)
        histories = self._recommender.learners(query, self._time)
        if self._course is not None and self._course not in self._own_courses(histories):
            # Whoever opens a course's page takes that course, whether or not the data says so yet.
            joined = pd.DataFrame({"course_id": pd.array([self.course_id], "str")})
            query = Query.of_one(stored.user_id, {"enrollments": joined})
            query = with_stored(query, stored, self._recommender, self._tracer)
            histories = self._recommender.learners(query, self._time)
        return _Learner(
            stored, histories, self._planner.mastery(query, histories, _LEVELS, self._time)
        )

    def _own_courses(self, learner: LearnerHistories) -> np.ndarray:
        return own_courses(self._network, learner.histories).indices

    def _course_concepts(self) -> np.ndarray:
        rows = [] if self._course is None else [self._course]
        return self._open.by_course("concept")[rows].indices

    def _filter(self, learner: _Learner, target: Target, at_home: bool) -> CandidateFilter:
        """What is open and not dismissed and, if `at_home`, in the page's course or courses."""
        dismissed = {
            kind: [one for of_kind, one in learner.stored.dismissed if of_kind == kind]
            for kind in ("video", "concept")
        }
        at_home &= target.course_columns(self._network).nnz > 0
        courses = (
            [self._ids["course"][self._course]] if at_home and self._course is not None else None
        )
        own = at_home and courses is None and len(self._own_courses(learner.histories)) > 0
        candidates = CandidateFilter.of(
            self._network, courses, own, dismissed["concept"] or None, target, self._open
        )
        if target.by == "concept":
            return candidates
        videos = positions(self._ids["video"], dismissed["video"])
        return replace(candidates, excluded=np.union1d(candidates.excluded, videos[videos >= 0]))

    def _ahead(self, learner: _Learner) -> list[_Row]:
        """Continue, and more for Explore in case other courses have nothing."""
        has_no_video = self._course is not None and not self._network.syllabi.lengths[self._course]
        candidates = self._filter(learner, CONCEPTS if has_no_video else self._target, at_home=True)
        asked = learner.histories, _CONTINUE_ROWS + _EXPLORE_ROWS, candidates, self._language
        if learner.stored.held_out:
            return _rows(syllabus_list(self._recommender, *asked))
        return _rows(self._recommender.lists(*asked))

    def _elsewhere(self, learner: _Learner, shown: list[_Row]) -> list[_Row]:
        if not self._has_courses:
            return []
        candidates = self._filter(learner, Target(self._target.by, True), at_home=False)
        if self._target.by == "video":
            excluded = np.union1d(candidates.excluded, self._untitled_videos())
            candidates = replace(candidates, excluded=excluded)
        top, column = _EXPLORE_ROWS + len(shown), f"{self._target.by}_id"
        rows = _rows(self._recommender.lists(learner.histories, top, candidates, self._language))
        repeats = {row[column] for row in shown}
        return [row for row in rows if row[column] not in repeats][:_EXPLORE_ROWS]

    def _untitled_videos(self) -> np.ndarray:
        """Those known by an id alone, as in a course with no export, unless all of them are."""
        is_untitled = self._catalogue.name_columns["video"].all == self._ids["video"]
        return np.flatnonzero(is_untitled & ~is_untitled.all())

    def _reviews(self, learner: _Learner) -> list[_Row]:
        if self.lacks_course or not learner.mastery.levels.nnz:
            return []
        candidates = self._filter(learner, CONCEPTS, at_home=True)
        reviews: dict[str, _Row] = {}
        for step in self._plan(learner, None, _REVIEW_PLAN_STEPS, candidates):
            is_dismissed = ("video", step["video_id"]) in learner.stored.dismissed
            if step["action"] == "review" and not is_dismissed:
                reviews.setdefault(step["concept_id"], step)
        return list(reviews.values())[:_REVIEW_ROWS]

    def _goal(self, learner: _Learner) -> GoalRoute | None:
        goal_id = learner.stored.goals.get(self.course_id or "", "")
        [goal] = positions(self._ids["concept"], [goal_id])
        if goal < 0:
            return None
        # A goal of this course is reached within it, as the learner may have access to no other.
        courses = [self.course_id or ""] if goal in self._course_concepts() else None
        candidates = CandidateFilter.of(self._network, courses, availability=self._open)
        is_open = goal not in self._open.closed("concept")
        steps = self._plan(learner, goal_id, None, candidates) if is_open else []
        entries = self._entries("goal", steps[:_GOAL_ROWS])
        name = self._catalogue.names["concept"][goal]
        return GoalRoute(name, entries, len(steps) - len(entries), is_open)

    def _plan(
        self, learner: _Learner, goal: str | None, top: int | None, candidates: CandidateFilter
    ) -> list[_Row]:
        options = self._planner.options(goal, top, _LEVELS, candidates, self._language)
        return _rows(self._planner.plans(learner.histories, learner.mastery, options))

    def _entries(self, section: str, rows: list[_Row]) -> list[Suggestion]:
        entries = []
        for rank, row in enumerate(rows, 1):
            video, concept, title = row["video_id"], row["concept_id"], row["title"] or row["name"]
            course = row["course_id"] if "course_id" in row else self._course_of_step(row)
            course_name = None if course == self.course_id else self._course_name(course)
            is_of_concept = video is None or section == "review"
            entries.append(
                Suggestion(
                    item=ListItem(course, section, rank, video, concept),
                    key=f"concept:{concept}" if is_of_concept else f"video:{video}",
                    title=title,
                    reason=row["reason"],
                    url=row["url"],
                    topic=_unless_said(row["name"], title),
                    course=_unless_said(course_name, row["reason"]),
                )
            )
        return entries

    def _course_of_step(self, step: _Row) -> str | None:
        """The course whose link a plan's step has: the page's own, if it is one of several."""
        if step["video_id"] is None:
            return None
        video = positions(self._ids["video"], [step["video_id"]])
        holders = self._ids["course"][self._network.relation("V", "C")[video].indices]
        for course in sorted(holders, key=lambda one: one != self.course_id):
            if self._catalogue.link(step["video_id"], course) == step["url"]:
                return course
        return None

    def _course_name(self, course_id: str | None) -> str | None:
        """None for a course that is known by its id alone."""
        [at] = positions(self._ids["course"], [course_id])
        name = None if at < 0 else self._catalogue.names["course"][at]
        return None if name == course_id else name


def _has_no_activity(learner: _Learner) -> bool:
    return not learner.histories.histories.activity.lengths[0] and not learner.mastery.levels.nnz


def _unless_said(name: str | None, text: str) -> str | None:
    return None if name is None or name.casefold() in text.casefold() else name


def _rows(result: QueryResult) -> list[_Row]:
    """Plain values, with None for what is missing."""
    return pa.table(dict(result.columns)).to_pylist()
