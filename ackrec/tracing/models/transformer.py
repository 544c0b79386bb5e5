"""The transformer layers of simpleKT and SAINT+."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from ackrec.tracing.models.layers import Dropout, feed_forward, join_heads, split_heads


def sinusoids(places: Tensor, dim: int) -> Tensor:
    """The fixed position encoding of Vaswani et al. (2017), as (..., dim)."""
    column = torch.arange(dim, device=places.device)
    angles = places[..., None] * 10_000.0 ** (-2 * (column // 2) / dim)
    return torch.where(column % 2 == 0, angles.sin(), angles.cos())


class Attention(nn.Module):
    """Multi-head attention, added to its queries and normalised."""

    def __init__(self, dim: int, heads: int, dropout: float, shares_key: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.query = None if shares_key else nn.Linear(dim, dim)
        self.key, self.value, self.attended = (nn.Linear(dim, dim) for _ in range(3))
        self.dropout, self.norm = Dropout(dropout), nn.LayerNorm(dim)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
        """`visible` is (windows, queries, keys). A query that may see no key finds zero."""
        sees_any = visible.any(dim=-1, keepdim=True)
        projected = (self.query or self.key)(queries), self.key(keys), self.value(values)
        query, key, value = (split_heads(part, self.heads) for part in projected)
        found = scaled_dot_product_attention(query, key, value, (visible | ~sees_any)[:, None])
        return self.norm(queries + self.dropout(self.attended(join_heads(found) * sees_any)))


class FeedForward(nn.Module):
    """Two linear layers, added to their input and normalised."""

    def __init__(self, dim: int, width: int, dropout: float) -> None:
        super().__init__()
        self.layers = feed_forward([dim, width, dim], dropout)
        self.dropout, self.norm = Dropout(dropout), nn.LayerNorm(dim)

    def forward(self, state: Tensor) -> Tensor:
        return self.norm(state + self.dropout(self.layers(state)))
