"""Scoring learners against concepts, from free factors and from a GNN's embeddings."""

import torch
from torch import Tensor, nn

from ackrec.formulas import layers, on_torch


class ExtendedFactorisation(nn.Module):
    """Extended matrix factorisation: r(u, k) = x_u·y_k + β_u e_u·t_k + β_k t_u·e_k.

    It holds y_k, t_k and both β. The embeddings e come from a GNN. The caller gives x_u and t_u,
    which may be parameters or be computed from a history.

    Args:
        concepts: The number of concepts.
        factors: The size of x and y.
        dim: The size of e and t.
        std: The standard deviation of the initial y and t.
    """

    def __init__(self, concepts: int, factors: int, dim: int, std: float = 0.01) -> None:
        super().__init__()
        self.concept_factors = nn.Parameter(torch.randn(concepts, factors) * std)  # y
        self.concept_traits = nn.Parameter(torch.randn(concepts, dim) * std)  # t_k
        self.learner_beta = nn.Parameter(torch.ones(()))
        self.concept_beta = nn.Parameter(torch.ones(()))

    def forward(
        self, factors: Tensor, embeddings: Tensor, traits: Tensor, concept_embeddings: Tensor
    ) -> Tensor:
        """The (learners, concepts) scores, from x_u, e_u, t_u and e_k."""
        return self.learners(factors, embeddings, traits) @ self.concepts(concept_embeddings).T

    def learners(self, factors: Tensor, embeddings: Tensor, traits: Tensor) -> Tensor:
        """[x_u, β_u e_u, β_k t_u], whose inner product with `concepts` is the score."""
        return layers.learner_side(on_torch, self, factors, embeddings, traits)

    def concepts(self, embeddings: Tensor, scale: Tensor | float = 1.0) -> Tensor:
        """[y_k, t_k, e_k], with y_k and t_k multiplied by `scale`."""
        return layers.concept_side(on_torch, self, embeddings, scale)
