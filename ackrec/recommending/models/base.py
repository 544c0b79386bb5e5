"""The contract that every recommender model keeps."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from ackrec import settings
from ackrec.recommending.models.member_scores import group_maxima
from ackrec.training.run import Curve, Run, size_remedy
from data_pipeline.base.memory import memory_guard
from data_pipeline.base.messages import InputError
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.targets import CONCEPTS, Target
from data_pipeline.graph.timeline import opens_run
from data_pipeline.graph.video_network import by_video
from data_pipeline.tables.schema import Kind

MOST_QUERIES_PER_BLOCK = 512  # that a model is asked to score at once


class Unsupported(InputError):
    """The data cannot support a model, or one of its settings."""


@dataclass(frozen=True)
class FitContext:
    """The inputs of one fit. A model that stops early is fitted twice: on trial, then in full."""

    horizon: int | None = 1  # how many steps ahead the targets lie; None is all the rest
    validate: Callable[[], float] | None = None  # in the trial: scores the model as it stands
    trial: "Model | None" = None  # in the full fit: the trial, to go on from or to repeat
    targets: tuple[Target, ...] = (CONCEPTS,)  # the kinds of list that will be asked for

    @property
    def epochs(self) -> int | None:
        """The number of epochs that the trial found best."""
        return self.trial.curve.best_epoch if self.trial else None


@dataclass(frozen=True)
class Explanation:
    """Why some (query, column) cells have their scores. Unknown indices are -1."""

    parts: tuple[str, ...]  # named as in `reasons.meanings`
    contributions: np.ndarray  # (cells, parts), summing to the score
    attention: np.ndarray | None = None  # (cells, parts)
    # Where the largest contribution comes from, each (cells,):
    item: np.ndarray | None = None  # in the learner's history
    course: np.ndarray | None = None

    def take(self, cells: np.ndarray) -> Self:
        """The explanation of some of the cells."""
        arrays: dict[str, Any] = {
            name: value[cells]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)


Explain = Callable[[np.ndarray, np.ndarray], Explanation]


class Estimate(NamedTuple):
    """Scores that may be a little off. The contributions from `explain` sum to the exact ones."""

    scores: np.ndarray
    explain: Explain
    errors: np.ndarray | None = None  # (queries,) the most that a score is off; None if exact


class Model(ABC):
    """Scores every concept for a batch of histories.

    `fit` fills `learned`, which is stored. A loaded model is given it back, with a network that
    has the same ids and events and no concept vectors.
    """

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    reason: ClassVar[str] = "profile"  # names the reason, if the score is not a sum of parts
    stops_early: ClassVar[bool] = False
    reads_history: ClassVar[bool] = True  # if not, it knows only the learners it trained on
    ranks_videos: ClassVar[bool] = False  # whether `over_videos` gives its lists by video
    # How the names start of the arrays in `learned` that have a row per learner, for `forget`.
    learner_arrays: ClassVar[tuple[str, ...]] = ()
    # For tuning: the values worth trying for each setting.
    search_space: ClassVar[dict[str, list[Any]]] = {}

    def __init__(
        self,
        settings: Any,
        network: Network,
        run: Run,
        learned: dict[str, np.ndarray] | None = None,
    ) -> None:
        self.settings, self.network, self.run = settings, network, run
        self.learned = {} if learned is None else learned
        self.curve = Curve()
        self._columns: tuple[np.ndarray, np.ndarray] | None = None  # as learned, and for products

    def check(self) -> None:
        """Before any training, refuse data or settings that the model cannot work with."""
        with self.guarded():
            self.check_data()

    def guarded(self) -> AbstractContextManager[None]:
        """A block in which running out of memory is refused, naming the settings to lower."""
        network = self.network
        job = f"Training on {network.learners:,} learners and {network.concepts:,} concepts"
        return memory_guard(job, size_remedy(self.settings), [network.meetings.nnz])

    def check_data(self) -> None:  # noqa: B027
        """Log what the data lacks, and raise `Unsupported` if the model cannot do without it."""

    @abstractmethod
    def fit(self, fit_context: FitContext) -> None:
        """Learn from `self.network`."""

    @abstractmethod
    def score(self, histories: Histories) -> np.ndarray:
        """Score every concept, as a new (queries, concepts) float32 array. No history is empty."""

    def explained(self, histories: Histories) -> tuple[np.ndarray, Explain]:
        """The scores, and a function from (query, concept) index arrays to their parts."""
        scores = self.score(histories)
        return scores, lambda query, concept: Explanation(
            (self.reason,), scores[query, concept][:, None]
        )

    def explained_for(self, histories: Histories, target: Target) -> tuple[np.ndarray, Explain]:
        """As `explained`, over the columns of any target. What it rules out is scored too.

        Unless a model does better, a video has the score of its best concept.
        """
        if target.by == "concept":
            return self.explained(histories)
        if self.ranks_videos and self.network.dataset.has("views"):
            return self.over_videos.explained(histories)
        return best_in_groups(self.network.relation("V", "K"), *self.explained(histories))

    def estimated_for(self, histories: Histories, target: Target) -> Estimate:
        """As `explained_for`, for a list. A model may save time with rough scores."""
        return Estimate(*self.explained_for(histories, target))

    @cached_property
    def over_videos(self) -> "Model":
        """The same model with videos for concepts, fitted on first use and never stored.

        That suits only a model whose fit is quick, and draws nothing at random.
        """
        model = type(self)(self.settings, by_video(self.network), self.run)
        model.fit(FitContext())
        return model

    def score_for(self, histories: Histories, target: Target) -> np.ndarray:
        """The scores of `explained_for` alone."""
        if target == CONCEPTS:
            return self.score(histories)
        return self.explained_for(histories, target)[0]

    def embeddings(self) -> dict[Kind, np.ndarray]:
        """(nodes, dim) for each kind of node that the model embeds."""
        return {}

    def attention(self) -> dict[Kind, dict[str, np.ndarray]]:
        """For each kind of node, each metapath's (nodes,) weight."""
        return {}

    def products(self, queries: np.ndarray) -> np.ndarray:
        """Inner products with `learned["concepts"]` that are the same alone or in any batch.

        BLAS adds in an order that depends on the batch. Adding in float64 and rounding hides it.
        """
        concepts = self.learned["concepts"]
        if self._columns is None or self._columns[0] is not concepts:
            self._columns = concepts, np.ascontiguousarray(concepts.T, np.float64)
        return (np.asarray(queries, np.float64) @ self._columns[1]).astype(np.float32)


def best_in_groups(
    groups: sparse.csr_array, member_scores: np.ndarray, explain_members: Explain
) -> tuple[np.ndarray, Explain]:
    """Give each group, such as a video's concepts, its best member's score and explanation.

    `groups` is (groups, members). An empty one comes last, with no part above zero.
    """
    has_member = np.diff(groups.indptr) > 0
    least = member_scores.min(axis=1, initial=0, where=member_scores > -np.inf)
    scores = group_maxima(groups, member_scores, least)

    def explain(query: np.ndarray, group: np.ndarray) -> Explanation:
        members = groups[group]
        cell = row_of(members)
        order = np.lexsort((-member_scores[query[cell], members.indices], cell))
        best = np.zeros(len(group), np.int64)
        best[has_member[group]] = members.indices[order[opens_run(cell)]]
        explanation = explain_members(query, best)
        contributions = explanation.contributions * has_member[group, None]
        contributions[:, -1] += least[query] * ~has_member[group]
        return replace(explanation, contributions=contributions)

    return scores, explain
