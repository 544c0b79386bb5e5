"""Adding up the parts of a score that mean the same thing."""

from collections.abc import Collection
from dataclasses import dataclass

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
        meanings = [
            OwnMeaning(part) if part in custom else _MEANING_OF_PART.get(part, WHOLE_HISTORY)
            for part in parts
        ]
        self.names = list(dict.fromkeys(meanings))
        self._contributions = contributions
        self._of_part = np.array([self.names.index(meaning) for meaning in meanings])
        sums = np.zeros((len(self.names), len(contributions)))
        for part, meaning in enumerate(self._of_part):
            sums[meaning] += contributions[:, part]
        np.maximum(sums, 0, out=sums)
        if POPULARITY in self.names:
            popular = sums[self.names.index(POPULARITY)]
            is_outweighed = (popular > 0) & (2 * popular <= sums.sum(axis=0))
            popular[is_outweighed] = np.finfo(float).tiny
        self._sums = sums

    def take_strongest(self, cells: np.ndarray) -> np.ndarray:
        """Each cell's strongest meaning not yet taken, as an index into `names`, or -1."""
        strongest = self._sums[:, cells].argmax(axis=0)
        adds = self._sums[strongest, cells] > 0
        self._sums[strongest, cells] = 0
        return np.where(adds, strongest, -1)

    def leading_parts(self) -> np.ndarray:
        """For each cell, the largest part of its strongest meaning."""
        is_leading = self._of_part == self._sums.argmax(axis=0)[:, None]
        return np.where(is_leading, self._contributions, -np.inf).argmax(axis=1)
