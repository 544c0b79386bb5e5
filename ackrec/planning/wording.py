"""Why a step is in a plan, in words."""

import numpy as np

from ackrec.planning.ordering import Order


def step_reasons(order: Order, wished: np.ndarray, names: np.ndarray) -> np.ndarray:
    """One reason per step. `wished` holds the reason of each wish."""
    reasons = np.append(wished, "")[order.wish]
    special = np.flatnonzero((order.wish < 0) | (order.percent >= 0) | (order.circle >= 0))
    fields = reasons, order.needed_for, order.aim, order.percent, order.circle
    cases = list(zip(*(field[special].tolist() for field in fields), strict=True))
    worded = {case: _worded(names, *case) for case in set(cases)}
    reasons[special] = [worded[case] for case in cases]
    return reasons


def _worded(
    names: np.ndarray, wish: str, needed_for: int, aim: int, percent: int, circle: int
) -> str:
    parts = [wish] if wish else []
    if needed_for >= 0:
        onwards = f", on the way to {names[aim]}" if aim >= 0 else ""
        parts.append(f"Prerequisite of {names[needed_for]}{onwards}")
    if percent >= 0:
        parts.append(f"Your answers put your mastery at {percent}%")
    if circle >= 0:
        parts.append(f"It is in a cycle of prerequisites with {names[circle]}")
    return ". ".join(parts)
