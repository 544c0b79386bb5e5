"""Top-N lists for histories, as index arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ackrec.recommending.filters import CandidateFilter
from ackrec.recommending.models.base import Explanation, Model
from ackrec.recommending.ranking import top_cells
from ackrec.recommending.reasons import Reasons
from ackrec.recommending.scoring import Scorer, block_size, check_scores
from ackrec.recommending.videos import VideoChooser, courses_taken
from data_pipeline.base.threads import in_threads
from data_pipeline.graph.histories import Histories


@dataclass(frozen=True)
class ListRows:
    """The lists of some queries; each field has one entry per row. A missing index is -1."""

    query: np.ndarray
    rank: np.ndarray
    concept: np.ndarray
    score: np.ndarray
    reason: list[str]
    video: np.ndarray
    course: np.ndarray
    explanation: Explanation


def concatenated(blocks: Sequence[object], name: str, dtype: type = np.int64) -> np.ndarray:
    """One field of several blocks of rows, end to end."""
    parts: list[np.ndarray] = [np.asarray(getattr(rows, name), dtype) for rows in blocks]
    return np.concatenate([np.zeros(0, dtype), *parts])


class Ranker:
    """Filters, ranks and explains a model's scores."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.network = scorer, scorer.model.network

    @cached_property
    def _videos(self) -> VideoChooser:
        return VideoChooser(self.network)

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self.network)

    def rows(
        self,
        histories: Histories,
        top: int,
        candidates: CandidateFilter,
        skip: sparse.csr_array | None = None,
    ) -> Iterator[ListRows]:
        """Yield every query's list, in blocks that are not in the order of the queries.

        `skip` is (queries, concepts): further cells to leave out.
        """

        def rank_block(model: Model, queries: np.ndarray) -> ListRows:
            block = histories if len(queries) == len(histories) else histories.select(queries)
            scores, explain = model.explained(block)
            check_scores(scores)
            taken = courses_taken(self.network, block)
            candidates.apply(scores, block, taken)
            if skip is not None:
                scores[skip[queries].nonzero()] = -np.inf
            query, rank, concept = top_cells(scores, top)
            explanation = explain(query, concept)
            video, course = self._videos.choose(
                query,
                concept,
                taken,
                candidates.courses,
                candidates.own_courses,
                explanation.course,
                explanation.item,
            )
            reason = self._reasons.words(explanation, block, query, concept, video, course)
            score, query = scores[query, concept], queries[query]
            return ListRows(query, rank, concept, score, reason, video, course, explanation)

        size = block_size(self.network)
        for model, queries in self.scorer.assign(histories):
            first, *others = np.split(queries, range(size, len(queries), size))
            # The first alone, since it fills the model's caches.
            yield rank_block(model, first)
            yield from in_threads(partial(rank_block, model), others)
