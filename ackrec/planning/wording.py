"""Why a step is in a plan, in words."""

from functools import partial, reduce
from typing import TYPE_CHECKING

import numpy as np

from ackrec.planning.ordering import StepOrder
from ackrec.wording import Language, english

if TYPE_CHECKING:
    from ackrec.planning.mastery import StepAnswers


def goal_reason(language: Language | None = None) -> str:
    """The reason of the step that is the plan's goal."""
    return (language or english()).say("plans.goal")


def unit_reason(previous: str | None, language: Language | None = None) -> str:
    """The reason of a further part of a unit. `previous` names the part before, if any."""
    key = "plans.next_part" if previous else "plans.part_of_unit"
    return (language or english()).say(key, item=previous)


def step_reasons(
    order: StepOrder,
    target_reasons: np.ndarray,
    names: np.ndarray,
    language: Language | None = None,
    answers: "StepAnswers | None" = None,
) -> np.ndarray:
    """One reason per step. `target_reasons` holds the reason of each target."""
    reasons = np.append(target_reasons, "")[order.target]
    special = np.flatnonzero((order.target < 0) | (order.percent >= 0) | (order.cycle >= 0))
    counts = answers or np.full((3, len(reasons)), -1)
    fields = reasons, order.needed_for, order.root, order.cycle, order.percent, *counts
    cases = list(zip(*(field[special].tolist() for field in fields), strict=True))
    worded = {case: _worded(language or english(), names, *case) for case in set(cases)}
    reasons[special] = [worded[case] for case in cases]
    return reasons


def _worded(
    language: Language,
    names: np.ndarray,
    target_reason: str,
    needed_for: int,
    root: int,
    cycle: int,
    percent: int,
    right: int,
    answers: int,
    days: int,
) -> str:
    say = language.say
    parts = [target_reason] if target_reason else []
    if needed_for >= 0:
        key = "plans.prerequisite_on_the_way" if root >= 0 else "plans.prerequisite"
        parts.append(say(key, concept=names[needed_for], goal=names[root]))
    if percent >= 0:
        if answers > 0:
            parts.append(say(_answers_key(right, answers), right=right, answers=answers))
        if days >= 0:
            parts.append(say("plans.last_answered", days=days))
        parts.append(say("plans.mastery", percent=percent))
    if cycle >= 0:
        parts.append(say("plans.cycle", concept=names[cycle]))
    joined = partial(say, "plans.two_sentences")
    return reduce(lambda first, second: joined(first=first, second=second), parts or [""])


def _answers_key(right: int, answers: int) -> str:
    if answers > 1:
        return "plans.some_right"
    return "plans.only_answer_right" if right else "plans.only_answer_wrong"
