"""What each group's members really have: their means, and how much is missing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ackrec.classroom.scaling import fit_scaling


@dataclass(frozen=True)
class GroupMeans:
    """Each table has a row for each group, from 1, and a column for each indicator."""

    means: pd.DataFrame  # of the values that are there; NaN where the group has none
    missing: pd.DataFrame  # the share of members with no value
    # Standard deviations from the mean of all, for the indicators that vary. NaN where under half
    # of the members have a value to go by.
    z_scores: pd.DataFrame


def group_means(
    values: pd.DataFrame, trusted: pd.DataFrame, clusters: np.ndarray, count: int
) -> GroupMeans:
    """Summarise `values` by cluster. Only the `trusted` ones make a group high or low."""

    def by_group(table: pd.DataFrame) -> pd.DataFrame:
        return table.groupby(clusters).mean().reindex(range(1, count + 1))

    scaling = [column for column in fit_scaling(values, "standard") if column.unit]
    varying = trusted[[column.name for column in scaling]]
    overall = values[varying.columns].mean()
    z_scores = (by_group(varying) - overall) / [column.unit for column in scaling]
    is_known = by_group(varying.notna()) >= 0.5
    return GroupMeans(by_group(values), by_group(values.isna()), z_scores.where(is_known))
