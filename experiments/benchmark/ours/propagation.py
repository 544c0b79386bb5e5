"""A training step of ackrec-paper, whose metapaths stay factored."""

import torch

import ackrec
from ackrec.recommending.models.paper.losses import squared
from ackrec.recommending.models.paper.model import PaperNet, PaperSettings
from experiments.benchmark.child import Stopwatch

CPU = torch.device("cpu")


def step(stopwatch: Stopwatch) -> dict:
    network = ackrec.build_network("data")
    return timed_step(stopwatch, seeded_net(network), network)


def seeded_net(network: ackrec.Network) -> PaperNet:
    torch.manual_seed(0)
    return PaperNet(network, PaperSettings(), CPU)


def timed_step(stopwatch: Stopwatch, net: PaperNet, network: ackrec.Network) -> dict:
    """The first step fills the caches, and its loss shows that both sides compute the same."""
    error = squared(network.meetings.log1p(), CPU)
    optimizer = torch.optim.Adam(net.parameters(), fused=True)

    def descend() -> float:
        optimizer.zero_grad()
        loss = error(*net()[:2], None)
        loss.backward()
        optimizer.step()
        return loss.item()

    first = stopwatch.once(descend)
    stopwatch.laps.clear()
    stopwatch.repeatedly(descend)
    return {"quality": f"loss {first:.4f}"}
