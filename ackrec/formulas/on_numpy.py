"""The operations of `on_torch`, on NumPy arrays, and stored weights to use them with."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

broadcast_to = np.broadcast_to
cat = np.concatenate
sqrt = np.sqrt
stack = np.array
tanh = np.tanh

_SOFTPLUS_IS_LINEAR_ABOVE = 20  # as in torch


class StoredLayer:
    """A module's weights, as `dtype`, from the `arrays` whose names start with `prefix`."""

    def __init__(self, arrays: dict[str, np.ndarray], prefix: str, dtype: type) -> None:
        self._arrays, self._prefix, self._dtype = arrays, prefix, dtype

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        path, part = self._prefix + name, None
        if any(each.startswith(f"{path}.") for each in self._arrays):
            part = StoredLayer(self._arrays, f"{path}.", self._dtype)
        # By columns, a matrix is ready for `linear`.
        order: Any = "F" if name == "weight" else "C"
        setattr(self, name, part or self._arrays[path].astype(self._dtype, order))
        return getattr(self, name)

    def __getitem__(self, number: int) -> Any:
        return getattr(self, str(number))


def add_product_(total: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    total += left * right


def linear(values: np.ndarray, weight: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
    if values.ndim > 2:  # as one matrix, since a stack of them would take a call of BLAS each
        product = linear(values.reshape(-1, values.shape[-1]), weight, bias)
        return product.reshape(*values.shape[:-1], len(weight))
    product = values.dot(weight.T)
    if bias is not None:
        product += bias
    return product


def log1p_(values: np.ndarray) -> np.ndarray:
    return np.log1p(values, out=values)


def relu_(values: np.ndarray) -> np.ndarray:
    return values.clip(0.0, np.inf, out=values)  # `maximum` is slow with a scalar


def softplus(values: np.ndarray) -> np.ndarray:
    curved = values.clip(-np.inf, _SOFTPLUS_IS_LINEAR_ABOVE)
    return np.maximum(log1p_(np.exp(curved, out=curved)), values, out=curved)


def softmax(values: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    powers = np.exp(values - values.max(axis=0))
    return powers / powers.sum(axis=0)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-12)[:, None]


def pooled(bags: Sequence[np.ndarray], table: np.ndarray) -> np.ndarray:
    """Multiply a sparse matrix, given as columns, row offsets and values, by a dense one."""
    nodes, offsets, weights = bags
    return _pooled(nodes, offsets, weights, table)


@numba.njit(cache=True, nogil=True)
def _pooled(
    nodes: np.ndarray, offsets: np.ndarray, weights: np.ndarray, table: np.ndarray
) -> np.ndarray:
    sums = np.zeros((len(offsets), table.shape[1]))
    for row in range(len(offsets)):
        total = sums[row]
        for cell in range(offsets[row], offsets[row + 1] if row + 1 < len(offsets) else len(nodes)):
            if nodes[cell] >= len(table):  # the table may come from a file
                raise IndexError("A table of weights lacks a node.")
            weight, vector = np.float64(weights[cell]), table[nodes[cell]]
            for at in range(len(total)):
                total[at] += weight * vector[at]
    return sums
