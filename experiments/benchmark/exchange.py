"""The arrays that both sides of a race start from, and the one measure of what each makes of them.

It runs in the peers' environment too, so it imports nothing of ackrec.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from experiments.benchmark.races import ACTIVITY, ANSWERS, FUZZIFIER, GROUPS, POINTS


@dataclass(frozen=True)
class Activity:
    """The training rows of the `last` split, and some of its queries."""

    met: sparse.csr_matrix  # (learners, concepts)
    carries: sparse.csr_matrix  # (items, concepts); an item is a video or a click
    rows: np.ndarray  # (rows, 2): learner and item, in time order
    asked: np.ndarray  # (queries,) learners
    positives: sparse.csr_matrix  # (queries, concepts)

    def save(self) -> None:
        arrays = {"rows": self.rows, "asked": self.asked}
        for name in ("met", "carries", "positives"):
            matrix = getattr(self, name)
            arrays |= {name: np.array(matrix.nonzero()), f"{name}_shape": matrix.shape}
        np.savez(ACTIVITY, **arrays)

    @classmethod
    def load(cls) -> "Activity":
        with np.load(ACTIVITY) as file:

            def matrix(name: str) -> sparse.csr_matrix:
                row, column = file[name]
                cells = np.ones(len(row), np.float32), (row, column)
                return sparse.csr_matrix(cells, shape=tuple(file[f"{name}_shape"]))

            return cls(
                matrix("met"), matrix("carries"), file["rows"], file["asked"], matrix("positives")
            )

    def recall(self, learner: np.ndarray, concept: np.ndarray) -> dict:
        """The share of the positives that are among these listed pairs."""
        query, positive = self.positives.nonzero()
        width = np.int64(self.met.shape[1])
        listed = (learner * width + concept)[concept >= 0]
        found = np.isin(self.asked[query] * width + positive, listed)
        return {"quality": f"recall {found.mean():.3f}"}


def answers(most: int | None = None) -> pd.DataFrame:
    """user_id, question_id, concept_id, correct, order and is_tested, learner by learner.

    With `most`, only that many answers of the training learners.
    """
    with np.load(ANSWERS) as file:
        frame = pd.DataFrame(dict(file))
    return frame[frame["is_tested"] | ((~frame["is_tested"]).cumsum() <= (most or len(frame)))]


def auc(correct: np.ndarray, chance: np.ndarray) -> dict:
    from sklearn.metrics import roc_auc_score

    return {"quality": f"AUC {roc_auc_score(correct, chance):.3f}"}


def points_and_start() -> tuple[np.ndarray, np.ndarray]:
    """(students, indicators), and the first centres."""
    points = np.load(POINTS)
    return points, np.random.default_rng(0).normal(size=(GROUPS, points.shape[1]))


def squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.square(points[:, None] - centres).sum(axis=2)


def objective(points: np.ndarray, centres: np.ndarray, memberships: np.ndarray) -> dict:
    cost = (memberships**FUZZIFIER * squared_distances(points, centres)).sum()
    return {"quality": f"J {cost / len(points):.5f}"}
