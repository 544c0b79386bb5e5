"""The operations of the formulas, on tensors. One that ends in `_` works in place."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

add_product_ = Tensor.addcmul_
broadcast_to = torch.broadcast_to
cat = torch.cat
linear = functional.linear
log1p_ = Tensor.log1p_
relu_ = Tensor.relu_
softplus = functional.softplus
sqrt = torch.sqrt
stack = torch.stack
tanh = torch.tanh


def softmax(values: Tensor) -> Tensor:
    """Over the first axis."""
    return values.softmax(dim=0)


def unit_rows(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors, dim=1)


def pooled(bags: Sequence[Tensor], table: Tensor) -> Tensor:
    """Multiply a sparse matrix, given as columns, row offsets and values, by a dense one.

    On a CPU this is several times as fast as the product of torch's sparse tensors.
    """
    nodes, offsets, weights = bags
    return functional.embedding_bag(nodes, table, offsets, mode="sum", per_sample_weights=weights)
