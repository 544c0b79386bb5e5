"""Pairs of questions that the same learners get right, beyond what ability explains.

The steps of one problem are such partners, and few learners are enough to find them.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit

from ackrec.tracing.difficulty import Attempts, Rasch

_REACH = 24  # attempts between the two
_MOST_ATTEMPTS = 500_000
_THRESHOLD = 2.5  # standard errors; what is left of a covariance beyond it is the weight
_LEAST_VARIANCE = 0.5


class Partners:
    def __init__(self, attempts: Attempts, rasch: Rasch, fold: np.ndarray) -> None:
        """`fold` is by learner."""
        self.count = len(rasch.difficulty)
        share = _MOST_ATTEMPTS / max(len(attempts.learner), 1)
        attempts = attempts.take(
            (np.random.default_rng(0).random(len(fold)) < share)[attempts.learner]
        )
        chance = expit(rasch.ability[attempts.spell] - rasch.difficulty[attempts.question])
        residual, variance = attempts.correct - chance, chance * (1 - chance)
        self.parts = {}
        for part in np.unique(fold[attempts.learner]):
            rows = np.flatnonzero(fold[attempts.learner] == part)
            earlier = np.concatenate([rows[:-lag] for lag in range(1, _REACH + 1)])
            later = np.concatenate([rows[lag:] for lag in range(1, _REACH + 1)])
            same = attempts.learner[earlier] == attempts.learner[later]
            earlier, later = earlier[same], later[same]
            # The covariance and its variance travel as one complex number, so their cells align.
            sums = residual[earlier] * residual[later] + 1j * variance[earlier] * variance[later]
            cells = attempts.question[later], attempts.question[earlier]
            self.parts[part] = sparse.csr_array((sums, cells), shape=(self.count, self.count))
        # Most pairs meet too seldom to pass the threshold, whichever fold is left out.
        none = sparse.csr_array((self.count, self.count))
        at_most = sum((sums.real.maximum(0) for sums in self.parts.values()), none)
        may_pass = at_most + at_most.T > _THRESHOLD * np.sqrt(_LEAST_VARIANCE)
        self.parts = {part: sums * may_pass for part, sums in self.parts.items()}
        self.total = sum(self.parts.values(), none)

    def weights(self, without_fold: int | None = None) -> sparse.csr_array:
        """(questions, questions): how much a surprise on the column's says about the row's."""
        sums = self.total - self.parts[without_fold] if without_fold in self.parts else self.total
        sums = sparse.coo_array(sums + sums.T)
        variance = sums.data.imag.clip(0)
        beyond = sums.data.real / np.sqrt(variance + _LEAST_VARIANCE) - _THRESHOLD
        kept = beyond > 0
        cells = (beyond / np.sqrt(variance + 2))[kept], (sums.row[kept], sums.col[kept])
        return sparse.csr_array(cells, shape=sums.shape, dtype=np.float32)
