"""A trained tracing model with its question encoder and calibration. It works on indices."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from ackrec import storage
from ackrec.tracing.calibration import UNCHANGED, Scaling
from ackrec.tracing.histories import AnswerHistories, Targets, blocks
from ackrec.tracing.models.base import TracerSettings, TracingModel
from ackrec.tracing.question_encoder import QuestionEncoder
from ackrec.tracing.questions import Questions
from ackrec.training.checkpoint import under

BLOCK_ROWS = 200_000


@dataclass(frozen=True)
class CalibratedModel:
    """Gives calibrated probabilities of right answers."""

    model: TracingModel
    encoder: QuestionEncoder
    answer_scaling: Scaling = UNCHANGED  # slope and intercept, on the logit
    mastery_scaling: Scaling = UNCHANGED
    reads_views: bool = False

    def answer_logits(self, questions: Questions, histories: AnswerHistories) -> np.ndarray:
        parts = map(histories.select, blocks(histories.lengths, BLOCK_ROWS))
        logits = [self.model.logits(questions, part, part.as_targets()) for part in parts]
        return np.concatenate([np.zeros(0), *logits])

    def probabilities(self, questions: Questions, histories: AnswerHistories) -> np.ndarray:
        """The probability that each answer is right, from the moments before it."""
        return _scaled(self.answer_logits(questions, histories), self.answer_scaling)

    def mastery(
        self, questions: Questions, histories: AnswerHistories, targets: Targets
    ) -> np.ndarray:
        """The probability of a right answer to each target, which is a typical question."""
        return _scaled(self.model.logits(questions, histories, targets), self.mastery_scaling)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The JSON details and the arrays of a tracer's file."""
        question_details, question_arrays = self.encoder.stored()
        details = {
            "answer_scaling": self.answer_scaling,
            "mastery_scaling": self.mastery_scaling,
            "questions": question_details,
            "reads_views": self.reads_views,
        }
        arrays = {f"questions/{name}": array for name, array in question_arrays.items()}
        arrays |= {f"model/{name}": array for name, array in self.model.arrays().items()}
        return details, arrays

    @classmethod
    def restored(
        cls, kind: type[TracingModel], settings: TracerSettings, stored: storage.Stored
    ) -> Self:
        """Rebuild from what `stored` gave."""
        details, arrays = stored.details, stored.arrays
        encoder = QuestionEncoder.restored(
            storage.StoredEntries(details["questions"] | under("questions", arrays))
        )
        reads_views = details.get("reads_views", False)  # older files lack it
        model = kind.from_seed(settings, replace(encoder.input_sizes, has_views=reads_views), 0)
        model.restore({name: arrays[f"model/{name}"] for name in model.arrays()})
        return cls(
            model, encoder, details["answer_scaling"], details["mastery_scaling"], reads_views
        )


def _scaled(logits: np.ndarray, scaling: Scaling) -> np.ndarray:
    return expit(scaling[0] * logits.astype(float) + scaling[1])
