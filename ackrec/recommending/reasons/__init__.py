"""Why a row is in a list, in a sentence that is true of the tables."""

from ackrec.recommending.reasons.choosing import Reasons
from ackrec.recommending.reasons.own_wording import WordedExplanation

__all__ = ["Reasons", "WordedExplanation"]
