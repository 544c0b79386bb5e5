"""Study plans: what each learner should learn or review, in order."""

import os
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.planning.goals import find_goal
from ackrec.planning.levels import MASTERED, WEAK, MasteryLevels
from ackrec.planning.mastery import MasteryLookup, PlanMastery
from ackrec.planning.ordering import ConceptLists, order_steps
from ackrec.planning.parts import PlanContext, Steps, with_parts
from ackrec.planning.prerequisites import Prerequisites
from ackrec.planning.units import Units
from ackrec.planning.wording import goal_reason, step_reasons
from ackrec.queries import Query, Time, time_of_asking
from ackrec.recommending.filters import CandidateFilter, empty_notes
from ackrec.recommending.learners import LearnerHistories
from ackrec.recommending.lists import concatenated
from ackrec.recommending.main_concepts import has_cells
from ackrec.recommending.ranking import check_top
from ackrec.recommending.recommender import Recommender
from ackrec.recommending.scoring import block_size
from ackrec.recommending.videos import Places, courses_taken
from ackrec.results import QueryResult, result_guard, take_texts, with_notes
from ackrec.wording import Catalogue, Language, Translations
from data_pipeline.base.messages import counted, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Activity
from data_pipeline.graph.targets import Target
from data_pipeline.graph.timeline import offsets_of
from data_pipeline.tables.dataset import Data, Ids
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from

if TYPE_CHECKING:
    from ackrec.tracing.tracer import Tracer

STEPS = 10
_LIST_BLOCKS_PER_BLOCK = 8
_COLUMNS = 9
_ACTIONS = pd.Index(["learn", "review"], dtype="str")
_NEWCOMER = "No views or clicks are known for {learners}, whose plan is that of a newcomer."
_NO_ROUTE = "There is no route for {learners} who already met or mastered the goal."
_BARRED_GOAL = (
    "The goal is not available, or is filtered out, for {learners}. The plan has only the open "
    "steps towards it."
)
_BARRED_PREREQUISITE = (
    "The plan leaves out a prerequisite that is not available, or is filtered out, for {learners}."
)


@with_notes
def plan(
    recommender: Recommender | str | os.PathLike[str],
    users: Ids | None = None,
    tracer: "Tracer | str | os.PathLike[str] | None" = None,
    goal: str | int | None = None,
    history: Data | None = None,
    top: int | None = None,
    weak: float = WEAK,
    mastered: float = MASTERED,
    activity: Activity | None = None,
    dates: DateOrder | None = None,
    shard: str | None = None,
    encoding: str | None = None,
    courses: Ids | None = None,
    own_courses: bool = False,
    other_courses: bool = False,
    exclude: Ids | None = None,
    as_of: Time | None = None,
    language: str | None = None,
    translations: Translations = None,
    catalogue: Data | None = None,
) -> pd.DataFrame:
    """Plan what some learners should study, with prerequisites first and reviews of what is weak.

    Args:
        recommender: A trained recommender, or its file.
        users: The learners' ids. By default those in `history`, or else everyone.
        tracer: A trained tracer, or its file. Without one, answers play no part.
        goal: A concept's id or name. The plan is then the route to it.
        history: New rows, as a data folder or DataFrames by table. They add to the stored ones.
        top: The steps per learner. By default ten, or the whole route to the goal.
        weak: A concept that the learner has met is reviewed below this mastery.
        mastered: From this mastery on, an unmet concept is left out if mostly answered right.
        activity: Use only the history's "views", or only its "clicks".
        dates: How to read a date such as 01/02/2024.
        shard: Plan for only one share of the learners, such as "2/8".
        encoding: The encoding of history files that are not Unicode.
        courses: Keep only what is on offer in these courses.
        own_courses: Keep only what is on offer in each learner's own courses.
        other_courses: Keep only what lies outside each learner's own courses.
        exclude: The ids of concepts to leave out.
        as_of: The time at which the rows must be available. By default now.
        language: The language of the reasons, such as "zh". By default English.
        translations: TOML files that add languages, or reword sentences.
        catalogue: A data folder, or DataFrames by table, whose present names, links, dates
            and `offered` replace the model's.

    Returns:
        A row per step: user_id, step, concept_id, name, action ("learn" or "review"), reason,
        video_id, title and url. The call's warnings are in `attrs["notes"]`.
    """
    if isinstance(recommender, str | os.PathLike):
        recommender = Recommender.load(recommender)
    if isinstance(tracer, str | os.PathLike):
        from ackrec.tracing.tracer import Tracer

        tracer = Tracer.load(tracer)
    planner = Planner(recommender, tracer)
    time, schedule = time_of_asking(as_of, dates), recommender.schedule(catalogue, dates, encoding)
    target = Target("concept", other_courses)
    candidates = CandidateFilter.of(
        recommender.network, courses, own_courses, exclude, target, schedule.at(time)
    )
    wording = Catalogue(translations).language(language)
    options = planner.options(goal, top, MasteryLevels(weak, mastered), candidates, wording)
    query = Query.of(users, history, dates, encoding, activity)
    learners = recommender.learners(query, time).shard(shard)
    length = min(options.length, recommender.network.concepts)
    job = f"A plan of {counted(length, 'step')}"
    with result_guard(job, len(learners), length * _COLUMNS):
        mastery = planner.mastery(query, learners, options.levels, time)
        result = planner.plans(learners, mastery, options)
        steps = result.frame()
    result.warn()
    sources = *recommender.sources, *(tracer.sources if tracer else ())
    return made_from(steps, *sources, *query.files, *schedule.catalogue.files)


