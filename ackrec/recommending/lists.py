"""Top-N lists for histories, as index arrays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from ackrec.recommending.filters import CandidateFilter
from ackrec.recommending.main_concepts import main_concepts
from ackrec.recommending.models.base import Estimate, Explain, Explanation, Model
from ackrec.recommending.ranking import contenders, ranked_cells, top_cells
from ackrec.recommending.scoring import Scorer, block_size, check_scores
from ackrec.recommending.videos import Places, courses_taken, needs_own_video
from ackrec.wording import Language
from data_pipeline.base.threads import in_threads, one_blas_thread
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.timeline import run_starts

_CONCEPTS_PER_VIDEO = 3  # a first guess, for lists with one row for each video


@dataclass(frozen=True)
class ListRows:
    """The lists of some queries; each field has one entry per row. A missing index is -1."""

    query: np.ndarray
    rank: np.ndarray
    concept: np.ndarray
    score: np.ndarray
    reason: Any  # a column of text
    video: np.ndarray
    course: np.ndarray
    slot: np.ndarray  # the row of `network.syllabi` with that video and course
    explanation: Explanation


def concatenated(blocks: Sequence[object], name: str, dtype: type = np.int64) -> np.ndarray:
    """One field of several blocks of rows, end to end."""
    parts: list[np.ndarray] = [np.asarray(getattr(rows, name), dtype) for rows in blocks]
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, dtype), *parts])


class Ranker:
    """Filters, ranks and explains a model's scores."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.network = scorer, scorer.model.network

    def rows(
        self,
        histories: Histories,
        top: int,
        candidates: CandidateFilter,
        language: Language | None = None,
        skip: sparse.csr_array | None = None,
        for_plan: bool = False,
    ) -> Iterator[ListRows]:
        """Yield every query's list, in blocks that are not in the order of the queries.

        `skip` is (queries, columns): further cells to leave out. A list `for_plan` has no concept
        that the video of an earlier row carries.
        """
        target, availability = candidates.target, candidates.availability
        by_video = target.by == "video"

        def rank_block(model: Model, queries: np.ndarray) -> ListRows:
            block = histories if len(queries) == len(histories) else histories.select(queries)
            if for_plan:
                estimate = Estimate(*model.explained_for(block, target))
            else:
                estimate = model.estimated_for(block, target)
            scores, explain, errors = estimate
            check_scores(scores if errors is None else errors)
            taken = courses_taken(self.network, block)
            affinity = candidates.affinity(taken)
            candidates.apply(scores, block, affinity)
            if skip is not None:
                scores[skip[queries].nonzero()] = -np.inf
            choose = partial(availability.chooser(target.by).choose, avoid_repeats=not for_plan)
            if for_plan:
                query, rank, column = self._one_per_video(scores, explain, top, choose, affinity)
                score, explanation = scores[query, column], explain(query, column)
            else:
                query, rank, column, score, explanation = self._best(estimate, top, by_video)
            concept = column
            places = choose(query, column, affinity, explanation.course, explanation.item)
            if by_video:
                met, excluded = self.network.met(block), candidates.excluded_concepts
                concept = main_concepts(self.network, query, column, met, excluded)
            reason = availability.catalogue.reasons.words(
                explanation,
                block,
                query,
                concept,
                places.video,
                places.course,
                by_video,
                availability.slot_is_open,
                language,
                taken,
            )
            return ListRows(queries[query], rank, concept, score, reason, *places, explanation)

        size = block_size(self.network, target)
        with one_blas_thread() if len(histories) > 1 else nullcontext():
            for model, queries in self.scorer.assign(histories):
                first, *others = (queries[at : at + size] for at in range(0, len(queries), size))
                # The first alone, since it fills the model's caches.
                yield rank_block(model, first)
                if others:
                    yield from in_threads(partial(rank_block, model), others)

    def _best(
        self, estimate: Estimate, top: int, by_video: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Explanation]:
        """The query, rank, column, exact score and explanation of each query's best cells."""
        scores, explain, errors = estimate
        if errors is not None:
            query, column = contenders(scores, top, errors)
            explanation = explain(query, column)
            score = explanation.contributions.sum(axis=1).astype(np.float32)
            tie = self.network.tie_order[column] if by_video else column
            kept, rank = ranked_cells(query, score, tie, top)
            return query[kept], rank, column[kept], score[kept], explanation.take(kept)
        if by_video:
            query, rank, column = top_cells(scores[:, self._in_syllabus_order], top)
            column = self._in_syllabus_order[column]
        else:
            query, rank, column = top_cells(scores, top)
        return query, rank, column, scores[query, column], explain(query, column)

    @cached_property
    def _in_syllabus_order(self) -> np.ndarray:
        """The videos in the order that settles a tie."""
        return np.argsort(self.network.tie_order[: self.network.videos])

    def _one_per_video(
        self,
        scores: np.ndarray,
        explain: Explain,
        top: int,
        choose: Callable[..., Places],
        affinity: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `top_cells`, less each concept that the video chosen for a better one carries."""
        found, pending, depth = [], np.arange(len(scores)), top
        while len(pending):
            depth *= _CONCEPTS_PER_VIDEO
            row, _, concept = top_cells(scores[pending], depth)
            query = pending[row]
            explanation = explain(query, concept)
            video = choose(query, concept, affinity, explanation.course, explanation.item).video
            is_kept = needs_own_video(self.network, query, concept, video)
            has_more = np.bincount(row, minlength=len(pending)) == depth
            is_short = has_more & (np.bincount(row[is_kept], minlength=len(pending)) < top)
            found.append(np.array([query, concept])[:, is_kept & ~is_short[row]])
            pending = pending[is_short]
        cells = np.concatenate(found, axis=1)
        query, concept = cells[:, np.argsort(cells[0], kind="stable")]
        rank = np.arange(len(query)) - run_starts(query) + 1
        return query[rank <= top], rank[rank <= top], concept[rank <= top]
