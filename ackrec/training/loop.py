"""Gradient descent with early stopping, for every recommender and tracer."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ackrec.training.progress import progress_bar
from ackrec.training.run import Curve, Run, TrainingSettings
from data_pipeline.messages import InputError

Batch = TypeVar("Batch")
_MAX_GRADIENT_NORM = 5.0


@dataclass(frozen=True)
class Group:
    """Parameters that learn at their own pace."""

    parameters: Sequence[nn.Parameter]
    rate_scale: float = 1.0
    frozen_epochs: int = 0
    weight_decay: float | None = None


def device_of(run: Run) -> torch.device:
    """The device that a run asks for; `auto` is CUDA where there is one."""
    if run.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.ones(1, device=run.device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f'The device "{run.device}" is not available here. Use auto, cpu or a CUDA device '
            "that this machine has."
        ) from error


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch for the block, and leave its global random state as it was."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def fit(
    module: nn.Module,
    batches: Callable[[np.random.Generator], Sequence[Batch]],
    loss: Callable[[Batch], Tensor],
    settings: TrainingSettings,
    run: Run,
    validate: Callable[[], float] | None = None,
    epochs: int | None = None,
    groups: Sequence[Group] = (),
) -> Curve:
    """Train `module`, and leave it in evaluation mode with the weights that validated best.

    `batches` gives one epoch. `validate` scores the module, higher being better; without it all
    the epochs run. `epochs` overrides the setting, for a refit.
    """
    epochs = epochs or settings.epochs
    descent = _Descent(module, settings, groups)
    curve, best = Curve(), None
    with seeded(run.seed), progress_bar(run.label, epochs) as show:
        status = ""
        for epoch in range(epochs):
            # Each epoch's randomness depends on its number alone.
            rng = np.random.default_rng([run.seed, epoch])
            torch.manual_seed(rng.integers(2**31))
            descent.begin(epoch)
            losses = []
            planned = batches(rng)
            for batch in planned:
                losses.append(descent.step(loss(batch)))
                show(epoch + len(losses) / len(planned), status)
            curve.losses.append(sum(losses) / max(len(losses), 1))
            curve.scores.append(None)
            status = f"epoch {epoch + 1}, loss {curve.losses[-1]:.4g}"
            is_last = epoch + 1 == epochs
            if not is_last and (validate is None or (epoch + 1) % settings.validate_every):
                continue
            with descent.averaged():
                curve.scores[-1] = validate() if validate else None
                if curve.best_epoch == epoch + 1:
                    best = {name: value.clone() for name, value in module.state_dict().items()}
            if epoch + 1 - curve.best_epoch >= settings.patience * settings.validate_every:
                break
    if best is not None:
        module.load_state_dict(best)
    module.eval()
    return curve


class _Descent:
    """AdamW with clipped gradients and, if asked for, a moving average of the weights."""

    def __init__(self, module: nn.Module, settings: TrainingSettings, groups: Sequence[Group]):
        self.module, self.settings = module, settings
        self.parameters = [p for p in module.parameters() if p.requires_grad]
        grouped = {id(p) for group in groups for p in group.parameters}
        self.groups = [Group([p for p in self.parameters if id(p) not in grouped]), *groups]
        decays = [g.weight_decay for g in self.groups]
        self.optimizer = torch.optim.AdamW(
            [
                {"params": list(group.parameters)}
                | {"weight_decay": settings.weight_decay if decay is None else decay}
                for group, decay in zip(self.groups, decays, strict=True)
            ],
            fused=True,
        )
        self.average = [p.detach().clone() for p in self.parameters] if settings.averaging else []
        self.steps = 0

    def begin(self, epoch: int) -> None:
        self.module.train()
        for group, options in zip(self.groups, self.optimizer.param_groups, strict=True):
            is_learning = epoch >= group.frozen_epochs
            options["lr"] = self.settings.learning_rate * group.rate_scale * is_learning

    def step(self, loss: Tensor) -> float:
        self.optimizer.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.parameters, _MAX_GRADIENT_NORM, foreach=True)
        value = loss.item()
        if not math.isfinite(value + norm.item()):
            raise InputError(
                "The loss stopped being a finite number, so no model was made. Lower the setting "
                f"learning_rate, which is {self.settings.learning_rate:g}."
            )
        self.optimizer.step()
        self.steps += 1
        if self.average:
            # A short memory at first, so that the random start is soon forgotten.
            decay = min(self.settings.averaging, self.steps / (self.steps + 4))
            for mean, parameter in zip(self.average, self.parameters, strict=True):
                mean.lerp_(parameter.detach(), 1 - decay)
        return value

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Evaluation mode, with the averaged weights in place."""
        self.module.eval()
        self._swap()
        with torch.no_grad():
            yield
        self._swap()

    def _swap(self) -> None:
        for mean, parameter in zip(self.average, self.parameters, strict=False):
            mean.data, parameter.data = parameter.data, mean.data
