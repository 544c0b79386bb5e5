"""What the user is told: errors about their input, and notes that do not stop the work."""

import difflib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("ackrec")
_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


class InputError(ValueError):
    """Input that cannot be used. The message gives the place, the cause and the remedy."""


def warn(note: str) -> None:
    """Tell the user of something that does not stop the work: in the log, unless collected."""
    if (notes := _notes.get()) is None:
        log.warning(note)
    elif note not in notes:  # a recommender and a tracer may say the same of one history
        notes.append(note)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Yield a list that receives the block's warnings in place of the log."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


def unknown(what: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name outside a short list, with the nearest one as a suggestion."""
    valid = list(choices)
    near = difflib.get_close_matches(name, valid, n=1)
    hint = f' Did you mean "{near[0]}"?' if near else ""
    return InputError(f'Unknown {what} "{name}".{hint} Choose from: {", ".join(valid) or "none"}.')


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(values: Iterable[object], most: int = 3) -> str:
    """Enough examples to find the rest."""
    listed = list(values)
    return ", ".join(map(str, listed[:most])) + (", …" if len(listed) > most else "")


def printable(text: str) -> str:
    """The text with spaces for control codes, which a name must not be able to send a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


@contextmanager
def without_repeats() -> Iterator[None]:
    """Say each message once, though every model of a study may have it to say."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        is_first = message not in said
        said.add(message)
        return is_first

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
