"""Choosing and seeding torch's devices."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from ackrec.processes import local_process_count, local_rank, process_count
from data_pipeline.base.memory import is_shortage
from data_pipeline.base.messages import InputError, warn
from data_pipeline.base.parameters import parameter


def find_device(name: str) -> torch.device:
    """The device of this name; `auto` is CUDA where there is one."""
    if name == "auto":
        # One process among several may not leave the GPU by itself.
        is_usable = torch.cuda.is_available() and (process_count() > 1 or _gpu_works())
        name = "cuda" if is_usable else "cpu"
    if name.startswith("cuda") and local_process_count() > 1:
        if name != "cuda" or local_process_count() > torch.cuda.device_count():
            raise InputError(
                f"{local_process_count()} processes need a GPU each, and this machine has "
                f"{torch.cuda.device_count()}. Use {parameter('device', 'auto')} with no more "
                f"processes than GPUs, or {parameter('device', 'cpu')}."
            )
        name = f"cuda:{local_rank()}"
    try:
        return torch.ones(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        if is_shortage(error):
            raise
        raise InputError(
            f'The device "{name}" is not available here. Use cpu, or a CUDA device that this '
            "machine has."
        ) from error


@cache
def _gpu_works() -> bool:
    """Asked once, so that a model does not change its device halfway."""
    try:
        torch.ones(1, device="cuda")
    except (RuntimeError, AssertionError) as error:  # it is full, or too old for this torch
        cause = str(error).partition("\n")[0]
        warn(f"The GPU cannot be used ({cause}), so this runs on the CPU.")
        return False
    return True


def training_precision(device: torch.device, precision: str) -> torch.autocast:
    """With `auto`, products inside the block are in bfloat16 on a CPU that has it."""
    # Not on a GPU, where autocast can give an LSTM float16, whose small gradients vanish.
    is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cpu", torch.bfloat16, enabled=is_native and precision == "auto")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch for the block, and leave its global random state as it was."""
    # Work on the CPU must not start CUDA, which takes seconds and can fail.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed_all(seed)
        yield
