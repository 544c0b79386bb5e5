"""Why a step is in a plan, in words."""

from functools import reduce

import numpy as np

from ackrec.planning.ordering import StepOrder
from ackrec.wording import Language, english


def goal_reason(language: Language | None = None) -> str:
    """The reason of the step that is the plan's goal."""
    return (language or english()).say("plans.goal")


def unit_reason(language: Language | None, unit: str) -> str:
    """The reason of a step that goes on with a unit that the learner has begun."""
    return (language or english()).say("plans.rest_of_unit", unit=unit)


def step_reasons(
    order: StepOrder,
    target_reasons: np.ndarray,
    names: np.ndarray,
    language: Language | None = None,
) -> np.ndarray:
    """One reason per step. `target_reasons` holds the reason of each target."""
    reasons = np.append(target_reasons, "")[order.target]
    special = np.flatnonzero((order.target < 0) | (order.percent >= 0) | (order.cycle >= 0))
    fields = reasons, order.needed_for, order.root, order.percent, order.cycle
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
    percent: int,
    cycle: int,
) -> str:
    say = language.say
    parts = [target_reason] if target_reason else []
    if needed_for >= 0:
        key = "plans.prerequisite_on_the_way" if root >= 0 else "plans.prerequisite"
        parts.append(say(key, concept=names[needed_for], goal=names[root]))
    if percent >= 0:
        parts.append(say("plans.mastery", percent=percent))
    if cycle >= 0:
        parts.append(say("plans.cycle", concept=names[cycle]))
    return reduce(
        lambda first, second: say("plans.two_sentences", first=first, second=second), parts or [""]
    )
