"""The default model's rankers of videos, which start from its trained ranker of concepts."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy import sparse

from ackrec.recommending.models.base import Explain, Explanation, FitContext, best_in_groups
from ackrec.recommending.models.default import bags
from ackrec.recommending.models.default.counts import Counts, count_activity, count_among
from ackrec.recommending.models.default.departures import Departures, count_departures
from ackrec.recommending.models.default.folds import FoldBuilder, leaving_steps
from ackrec.recommending.models.default.ranker import CandidateRanker
from ackrec.recommending.models.default.sources import (
    OTHER_COURSE_SOURCES,
    store_sources,
    video_sources,
)
from ackrec.recommending.models.member_scores import group_sums
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import binary, row_means
from data_pipeline.graph.targets import VIDEOS, Target
from data_pipeline.graph.video_network import VideoNetwork, by_video

if TYPE_CHECKING:
    from ackrec.recommending.models.default.model import Ackrec
    from ackrec.recommending.models.default.weights import NetWeights

CountFold = Callable[[np.ndarray, np.ndarray], Counts]
_STEPS_TO_TRUST = 300
# In an epoch. Beyond it, on a large catalogue, these rankers would add half to a training.
_MOST_STEPS = 30_000
_PER_CONCEPT = "head.concept_factors", "head.concept_traits"


class VideoRanker(CandidateRanker):
    """The same sources and net, over videos. A video starts as the mean of its concepts."""

    prefix: ClassVar[str] = "videos."  # of its arrays, among the model's
    label: ClassVar[str] = "videos"
    target = VIDEOS
    other_courses: ClassVar[bool] = False
    most_candidates: ClassVar[int] = 48
    most_epochs: ClassVar[int] = 3
    rate_share: ClassVar[float] = 0.3  # of the learning rate
    network: VideoNetwork

    def __init__(
        self,
        concepts: "Ackrec",
        learned: dict[str, np.ndarray] | None = None,
    ) -> None:
        candidates = min(concepts.settings.candidates, self.most_candidates)
        settings = concepts.settings.model_copy(update={"candidates": candidates})
        run = replace(concepts.run, label=f"{concepts.run.label}, {self.label}")
        super().__init__(settings, by_video(concepts.network), run, learned)
        self._concepts = concepts

    @classmethod
    def serves(cls, target: Target) -> bool:
        """Whether it gives the scores of a target."""
        return target == VIDEOS

    @staticmethod
    def is_needed(network: Network) -> bool:
        """Only if there are views, and the videos and concepts do not pair off."""
        teaches = network.relation("V", "K")
        pair_off = (teaches.sum(axis=1) == 1).all() and (teaches.sum(axis=0) <= 1).all()
        return network.dataset.has("views") and not pair_off

    @cached_property
    def history_bags(self) -> bags.HistoryBags:
        return bags.HistoryBags(self.network.base, self._concepts.learner_metapaths, VIDEOS)

    @cached_property
    def _concept_shares(self) -> sparse.csr_array:
        """(videos, concepts)."""
        return row_means(self.network.base.relation("V", "K"))

    @cached_property
    def propagated(self) -> np.ndarray:
        return self._per_video(self._concepts.propagated)

    def propagate(self, met: sparse.csr_array) -> np.ndarray:
        concepts_met = binary(met @ self.network.base.relation("V", "K"))
        return self._per_video(self._concepts.propagate(concepts_met))

    def _per_video(self, propagated: np.ndarray) -> np.ndarray:
        return np.stack([self._concept_shares @ features for features in propagated])

    def fit(self, fit_context: FitContext) -> None:
        settings, count_fold = self.settings, self._count()
        builder = FoldBuilder(
            self.network,
            settings,
            fit_context.horizon,
            count_fold,
            self._finder_for,
            self.history_bags,
            self.other_courses,
        )
        budget = min(settings.steps // 2, _MOST_STEPS)
        folds = list(builder.folds(self.run.seed, budget))
        epochs = min(self.most_epochs, settings.epochs)
        # A few steps can be learned by heart, so with so few the sources' first weights lead.
        trust = min((sum(len(fold.weights) for fold in folds) + 1) / _STEPS_TO_TRUST, 1.0)
        rate = settings.learning_rate * self.rate_share * trust
        self.settings = settings.model_copy(update={"learning_rate": rate})
        weights = self._first_weights()
        weights.scale_network_part(trust)
        self._train(weights, folds, fit_context, epochs, budget)

    def _count(self) -> CountFold:
        """Keep the sources and everyone's counts. Returns what counts a fold."""
        network, tables = self.network, store_sources(self.learned, video_sources())
        self._keep_counts(count_activity(network, network.ordinary_activity, tables))
        return partial(count_among, network, tables)

    def _first_weights(self) -> "NetWeights":
        weights, trained = self._new_weights(), self._concepts.trained_weights()
        means = {name: self._concept_shares @ trained[name] for name in _PER_CONCEPT}
        weights.load_arrays(trained | means)
        return weights

    def explained_for(self, histories: Histories, target: Target) -> tuple[np.ndarray, Explain]:
        return self.explained(histories)


