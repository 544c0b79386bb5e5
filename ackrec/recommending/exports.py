"""What a model learned, as tables by id."""

import numpy as np
import pandas as pd

from ackrec.recommending.lists import ListRows
from ackrec.recommending.models.base import Model
from data_pipeline.base.messages import InputError, unknown
from data_pipeline.graph.targets import By

_COLUMNS = ["user_id", "rank", "concept_id", "name", "score", "path", "contribution", "attention"]


def learned_table(name: str, model: Model, what: str, shard: slice) -> pd.DataFrame:
    """Tabulate a model's `embeddings` or its `attention`, for one shard of each kind of node."""
    dataset = model.network.dataset
    if what == "embeddings":
        values = [
            (kind, pd.DataFrame(vectors).add_prefix("e"))
            for kind, vectors in model.embeddings().items()
        ]
    elif what == "attention":
        values = [
            (kind, pd.DataFrame({"metapath": metapath, "weight": weights}))
            for kind, metapaths in model.attention().items()
            for metapath, weights in metapaths.items()
        ]
    else:
        raise unknown("export", what, ("embeddings", "attention"))
    if not values:
        raise InputError(f"This {name} model has no {what}. Train ackrec or ackrec-paper.")
    frames = [
        pd.DataFrame({"kind": kind, "id": dataset.ids[kind], "name": dataset.names(kind)})
        .join(part)
        .iloc[shard]
        for kind, part in values
    ]
    return pd.concat(frames, ignore_index=True)


def contributions(rows: ListRows, listed: pd.DataFrame, by: By) -> pd.DataFrame:
    """Repeat each row of a list for each part of its score. The column `path` names the part."""
    explanation = rows.explanation
    repeated = listed.take(np.repeat(np.arange(len(listed)), len(explanation.parts)))
    parts = repeated.assign(
        path=np.tile(explanation.parts, len(listed)),
        contribution=explanation.contributions.ravel(),
        attention=np.nan if explanation.attention is None else explanation.attention.ravel(),
    )
    return parts[_columns(by)]


def no_contributions(by: By) -> pd.DataFrame:
    """The columns of `contributions`, with no rows."""
    return pd.DataFrame(columns=_columns(by))


def _columns(by: By) -> list[str]:
    return [*_COLUMNS, "video_id"] if by == "video" else _COLUMNS
