"""One id for each item of a holdout, in whichever form the store and the data folder have it."""

import pandas as pd

from ackrec.live.histories import item_forms
from data_pipeline.importers.platform_ids import short_forms
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.schema import Kind

_PLACE = ["item_id", "course_id", "site", "is_home"]


def common_ids(rows: pd.DataFrame, kind: Kind, dataset: Dataset | None) -> pd.Series:
    """The data's id for each row's `item_id`, or else its shortest form.

    A statement's row also has its `course_id` and `site`, and whether that site `is_home`.
    """
    places = rows.reindex(columns=_PLACE)
    distinct = places.drop_duplicates().astype(object).fillna("")
    known = set() if dataset is None else set(dataset.ids[kind])
    # A full id that was posted before a model knew the item comes into the data as it is.
    shortened = short_forms(distinct["item_id"], kind)
    ids = []
    for item_id, course_id, site, is_home in distinct.itertuples(index=False):
        forms = shortened.get(item_id) or item_forms(item_id, course_id, site, bool(is_home))
        ids.append(next(filter(known.__contains__, forms), forms[-1]))
    place_of_row = places.groupby(_PLACE, sort=False, dropna=False).ngroup().to_numpy()
    return pd.Series(pd.array(ids, "str").take(place_of_row), rows.index)
