"""The default tracer: Bayesian filters on Rasch difficulty, corrected by a small network."""

from typing import Self, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding, linear

from ackrec.tracing.histories import AnswerHistories, Targets
from ackrec.tracing.models.features import COLUMNS, FEATURE_COUNT, QUESTION, compute_features
from ackrec.tracing.models.layers import (
    Dropout,
    QuestionEmbedding,
    feed_forward,
    interactions,
    state_after,
)
from ackrec.tracing.models.neural import AnswerBatch, NeuralSettings, NeuralTracer, often_answered
from ackrec.tracing.models.view_features import VIEW_FEATURE_COUNT, compute_view_features
from ackrec.tracing.questions import InputSizes, Questions
from ackrec.tracing.windows import padded_length

_LOGIT = int(COLUMNS["logit"])
_DIFFICULTY = [
    int(COLUMNS[name]) for name in ("difficulty", "prior_difficulty", "difficulty_error")
]
_QUESTION_ATTEMPTED = int(COLUMNS["levels"][QUESTION]["attempted"])


class AckrecKTSettings(NeuralSettings):
    learning_rate: float = Field(0.003, gt=0)
    new_question_trust: float = Field(0.35, ge=0, le=1)
    hidden_share: float = Field(0.1, ge=0, lt=1)
    dropout: float = Field(0.25, ge=0, lt=1)
    averaging: float = Field(0.99, ge=0, lt=1)
    weight_decay: float = Field(0.05, ge=0)
    views: bool = True  # read what was watched between answers, if both have timestamps
    id_vectors: bool = True  # learn a vector for each concept and each often answered question

    def reusing_concepts(self) -> Self:
        return self.model_copy(update={"id_vectors": True})

    def reads_views(self) -> bool:
        return self.views


class AckrecKT(NeuralTracer):
    Settings = AckrecKTSettings
    reads_features = True

    def __init__(self, settings: AckrecKTSettings, sizes: InputSizes) -> None:
        super().__init__(settings, sizes)
        dim, ids = settings.dim, often_answered(sizes) & settings.id_vectors
        self.embedding = QuestionEmbedding(sizes, dim, settings.id_vectors, ids)
        self.has_views = sizes.has_views
        features = FEATURE_COUNT + VIEW_FEATURE_COUNT * sizes.has_views
        self.pairs = nn.Linear(dim, 2 * dim)
        # A past answer's features, its outcome and residual, and its difficulty times the outcome.
        self.reading = nn.Linear(features + 2 + len(_DIFFICULTY), dim)
        self.lstm = nn.LSTM(dim, dim, batch_first=True)
        self.asking = nn.Linear(features, dim)
        self.dropout = Dropout(settings.dropout)
        self.output = feed_forward([3 * dim, 2 * dim, dim, 1], settings.dropout)
        # Untrained, it adds nothing to the filters.
        for parameter in self.output[-1].parameters():
            nn.init.zeros_(parameter)

    def features(
        self, questions: Questions, histories: AnswerHistories, targets: Targets
    ) -> np.ndarray:
        features = compute_features(questions, histories, targets)
        if self.has_views:
            return np.hstack([features, compute_view_features(questions, histories, targets)])
        return features

    def forward(self, batch: AnswerBatch) -> Tensor:
        past, targets = batch.past, batch.targets
        assert past.features is not None and targets.features is not None
        items = self.embedding(batch.questions)
        right = batch.correct[..., None].float()
        residual = right - past.features[..., _LOGIT, None].sigmoid()
        sign = 2 * right - 1
        outcome = torch.cat([sign, 2 * residual, sign * past.features[..., _DIFFICULTY]], dim=-1)
        read = self.reading(torch.cat([past.features, outcome], dim=-1))
        # The typical questions that mastery asks come last, and are many, but have no answers.
        answered = items[: int(padded_length(np.array(int(past.question.max()) + 1)))]
        read = read + self.dropout(interactions(self.pairs(answered), past.question, batch.correct))
        is_shared = not self.training and batch.has_one_point
        seen = targets.seen[:, :1] if is_shared else targets.seen
        state = self.dropout(state_after(self.lstm(read)[0], seen))
        target = self.dropout(embedding(targets.question, items)) + self.asking(targets.features)
        correction = self.output[1:](self._first_layer(state, target.to(state.dtype))).squeeze(-1)
        if not self.training:
            # In training, the network can recognise a hidden question by its place in the course.
            # So it is overconfident on questions that really are new, and is trusted less there.
            is_new = np.diff(batch.questions.id_weights.indptr) == 0
            is_first_attempt = torch.as_tensor(is_new, device=state.device)[targets.question]
            is_first_attempt &= targets.features[..., _QUESTION_ATTEMPTED] == 0
            correction = torch.where(
                is_first_attempt, correction * self.settings.new_question_trust, correction
            )
        return targets.features[..., _LOGIT] + correction

    def _first_layer(self, state: Tensor, target: Tensor) -> Tensor:
        """A state that a window's targets share goes into the weights, for a third of the work."""
        layer = cast(nn.Linear, self.output[0])
        if state.shape == target.shape:
            return layer(torch.cat([state, target, state * target], dim=-1))
        of_state, of_target, of_product = layer.weight.chunk(3, dim=1)
        weights = of_target + state * of_product  # (windows, outputs, dim)
        return torch.baddbmm(linear(state, of_state, layer.bias), target, weights.mT)
