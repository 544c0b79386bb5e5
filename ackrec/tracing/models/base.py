"""The base class and the shared settings of tracing models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from ackrec.settings import Settings
from ackrec.tracing.histories import AnswerHistories, Targets
from ackrec.tracing.questions import InputSizes, Questions
from ackrec.training.run import Curve, Run


class TracerSettings(Settings):
    """Settings that every model has."""

    # Bounds the work of an epoch: each draws learners until it has this many answers.
    epoch_answers: int = Field(1_000_000, ge=1)
    # After early stopping, train again with the validation learners too.
    refit: bool = True

    def reusing_concepts(self) -> Self:
        """These settings, for a training that starts from a recommender's concepts."""
        return self

    def reads_views(self) -> bool:
        """Whether the model takes what was watched before each answer as evidence."""
        return False


class QuestionEmbeddingSettings(Settings):
    """How a neural model represents a question."""

    embedding: Literal["id", "content", "graph"] = "id"
    shuffle_embeddings: bool = False  # the control: each question gets another's vector
    frozen_epochs: int = Field(3, ge=0)
    text_model: str = ""  # a sentence-transformers name or folder; word2vec if empty
    text_dim: int = Field(32, ge=1, le=1024)
    # The share of questions that each epoch presents as new, to prepare for new ones.
    hidden_share: float = Field(0.0, ge=0, lt=1)


@dataclass(frozen=True)
class TracerFitContext:
    """What a tracing model is trained on."""

    # Draws one epoch's questions and answers.
    epoch: Callable[[np.random.Generator], tuple[Questions, AnswerHistories]]
    validate: Callable[[], float] | None  # scores the model as it stands; higher is better
    epochs: int | None = None  # fixed, where nothing validates
    concept_vectors: np.ndarray | None = None  # (concepts, any size) to start from; NaN if none


class TracingModel(ABC):
    """Predicts answers from index arrays. To add one, subclass this and name it in `TRACERS`."""

    Settings: ClassVar[type[TracerSettings]] = TracerSettings
    reads_features: ClassVar[bool] = False  # the questions' difficulty and correlations

    @abstractmethod
    def __init__(self, settings: Any, sizes: InputSizes) -> None: ...

    @classmethod
    def from_seed(cls, settings: Any, sizes: InputSizes, seed: int) -> Self:
        """Build an untrained model, whose random start depends on the seed alone."""
        return cls(settings, sizes)

    def move_to(self, run: Run) -> None:  # noqa: B027
        """Work on the run's device from now on."""

    @abstractmethod
    def fit(self, fit_context: TracerFitContext, run: Run) -> Curve:
        """Train, and return the loss and validation score of each epoch."""

    @abstractmethod
    def logits(
        self, questions: Questions, histories: AnswerHistories, targets: Targets
    ) -> np.ndarray:
        """Return the log-odds of a right answer to each target, from the rows before `seen`."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """Return the parameters to store. An untrained model must give the same names."""

    @abstractmethod
    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Take back the parameters that `arrays` gave."""
