"""What the neural tracers have in common: batches of windows, the loss, and storage."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from ackrec.tracing.histories import AnswerHistories, Targets
from ackrec.tracing.models.base import (
    QuestionEmbeddingSettings,
    TracerFitContext,
    TracerSettings,
    TracingModel,
)
from ackrec.tracing.models.layers import QuestionEmbedding
from ackrec.tracing.questions import InputSizes, Questions
from ackrec.tracing.windows import Windows, padded_length, scoring_windows, training_windows
from ackrec.training.descent import ParameterGroup
from ackrec.training.devices import seeded, training_precision
from ackrec.training.loop import fit
from ackrec.training.run import Curve, Run, TrainingSettings
from data_pipeline.base.messages import warn

_SCORING_CELLS = 4096
_TARGETS_PER_WINDOW = _SCORING_CELLS // 4  # wider ones would leave a batch half empty
_TUNING_RATE = 0.1
# Small data gets smaller batches, so that an epoch still takes a useful number of steps.
_FEWEST_STEPS = 16
_ANSWERS_TO_LEARN_AN_ID = 30


class NeuralSettings(TracerSettings, QuestionEmbeddingSettings, TrainingSettings):
    dim: int = Field(64, ge=1, le=4096)
    dropout: float = Field(0.2, ge=0, lt=1)
    window: int = Field(200, ge=2, le=2048)  # answers
    batch_answers: int = Field(2048, ge=1)
    epochs: int = Field(40, ge=1)
    patience: int = Field(3, ge=1)
    averaging: float = Field(0.98, ge=0, lt=1)
    # `auto` trains in bfloat16 on a CPU that has it. Predictions are always float32.
    precision: Literal["auto", "float32"] = "auto"

    @model_validator(mode="after")
    def _has_vectors_to_shuffle(self) -> Self:
        if self.shuffle_embeddings and self.embedding == "id":
            raise ValueError("shuffle_embeddings needs embedding = content or graph")
        return self


class ItemSettings(NeuralSettings):
    """For models that were published with one id for each answer."""

    # `auto` takes questions where they are answered often enough to learn, else concepts.
    item: Literal["auto", "question", "concept", "both"] = "auto"

    def reusing_concepts(self) -> Self:
        return self.model_copy(update={"item": "both"}) if self.item == "auto" else self


class HeadSettings(NeuralSettings):
    heads: int = Field(8, ge=1)

    @model_validator(mode="after")
    def _heads_divide_dim(self) -> Self:
        if self.dim % self.heads:
            raise ValueError(f"dim ({self.dim}) must be a multiple of heads ({self.heads})")
        return self


def often_answered(sizes: InputSizes) -> np.ndarray:
    """The questions with enough answers to learn a vector of their own."""
    return sizes.question_answers >= _ANSWERS_TO_LEARN_AN_ID


def item_embedding(settings: ItemSettings, sizes: InputSizes) -> QuestionEmbedding:
    answers, item = sizes.question_answers, settings.item
    if item == "auto":
        item = "question" if answers @ often_answered(sizes) > 0.9 * answers.sum() else "concept"
    ids = answers > 0 if item == "question" else often_answered(sizes) & (item == "both")
    return QuestionEmbedding(sizes, settings.dim, item != "question", ids)


@dataclass(frozen=True)
class PaddedRows:
    """Padded (windows, length) runs of answers or of targets."""

    question: Tensor  # into the batch's questions
    seen: Tensor  # how many of the window's answers each may use
    features: Tensor | None  # (windows, length, features), for a model that computes any


@dataclass(frozen=True)
class AnswerBatch:
    questions: Questions
    past: PaddedRows
    correct: Tensor  # of `past`
    targets: PaddedRows  # in training, `past` itself
    real: Tensor  # of `targets`: not padding

    @property
    def has_one_point(self) -> bool:
        """Whether each window's targets are all asked at one point, as in mastery of everything."""
        seen = self.targets.seen
        return bool((seen == seen[:, :1])[self.real].all())

    def visible(self, rows: PaddedRows) -> Tensor:
        """(windows, rows, past): which answers each row may use."""
        places = torch.arange(self.correct.shape[1], device=self.correct.device)
        return places < rows.seen[..., None]


