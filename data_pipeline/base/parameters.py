"""Naming a parameter in a message the way that the caller writes it.

The library names parameters as Python does. The command and the server set their own wording.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral

from data_pipeline.base.messages import InputError

# Takes a parameter's name in Python and a value to show, or None.
Wording = Callable[[str, object], str]


def _as_keyword(name: str, value: object) -> str:
    if value is None:
        return f"`{name}`"
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value!r}"


_wording: ContextVar[Wording] = ContextVar("wording", default=_as_keyword)


def parameter(name: str, value: object = None) -> str:
    """Word a parameter: `dates="day-first"` in Python, and `--dates day-first` in a command."""
    return _wording.get()(name, value)


def check_count(name: str, value: object, zero_is_all: bool = False) -> None:
    """Refuse a parameter that is not a whole number from 1 up."""
    remedy = "Give 1 or more" + ", or 0 for all" * zero_is_all
    if not isinstance(value, Integral):
        raise InputError(f"{parameter(name)} is {value!r}, and must be a whole number. {remedy}.")
    if int(value) < (0 if zero_is_all else 1):
        raise InputError(f"{parameter(name, value)} is out of range. {remedy}.")


def check_result(result: object, kind: type, function: str) -> None:
    """Refuse anything but what `function` returns."""
    if not isinstance(result, kind):
        raise InputError(f"This {type(result).__name__} is not a result of `{function}`. Give one.")


@contextmanager
def worded_as(wording: Wording) -> Iterator[None]:
    """Word every parameter that is named within the block in another way."""
    token = _wording.set(wording)
    try:
        yield
    finally:
        _wording.reset(token)
