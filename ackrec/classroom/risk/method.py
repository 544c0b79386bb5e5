"""What every way of finding a course's risks gives."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from ackrec.classroom.risk.model import RiskModel
from ackrec.classroom.risk.rule import rule_log_odds
from ackrec.classroom.risk.track_record import TrackRecord

NO_TRACK_RECORD = "There is too little past to tell how well this works."
WITH_RULE = 0.5  # the rule's share where a model cannot learn what marks mean


@dataclass(frozen=True, eq=False)
class Method:
    """A model, or else the rule, with what a teacher is told of it.

    Attributes:
        meaning: What the number is.
        description: How it was made.
        track_record: How well the method did, or why that cannot be told.
    """

    name: Literal["outcomes", "stopped", "earlier weeks", "rule"]
    model: RiskModel | None
    meaning: str
    description: str
    track_record: str = NO_TRACK_RECORD
    record: TrackRecord | None = None


def risk_by(model: RiskModel | None, features: pd.DataFrame) -> np.ndarray:
    """The model's risks, or with no model the rule's."""
    rule = rule_log_odds(features)
    return expit(rule) if model is None or not len(rule) else model.risk(features, rule)