class OtherCoursesRanker(VideoRanker):
    """Ranks the videos with which a learner may begin another course, and so their concepts."""

    prefix = "other_courses."
    label = "other courses"
    other_courses = True
    most_epochs = 5
    rate_share = 1.0

    @classmethod
    def serves(cls, target: Target) -> bool:
        return target.other_courses

    @staticmethod
    def is_needed(network: Network) -> bool:
        """Only if there are views, and a course that holds some of the videos and not all."""
        sizes = network.relation("C", "V").sum(axis=1)
        return network.dataset.has("views") and bool(((sizes > 0) & (sizes < network.videos)).any())

    def _count(self) -> CountFold:
        tables = store_sources(self.learned, OTHER_COURSE_SOURCES)
        everyone = Departures.of(self.network, leaving_steps(self.network))
        self._keep_counts(count_departures(everyone, tables))
        return lambda is_counted, _: count_departures(everyone.among(is_counted), tables)

    def _first_weights(self) -> "NetWeights":
        """Only the GCN and the learners' side carry over: the rest favours the present course."""
        weights, trained = self._new_weights(), self._concepts.trained_weights()
        shared = ("encoder.", "item_factors", "hop_nodes.", "fusion.")
        kept = {name: value for name, value in trained.items() if name.startswith(shared)}
        kept |= {name: np.zeros(weights.get_parameter(name).shape) for name in _PER_CONCEPT}
        weights.load_arrays(kept)
        return weights

    def explained_for(self, histories: Histories, target: Target) -> tuple[np.ndarray, Explain]:
        ruled_out = Target("video", True).ruled_out(self.network.base, histories)
        queries, explain = self._encoded(histories.without_enrollments(), ruled_out)
        scores = self._net.scores(queries)
        if target.by == "video":
            return scores, explain
        return _summed_by_concept(self.network.base.relation("K", "V"), scores, explain)


def _summed_by_concept(
    taught_by: sparse.csr_array, video_scores: np.ndarray, explain_videos: Explain
) -> tuple[np.ndarray, Explain]:
    """A concept's chance is the sum of its videos' chances, whose logarithms are their scores.

    It has its best video's explanation, with what the others add counted in the largest part.
    """
    best, explain_best = best_in_groups(taught_by, video_scores, explain_videos)
    highest = video_scores.max(axis=1, keepdims=True)
    chances = group_sums(taught_by, np.exp(video_scores - highest, dtype=np.float64))
    summed = np.log(np.maximum(chances, np.finfo(float).tiny)) + highest
    scores = np.maximum(summed, best, dtype=np.float32, order="C")

    def explain(query: np.ndarray, concept: np.ndarray) -> Explanation:
        explanation = explain_best(query, concept)
        parts = explanation.contributions
        added = summed[query, concept] - best[query, concept]
        parts[np.arange(len(query)), parts.argmax(axis=1)] += np.maximum(added, 0)
        return explanation

    return scores, explain
