"""The risk where there is no past to learn from."""

import numpy as np
import pandas as pd
from scipy.special import expit

RULE = (
    "The risk rises with the days since a learner was last active (up to three weeks), with "
    "missed work, with low marks, and with doing less than the rest of the class."
)
_FULL_ABSENCE_DAYS = 21


def rule_log_odds(features: pd.DataFrame) -> np.ndarray:
    """Add up the signs of trouble. One that the data cannot show counts as average."""
    absence = (features["idle_days"] / _FULL_ABSENCE_DAYS).clip(0, 1).fillna(0.15)
    missing_work = features["missed_share"].fillna(1 - features["work_done"]).fillna(0.15)
    # A mean of few marks says little, so it is drawn towards an ordinary one.
    weight = features["answers"] / (features["answers"] + 1)
    low_marks = (weight * (0.75 - features["mark"])).fillna(0)
    low_rank = (weight * (0.5 - features["mark_rank"])).fillna(0)
    little_work = 0.5 - features[["days_rank", "days_14_rank", "events_rank"]].mean(axis=1)
    log_odds = (
        -1.7
        + 2.0 * absence
        + 2.0 * missing_work
        + 3.0 * low_marks
        + 1.0 * low_rank
        + 1.5 * little_work
        + 1.0 * (1 - features["has_begun"])
    )
    return log_odds.to_numpy()


def rule_risk(features: pd.DataFrame) -> np.ndarray:
    return expit(rule_log_odds(features))
