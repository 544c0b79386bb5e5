"""The weights of `AckrecNet` as a torch module, with the values that training starts from."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from ackrec.nn import ExtendedFactorisation
from ackrec.nn.attention import metapath_fusion
from ackrec.recommending.models.default.bags import CONCEPT_BAG, FACTOR_BAG, METAPATH_BAGS
from ackrec.recommending.models.default.counts import PRIORS, Priors
from ackrec.recommending.models.default.graph import FEATURES
from ackrec.recommending.models.default.kernel_types import LEARNER_FEATURE_COUNT
from ackrec.recommending.models.default.net import WEIGHT_SCALE
from ackrec.recommending.models.default.settings import AckrecSettings
from ackrec.recommending.models.default.sources import StoredSources

_INITIAL_STD = 0.05
_INITIAL_TRAITS = 0.1


class ConceptEncoder(nn.Module):
    """A GCN layer per metapath over precomputed propagation, with a skip connection."""

    def __init__(self, metapaths: int, settings: AckrecSettings) -> None:
        super().__init__()
        shape = 1 + metapaths, FEATURES, settings.dim
        self.weights = nn.Parameter(torch.randn(shape) * FEATURES**-0.5)
        self.fusion = metapath_fusion(metapaths, settings.dim, concatenate=settings.variant == "c")


class SourceAttention(nn.Module):
    """How much each source counts, for one learner and one concept."""

    def __init__(self, sources: StoredSources, hidden: int) -> None:
        super().__init__()
        self.of_cell = nn.Linear(2 * len(sources) + PRIORS + 1, hidden, bias=False)
        self.of_query = nn.Linear(hidden, hidden)
        self.middle = nn.Linear(hidden, hidden)
        self.gates = nn.Linear(hidden, len(sources))
        initial = torch.tensor([source.initial_weight for source in sources])
        with torch.no_grad():
            self.gates.weight.zero_()
            self.gates.bias.copy_((initial / WEIGHT_SCALE).expm1().log())


class NetWeights(nn.Module):
    """Holds the layers, which `AckrecNet` computes with.

    `widths` is the number of nodes in each bag of a history. The names of the layers are those
    of the arrays in a model file, so they cannot change.
    """

    def __init__(
        self,
        sources: StoredSources,
        widths: Sequence[int],
        concept_metapaths: int,
        settings: AckrecSettings,
    ) -> None:
        super().__init__()
        dim, hidden = settings.dim, settings.hidden
        self.encoder = ConceptEncoder(concept_metapaths, settings)
        self.head = ExtendedFactorisation(widths[CONCEPT_BAG], settings.factors, dim, _INITIAL_STD)
        self.item_factors = nn.Parameter(
            torch.randn(widths[FACTOR_BAG], settings.factors) * _INITIAL_STD
        )
        self.hop_nodes = nn.ParameterList(
            torch.randn(n, dim) * _INITIAL_STD for n in widths[METAPATH_BAGS:]
        )
        self.fusion = metapath_fusion(len(self.hop_nodes), dim, concatenate=settings.variant == "c")
        self.traits = nn.Linear(dim, dim)
        self.habits = nn.ModuleList([nn.Linear(LEARNER_FEATURE_COUNT + len(sources), hidden)])
        self.prior_weights = nn.Linear(hidden, PRIORS)
        self.likeness_weight = nn.Linear(hidden, 1)
        self.path_attention = SourceAttention(sources, hidden)
        with torch.no_grad():
            for layer in (self.traits, self.prior_weights, self.likeness_weight):
                layer.weight.zero_()
                layer.bias.zero_()
            self.prior_weights.bias[Priors._fields.index("learners")] = 0.5
            # At first a concept suits a learner if it resembles what they met.
            self.traits.weight.diagonal().fill_(_INITIAL_TRAITS)

    def node_parameters(self) -> list[nn.Parameter]:
        """The parameters that belong to one node each, and so can memorise."""
        head = self.head
        return [self.item_factors, *self.hop_nodes, head.concept_factors, head.concept_traits]

    @torch.no_grad()
    def scale_network_part(self, factor: float) -> None:
        """Multiply the part `network` by about `factor`, which is above 0 and at most 1."""
        self.traits.weight.mul_(factor)
        self.traits.bias.mul_(factor)
        self.likeness_weight.bias.add_(math.log(factor))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """A copy of every weight, by name."""
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Replace the weights that have these names."""
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        self.load_state_dict(tensors, strict=False)
