"""The default model's graph inputs: the nodes near a history, and propagated features."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
from scipy import sparse

from ackrec.recommending.models.default.candidates import dated_enrollments
from ackrec.recommending.models.graph_settings import GraphSettings
from data_pipeline.graph import features
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.metapaths import degrees, lacking, untyped
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import canonical, row_means, top_per_row
from data_pipeline.graph.targets import CONCEPTS, Target

FEATURES = 64
_NODES_PER_HOP = 32
_ROWS_READ = 50
# How an item's weight falls per moment, for the factors' bag and for the others.
_SHORT_DECAY, LONG_DECAY = 0.4, 0.8
# The first two bags of a history; each learner metapath adds one.
FACTOR_BAG, CONCEPT_BAG, METAPATH_BAGS = 0, 1, 2


class HistoryBags:
    """A history as weighted bags of nodes: its items, its concepts, and each metapath's middle."""

    def __init__(
        self, network: Network, metapaths: Sequence[str], target: Target = CONCEPTS
    ) -> None:
        """The bag of concepts holds the `target`'s columns."""
        self.network = network
        # The rows of `_bags` are items with the short decay, items with the long, and courses.
        none = sparse.csr_array((network.courses, network.items))
        items = sparse.eye_array(network.items)
        columns = target.item_columns(network)
        concepts = sparse.vstack([row_means(columns), none @ columns])
        long = [concepts, *(middle_nodes(network, metapath) for metapath in metapaths)]
        self.widths = [network.items, *(bag.shape[1] for bag in long)]
        self._bags = canonical(sparse.block_diag([items, sparse.hstack(long)]))
        self._starts = np.cumsum([0, *self.widths])

    def __call__(self, histories: Histories, watched: np.ndarray) -> sparse.csr_array:
        """The (queries, nodes of all bags) weights. Only `watched` items have trained factors."""
        network, activity = self.network, histories.activity
        enrolled = dated_enrollments(network, histories)
        is_read = activity.offsets[1:][activity.owner] - np.arange(len(activity.item)) <= _ROWS_READ
        owner, item, age = activity.owner[is_read], activity.item[is_read], activity.age[is_read]

        def normalised(weights: np.ndarray, owners: np.ndarray) -> np.ndarray:
            return weights / np.sqrt(np.bincount(owners, weights)[owners])

        weights = [
            normalised(_SHORT_DECAY**age, owner) * (age < 5) * watched[item],
            normalised(LONG_DECAY**age, owner) / 2,
            normalised(LONG_DECAY**enrolled.age, enrolled.owner) / 2,
        ]
        rows = np.concatenate([owner, owner, enrolled.owner])
        columns = np.concatenate([item, item + network.items, enrolled.item + 2 * network.items])
        cells = np.concatenate(weights).astype(np.float32), (rows, columns)
        bags = sparse.csr_array(cells, shape=(len(histories), self._bags.shape[0])) @ self._bags
        bags.sort_indices()
        return bags

    def split(self, bags: sparse.csr_array) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each bag's nodes, offsets and weights, as `embedding_bag` takes them."""
        bag = np.searchsorted(self._starts, bags.indices, side="right") - 1
        parts = []
        for number in range(len(self.widths)):
            cells = np.flatnonzero(bag == number)
            nodes = bags.indices[cells].astype(np.int64) - self._starts[number]
            parts.append((nodes, np.searchsorted(cells, bags.indptr[:-1]), bags.data[cells]))
        return parts


def middle_nodes(network: Network, metapath: str) -> sparse.csr_array:
    """(items + courses, nodes): the nodes at the middle of a learner metapath, from each."""
    letters = metapath.split("-")[1 : metapath.count("-") // 2 + 1]
    items = {
        "K": network.item_concepts,
        "V": sparse.eye_array(network.items, network.videos),
        "C": sparse.vstack([network.relation("V", "C"), network.relation("K", "C")]),
    }[letters[0]]
    courses = sparse.eye_array(network.courses, items.shape[1]) * (letters[0] == "C")
    factors = [sparse.vstack([items, courses])]
    factors += [row_means(network.relation(*pair)) for pair in pairwise(letters)]
    return row_means(reduce(lambda a, b: top_per_row(a @ b, _NODES_PER_HOP), factors))


def learner_metapath_lacking(network: Network, metapath: str) -> str | None:
    """Why the model cannot use a learner metapath; None if it can."""
    if "U" in metapath[1:-1]:
        return "it passes through other learners, which only ackrec-paper can do"
    if middle_nodes(network, metapath).nnz and (metapath[2] != "V" or network.dataset.has("views")):
        return None
    return lacking(network, metapath) or "it rests on undated enrollments alone"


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
