"""Fusing a node's embeddings, one for each metapath, into one."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ackrec.formulas import layers, on_torch


class MetapathAttention(nn.Module):
    """Fuse metapath embeddings with weights chosen per node: softmax(tanh(h · query)).

    Args:
        dim: The size of an embedding.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(dim))

    def forward(self, embeddings: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Map each metapath's (nodes, dim) to (nodes, dim), and the (metapaths, nodes) weights."""
        return layers.attended(on_torch, self, embeddings)


class MetapathConcatenation(nn.Module):
    """Fuse metapath embeddings by a linear layer, in place of `MetapathAttention`.

    Args:
        metapaths: The number of metapaths.
        dim: The size of an embedding.
    """

    def __init__(self, metapaths: int, dim: int) -> None:
        super().__init__()
        self.project = nn.Linear(metapaths * dim, dim, bias=False)

    def forward(self, embeddings: Sequence[Tensor]) -> tuple[Tensor, None]:
        """Map each metapath's (nodes, dim) to (nodes, dim). There are no weights to return."""
        return layers.concatenated(on_torch, self, embeddings)


def metapath_fusion(metapaths: int, dim: int, concatenate: bool) -> nn.Module:
    """Attention, or the concatenation that ablates it."""
    return MetapathConcatenation(metapaths, dim) if concatenate else MetapathAttention(dim)
