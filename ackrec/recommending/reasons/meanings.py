"""Adding up the parts of a score that mean the same thing."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import numba
import numpy as np

POPULARITY = "popularity"
# A part that is not listed, such as a factorisation, rests on the history as a whole.
WHOLE_HISTORY = "whole history"
PARTS_OF_MEANING = {
    "own course": ("syllabus", "furthest", "skipped", "resume", "course"),
    "went on": ("next", "recent", "later"),
    "changed course": ("switch",),
    "together": ("together", "history"),
    "same learners": ("shared-learners",),
    "builds on": ("prerequisite",),
    "related": ("related",),
    "same concepts": ("shared-concepts",),
    "same teacher": ("teacher",),
    POPULARITY: ("popularity",),
}
_MEANING_OF_PART = {part: name for name, parts in PARTS_OF_MEANING.items() for part in parts}
_LEAST = np.finfo(float).tiny


@dataclass(frozen=True)
class OwnMeaning:
    """The meaning of a custom source, which has its own wording and is added to no other."""

    source: str


class Meanings:
    """What each cell's score rests on, strongest first.

    Popularity comes first only if it outweighs all that is personal put together.

    Args:
        parts: The names of a score's parts.
        contributions: (cells, parts).
        custom: The parts that have their own wording.
    """

    def __init__(
        self, parts: tuple[str, ...], contributions: np.ndarray, custom: Collection[str] = ()
    ) -> None:
        self.names, self._of_part, popularity = _meanings_of(parts, tuple(custom))
        self._contributions = np.ascontiguousarray(contributions, np.float64)
        self._sums = _sums(self._contributions, self._of_part, len(self.names), popularity)

    def take_strongest(self, cells: np.ndarray) -> np.ndarray:
        """Each cell's strongest meaning not yet taken, as an index into `names`, or -1."""
        strongest = self._sums[cells].argmax(axis=1)
        adds = self._sums[cells, strongest] > 0
        self._sums[cells, strongest] = 0
        return np.where(adds, strongest, -1)

    def leading_parts(self) -> np.ndarray:
        """For each cell, the largest part of its strongest meaning."""
        is_leading = self._of_part == self._sums.argmax(axis=1)[:, None]
        return np.where(is_leading, self._contributions, -np.inf).argmax(axis=1)


@lru_cache
def _meanings_of(
    parts: tuple[str, ...], custom: tuple[str, ...]
) -> tuple[list[str | OwnMeaning], np.ndarray, int]:
    """The distinct meanings, each part's place among them, and that of popularity or -1."""
    meanings = [
        OwnMeaning(part) if part in custom else _MEANING_OF_PART.get(part, WHOLE_HISTORY)
        for part in parts
    ]
    names = list(dict.fromkeys(meanings))
    of_part = np.array([names.index(meaning) for meaning in meanings], np.int64)
    return names, of_part, names.index(POPULARITY) if POPULARITY in names else -1


@numba.njit(cache=True, nogil=True)
def _sums(
    contributions: np.ndarray, of_part: np.ndarray, meanings: int, popularity: int
) -> np.ndarray:
    """(cells, meanings), with none below zero."""
    sums = np.zeros((len(contributions), meanings))
    for cell in range(len(sums)):
        for part in range(len(of_part)):
            sums[cell, of_part[part]] += contributions[cell, part]
        total = 0.0
        for meaning in range(meanings):
            sums[cell, meaning] = max(sums[cell, meaning], 0.0)
            total += sums[cell, meaning]
        if popularity >= 0 and 0 < 2 * sums[cell, popularity] <= total:
            sums[cell, popularity] = _LEAST
    return sums