class NeuralTracer(nn.Module, TracingModel):
    """A subclass builds `embedding` and its layers, and gives (windows, targets) logits."""

    Settings: ClassVar[type[TracerSettings]] = ItemSettings
    embedding: QuestionEmbedding

    def __init__(self, settings: Any, sizes: InputSizes) -> None:
        nn.Module.__init__(self)
        self.settings = settings

    @classmethod
    def from_seed(cls, settings: Any, sizes: InputSizes, seed: int) -> Self:
        with seeded(seed):
            return cls(settings, sizes)

    @abstractmethod
    def forward(self, batch: AnswerBatch) -> Tensor: ...

    def move_to(self, run: Run) -> None:
        self.to(run.torch_device())

    def features(
        self, questions: Questions, histories: AnswerHistories, targets: Targets
    ) -> np.ndarray | None:
        """(targets, features) computed from whole histories, before they are cut into windows."""
        return None

    def penalty(self) -> Tensor | float:
        return 0.0

    def fit(self, fit_context: TracerFitContext, run: Run) -> Curve:
        settings, groups = self.settings, []
        if fit_context.concept_vectors is not None:
            if self.embedding.concepts is None:
                warn("This model embeds questions only. Set item = both to reuse concepts.")
            else:
                with seeded(run.seed):
                    self.embedding.concepts.start_from(fit_context.concept_vectors)
        self.move_to(run)
        if self.embedding.tuning is not None:
            groups = [
                ParameterGroup([self.embedding.tuning.table], _TUNING_RATE, settings.frozen_epochs)
            ]

        def batches(rng: np.random.Generator) -> list[partial[AnswerBatch]]:
            questions, histories = fit_context.epoch(rng)
            batcher = _Batcher(self, questions, histories, None)
            cells = min(settings.batch_answers, len(histories) // _FEWEST_STEPS)
            windows = training_windows(histories, settings.window, rng)
            return [partial(batcher.batch, some) for some in windows.batches(cells, rng)]

        def validate() -> float:
            assert fit_context.validate
            with self._training_precision():
                return fit_context.validate()

        check = validate if fit_context.validate else None
        return fit(self, batches, self._loss, settings, run, check, fit_context.epochs, groups)

    def logits(
        self, questions: Questions, histories: AnswerHistories, targets: Targets
    ) -> np.ndarray:
        logits = np.empty(len(targets.learner), np.float32)
        batcher = _Batcher(self, questions, histories, targets)
        with torch.no_grad():
            planned = scoring_windows(histories, targets, self.settings.window, _TARGETS_PER_WINDOW)
            for windows in planned.batches(_SCORING_CELLS):
                places, real = _grid(windows.first_target, windows.targets)
                logits[places[real]] = self(batcher.batch(windows)).float().cpu().numpy()[real]
        return logits

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})
        self.eval()

    def _loss(self, make_batch: partial[AnswerBatch]) -> Tensor:
        batch = make_batch()
        with self._training_precision():
            logits = self(batch)
        losses = functional.binary_cross_entropy_with_logits(
            logits.float(), batch.correct.float(), reduction="none"
        )
        return losses[batch.real].mean() + self.penalty()

    def _training_precision(self) -> torch.autocast:
        return training_precision(self.embedding.shared.device, self.settings.precision)


def _grid(first: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Padded (windows, length) indices, and which of them are real."""
    offsets = np.arange(padded_length(lengths).max())
    real = offsets < lengths[:, None]
    return np.where(real, first[:, None] + offsets, 0), real


class _Batcher:
    """Cuts batches out of histories. Without `targets`, each answer is its own target."""

    def __init__(
        self,
        model: NeuralTracer,
        questions: Questions,
        histories: AnswerHistories,
        targets: Targets | None,
    ) -> None:
        self.questions, self.correct = questions, histories.correct
        self.device = model.embedding.shared.device
        # The past answers, then the targets if they differ.
        self.parts = [histories.as_targets()] + ([] if targets is None else [targets])
        self.features = [model.features(questions, histories, part) for part in self.parts]

    def batch(self, windows: Windows) -> AnswerBatch:
        grids = [
            _grid(windows.first_row, windows.rows),
            _grid(windows.first_target, windows.targets),
        ]
        grids = grids[: len(self.parts)]
        padded = [_at(part.question, *grid) for part, grid in zip(self.parts, grids, strict=True)]
        used, local = np.unique(np.concatenate(padded, axis=1), return_inverse=True)
        rows = [
            PaddedRows(
                self._tensor(question),
                self._tensor((_at(part.seen, *grid) - windows.first_row[:, None]).clip(0)),
                None if features is None else self._tensor(_at(features, *grid)),
            )
            for part, features, grid, question in zip(
                self.parts,
                self.features,
                grids,
                np.split(local, [padded[0].shape[1]], axis=1),
                strict=False,
            )
        ]
        correct = self._tensor(_at(self.correct, *grids[0])).long()
        real = self._tensor(grids[-1][1])
        used = np.resize(used, padded_length(np.array(len(used))))
        return AnswerBatch(self.questions.take(used), rows[0], correct, rows[-1], real)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.device)


def _at(values: np.ndarray, places: np.ndarray, real: np.ndarray) -> np.ndarray:
    """The values on a grid, with zeros for padding."""
    found = np.zeros(places.shape + values.shape[1:], values.dtype)
    found[real] = values[places[real]]
    return found
