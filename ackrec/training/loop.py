"""Gradient descent with early stopping, for every recommender and tracer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ackrec.processes import local_rank, process_rank
from ackrec.training.descent import Descent, Group, under
from ackrec.training.distributed import agreed, own_batches, shared_loss
from ackrec.training.progress import progress_bar
from ackrec.training.run import Curve, Run, TrainingSettings
from data_pipeline.messages import InputError

Batch = TypeVar("Batch")


def device_of(run: Run) -> torch.device:
    """The device that a run asks for; `auto` is CUDA where there is one."""
    name = run.device
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.ones(1, device=f"cuda:{local_rank()}" if name == "cuda" else name).device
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
    epochs, patience = epochs or settings.epochs, settings.patience * settings.validate_every
    descent, loss = Descent(module, settings, groups), shared_loss(module, loss)
    curve, best = _resumed(run, descent)

    def is_over() -> bool:
        return len(curve.losses) >= min(epochs, curve.last_gain(settings.tolerance) + patience)

    with seeded(run.seed), progress_bar(run.label, epochs) as show:
        while not is_over():
            epoch = len(curve.losses)
            status = f"epoch {epoch + 1}" + "".join(f", loss {x:.4g}" for x in curve.losses[-1:])
            # Each epoch's randomness depends on its number alone, so a checkpoint holds none.
            rng = np.random.default_rng([run.seed, epoch])
            torch.manual_seed(rng.integers(2**31) + process_rank())
            descent.begin(epoch)
            planned, total = own_batches(batches(rng)), 0.0
            for done, batch in enumerate(planned, 1):
                total += descent.step(loss(batch))
                show(epoch + done / len(planned), status)
            curve.losses.append(agreed(total / max(len(planned), 1)))
            curve.scores.append(None)
            if epoch + 1 == epochs or (validate and (epoch + 1) % settings.validate_every == 0):
                with descent.averaged():
                    curve.scores[-1] = agreed(validate()) if validate else None
                    if curve.best_epoch == epoch + 1:
                        best = {name: value.clone() for name, value in module.state_dict().items()}
            if run.checkpoint is not None and (run.checkpoint.is_due or is_over()):
                state = {f"best/{name}": value for name, value in best.items()}
                state |= {} if is_over() else descent.state()
                run.checkpoint.save({n: t.cpu().numpy() for n, t in state.items()}, asdict(curve))
    module.load_state_dict(best)
    module.eval()
    return curve


def _resumed(run: Run, descent: Descent) -> tuple[Curve, dict[str, Tensor]]:
    """The curve and the best weights so far. A finished stage keeps nothing else."""
    arrays, curve = run.checkpoint.next_stage() if run.checkpoint else ({}, None)
    state = {name: torch.tensor(array) for name, array in arrays.items()}
    if "steps" in state:
        descent.restore(state)
    return Curve(**curve or {}), under("best", state)
