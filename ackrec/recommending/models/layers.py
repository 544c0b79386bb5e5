"""The layers that both ACKRec models are made of."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from data_pipeline.metapaths import degrees
from data_pipeline.relations import canonical, scale_rows


def sparse_tensor(matrix: sparse.sparray, device: torch.device) -> Tensor:
    rows = canonical(matrix)
    starts, columns, values = map(torch.from_numpy, (rows.indptr, rows.indices, rows.data))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        made = torch.sparse_csr_tensor(starts, columns, values, rows.shape, check_invariants=False)
    return made.to(device)


class SparseProduct:
    """Multiplies by a chain of constant sparse matrices, whose product is never formed."""

    def __init__(
        self, factors: Sequence[sparse.csr_array], device: torch.device, symmetric: bool = False
    ) -> None:
        self.forward = [sparse_tensor(factor, device) for factor in reversed(factors)]
        # torch would transpose each factor again at every backward pass.
        self.backward = self.forward if symmetric else [sparse_tensor(f.T, device) for f in factors]

    def __call__(self, dense: Tensor) -> Tensor:
        return _Product.apply(dense, self.forward, self.backward)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, forward: list[Tensor], backward: list[Tensor]) -> Tensor:
        ctx.factors = backward, forward
        for factor in forward:
            dense = factor @ dense.contiguous()
        return dense

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradients[0], *ctx.factors), None, None


class Propagation:
    """h -> D^-½ (A + I) D^-½ h, for a symmetric A given as a chain of relations."""

    def __init__(self, factors: Sequence[sparse.csr_array], device: torch.device) -> None:
        scale = (degrees(factors) + 1) ** -0.5
        scaled = [scale_rows(factors[0], scale), *factors[1:]]
        scaled[-1] = scale_rows(scaled[-1].T, scale).T
        self.neighbours = SparseProduct(scaled, device, symmetric=True)
        self.own = torch.from_numpy(np.square(scale, dtype=np.float32))[:, None].to(device)

    def __call__(self, nodes: Tensor) -> Tensor:
        return torch.addcmul(self.neighbours(nodes), self.own, nodes)


class Fusion(nn.Module):
    """One embedding per node from one per metapath: by attention, or by concatenation."""

    def __init__(self, paths: int, dim: int, concatenate: bool = False) -> None:
        super().__init__()
        self.concatenate = concatenate
        if concatenate:
            self.project = nn.Linear(paths * dim, dim, bias=False)
        else:
            self.query = nn.Parameter(torch.zeros(dim))

    def forward(self, stacked: Tensor) -> tuple[Tensor, Tensor | None]:
        """(paths, nodes, dim) -> (nodes, dim), and the (paths, nodes) attention weights."""
        if self.concatenate:
            return self.project(stacked.transpose(0, 1).flatten(1)), None
        weights = (stacked @ self.query).tanh().softmax(dim=0)
        return (weights[:, :, None] * stacked).sum(dim=0), weights


class Factorisation(nn.Module):
    """Extended matrix factorisation: r(u, k) = x_u·y_k + β_u e_u·t_k + β_k t_u·e_k."""

    def __init__(self, concepts: int, factors: int, dim: int, spread: float) -> None:
        super().__init__()
        self.concept_factors = nn.Parameter(torch.randn(concepts, factors) * spread)  # y
        self.concept_traits = nn.Parameter(torch.randn(concepts, dim) * spread)  # t_k
        self.learner_beta = nn.Parameter(torch.ones(()))
        self.concept_beta = nn.Parameter(torch.ones(()))

    def learners(self, factors: Tensor, embeddings: Tensor, traits: Tensor) -> Tensor:
        """[x, β_u e_u, β_k t_u], whose inner product with `concepts` is the score."""
        return torch.cat([factors, self.learner_beta * embeddings, self.concept_beta * traits], 1)

    def concepts(self, embeddings: Tensor, own: Tensor | float = 1.0) -> Tensor:
        """[y, t_k, e_k]. `own` scales the two that each concept has to itself."""
        return torch.cat([self.concept_factors * own, self.concept_traits * own, embeddings], 1)
