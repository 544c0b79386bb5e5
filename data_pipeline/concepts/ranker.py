"""The small networks that score phrases. The concept scripts in experiments/ fit them."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

# One network gives a phrase's log-odds of being a term. The other gives what it adds to the
# log-odds that a resource which mentions it teaches it.
TERM_WEIGHTS = Path(__file__).with_name("term_weights.npz")
TAG_OFFSET_WEIGHTS = Path(__file__).with_name("tag_offset_weights.npz")


@dataclass(frozen=True, eq=False)
class TermRanker:
    """One layer of rectified units over the columns of `term_features`."""

    features: np.ndarray  # (features,) their names
    hidden: np.ndarray  # (features, units)
    bias: np.ndarray  # (units,)
    output: np.ndarray  # (units,)

    @classmethod
    def load(cls, path: Path) -> "TermRanker":
        """Read shipped weights."""
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        """Replace shipped weights."""
        np.savez_compressed(path, **asdict(self))

    def scores(self, features: pd.DataFrame) -> np.ndarray:
        """Each row's score, in log-odds."""
        units = features[self.features.tolist()].to_numpy() @ self.hidden + self.bias
        return np.maximum(units, 0) @ self.output
