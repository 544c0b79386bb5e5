"""Sharing an epoch among the processes of torchrun. With one process, these change nothing."""

import atexit
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from ackrec.processes import process_count, process_rank

Batch = TypeVar("Batch")


class _Objective(nn.Module):
    """DistributedDataParallel averages only the gradients of what `forward` returns."""

    def __init__(self, module: nn.Module, loss: Callable[[Any], Tensor]) -> None:
        super().__init__()
        self.module, self.loss = module, loss

    def forward(self, batch: Callable[[], Any]) -> Tensor:
        return self.loss(batch())


def shared_loss(module: nn.Module, loss: Callable[[Batch], Tensor]) -> Callable[[Batch], Tensor]:
    """The loss, with gradients that are averaged over the processes."""
    if process_count() == 1:
        return loss
    if not distributed.is_initialized():
        distributed.init_process_group()
        atexit.register(distributed.destroy_process_group)
    parallel = nn.parallel.DistributedDataParallel(
        _Objective(module, loss), find_unused_parameters=True, broadcast_buffers=False
    )
    return lambda batch: parallel(lambda: batch)


def own_batches(batches: Sequence[Batch]) -> list[Batch]:
    """This process's share. All shares are equally long, or the last steps would wait forever."""
    count = process_count()
    places = range(process_rank(), -(-len(batches) // count) * count, count)
    return [batches[place % len(batches)] for place in places]


def agreed(value: float) -> float:
    """The mean over the processes, so that all stop at the same epoch."""
    if process_count() == 1:
        return value
    total = torch.tensor(value, dtype=torch.float64)
    distributed.all_reduce(total)
    return total.item() / process_count()
