"""Describing each group in words."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ackrec.classroom.column_names import labels, names_a_count, names_conduct

LITTLE_WORK = "handed in little or nothing"
# In standard deviations from the mean of all students.
_SLIGHT, NOTABLE, _EXTREME = 0.1, 0.3, 1.5
_MOST_TRAITS = 3  # on each side
_LONGEST_NAME = 40
_NUMBERED = re.compile(r"(\D{2,}?)[\s#.:_(\[-]*\d.*")


def describe(
    z_scores: np.ndarray, names: Sequence[str], lacking: np.ndarray | None = None
) -> list[str]:
    """Give each row of `z_scores` (groups, indicators) its own phrase: high traits, then low.

    `lacking` marks the indicators that most of a group's members are missing.
    """
    words = labels(names, _LONGEST_NAME)
    z_scores = np.nan_to_num(z_scores)
    phrases = [_phrase(row, words) for row in z_scores]
    for group, row in enumerate(() if lacking is None else lacking):
        if missing := [word for word, lacks in zip(words, row, strict=True) if lacks]:
            more = f" and {len(missing) - 2} more" * (len(missing) > 2)
            phrases[group] += f"; most have no {' or '.join(missing[:2])}{more}"
    described = list(phrases)
    for group, phrase in enumerate(phrases):
        alike = [other for other, same in enumerate(phrases) if same == phrase and other != group]
        if alike:
            closest = min(alike, key=lambda other: np.abs(z_scores[group] - z_scores[other]).sum())
            gaps = z_scores[group] - z_scores[closest]
            widest = np.abs(gaps).argmax()
            side = "higher" if gaps[widest] > 0 else "lower"
            described[group] += f" ({side} {words[widest]} than group {closest + 1})"
    return described


def _phrase(z_scores: np.ndarray, words: list[str]) -> str:
    traits = _by_series(z_scores, words)
    # Rounded, so that indicators which tie keep the order of their columns.
    strongest = sorted(traits, key=lambda word: -round(abs(traits[word]), 3))
    sides = []
    for side, sign in (("high", 1), ("low", -1)):
        notable = [word for word in strongest if sign * traits[word] >= NOTABLE]
        named = notable if len(notable) <= _MOST_TRAITS + 1 else notable[:_MOST_TRAITS]
        if named:
            more = f", and {len(notable) - len(named)} more {side}" * (len(notable) > len(named))
            sides.append(", ".join(_trait(traits[word], word) for word in named) + more)
    if sides:
        return "; ".join(sides)
    if abs(z_scores.mean()) >= _SLIGHT:
        return f"a little {'above' if z_scores.mean() > 0 else 'below'} the average overall"
    return "near the average throughout"


def _by_series(z_scores: np.ndarray, words: list[str]) -> dict[str, float]:
    """Take numbered columns such as Quiz 1 to Quiz 9 as one, where they tell the same story."""
    series: dict[str, dict[str, float]] = defaultdict(dict)
    matches = (_NUMBERED.fullmatch(word) for word in words if not names_conduct(word))
    stems = {found[0]: found[1] for found in matches if found}
    stems |= {stem: stem for stem in stems.values()}  # of equal headings, the first has no number
    for word, z_score in zip(words, z_scores.tolist(), strict=True):
        series[f"{stems[word]} marks" if word in stems else word][word] = z_score
    traits: dict[str, float] = {}
    for name, members in series.items():
        values = np.array(list(members.values()))
        agree = abs(values.mean()) >= NOTABLE and np.mean(values * np.sign(values.mean()) > 0) > 0.8
        has_exception = (values * np.sign(values.mean()) <= -NOTABLE).any()
        is_one = len(values) > 1 and agree and not has_exception
        traits |= {name: values.mean()} if is_one else members
    return traits


def _trait(z_score: float, word: str) -> str:
    if names_a_count(word):
        low, high = "few", "many"
    else:
        low, high = "little" if word.lower() == "activity" else "low", "high"
    return f"{'very ' * int(abs(z_score) >= _EXTREME)}{high if z_score > 0 else low} {word}"
