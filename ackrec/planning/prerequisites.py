"""Which concepts need which, and which of them form cycles."""

import networkx as nx
import numpy as np

from ackrec.planning.ordering import ConceptLists
from data_pipeline.base.messages import counted, first_few
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.timeline import offsets_of


class Prerequisites:
    """`graph` has an edge from each prerequisite to the concept that needs it."""

    def __init__(self, network: Network) -> None:
        pairs = network.dataset.counts("prerequisites")
        before, after = row_of(pairs), pairs.indices
        self.graph = nx.DiGraph(zip(before.tolist(), after.tolist(), strict=True))
        self.cycles = sorted(
            sorted(members)
            for members in nx.strongly_connected_components(self.graph)
            if len(members) > 1 or self.graph.has_edge(min(members), min(members))
        )
        group = np.arange(network.concepts)
        for cycle in self.cycles:
            group[cycle] = cycle[0]
        # A concept's prerequisites go in the order in which the syllabi first teach them, and
        # those that share its cycle go last.
        carries = network.item_concepts
        taught = np.full(network.concepts, np.iinfo(np.int64).max)
        np.minimum.at(taught, carries.indices, network.tie_order[row_of(carries)])
        before, after = before[before != after], after[before != after]
        offsets = offsets_of(np.bincount(after, minlength=network.concepts))
        order = np.lexsort((before, taught[before], group[before] == group[after], after))
        self.lists = ConceptLists(offsets, before[order])

    def longest_route(self, goal: int) -> int:
        """How many steps lead to the goal, for a learner who knows nothing."""
        return 1 + (len(nx.ancestors(self.graph, goal)) if goal in self.graph else 0)

    def cycle_note(self, names: np.ndarray) -> str:
        """The warning that names the cycles."""
        groups = (f"[{first_few(names[group], 4)}]" for group in self.cycles)
        return (
            f"The prerequisites hold {counted(len(self.cycles), 'cycle')} of concepts that need "
            f"each other: {first_few(groups)}. Inside a cycle a concept may come before its "
            "prerequisite. To settle the order, remove the wrong rows from prerequisites."
        )
