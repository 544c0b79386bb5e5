"""The two levels of mastery that change a plan."""

from dataclasses import dataclass

from ackrec.tracing.thresholds import MASTERED, WEAK
from data_pipeline.base.messages import InputError

# A weak concept that was always answered right is reviewed only this long after the last answer.
REFRESH_DAYS = 30


@dataclass(frozen=True)
class MasteryLevels:
    """The thresholds for reviewing a concept and for leaving one out."""

    weak: float = WEAK  # below it, a concept that was met is reviewed
    mastered: float = MASTERED  # from it on, an unmet concept is left out if mostly answered right

    def __post_init__(self) -> None:
        if not 0 <= self.weak <= self.mastered <= 1:
            raise InputError(
                f"weak is {self.weak} and mastered is {self.mastered}. Give levels from 0 to 1, "
                "with weak no higher than mastered."
            )
