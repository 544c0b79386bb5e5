"""Moving a learner's vector by activity that the model did not train on."""

import numpy as np
from scipy import sparse

# Both were chosen on the validation steps of a replay split.
_RIDGE = 0.1  # of the mean eigenvalue
_WEIGHT = 8.0  # of new ratings against trained ones, since recent study says more of the next


class FoldIn:
    """The ridge fit of new ratings to fixed (concepts, width) vectors.

    It needs no learner's data, so erasing one learner changes no other's scores.
    """

    def __init__(self, concepts: np.ndarray) -> None:
        self.concepts = concepts
        vectors = concepts.astype(np.float64)
        gram = vectors.T @ vectors
        gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean() + 1e-12
        fitted = _WEIGHT * np.linalg.solve(gram, vectors.T).T
        self._per_rating = np.ascontiguousarray(fitted, np.float32)

    def __call__(self, new_ratings: sparse.csr_array) -> np.ndarray:
        """What (queries, concepts) ratings add to each query's vector."""
        return new_ratings @ self._per_rating
