"""Products of constant sparse matrices with dense tensors, and their gradients."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from ackrec.formulas.on_torch import pooled
from data_pipeline.graph.relations import canonical
from data_pipeline.graph.timeline import offsets_of

Map = Callable[[Tensor], Tensor]


def sparse_tensor(rows: sparse.csr_array, device: torch.device) -> Tensor:
    """A SciPy matrix as a float32 CSR tensor."""
    arrays = rows.indptr, rows.indices, rows.data.astype(np.float32)
    starts, columns, values = map(torch.from_numpy, arrays)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        made = torch.sparse_csr_tensor(starts, columns, values, rows.shape, check_invariants=False)
    return made.to(device)


def transposed(factors: Sequence[sparse.csr_array]) -> list[sparse.csr_array]:
    """The factors of a product's transpose."""
    return [factor.T for factor in reversed(factors)]


class _SparseMatrix(nn.Module):
    """A constant that moves with its module, and is not stored with the weights."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__()
        self.columns, self.offsets, self.values = (
            nn.Buffer(part, persistent=False) for part in _bags(canonical(matrix))
        )

    def forward(self, dense: Tensor) -> Tensor:
        return pooled((self.columns, self.offsets, self.values), dense.contiguous())


def sparse_chain(factors: Sequence[sparse.csr_array]) -> nn.Module:
    """A module that multiplies by constant sparse matrices, from the last to the first."""
    return nn.Sequential(*map(_SparseMatrix, reversed(factors)))


class SparseProduct(nn.Module):
    """Multiplies by a chain of constant sparse matrices, whose product is never formed."""

    def __init__(self, factors: Sequence[sparse.csr_array], device: torch.device) -> None:
        super().__init__()
        self.chain = sparse_chain(factors).to(device)
        # torch would transpose each factor again at every backward pass.
        self.transpose = sparse_chain(transposed(factors)).to(device)

    def forward(self, dense: Tensor) -> Tensor:
        return ConstantLinearMap.apply(dense, self.chain, self.transpose)


def _bags(rows: sparse.csr_array) -> list[Tensor]:
    return [torch.from_numpy(part) for part in (rows.indices, rows.indptr[:-1], rows.data)]


class ConstantLinearMap(torch.autograd.Function):
    """A constant linear map with its transpose. It keeps no activations."""

    @staticmethod
    def forward(ctx: Any, dense: Tensor, forward: Map, backward: Map) -> Tensor:
        ctx.maps = backward, forward
        return forward(dense.detach())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ConstantLinearMap.apply(gradients[0], *ctx.maps), None, None


def cell_products(left: Tensor, right: Tensor, rows: np.ndarray, columns: np.ndarray) -> Tensor:
    """`(left @ right.T)[rows, columns]` for sorted rows, without a copy of each cell's vectors."""
    if not left.is_cpu:  # cuSPARSE is not promised to take repeated or unsorted cells
        row, column = (torch.from_numpy(at).to(left.device) for at in (rows, columns))
        return torch.linalg.vecdot(left.index_select(0, row), right.index_select(0, column))
    starts = offsets_of(np.bincount(rows, minlength=len(left)))
    shape = len(left), len(right)
    cells = sparse.csr_array((np.arange(len(rows)), columns, starts), shape=shape)
    return _CellProducts.apply(left, right, cells)


class _CellProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, cells: sparse.csr_array) -> Tensor:
        ctx.save_for_backward(left, right)
        ctx.cells = cells
        where = sparse_tensor(cells, left.device)
        return torch.sparse.sampled_addmm(where, left, right.T, beta=0).values()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        def summed(cells: sparse.csr_array, vectors: Tensor) -> Tensor:
            nodes, offsets, cell = _bags(cells)
            return pooled((nodes, offsets, gradients[0][cell]), vectors.detach())

        left, right = ctx.saved_tensors
        return summed(ctx.cells, right), summed(ctx.cells.T.tocsr(), left), None
