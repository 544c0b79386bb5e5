"""Finding the concept that a person means."""

import difflib

import numpy as np
import pandas as pd

from ackrec.queries import platform_positions
from data_pipeline.base.messages import InputError, first_few

_SUGGESTIONS = 3
# Enough to tell names apart; comparing longer texts takes quadratic time.
_COMPARED = 80
# A suggestion holds over half of the goal's pairs of characters, or is this like it as a whole.
_ALIKE = 0.6


def find_goal(goal: str | int, ids: pd.Index, names: np.ndarray) -> int:
    """The index of the concept with this id, else with this name in any letter case."""
    wanted = str(goal).strip()
    [by_id] = platform_positions(ids, pd.Index([wanted], dtype="str"), "concept")
    if by_id >= 0:
        return int(by_id)
    folded = [name.casefold() for name in names]
    named = [concept for concept, name in enumerate(folded) if name == wanted.casefold()]
    if len(named) == 1:
        return named[0]
    if named:
        raise InputError(
            f'The goal "{wanted}" is the name of {len(named)} concepts. '
            f"Give one concept_id: {first_few(ids[named], 10)}."
        )
    nearest = _nearest(wanted.casefold()[:_COMPARED], folded, ids.str.lower().tolist())
    if not nearest:
        raise InputError(
            f'Unknown goal "{wanted}". No concept has an id or a name like it. '
            "Give a concept_id, or a name from the concepts table."
        )
    listed = ", ".join(
        f'"{names[at]}"' + (f" ({ids[at]})" if names[at] != ids[at] else "") for at in nearest
    )
    raise InputError(f'Unknown goal "{wanted}". The nearest concepts are {listed}.')


def _nearest(wanted: str, names: list[str], ids: list[str]) -> list[int]:
    # Shared pairs of characters make the short list, which difflib would be slow to.
    pairs = {wanted[at : at + 2] for at in range(max(len(wanted) - 1, 1))}
    texts = [text[:_COMPARED] for text in names + ids]
    shared = np.array([sum(pair in text for pair in pairs) for text in texts])
    shortlist = np.argsort(-shared / [len(text) + 20 for text in texts], kind="stable")[:200]
    alike = {at: difflib.SequenceMatcher(None, wanted, texts[at]).ratio() for at in shortlist}
    near = [at for at in alike if alike[at] >= _ALIKE or 2 * shared[at] > len(pairs)]
    near.sort(key=lambda at: (wanted not in texts[at], -alike[at]))
    return list(dict.fromkeys(at % len(names) for at in near))[:_SUGGESTIONS]
