"""The learner, course, video, teacher and concept network, as typed sparse relations."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
from scipy import sparse

from data_pipeline.base.messages import InputError, unknown
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.outliers import outliers, report_outliers, without_stray_items
from data_pipeline.graph.relations import binary, canonical
from data_pipeline.graph.steps import Steps
from data_pipeline.graph.timeline import Events, Timeline
from data_pipeline.tables.dataset import Data, Dataset, load
from data_pipeline.tables.schema import Clock, DateOrder, Kind

Activity = Literal["views", "clicks"]
ACTIVITY_TABLES = ("views", "clicks")
NODE_KINDS: dict[str, Kind] = {
    "U": "learner",
    "C": "course",
    "V": "video",
    "T": "teacher",
    "K": "concept",
}
# Each relation, and the tables that can give it edges.
RELATIONS = {
    "UK": "views or clicks",
    "UV": "views",
    "UC": "enrollments, or views with course_videos",
    "CV": "course_videos",
    "CT": "course_teachers",
    "CK": "course_concepts, or course_videos with video_concepts",
    "VK": "video_concepts",
    "KK": "prerequisites or concept_links",
}
_ALWAYS = np.iinfo(np.int64).min

T = TypeVar("T")


class Network:
    """Everything that a recommender may learn from. Each part is derived on first use."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.learners, self.courses = dataset.size("learner"), dataset.size("course")
        self.videos, self.concepts = dataset.size("video"), dataset.size("concept")
        self.items = self.videos + self.concepts
        self.clock: Clock = activity_clock(dataset)
        self._derived: dict[Hashable, Any] = {}

    def once(self, key: Hashable, derive: Callable[[], T]) -> T:
        """Derive something from this network once, for all the models of a study."""
        if key not in self._derived:
            self._derived[key] = derive()
        return self._derived[key]

    def item_of_concept(self, concept: np.ndarray) -> np.ndarray:
        """The item that a click on each concept is; -1 stays -1.

        The items are the videos, and then the concepts.
        """
        return np.where(concept < 0, -1, concept + self.videos)

    def is_click(self, item: np.ndarray) -> np.ndarray:
        """Whether each item is a clicked concept, and not a video."""
        return item >= self.videos

    def video_of_item(self, item: np.ndarray) -> np.ndarray:
        """The video that each item is; -1 for a click."""
        return np.where(self.is_click(item), -1, item)

    def concept_of_item(self, item: np.ndarray) -> np.ndarray:
        """The clicked concept that each item is; -1 for a video."""
        return np.where(self.is_click(item), item - self.videos, -1)

    def relation(self, source: str, target: str) -> sparse.csr_array:
        """The binary edges between two node types, named by letter; no edges if no table."""
        pair = source + target
        if pair in RELATIONS:
            return self.once(pair, lambda: binary(self._edges(pair)))
        if pair[::-1] in RELATIONS:
            return self.once(pair, lambda: canonical(self.relation(target, source).T))
        raise unknown("relation", f"{source}-{target}", map("-".join, RELATIONS))

    def _edges(self, pair: str) -> sparse.csr_array:
        counts, relation = self.dataset.counts, self.relation
        match pair:
            case "UK":
                return self.meetings
            case "UC":
                return counts("enrollments") + relation("U", "V") @ relation("V", "C")
            case "CK":
                return counts("course_concepts") + relation("C", "V") @ relation("V", "K")
            case "KK":
                links = counts("prerequisites") + counts("concept_links")
                one_way = sparse.triu(links + links.T, k=1)
                return one_way + one_way.T
        return counts(RELATIONS[pair])

    @cached_property
    def item_concepts(self) -> sparse.csr_array:
        """(items, concepts): the concepts of each video, and each clicked concept itself."""
        return binary(sparse.vstack([self.relation("V", "K"), sparse.eye_array(self.concepts)]))

    @cached_property
    def item_courses(self) -> sparse.csr_array:
        """(items, courses): the courses that a video is in. A click is in none."""
        clicks = sparse.csr_array((self.concepts, self.courses))
        return binary(sparse.vstack([self.relation("V", "C"), clicks]))

    @cached_property
    def meetings(self) -> sparse.csr_array:
        """(learners, concepts): how many of a learner's rows meet each concept."""
        return canonical(self.histories.activity.matrix(self.items) @ self.item_concepts)

    @cached_property
    def popularity(self) -> np.ndarray:
        """How many learners met each concept."""
        return np.bincount(self.meetings.indices, minlength=self.concepts)

    def met(self, histories: Histories) -> sparse.csr_array:
        """(queries, concepts): one where the history has met the concept."""
        return binary(histories.activity.matrix(self.items) @ self.item_concepts)

    @cached_property
    def syllabi(self) -> Timeline:
        """Each course's videos, by position or else by row."""
        course = self.dataset.indices("course_videos", "course_id")
        video = self.dataset.indices("course_videos", "video_id")
        table = self.dataset.tables.get("course_videos")
        position = np.arange(len(video), dtype=np.float64)
        if table is not None and "position" in table:
            position = table["position"].to_numpy(np.float64)
        return Timeline.of(Events(course, video, position, "order"), self.courses)

    @cached_property
    def is_ordered(self) -> np.ndarray:
        """Whether each course's order is known. It is not if all its videos share a position."""
        syllabi = self.syllabi
        has_later = np.bincount(syllabi.owner, syllabi.age, minlength=self.courses) > 0
        return has_later | (syllabi.lengths == 1)

    @cached_property
    def tie_order(self) -> np.ndarray:
        """The order of items inside one moment: the syllabus, which is the likeliest."""
        order = np.arange(self.items) + len(self.syllabi.item)
        videos, first = np.unique(self.syllabi.item, return_index=True)
        order[videos] = first
        return order

    @cached_property
    def enrollments_dated(self) -> bool:
        """Whether an enrolment can be placed before or after a view."""
        return self.shares_clock("enrollments")

    def shares_clock(self, table: str) -> bool:
        """Whether the table's times compare with those of the views and clicks."""
        if table in ACTIVITY_TABLES:
            return True
        return self.dataset.has(table) and self.dataset.clock(table) == self.clock == "timestamp"

    @cached_property
    def histories(self) -> Histories:
        """Every learner's whole history."""
        enrolled = events_of(self.dataset, "enrollments", "course_id")
        if not self.enrollments_dated:
            always = np.full(len(enrolled.item), _ALWAYS)
            enrolled = Events(enrolled.learner, enrolled.item, always, "row")
        return Histories(
            np.arange(self.learners),
            Timeline.of(activity_of(self.dataset), self.learners, self.tie_order),
            Timeline.of(enrolled, self.learners),
        )

    @cached_property
    def ordinary_activity(self) -> Timeline:
        """The activity to count pairs and steps in: an outlier's history is empty here."""
        activity, is_outlier = self.histories.activity, outliers(self.dataset)
        return activity.without(is_outlier[activity.owner]) if is_outlier.any() else activity

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.ordinary_activity, self.item_concepts)


