"""Fitting, scoring and explaining with the default model."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from ackrec.formulas import on_numpy
from ackrec.formulas.layers import concept_side
from ackrec.recommending.models.base import Estimate, Explain, FitContext, Unsupported
from ackrec.recommending.models.default import bags, graph
from ackrec.recommending.models.default.counts import count_activity, count_among
from ackrec.recommending.models.default.folds import FoldBuilder
from ackrec.recommending.models.default.ranker import CandidateRanker
from ackrec.recommending.models.default.sources import all_parts, store_sources
from ackrec.recommending.models.default.video_rankers import OtherCoursesRanker, VideoRanker
from ackrec.recommending.models.graph_settings import report_lacking
from ackrec.storage import entries_under
from data_pipeline.base.memory import release_unused
from data_pipeline.base.messages import InputError, unknown
from data_pipeline.base.threads import in_threads
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.targets import Target
from data_pipeline.tables.schema import Kind

_LEARNERS_PER_BLOCK = 4_096


class Ackrec(CandidateRanker):
    """Ranks concepts, and goes on from what it learned there to rank videos and other courses."""

    search_space: ClassVar[dict[str, list[Any]]] = {
        "dropout": [0.1, 0.3, 0.5],
        "id_decay": [0.1, 0.5, 2.0],
        "recency": [0.0, 0.5, 1.0],
        "candidates": [64, 96, 192],
        "learning_rate": [0.003, 0.01, 0.02],
    }

    def check_data(self) -> None:
        network, settings = self.network, self.settings
        parts = (*all_parts(), "attention")
        for name in settings.without:
            if name not in parts:
                cause = unknown("part", name, parts)
                raise InputError(f"The ackrec setting without cannot be used. {cause}")
        report_lacking(settings.user_paths, partial(bags.learner_metapath_lacking, network))
        report_lacking(settings.concept_paths, partial(graph.concept_metapath_lacking, network))
        if settings.variant in ("s", "r") and self._features is None:
            needed = "names or vectors" if settings.variant == "s" else "videos or courses"
            raise Unsupported(f"The variant {settings.variant} needs concepts to have {needed}.")

    @cached_property
    def _features(self) -> np.ndarray | None:
        key = "features", self.settings.uses_content, self.settings.uses_context
        return self.network.once(key, partial(graph.concept_features, self.network, self.settings))

    @cached_property
    def learner_metapaths(self) -> list[str]:
        # A stored or trial model's own choice, since its weights have that shape.
        if "user_paths" in self.learned:
            return [self.settings.user_paths[at] for at in self.learned["user_paths"]]
        lacking = partial(bags.learner_metapath_lacking, self.network)
        return [metapath for metapath in self.settings.user_paths if not lacking(metapath)]

    @cached_property
    def _concept_metapaths(self) -> list[str]:
        if self.settings.variant == "h":
            return ["h"]
        lacking = partial(graph.concept_metapath_lacking, self.network)
        return [metapath for metapath in self.settings.concept_paths if not lacking(metapath)]

    @cached_property
    def history_bags(self) -> bags.HistoryBags:
        return bags.HistoryBags(self.network, self.learner_metapaths)

    @property
    def propagated(self) -> np.ndarray:
        return self.learned["propagated"]

    def propagate(self, met: sparse.csr_array) -> np.ndarray:
        own = self._features
        if own is None:
            # Random features still tell concepts apart, so propagation finds their neighbours.
            shape = self.network.concepts, graph.FEATURES
            own = np.random.default_rng(0).standard_normal(shape, np.float32)
        return graph.propagated(
            self.network, met, own, self._concept_metapaths, self.settings.layers
        )

    def fit(self, fit_context: FitContext) -> None:
        self.settings = self.settings.for_data(self.network)
        horizon = self.settings.horizon or fit_context.horizon
        self._fit_concepts(fit_context, horizon)
        for kind in (VideoRanker, OtherCoursesRanker):
            if any(map(kind.serves, fit_context.targets)) and kind.is_needed(self.network):
                release_unused()
                ranker = kind(self)
                ranker.fit(FitContext(horizon))
                self.learned |= {kind.prefix + name: each for name, each in ranker.learned.items()}

    def _fit_concepts(self, fit_context: FitContext, horizon: int | None) -> None:
        network, settings, trial = self.network, self.settings, fit_context.trial
        if trial is not None:
            self.learned["user_paths"] = trial.learned["user_paths"]
        self.learned["user_paths"] = np.array(
            list(map(settings.user_paths.index, self.learner_metapaths))
        )
        tables = store_sources(self.learned)
        # word2vec keeps to one core, which leaves another for counting.
        count = partial(count_activity, network, network.ordinary_activity, tables)
        jobs: list[Callable[[], Any]] = [count, lambda: self._features]
        counts, _ = in_threads(lambda job: job(), jobs)
        self._keep_counts(counts)
        self.learned["propagated"] = self.propagate(counts.met)
        count_fold = partial(count_among, network, tables)
        builder = FoldBuilder(
            network, settings, horizon, count_fold, self._finder_for, self.history_bags
        )
        folds = list(builder.folds(self.run.seed, settings.steps))
        weights, epochs = self._new_weights(), None
        if isinstance(trial, CandidateRanker) and fit_context.epochs:
            weights.load_arrays(trial.trained_weights())
            epochs = min(max(fit_context.epochs // 2, 2), settings.epochs)
        self._train(weights, folds, fit_context, epochs, settings.steps // 2)

    @cached_property
    def _video_rankers(self) -> list[VideoRanker]:
        """Those that were fitted. A file of format 3 or earlier has none."""
        kinds = VideoRanker, OtherCoursesRanker
        stored = [(kind, entries_under(kind.prefix, self.learned)) for kind in kinds]
        return [kind(self, learned) for kind, learned in stored if learned]

    def explained_for(self, histories: Histories, target: Target) -> tuple[np.ndarray, Explain]:
        for ranker in self._video_rankers:
            if ranker.serves(target):
                return ranker.explained_for(histories, target)
        return super().explained_for(histories, target)

    def estimated_for(self, histories: Histories, target: Target) -> Estimate:
        for ranker in self._video_rankers:
            if ranker.serves(target):
                return ranker.estimated_for(histories, target)
        return super().estimated_for(histories, target)

    def embeddings(self) -> dict[Kind, np.ndarray]:
        head, concepts = self._net.net.weights.head, self._net.concepts
        vectors = concept_side(on_numpy, head, concepts.embeddings, concepts.is_met)
        return {"concept": vectors.astype(np.float32)}

    def attention(self) -> dict[Kind, dict[str, np.ndarray]]:
        net, concepts = self._net.net, self._net.concepts
        if concepts.attention is None:
            return {}
        learners: list[Any] = []
        for start in range(0, self.network.learners, _LEARNERS_PER_BLOCK):
            block = np.arange(start, min(start + _LEARNERS_PER_BLOCK, self.network.learners))
            _, attention = net.embed_learners(self._bags(self.network.histories.select(block)))
            learners.append(attention)
        weights: dict[Kind, tuple[list[str], np.ndarray]] = {
            "learner": (self.learner_metapaths, np.hstack(learners)),
            "concept": (self._concept_metapaths, concepts.attention),
        }
        return {
            kind: dict(zip(metapaths, values.astype(np.float32), strict=True))
            for kind, (metapaths, values) in weights.items()
        }
