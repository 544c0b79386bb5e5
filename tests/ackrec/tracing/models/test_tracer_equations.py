"""The fast forms against the equations, written out one step at a time."""

import itertools
import math

import numpy as np
import pytest
import torch

from ackrec.tracing.models.akt import monotonic_attention
from ackrec.tracing.models.bkt import GUESS, LEARN, PRIOR, SLIP, expected_counts
from ackrec.tracing.models.dkvmn import _Writes
from ackrec.tracing.models.layers import Dropout


@pytest.mark.parametrize("sees_itself", [True, False])
def test_monotonic_attention(sees_itself):
    generator = torch.Generator().manual_seed(0)
    key, value = torch.randn(2, 1, 2, 7, 4, generator=generator)
    rate = torch.tensor([0.3, 9.0])[:, None, None]
    own = value if sees_itself else None
    found = monotonic_attention(key, key, value, torch.arange(7)[None], rate, own)
    for head, t in itertools.product(range(2), range(7)):
        end = t + sees_itself
        scores = key[0, head, :end] @ key[0, head, t] / 2
        gamma = scores.softmax(0)
        distance = torch.tensor(
            [math.sqrt((t - tau) * gamma[tau + 1 :].sum()) for tau in range(end)]
        )
        weights = (scores * (-rate[head, 0] * distance).exp().clamp(min=1e-5)).softmax(0)
        torch.testing.assert_close(
            found[0, head, t], weights @ value[0, head, :end], atol=1e-4, rtol=0
        )


def test_memory_writes_and_their_gradients():
    generator = torch.Generator().manual_seed(0)
    shapes = [(3, 4), (2, 5, 3), (2, 5, 4), (2, 5, 4)]
    inputs = [torch.rand(s, generator=generator).double().requires_grad_() for s in shapes]
    memory, weights, erase, add = inputs
    for t in range(5):
        w = weights[:, t, :, None]
        memory = memory * (1 - w * erase[:, t, None]) + w * add[:, t, None]
    torch.testing.assert_close(_Writes.apply(*inputs)[:, -1], memory)
    assert torch.autograd.gradcheck(_Writes.apply, inputs)


def test_bkt_counts_match_a_sum_over_every_hidden_path():
    prior, learn, guess, slip = parameters = (0.3, 0.2, 0.25, 0.1)
    correct = np.array([0, 1, 0, 1, 1], np.int8)
    paths = np.arange(5) >= np.arange(6)[:, None]  # known from step 0, 1, … or never
    before = np.array([prior, *((1 - prior) * (1 - learn) ** np.arange(5) * [*[learn] * 4, 1])])
    right = np.where(paths, 1 - slip, guess)
    joint = before * np.where(correct, right, 1 - right).prod(axis=1)
    known = joint @ paths / joint.sum()
    events, chances, loss = expected_counts(
        np.array([parameters]), np.array([0, 5]), np.array([0]), correct
    )
    assert loss == pytest.approx(-np.log(joint.sum()))
    expected = {
        PRIOR: known[0],
        LEARN: (known[-1] - known[0]) / (1 - known[:-1]).sum(),
        GUESS: (1 - known) @ correct / (1 - known).sum(),
        SLIP: known @ (1 - correct) / known.sum(),
    }
    assert dict(enumerate((events / chances)[0])) == pytest.approx(expected)


def test_dropout_drops_its_share_and_keeps_the_mean():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        dropped = Dropout(0.2)(torch.ones(100_001))
    assert (dropped == 0).float().mean() == pytest.approx(0.2, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
