"""Training examples. Each sees its learner's earlier rows, and counts made without that learner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ackrec.recommending.models.default.bags import HistoryBags
from ackrec.recommending.models.default.candidates import CandidateFinder
from ackrec.recommending.models.default.counts import Counts
from ackrec.recommending.models.default.kernel_types import Candidates
from ackrec.recommending.models.default.settings import AckrecSettings
from data_pipeline.base.memory import release_unused
from data_pipeline.base.threads import in_threads
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.steps import Steps
from data_pipeline.graph.targets import Target

_FOLDS = 5
_STEPS_PER_BLOCK = 1_024
# Each fold's counts leave out one course in this many, so that the model learns to serve new ones.
_ONE_HIDDEN_IN = 8


@dataclass(frozen=True)
class TrainingFold:
    """Some learners' steps, with all that the model may know at each."""

    counts: Counts  # of the other folds' learners
    candidates: Candidates
    bags: sparse.csr_array  # (steps, nodes)
    met: sparse.csr_array  # (steps, concepts) or otherwise ruled out
    positives: sparse.csr_array  # (steps, concepts)
    weights: np.ndarray  # (steps,) how often each should be drawn


def leaving_steps(network: Network) -> Steps:
    """The steps out of the courses that a learner has views in.

    Enrolments play no part: on many platforms one comes before every first view in a course.
    """
    none = network.histories.without_enrollments().enrollments
    return network.once("leaving steps", lambda: Target(other_courses=True).steps(network, none))


def priority_sample(
    weights: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw `size` entries, and give them weights that stay unbiased (Duffield et al. 2007)."""
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    priority = weights / (1 - rng.random(len(weights)))
    order = np.argsort(-priority)
    kept = np.sort(order[:size])
    return kept, np.maximum(weights[kept], priority[order[size]])


@dataclass(frozen=True)
class FoldBuilder:
    """Splits the learners into folds, and prepares a sample of each fold's steps.

    Attributes:
        count: Counts from the marked learners alone, without the marked items.
        finder_for: Given the counted tables.
        other_courses: Whether to learn from the steps that leave a learner's courses.
    """

    network: Network
    settings: AckrecSettings
    horizon: int | None
    count: Callable[[np.ndarray, np.ndarray], Counts]
    finder_for: Callable[[sparse.csr_array], CandidateFinder]
    history_bags: HistoryBags
    other_courses: bool = False

    @cached_property
    def _histories(self) -> Histories:
        histories = self.network.histories
        return histories.without_enrollments() if self.other_courses else histories

    @cached_property
    def _steps(self) -> Steps:
        return leaving_steps(self.network) if self.other_courses else self.network.steps

    def folds(self, seed: int, budget: int) -> Iterator[TrainingFold]:
        """Yield the folds, with up to `budget` steps among them."""
        network, steps, rng = self.network, self._steps, np.random.default_rng(seed)
        weights = self._step_weights()
        # On a large platform a few folds hold steps enough, and the rest are never built.
        used = int(np.clip(np.ceil(3 * budget * _FOLDS / max(len(steps), 1)), 1, _FOLDS))
        fold_of = rng.permutation(network.learners) % _FOLDS

        hidden_in = np.full(network.courses, -1)
        # Leaving steps end at few videos, so a hidden course would bend all that is learned.
        if not self.other_courses:
            taught = np.flatnonzero(network.syllabi.lengths)
            hidden_in[taught] = rng.permutation(len(taught)) % _ONE_HIDDEN_IN

        for number in range(used):
            chosen = np.flatnonzero(fold_of[steps.learner] == number)
            if len(chosen):
                kept, kept_weights = priority_sample(weights[chosen], budget // used, rng)
                is_hidden = network.item_courses @ (hidden_in == number) > 0
                counts = self.count(fold_of != number, is_hidden)
                release_unused()
                yield self._fold(counts, chosen[kept], kept_weights)

    def _step_weights(self) -> np.ndarray:
        steps = self._steps
        if self.horizon is None and self.network.clock == "timestamp":
            # A cutoff falls before a step in proportion to the pause before it.
            return np.sqrt((steps.time - steps.previous_time) / 1e6 + 1)
        return (1.0 + steps.remaining) ** -self.settings.recency

    def _fold(self, counts: Counts, chosen: np.ndarray, weights: np.ndarray) -> TrainingFold:
        network, steps, finder = self.network, self._steps, self.finder_for(counts.tables)
        # Filled in place: joining blocks would hold the largest array of a training twice.
        candidates = finder.zeros(len(chosen), share_type=np.float16)

        def prepare(start: int) -> tuple[sparse.csr_array, sparse.csr_array]:
            rows = slice(start, start + _STEPS_PER_BLOCK)
            block = chosen[rows]
            histories = self._histories.select(steps.learner[block], steps.time[block])
            ruled_out = Target(other_courses=self.other_courses).ruled_out(network, histories)
            found, _ = finder.find(histories, ruled_out=ruled_out)
            for whole, part in zip(candidates, found, strict=True):
                whole[rows] = part
            return self.history_bags(histories, counts.watched), ruled_out

        bags, met = zip(*in_threads(prepare, range(0, len(chosen), _STEPS_PER_BLOCK)), strict=True)
        return TrainingFold(
            counts,
            candidates,
            sparse.vstack(bags, "csr"),
            sparse.vstack(met, "csr"),
            steps.positives(chosen, self.horizon),
            weights,
        )
