"""The risk where there is no past to learn from."""

import numpy as np
import pandas as pd

RULE = (
    "rises with the days since a learner was last active, with missed work, with low marks, and "
    "with doing less than the rest of the class"
)
_LONG_ABSENCE_DAYS = 21
_USUAL_SHARE = 0.15  # stands in for a share that the data cannot show
_USUAL_MARK = 0.75


def rule_log_odds(features: pd.DataFrame) -> np.ndarray:
    """Add up the signs of trouble. One that the data cannot show counts as ordinary."""

    def column(name: str, absent: float = np.nan) -> np.ndarray:
        return np.nan_to_num(features[name].to_numpy(), nan=absent)

    absence = np.tanh(column("idle_days") / _LONG_ABSENCE_DAYS)
    missing_work = np.fmax(column("missed_share"), column("work_missing"))
    # A mean of few marks says little.
    trust = column("answers", 0) / (column("answers", 0) + 1)
    low_marks = 3 * (_USUAL_MARK - column("mark", _USUAL_MARK)) + 0.5 - column("mark_rank", 0.5)
    amount = column("events_rank")
    ranks = np.column_stack([amount, column("days_rank"), column("days_14_rank")])
    return (
        -1.3
        + 2 * np.nan_to_num(absence, nan=_USUAL_SHARE)
        + 3 * np.nan_to_num(missing_work, nan=_USUAL_SHARE)
        + trust * low_marks
        + 2 * (0.5 - np.nanmean(ranks, axis=1))
        + (1 - column("has_begun"))
        - 4 * column("finished")
    )
