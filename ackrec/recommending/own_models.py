"""Holding a model from outside ackrec to the contract, which tests do for the built-in ones."""

import numpy as np

from ackrec.recommending.models.base import Model
from data_pipeline.base.messages import InputError

_PROBES = 2  # histories to score


def is_own(kind: type[Model]) -> bool:
    return not kind.__module__.startswith("ackrec.")


def check_fitted(model: Model) -> None:
    """Refuse an own model whose scores cannot be ranked, or that would not survive saving."""
    kind, network = type(model), model.network
    if not is_own(kind):
        return
    for key, array in model.learned.items():
        if not isinstance(array, np.ndarray | np.generic) or array.dtype.kind not in "biuf":
            raise InputError(
                f'{kind.__name__}.learned["{key}"] is {_described(array)}, which cannot be stored. '
                "Give a NumPy array of numbers."
            )
    histories = network.histories.select(
        np.flatnonzero(network.histories.activity.lengths)[:_PROBES]
    )
    scores, shape = model.score(histories), (len(histories), network.concepts)
    if not (
        isinstance(scores, np.ndarray)
        and scores.shape == shape
        and scores.dtype in (np.float32, np.float64)
        and scores.flags.writeable
    ):
        raise InputError(
            f"{kind.__name__}.score returned {_described(scores)}. Return a new float32 NumPy "
            f"array of (queries, concepts), here {shape}."
        )
    remedy = "Only `learned` is stored. Score from that alone, and with no random draw."
    try:
        again = kind(model.settings, network, model.run, dict(model.learned)).score(histories)
    except AttributeError as error:
        raise InputError(f"{kind.__name__} would fail once loaded: {error}. {remedy}") from error
    if not np.allclose(scores, again, rtol=1e-4, atol=1e-6, equal_nan=True):
        raise InputError(f"{kind.__name__} would score otherwise once loaded. {remedy}")


def _described(value: object) -> str:
    if not isinstance(value, np.ndarray):
        return f"a {type(value).__name__}"
    return f"a {'read-only ' * (not value.flags.writeable)}{value.shape} array of {value.dtype}"
