"""Candidate generation: the concepts that the sources reach from each history, and how strongly."""

import numpy as np
from scipy import sparse

from ackrec.recommending.models.default.kernel import find_candidates, find_origins, most_readings
from ackrec.recommending.models.default.kernel_types import (
    ABSENT,
    LEARNER_FEATURE_COUNT,
    LEARNER_FEATURES,
    READING,
    Candidates,
    CatalogueArrays,
    HistoryArrays,
    Readings,
    SourceArrays,
    SyllabusSources,
)
from ackrec.recommending.models.default.settings import AckrecSettings
from ackrec.recommending.models.default.sources import StoredSources, Syllabus
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import Csr
from data_pipeline.graph.timeline import Timeline, offsets_of


class CandidateFinder:
    """Finds the candidates for histories, given the sources and their counted `tables`."""

    def __init__(
        self,
        network: Network,
        sources: StoredSources,
        tables: sparse.csr_array,
        settings: AckrecSettings,
    ) -> None:
        self.network = network
        self._shape = min(settings.candidates, network.concepts), len(sources)
        self._catalogue = _catalogue(network)

        table_starts = range(0, tables.shape[0], network.items)
        first_row = np.full(len(sources), ABSENT)
        syllabus = {way.value: ABSENT for way in Syllabus}
        for number, source in enumerate(sources):
            if not isinstance(source.table, Syllabus):
                first_row[number] = table_starts[source.table]
            elif syllabus[source.table.value] == ABSENT:
                syllabus[source.table.value] = number
            else:
                raise ValueError(f"Two sources use {source.table}. Drop one.")
        self._sources = SourceArrays(
            tables=Csr.of(tables),
            first_row=first_row,
            syllabus=SyllabusSources(**syllabus),
            decay=np.array([source.decay for source in sources], np.float64),
            is_used=np.array([each.name not in settings.without for each in sources], np.float32),
        )

    def zeros(self, queries: int, share_type: type = np.float32) -> Candidates:
        """Room for the candidates of some queries."""
        candidates, sources = self._shape
        return Candidates(
            concepts=np.zeros((queries, candidates), np.int64),
            shares=np.zeros((queries, candidates, sources), share_type),
            totals=np.zeros((queries, sources), np.float32),
            learner_features=np.zeros((queries, LEARNER_FEATURE_COUNT), np.float32),
        )

    def find(
        self, histories: Histories, ruled_out: sparse.csr_array | None = None
    ) -> tuple[Candidates, Readings]:
        """Each history's candidates and the readings that led to them.

        Neither a met concept nor a cell of the (queries, concepts) `ruled_out` is a candidate.
        """
        activity, enrollments = histories.activity, dated_enrollments(self.network, histories)
        arrays = HistoryArrays(
            activity.offsets,
            activity.item,
            activity.age,
            enrollments.offsets,
            enrollments.item,
            Csr.empty(len(histories)) if ruled_out is None else Csr.of(ruled_out),
        )
        candidates = self.zeros(len(histories))
        features = np.frombuffer(candidates.learner_features, LEARNER_FEATURES)
        room = len(histories) * most_readings(self._shape[1])
        readings = Readings(np.empty(room, READING), np.empty(2 * len(histories) + 1, np.int64))
        find_candidates(arrays, self._catalogue, self._sources, candidates, features, readings)
        if self.network.clock == "timestamp":
            features["time_of_last_item"] = _log_time_taken(activity, items=1)
            features["time_of_last_five_items"] = _log_time_taken(activity, items=5)
        return candidates, readings

    def origins(
        self, readings: Readings, query: np.ndarray, concept: np.ndarray, source: np.ndarray
    ) -> np.ndarray:
        """(2, cells): the item and the course that gave the most to a source's evidence."""
        cells = query.astype(np.int64), concept.astype(np.int64), source
        return find_origins(readings, (self._catalogue.taught, self._sources.tables), cells)


def dated_enrollments(network: Network, histories: Histories) -> Timeline:
    """The enrolments, or none if they are undated: one may be later than the step to predict."""
    if network.enrollments_dated:
        return histories.enrollments
    return Timeline.empty(len(histories))


def _log_time_taken(activity: Timeline, items: int) -> np.ndarray:
    """The scaled log of the seconds that each history's last `items` took."""
    first, last = activity.offsets[:-1], activity.offsets[1:] - 1
    microseconds = activity.time[last] - activity.time[np.maximum(last - items, first)]
    return np.log1p(microseconds / 1e6) / 8


def _catalogue(network: Network) -> CatalogueArrays:
    syllabi = network.syllabi
    return CatalogueArrays(
        concepts=network.concepts,
        items=network.items,
        taught=Csr.of(sparse.vstack([network.item_concepts, network.relation("C", "K")], "csr")),
        is_ordered=network.is_ordered,
        course_offsets=syllabi.offsets,
        slot_video=syllabi.item,
        slot_course=syllabi.owner.astype(np.int64),
        item_offsets=offsets_of(np.bincount(syllabi.item, minlength=network.items)),
        item_slots=np.argsort(syllabi.item, kind="stable"),
    )
