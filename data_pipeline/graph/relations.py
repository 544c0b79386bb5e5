"""Operations on sparse relations."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

_PARTS = "data", "indices", "indptr", "shape"


class Csr(NamedTuple):
    """A CSR matrix as compiled code takes it."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Csr":
        """Always with 32-bit indices, so that the code compiles once."""
        indptr = matrix.indptr.astype(np.int32, copy=False)
        return cls(indptr, matrix.indices.astype(np.int32, copy=False), matrix.data)

    @classmethod
    def empty(cls, rows: int) -> "Csr":
        """A matrix with no cell."""
        return cls(np.zeros(rows + 1, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))


def sparse_to_arrays(name: str, matrix: sparse.csr_array) -> dict[str, np.ndarray]:
    """A matrix as the arrays that a file stores: `name.data`, `name.indices` and so on."""
    return {f"{name}.{part}": np.asarray(getattr(matrix, part)) for part in _PARTS}


def sparse_from_arrays(name: str, arrays: Mapping[str, np.ndarray]) -> sparse.csr_array:
    """The matrix that `sparse_to_arrays` stored under `name`."""
    *cells, shape = (arrays[f"{name}.{part}"] for part in _PARTS)
    matrix = sparse.csr_array(tuple(cells), shape=tuple(shape))
    # Compiled code trusts these indices, and they may come from a file.
    matrix.check_format()
    return matrix


def canonical(matrix: sparse.sparray) -> sparse.csr_array:
    """Float32 CSR with sorted 32-bit indices and no repeated or zero cell."""
    rows = sparse.csr_array(matrix, dtype=np.float32, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    cells = rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return sparse.csr_array(cells, shape=rows.shape)


def binary(matrix: sparse.sparray) -> sparse.csr_array:
    """One wherever the matrix is not zero."""
    edges = canonical(matrix)
    edges.data[:] = 1
    return edges


def row_of(matrix: sparse.csr_array) -> np.ndarray:
    """The row of each stored cell."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def scale_rows(matrix: sparse.sparray, factors: np.ndarray) -> sparse.csr_array:
    """Multiply each row by its factor."""
    scaled = canonical(matrix)
    scaled.data *= factors[row_of(scaled)]
    return scaled


def row_means(matrix: sparse.sparray, prior: float = 0.0) -> sparse.csr_array:
    """Divide each row by its sum plus `prior`, which discounts rows with little evidence."""
    return scale_rows(matrix, 1 / np.maximum(matrix.sum(axis=1) + prior, 1e-12))


def unit_rows(edges: sparse.csr_array) -> sparse.csr_array:
    """A binary matrix with each row scaled to unit length."""
    return scale_rows(edges, np.maximum(np.diff(edges.indptr), 1) ** -0.5)


def top_per_row(matrix: sparse.sparray, keep: int) -> sparse.csr_array:
    """The largest `keep` cells of each row; of equal ones, the first.

    Cells must not repeat or be negative. They need not be sorted, and a product's are not.
    """
    rows = sparse.csr_array(matrix, dtype=np.float32)
    lengths, starts = np.diff(rows.indptr), rows.indptr.tolist()
    # Such floats compare as their bits do, which leaves room to break ties in the same key.
    keys = (rows.data.view(np.int32).astype(np.int64) << 32) - rows.indices
    least = np.zeros(len(lengths), np.int64)
    for row in np.flatnonzero(lengths > keep).tolist():
        least[row] = np.partition(keys[starts[row] : starts[row + 1]], -keep - 1)[-keep - 1]
    kept = np.flatnonzero(keys > np.repeat(least, lengths))
    cells = rows.data[kept], rows.indices[kept], np.searchsorted(kept, rows.indptr)
    return canonical(sparse.csr_array(cells, shape=rows.shape))


def nth_absent(present: sparse.csr_array, rows: np.ndarray, nth: np.ndarray) -> np.ndarray:
    """The `nth` column (from 0) that each of `rows` lacks. Indices must be sorted.

    Drawing `nth` draws negatives exactly, with no rejection loop that might never end.
    """
    owner, width = row_of(present), present.shape[1] + 1
    absent_before = present.indices - (np.arange(present.nnz) - present.indptr[owner])
    passed = np.searchsorted(
        owner * width + absent_before, rows.astype(np.int64) * width + nth, side="right"
    )
    return nth + passed - present.indptr[rows]
