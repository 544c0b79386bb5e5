"""A baseline with no training: a concept scores by how soon it follows the last video."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from ackrec import settings
from ackrec.recommending.models.base import Explain, Explanation, FitContext, Model, Unsupported
from ackrec.recommending.models.neighbour_model import relative_popularity
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.timeline import opens_run, ranges


class SyllabusRule(Model):
    class Settings(settings.Settings):
        window: int = Field(40, ge=1)  # how many videos ahead it looks
        popularity: float = Field(0.0, ge=0)  # the score that the most popular concept gains

    ranks_videos = True
    search_space: ClassVar[dict[str, list[Any]]] = {
        "window": [10, 40, 1000],
        "popularity": [0.0, 1e-4, 0.01, 0.03, 0.1],
    }

    def check_data(self) -> None:
        for table in ("course_videos", "views"):
            if not self.network.dataset.has(table):
                raise Unsupported(
                    f"syllabus needs the table {table}, to find what follows a learner's last "
                    f"video. Add {table}.csv, or use another model."
                )
        if not self.network.is_ordered.any():
            raise Unsupported(
                "syllabus needs the order of a course's videos, and all share one position. "
                "Number them in course_videos, or use another model."
            )

    def fit(self, fit_context: FitContext) -> None:
        """The syllabus is part of the network, so nothing is learned."""

    @cached_property
    def _slots(self) -> sparse.csr_array:
        """(items, slots): the places that a video has in the syllabi, end to end."""
        video = self.network.syllabi.item
        cells = np.ones(len(video)), (video, np.arange(len(video)))
        return sparse.csr_array(cells, shape=(self.network.items, len(video)))

    def score(self, histories: Histories) -> np.ndarray:
        return self.explained(histories)[0]

    def explained(self, histories: Histories) -> tuple[np.ndarray, Explain]:
        network, activity, syllabi = self.network, histories.activity, self.network.syllabi
        # A moment's videos are in syllabus order, so its last row is the furthest.
        placed = np.flatnonzero(np.diff(self._slots.indptr)[activity.item])[::-1]
        last = placed[opens_run(activity.owner[placed])]
        starts = self._slots[activity.item[last]]
        start, query_of_start = starts.indices, activity.owner[last][row_of(starts)]
        ahead = syllabi.offsets[syllabi.owner[start] + 1] - start - 1
        lengths = np.minimum(ahead, self.settings.window) * network.is_ordered[syllabi.owner[start]]
        slot = ranges(start + 1, lengths)
        taught = network.item_concepts[syllabi.item[slot]]
        start_of_cell = np.repeat(np.arange(len(start)), lengths)[row_of(taught)]
        cells = query_of_start[start_of_cell], taught.indices
        closeness = (1 / (slot[row_of(taught)] - start[start_of_cell])).astype(np.float32)
        soon = np.zeros((len(histories), network.concepts), np.float32)
        np.maximum.at(soon, cells, closeness)
        popular = self.settings.popularity * relative_popularity(self)

        def explain(query: np.ndarray, concept: np.ndarray) -> Explanation:
            origin = np.full(soon.shape, -1, np.int32)
            is_closest = closeness == soon[cells]
            origin[cells[0][is_closest], cells[1][is_closest]] = start[start_of_cell[is_closest]]
            at = origin[query, concept]
            return Explanation(
                ("syllabus", "popularity"),
                np.column_stack([soon[query, concept], popular[concept]]),
                item=np.append(syllabi.item, -1)[at],
                course=np.append(syllabi.owner, -1)[at],
            )

        return soon + popular, explain