def build_network(
    data: Data,
    activity: Activity | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
) -> Network:
    """Build the network of a platform's learners, courses, videos, teachers and concepts.

    Args:
        data: A folder, DataFrames keyed by table name, or a `Dataset`.
        activity: "views" or "clicks", to use only that table.
        dates: Whether dates put the day or the month first, where they could be read both ways.
        encoding: The encoding of text files that are not UTF-8.

    Returns:
        The network, whose relations are derived on first use.
    """
    dataset = only_activity(load(data, dates, encoding, transcripts=False), activity)
    dataset.require(*([activity] if activity else ACTIVITY_TABLES), purpose="Recommending")
    aliases = dataset.aliases
    dataset = without_stray_items(dataset)
    report_outliers(dataset)
    tagged = dataset.with_own_concepts("video") if dataset.has("views") else dataset
    network = Network(replace(tagged, aliases=aliases) if aliases else tagged)
    if not network.meetings.nnz:
        raise InputError(
            f"No video in {dataset.place('views')} has a concept in "
            f"{dataset.place('video_concepts')}. Check that both spell video ids the same way."
        )
    return network


def only_activity(dataset: Dataset, activity: Activity | None) -> Dataset:
    """Drop the views or the clicks, if the other is named."""
    if activity is None:
        return dataset
    if activity not in ACTIVITY_TABLES:
        raise unknown("activity table", activity, ACTIVITY_TABLES)
    return dataset.without(*(table for table in ACTIVITY_TABLES if table != activity))


def activity_clock(dataset: Dataset) -> Clock:
    """The one clock of the views and clicks."""
    clocks = [dataset.clock(table) for table in ACTIVITY_TABLES if dataset.has(table)]
    if len(clocks) == 2 and clocks != ["timestamp", "timestamp"]:
        raise InputError(
            "The views and the clicks share no clock, so their order is unknown. Give both a "
            f"timestamp column, or pick one with {parameter('activity', 'views')} or "
            f"{parameter('activity', 'clicks')}."
        )
    return clocks[0] if clocks else "row"


def events_of(dataset: Dataset, table: str, column: str) -> Events:
    """A table's rows as events; none if it is absent."""
    learner, item = dataset.indices(table, "user_id"), dataset.indices(table, column)
    if not dataset.has(table):
        return Events(learner, item, np.zeros(0, np.int64), "row")
    return Events(learner, item, dataset.times(table), dataset.clock(table))


def activity_of(dataset: Dataset) -> Events:
    """The views and clicks together, as items."""
    views = events_of(dataset, "views", "video_id")
    clicks = events_of(dataset, "clicks", "concept_id")
    return Events(
        np.concatenate([views.learner, clicks.learner]),
        np.concatenate([views.item, Network(dataset).item_of_concept(clicks.item)]),
        np.concatenate([views.time, clicks.time]),
        activity_clock(dataset),
    )
