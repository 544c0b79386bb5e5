"""The base of the models that learn by gradient descent."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ackrec.recommending.models.base import Lesson, Model
from ackrec.training.descent import Group
from ackrec.training.loop import Batch, fit
from data_pipeline.memory import release_unused

# A weight, its gradient, two moments, its average, its best value, and two kept copies.
BYTES_PER_WEIGHT = 32


class NeuralModel(Model):
    """Its settings extend `TrainingSettings`."""

    stops_early = True

    def fit_module(
        self,
        module: nn.Module,
        batches: Callable[[np.random.Generator], Sequence[Batch]],
        loss: Callable[[Batch], Tensor],
        lesson: Lesson,
        keep: Callable[[], None],
        epochs: int | None = None,
        groups: Sequence[Group] = (),
    ) -> None:
        """Run the shared loop. `keep` makes `score` reflect the module as it stands."""
        score = lesson.validate

        def validate() -> float:
            keep()
            return score() if score else 0.0

        release_unused()
        self.curve = fit(
            module,
            batches,
            loss,
            self.settings,
            self.run,
            validate if score else None,
            epochs or lesson.epochs,
            groups,
        )
        with torch.no_grad():
            keep()
