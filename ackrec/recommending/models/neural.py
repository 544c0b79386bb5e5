"""The base of the models that learn by gradient descent."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ackrec.recommending.models.base import FitContext, Model
from data_pipeline.base.memory import release_unused

if TYPE_CHECKING:
    from torch import Tensor, nn

    from ackrec.training.descent import ParameterGroup
    from ackrec.training.loop import Batch


class NeuralModel(Model):
    """Its settings extend `TrainingSettings`."""

    stops_early = True

    def fit_module(
        self,
        module: nn.Module,
        batches: Callable[[np.random.Generator], Sequence[Batch]],
        loss: Callable[[Batch], Tensor],
        fit_context: FitContext,
        store: Callable[[], None],
        epochs: int | None = None,
        groups: Sequence[ParameterGroup] = (),
    ) -> None:
        """Run the shared loop. `store` makes `score` reflect the module as it stands."""
        # Here, since the default model scores without torch.
        import torch

        from ackrec.training.loop import fit

        score = fit_context.validate

        def validate() -> float:
            store()
            return score() if score else 0.0

        release_unused()
        self.curve = fit(
            module,
            batches,
            loss,
            self.settings,
            self.run,
            validate if score else None,
            epochs or fit_context.epochs,
            groups,
        )
        with torch.no_grad():
            store()
