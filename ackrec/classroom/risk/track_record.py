"""How well a method did on learners, or weeks, that it had not learned from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from ackrec.classroom.risk.model import Examples

_FEWEST_LEARNERS = 20
_FEWEST_OF_EACH_LABEL = 3
_TOP_SHARE = 0.1


@dataclass(frozen=True)
class TrackRecord:
    """The result of ranking learners whose fate is known by now.

    Attributes:
        checked: How many were ranked.
        top: How many were in the highest tenth of their course.
        top_share: The share of those who had trouble.
        overall_share: The share of all who had.
    """

    checked: int
    top: int
    top_share: float
    overall_share: float
    auc: float

    @classmethod
    def of(cls, ranked: Sequence[tuple[Examples, np.ndarray]]) -> "TrackRecord | None":
        """From each course's examples and their risks. None if they are too few to tell."""
        labels = np.concatenate([[], *(examples.labels for examples, _ in ranked)])
        rarer = min(labels.sum(), len(labels) - labels.sum())
        if len(labels) < _FEWEST_LEARNERS or rarer < _FEWEST_OF_EACH_LABEL:
            return None
        top = np.concatenate(
            [
                examples.labels[np.argsort(-risk, kind="stable")[: _top_size(len(risk))]]
                for examples, risk in ranked
            ]
        )
        auc = roc_auc_score(labels, np.concatenate([risk for _, risk in ranked]))
        return cls(len(labels), len(top), float(top.mean()), float(labels.mean()), float(auc))

    def in_words(self, trial: str, trouble: str) -> str:
        """`trial` says how the method was tried, and `trouble` what befell the learners."""
        hits = round(self.top_share * self.top)
        words = (
            f"{trial} Of the tenth that it ranked highest, {hits:,} of {self.top:,} "
            f"({self.top_share:.0%}) {trouble}, against {self.overall_share:.0%} of all "
            f"{self.checked:,} learners."
        )
        if self.top_share <= self.overall_share:
            return f"{words} That is no better than chance, so go by the reasons."
        return words


def _top_size(learners: int) -> int:
    return int(np.ceil(_TOP_SHARE * learners))
