"""The state of an unfinished training, in one file beside the model that it will become."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ackrec.processes import is_first_process
from data_pipeline.messages import InputError, log
from data_pipeline.output import whole_file

# Saving takes at most this share of the time.
_SAVING_SHARE = 0.05


class Checkpoint:
    """A training calls the loop once or more. Each call is a stage, with arrays and JSON."""

    def __init__(self, path: Path, resume: bool) -> None:
        self.path, self._resume = path, resume
        self._identity: dict[str, Any] = {}
        self._arrays: dict[str, np.ndarray] = {}
        self._details: dict[str, Any] = {}
        self._stage, self._due = 0, 0.0

    def bind(self, **identity: Any) -> None:
        """Say what is being trained, and take up the saved state of that same training."""
        self._identity = json.loads(json.dumps(identity))
        if not self._resume:
            return
        if not self.path.exists():
            log.warning(f"There is no checkpoint {self.path}, so training starts afresh.")
            return
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                saved, self._details = json.loads(file.metadata()["ackrec"])
                self._arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self.path} is damaged. Train without --resume.") from error
        if other := [key for key, value in self._identity.items() if saved.get(key) != value]:
            raise InputError(
                f"{self.path} is from a training that differs in its {' and '.join(other)}. "
                "Repeat that command, or train without --resume."
            )
        log.info(f"Resuming from {self.path}.")

    def next_stage(self) -> tuple[dict[str, np.ndarray], Any]:
        """Move on to the next stage, and return what was saved of it."""
        self._stage += 1
        prefix = f"{self._stage}/"
        names = (name for name in self._arrays if name.startswith(prefix))
        return {n.removeprefix(prefix): self._arrays[n] for n in names}, self._details.get(prefix)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, arrays: Mapping[str, np.ndarray], details: Any) -> None:
        """Replace the present stage's state."""
        if not is_first_process():
            return
        started, prefix = time.monotonic(), f"{self._stage}/"
        self._arrays = {n: array for n, array in self._arrays.items() if not n.startswith(prefix)}
        self._arrays |= {prefix + name: np.array(a, order="C") for name, a in arrays.items()}
        self._details[prefix] = details
        metadata = {"ackrec": json.dumps([self._identity, self._details])}
        with whole_file(self.path) as draft:
            draft.write_bytes(safetensors.numpy.save(self._arrays, metadata))
        self._due = started + (time.monotonic() - started) / _SAVING_SHARE

    @property
    def is_used(self) -> bool:
        return self._stage > 0


@contextmanager
def checkpoint_beside(model: Path, resume: bool) -> Iterator[Checkpoint]:
    """A checkpoint that outlives the block only if there is something to resume."""
    checkpoint = Checkpoint(model.with_name(f"{model.name}.checkpoint"), resume)
    try:
        yield checkpoint
    except InputError:
        # Resuming a training that failed would fail again.
        if checkpoint.is_used:
            checkpoint.path.unlink(missing_ok=True)
        raise
    if is_first_process():
        checkpoint.path.unlink(missing_ok=True)
