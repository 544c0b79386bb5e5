"""A training step of ackrec-paper, factored and on explicit adjacencies with PyG's GCNConv.

    python -m experiments.propagation_speed DATA

Both forms have the same weights, so the script also checks that they give the same loss.
"""

import argparse
import copy
import statistics
import time

import torch
from scipy import sparse
from torch_geometric.nn import GCNConv
from torch_geometric.utils import from_scipy_sparse_matrix

import ackrec
from ackrec.recommending.models.layers import sparse_tensor
from ackrec.recommending.models.paper.losses import squared
from ackrec.recommending.models.paper.model import PaperNet, PaperSettings

CPU = torch.device("cpu")


def explicit(adjacency, dim, layout):
    """GCNConv's propagation alone, with its normalisation cached."""
    looped = adjacency + sparse.eye_array(adjacency.shape[0])
    conv = GCNConv(dim, dim, add_self_loops=False, bias=False, cached=True)
    conv.lin = torch.nn.Identity()
    if layout == "sparse matrix":
        matrix = sparse_tensor(looped, CPU)
        cells = matrix.crow_indices().long(), matrix.col_indices().long(), matrix.values()
        graph = [torch.sparse_csr_tensor(*cells, matrix.shape, check_invariants=False)]
    else:
        edges, weights = from_scipy_sparse_matrix(looped)
        graph = [edges, weights.float()]
    return lambda nodes: conv(nodes, *graph)


def timed_steps(net, error, steps):
    optimizer, seconds, losses = torch.optim.Adam(net.parameters(), fused=True), [], []
    for _ in range(steps + 1):
        started = time.perf_counter()
        optimizer.zero_grad()
        loss = error(*net()[:2], None)
        loss.backward()
        optimizer.step()
        seconds.append(time.perf_counter() - started)
        losses.append(loss.item())
    return statistics.median(seconds[1:]), losses[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--steps", type=int, default=3)
    given = parser.parse_args()

    network, settings = ackrec.build_network(given.data), PaperSettings()
    net, error = PaperNet(network, settings, CPU), squared(network.meetings.log1p(), CPU)
    weights = copy.deepcopy(net.state_dict())
    ours, our_loss = timed_steps(net, error, given.steps)
    print(f"factored: {ours:.3f} s a step, loss {our_loss:.4f}")
    for layout in ("sparse matrix", "edge list"):
        net.load_state_dict(weights)
        for encoder, paths in zip(net.encoders, net.paths.values(), strict=True):
            for gcn, path in zip(encoder.gcns, paths, strict=True):
                gcn.propagate = explicit(ackrec.adjacency(network, path), settings.dim, layout)
        theirs, loss = timed_steps(net, error, given.steps)
        print(f"GCNConv, {layout}: {theirs:.3f} s, {theirs / ours:.0f} times, loss {loss:.4f}")


if __name__ == "__main__":
    main()
