"""The concepts' features, and their propagation along metapaths."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from ackrec.recommending.models.graph_settings import GraphSettings
from data_pipeline.graph import features
from data_pipeline.graph.metapaths import degrees, lacking, untyped
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import canonical

FEATURES = 64


def concept_features(network: Network, settings: GraphSettings) -> np.ndarray | None:
    """(concepts, FEATURES) from the catalogue alone; None if it says nothing about concepts."""
    parts = []
    # Vectors learned from the learners' sequences would hold each one's own future.
    if settings.uses_content and (content := features.described_content(network)) is not None:
        parts.append(sparse.csr_array(content))
    if settings.uses_context and (context := features.concept_context(network)).nnz:
        parts.append(context / 2**0.5)
    if not parts:
        return None
    from sklearn.utils.extmath import randomized_svd

    left, sizes, _ = randomized_svd(sparse.hstack(parts, "csr"), FEATURES, random_state=0)
    return _standardised(np.pad(left * sizes**0.5, ((0, 0), (0, FEATURES - len(sizes)))))


def propagated(
    network: Network, met: sparse.csr_array, own: np.ndarray, metapaths: Sequence[str], layers: int
) -> np.ndarray:
    """Propagate the concepts' `own` features along each metapath, for 1 to `layers` hops.

    `met` stands in for the learner-concept relation, so that it can leave learners out. The
    metapath "h" is the catalogue and `met` as one untyped graph.

    Returns:
        (1 + metapaths, concepts, FEATURES): `own`, then each metapath's mean over the hops.
    """
    import torch

    from ackrec.nn import MetapathPropagation

    stacked = [own]
    for metapath in metapaths:
        factors = _factors(network, met, metapath)
        propagate = MetapathPropagation(factors, symmetric=True)
        nodes = torch.from_numpy(np.pad(own, ((factors[0].shape[0] - len(own), 0), (0, 0))))
        total = torch.zeros_like(nodes)
        for _ in range(layers):
            total += (nodes := propagate(nodes))
        is_linked = degrees(factors)[-len(own) :, None] > 0
        stacked.append(_standardised(total[-len(own) :].numpy()) * is_linked)
    return np.stack(stacked)


def _factors(network: Network, met: sparse.csr_array, metapath: str) -> list[sparse.csr_array]:
    if metapath == "h":
        catalogue = untyped(network)[network.learners :, network.learners :]
        others = sparse.csr_array((met.shape[0], catalogue.shape[0] - network.concepts))
        learners = sparse.hstack([others, met])
        return [canonical(sparse.block_array([[None, learners], [learners.T, catalogue]]))]
    with_learners = {("U", "K"): met, ("K", "U"): canonical(met.T)}
    return [
        with_learners[pair] if pair in with_learners else network.relation(*pair)
        for pair in pairwise(metapath.split("-"))
    ]


def concept_metapath_lacking(network: Network, metapath: str) -> str | None:
    """Why a concept metapath cannot be propagated; None if it can."""
    if metapath.count("U") != sum(metapath[at : at + 5] == "K-U-K" for at in range(len(metapath))):
        return "it reaches learners from something other than concepts, as only ackrec-paper can"
    return lacking(network, metapath)


def _standardised(vectors: np.ndarray) -> np.ndarray:
    centred = vectors - vectors.mean(axis=0)
    return (centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-6)).astype(np.float32)
