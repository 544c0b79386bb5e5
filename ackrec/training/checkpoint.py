"""The state of an unfinished training, in one file beside the model that it will become."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from ackrec.processes import is_first_process, process_count
from ackrec.settings import named
from data_pipeline.base.messages import InputError, log, warn
from data_pipeline.base.output import whole_file
from data_pipeline.base.parameters import parameter

# Saving takes at most this share of the time.
_SAVING_SHARE = 0.05

Value = TypeVar("Value")


class Diverged(InputError):
    """A training that would fail in the same way if it were resumed."""


def under(folder: str, state: Mapping[str, Value]) -> dict[str, Value]:
    """The entries named `folder/…`, by the rest of their names."""
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}


class Checkpoint:
    """The saved state of a training: arrays and JSON for each stage, or call of the loop."""

    def __init__(self, path: Path, resume: bool, sources: Iterable[Path] = ()) -> None:
        self.path, self._resume, self._sources = path, resume, list(sources)
        self.is_saved = False  # whether the file is this training's
        self._identity: dict[str, Any] = {}
        self._arrays: dict[str, np.ndarray] = {}  # of the other stages
        self._details: dict[str, Any] = {}
        self._stage, self._due, self._has_failed = 0, 0.0, False

    def bind(self, **identity: Any) -> None:
        """Record what is being trained and, if resuming, load the state saved for the same."""
        # Processes share out the batches, so their number changes the result.
        identity["number of processes"] = process_count()
        self._identity = json.loads(json.dumps(identity))
        first, problem = _of_first_process([self._identity, self._read()])
        if other := self._differences(first):
            raise InputError(
                f"This process differs from the first in its {other}. Give every machine the "
                "same data and command."
            )
        if problem:
            raise InputError(problem)
        if process_count() > 1:
            from ackrec.training.distributed import from_first_process

            self._details = _of_first_process(self._details)
            sent = from_first_process(safetensors.numpy.save(self._arrays))
            self._arrays = safetensors.numpy.load(sent)
        if self.is_saved:
            log.info(f"Resuming from {self.path}.")
        elif self._resume:
            warn(f"There is no checkpoint {self.path}, so training starts afresh.")
        elif self.path.exists():
            warn(
                f"{self.path} holds an unfinished training, which this one will replace. To go on "
                f"with that one, stop now and add {parameter('resume', True)}."
            )

    def _read(self) -> str | None:
        """Read the file, if it is wanted. Returns what is wrong with it."""
        if not (self._resume and is_first_process() and self.path.exists()):
            return None
        try:
            with safe_open(self.path, "numpy") as file:
                saved, self._details = json.loads(file.metadata()["ackrec"])
                self._arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, KeyError, TypeError, ValueError):
            return f"{self.path} is damaged. Train without {parameter('resume')}."
        if other := self._differences(saved):
            return (
                f"{self.path} is from a training that differs in its {other}. "
                f"Make them agree, or train without {parameter('resume')}."
            )
        self.is_saved = True
        return None

    def _differences(self, other: dict[str, Any]) -> str:
        """Name what differs from `other`, with its values for the settings or the seed."""
        keys = [key for key, value in self._identity.items() if other.get(key) != value]
        if keys == ["settings"] and isinstance(theirs := other.get("settings"), dict):
            ours = self._identity["settings"]
            if had := [
                named(key, value) for key, value in theirs.items() if ours.get(key) != value
            ]:
                return f"settings (it had {', '.join(had)})"
        if keys == ["seed"]:
            return f"seed (it had {other.get('seed')})"
        return " and ".join(keys)

    def next_stage(self) -> tuple[dict[str, np.ndarray], Any]:
        """Move on to the next stage, and return its saved arrays and details."""
        self._stage += 1
        names = under(str(self._stage), self._arrays)
        arrays = {name: self._arrays.pop(f"{self._stage}/{name}") for name in names}
        return arrays, self._details.get(f"{self._stage}/")

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, arrays: Mapping[str, np.ndarray], details: Any, is_last: bool = False) -> None:
        """Replace the present stage's state. If the disk refuses it, training goes on.

        Nothing is copied, and a stage's last arrays are held, so those must not change.
        """
        started, prefix = time.monotonic(), f"{self._stage}/"
        state = self._arrays | {prefix + n: np.asarray(a, order="C") for n, a in arrays.items()}
        if is_last:
            self._arrays = state
        if self.is_saved and is_last and self._details.get(prefix) == details:
            return
        self._details[prefix] = details
        metadata = {"ackrec": json.dumps([self._identity, self._details])}
        try:
            with whole_file(self.path, self._sources) as staged:
                safetensors.numpy.save_file(state, staged, metadata)
            self.is_saved = True
        except (OSError, SafetensorError) as error:
            if not self._has_failed:
                warn(f"Training goes on without a new checkpoint: {error}")
            self._has_failed = True
        self._due = started + (time.monotonic() - started) / _SAVING_SHARE


def _of_first_process(value: Any) -> Any:
    if process_count() == 1:
        return value
    from ackrec.training.distributed import from_first_process

    return json.loads(from_first_process(json.dumps(value).encode()))


@contextmanager
def checkpoint_beside(
    model: Path, resume: bool, sources: Iterable[Path] = ()
) -> Iterator[Checkpoint]:
    """A checkpoint that outlives the block only if there is something to resume.

    Its permissions are no wider than those of its `sources`, or of the model it will replace.
    """
    checkpoint = Checkpoint(model.with_name(f"{model.name}.checkpoint"), resume, [*sources, model])
    try:
        yield checkpoint
    except BaseException as error:
        if checkpoint.is_saved and isinstance(error, Diverged):
            checkpoint.path.unlink(missing_ok=True)
        elif checkpoint.is_saved:
            resuming = parameter("resume", True)
            warn(f"{checkpoint.path} holds the training so far. Go on with {resuming}.")
        raise
    if is_first_process():
        checkpoint.path.unlink(missing_ok=True)