@dataclass(frozen=True)
class PlanOptions:
    """The checked options of `plan`."""

    goal: int | None  # a concept's index
    length: int  # in concepts
    most_steps: int | None  # with the further parts of units; None for a whole route
    levels: MasteryLevels
    candidates: CandidateFilter
    language: Language

    @property
    def key(self) -> Hashable:
        """A value that is equal for options with the same effect."""
        return self.goal, self.most_steps, self.levels, self.candidates.key, self.language


class _Targets(NamedTuple):
    """What learners would study if they had the prerequisites, by query and then best first."""

    query: np.ndarray
    concept: np.ndarray
    reason: np.ndarray
    places: Places


class _Block(NamedTuple):
    """The plans of a block of learners."""

    steps: Steps
    has_barred_goal: np.ndarray  # (learners,)
    has_barred_prerequisite: np.ndarray  # (learners,)


class Planner:
    """A recommender and perhaps a tracer, made ready for any number of plans."""

    def __init__(self, recommender: Recommender, tracer: "Tracer | None" = None) -> None:
        self.recommender, self.network = recommender, recommender.network
        self.prerequisites = Prerequisites(self.network)
        self.names = self.network.dataset.names("concept")
        self._units = self.network.once("units", lambda: Units(self.network))
        self._needs = sparse.csr_array(self.network.dataset.counts("prerequisites").T)
        self._mastery_lookup = None
        self.notes: list[str] = []  # what limits every plan
        if not self.prerequisites.graph:
            self.notes.append(
                "The model was trained without a prerequisites table, so no concept needs another."
            )
        if self.prerequisites.cycles:
            self.notes.append(self.prerequisites.cycle_note(self.names))
        if tracer is not None:
            self._mastery_lookup = MasteryLookup(self.network, tracer)
            if not self._mastery_lookup.matches_taught_concept:
                self.notes.append(
                    "The videos and the questions share no concept, so the tracer cannot tell "
                    "what to review. Use the same concept ids in video_concepts and "
                    "question_concepts, and train both again."
                )

    def options(
        self,
        goal: str | int | None,
        top: int | None,
        levels: MasteryLevels,
        candidates: CandidateFilter,
        language: Language,
    ) -> PlanOptions:
        """Find the goal, and settle the plans' length."""
        if top is not None:
            check_top(top)
        if goal is None:
            return PlanOptions(None, top or STEPS, top or STEPS, levels, candidates, language)
        names = candidates.availability.catalogue.names["concept"]
        concept = find_goal(goal, self.network.dataset.ids["concept"], names)
        length = top or self.prerequisites.longest_route(concept)
        return PlanOptions(concept, length, top, levels, candidates, language)

    def mastery(
        self, query: Query, learners: LearnerHistories, levels: MasteryLevels, time: int
    ) -> PlanMastery:
        """The learners' mastery at a time, wherever they have answered on a concept."""
        lookup = self._mastery_lookup
        if lookup is None and query.has("answers"):
            warn(f"The answers in the history count only with a tracer. Add {parameter('tracer')}.")
        if lookup is None or not lookup.has_matches:
            return PlanMastery.empty(len(learners), self.network.concepts)
        return lookup.for_plans(replace(query, user_ids=learners.user_ids), levels, time)

    def plans(
        self, learners: LearnerHistories, mastery: PlanMastery, options: PlanOptions
    ) -> QueryResult:
        """Make a plan for each learner, given their `mastery`."""
        blocks, size = [], _LIST_BLOCKS_PER_BLOCK * block_size(self.network)
        for start in range(0, len(learners), size):
            stop = min(start + size, len(learners))
            histories = learners.histories.select(np.arange(start, stop))
            block = self._block(histories, mastery[start:stop], options)
            steps = block.steps._replace(query=block.steps.query + start)
            blocks.append(block._replace(steps=steps))
        column = partial(concatenated, [block.steps for block in blocks])
        catalogue = options.candidates.availability.catalogue
        query, places = column("query"), Places(*map(column, Places._fields))
        lengths = np.bincount(query, minlength=len(learners))
        columns = {
            "step": np.arange(len(query)) - offsets_of(lengths)[query] + 1,
            "concept_id": catalogue.id_columns["concept"].take(column("concept")),
            "name": catalogue.name_columns["concept"].take(column("concept")),
            "action": take_texts(_ACTIONS, column("is_review")),
            "reason": pd.array(column("reason", object), dtype="str"),
            "video_id": catalogue.id_columns["video"].take(places.video),
            **options.candidates.availability.titles_and_links(places, column("concept")),
        }
        notes = dict.fromkeys(self.notes, np.ones(len(learners), bool))
        notes[_NEWCOMER] = learners.histories.activity.lengths == 0
        notes[_BARRED_PREREQUISITE] = concatenated(blocks, "has_barred_prerequisite", bool)
        if options.goal is None:
            notes |= empty_notes("plan", learners.histories, lengths, options.candidates)
        else:
            notes[_BARRED_GOAL] = concatenated(blocks, "has_barred_goal", bool)
            notes[_NO_ROUTE] = (lengths == 0) & ~notes[_BARRED_GOAL]
        return QueryResult(learners.user_ids, lengths, columns, notes)

    def _block(self, histories: Histories, mastery: PlanMastery, options: PlanOptions) -> _Block:
        candidates, count = options.candidates, len(histories)
        mastered = mastery.levels.copy()
        mastered.data = (mastered.data >= options.levels.mastered).astype(np.float64)
        met, targets = self.network.met(histories), self._targets(histories, mastered, options)
        affinity = candidates.affinity(courses_taken(self.network, histories))
        barred = candidates.barred(histories, affinity)
        offsets = offsets_of(np.bincount(targets.query, minlength=count))
        order = order_steps(
            self.prerequisites.lists,
            ConceptLists(offsets, targets.concept),
            met,
            mastery.levels,
            options.levels,
            options.length,
            options.goal is None,
            barred,
        )
        # A recommended concept keeps the video that its reason speaks of.
        settled = Places(*(np.append(field, -1)[order.target] for field in targets.places))
        chooser = candidates.availability.chooser("concept")
        places = chooser.choose(order.query, order.concept, affinity, settled=settled)
        names = candidates.availability.catalogue.concept_titles(options.language)
        answers = mastery.answers_on(order.query, order.concept)
        reasons = step_reasons(order, targets.reason, names, options.language, answers)
        steps = Steps(order.query, order.concept, order.is_met, reasons, *places)

        cells = np.ones(len(order.query)), (order.query, order.concept)
        needed = sparse.csr_array(cells, shape=met.shape) @ self._needs
        has_barred_goal, known = np.zeros(count, bool), met + mastered
        has_barred_prerequisite = _lacks_barred(needed, known, barred)
        if options.goal is not None:
            goals = sparse.csr_array((np.ones(count), targets.concept, offsets), shape=met.shape)
            has_barred_goal, needed = _lacks_barred(goals, known, barred), needed + goals
        if len(self._units):
            route = None if options.goal is None else needed
            context = PlanContext(
                histories, met, mastered, candidates, affinity, barred, route, options.language
            )
            steps = with_parts(steps, self._units, context, options.goal, options.most_steps)
        return _Block(steps, has_barred_goal, has_barred_prerequisite)

    def _targets(
        self, histories: Histories, mastered: sparse.csr_array, options: PlanOptions
    ) -> _Targets:
        """The goal if there is one, and otherwise the recommended concepts."""
        count = len(histories)
        if options.goal is not None:
            reason = np.full(count, goal_reason(options.language), object)
            nowhere = Places(*np.full((len(Places._fields), count), -1))
            return _Targets(np.arange(count), np.full(count, options.goal), reason, nowhere)
        lists = self.recommender.ranker.rows(
            histories,
            options.length,
            options.candidates,
            options.language,
            skip=mastered if mastered.nnz else None,
            for_plan=True,
        )
        column = partial(concatenated, list(lists))
        order = np.argsort(column("query"), kind="stable")
        query, concept, reason = column("query"), column("concept"), column("reason", object)
        places = Places(*map(column, Places._fields)).take(order)
        return _Targets(query[order], concept[order], reason[order], places)


def _lacks_barred(
    wanted: sparse.csr_array, known: sparse.csr_array, barred: np.ndarray
) -> np.ndarray:
    """For each query, whether a concept is `wanted` and `barred`, and not `known`."""
    query, concept = wanted.nonzero()
    is_barred = barred[query % len(barred), concept]
    query, concept = query[is_barred], concept[is_barred]
    lacking = query[~has_cells(known, query, concept)]
    return np.bincount(lacking, minlength=wanted.shape[0]) > 0
