"""NAIS (He et al. 2018): learned concept similarities, weighed by attention over the history.

score(u, i) = b_i + Σ_j w_ji p_i·q_j / (Σ_j w_ji)^β over the concepts j that u met, where
w_ji = exp(h·ReLU(W(p_i ⊙ q_j) + c)). Since w depends on the pair alone, it is worked out once
per pair and not once per learner, and both sums are sparse products.
"""

from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ackrec.recommending.models.base import Explain, Explanation, Lesson
from ackrec.recommending.models.layers import SparseProduct
from ackrec.recommending.models.neighbours import leading_sources
from ackrec.recommending.models.neural import NeuralModel
from ackrec.training.loop import device_of, seeded
from ackrec.training.run import TrainingSettings
from data_pipeline.histories import Histories
from data_pipeline.memory import require_memory

_SPREAD = 0.05
_MOST_CELLS = 16_000_000  # in a batch
_BYTES_PER_PAIR = 24  # two float32 tables, for the trial and the full fit, and one being replaced
_LARGEST_LOGIT = 15.0
_LEAST_WEIGHT = 1e-9


class PairNet(nn.Module):
    def __init__(self, concepts: int, dim: int, hidden: int) -> None:
        super().__init__()
        self.targets = nn.Parameter(torch.randn(concepts, dim) * _SPREAD)  # p
        self.sources = nn.Parameter(torch.randn(concepts, dim) * _SPREAD)  # q
        self.bias = nn.Parameter(torch.zeros(concepts))
        self.project = nn.Linear(dim, hidden)
        self.query = nn.Parameter(torch.ones(hidden) / hidden)  # h

    def forward(self, target: Tensor) -> tuple[Tensor, Tensor]:
        """(concepts, targets) weights w, and w times the similarity. None attends to itself."""
        targets = self.targets.index_select(0, target)
        # W(p ⊙ q) = (W ⊙ p) q, which spares a (concepts, targets, dim) tensor.
        mixed = (self.project.weight[:, None] * targets).flatten(0, 1)
        offsets = self.project.bias.repeat_interleave(len(target))[:, None]
        hidden = torch.addmm(offsets, mixed, self.sources.T).relu_()
        logits = (self.query @ hidden.view(len(self.query), -1)).view(len(target), -1)
        weights = logits.clamp(-_LARGEST_LOGIT, _LARGEST_LOGIT).exp().scatter(1, target[:, None], 0)
        return weights.T, (weights * (targets @ self.sources.T)).T


class Nais(NeuralModel):
    class Settings(TrainingSettings):
        dim: int = Field(64, ge=1, le=1024)
        hidden: int = Field(8, ge=1, le=1024)
        beta: float = Field(0.8, ge=0, le=1)  # 1 is a softmax; less favours long histories
        loss: Literal["log", "softmax"] = "softmax"
        batches: int = Field(8, ge=1)  # per epoch; more if they would not fit in memory
        learning_rate: float = Field(0.03, gt=0)
        weight_decay: float = Field(0.1, ge=0)
        validate_every: int = Field(2, ge=1)
        patience: int = Field(4, ge=1)
        averaging: float = Field(0.9, ge=0, lt=1)

    search_space: ClassVar[dict[str, list[Any]]] = {
        "loss": ["log", "softmax"],
        "beta": [0.3, 0.5, 0.8, 1.0],
        "weight_decay": [0.0, 0.1, 0.5],
        "dim": [32, 64, 128],
        "learning_rate": [0.01, 0.03],
    }

    def check(self) -> None:
        concepts = self.network.concepts
        require_memory(
            concepts**2 * _BYTES_PER_PAIR, f"nais on {concepts:,} concepts", "Use another model."
        )

    def fit(self, lesson: Lesson) -> None:
        network, chosen, device = self.network, self.settings, device_of(self.run)
        with seeded(self.run.seed):
            net = PairNet(network.concepts, chosen.dim, chosen.hidden).to(device)
        over_history = SparseProduct([network.relation("U", "K")], device)
        per_target = max(network.learners, network.concepts * chosen.hidden)
        # The softmax is over a batch's targets, so it needs several.
        size = max(min(network.concepts // chosen.batches + 1, _MOST_CELLS // per_target), 16)

        def batches(rng: np.random.Generator) -> list[np.ndarray]:
            return np.array_split(rng.permutation(network.concepts), -(-network.concepts // size))

        def loss(concepts: np.ndarray) -> Tensor:
            target = torch.from_numpy(concepts).to(device)
            total, summed = map(over_history, net(target))  # each (learners, targets)
            scale = (total.clamp(min=_LEAST_WEIGHT).log() * -chosen.beta).exp()
            logits = summed * scale + net.bias.index_select(0, target)
            met = torch.from_numpy(network.relation("K", "U")[concepts].T.toarray("C")).to(device)
            if chosen.loss == "log":
                return nn.functional.binary_cross_entropy_with_logits(logits, met)
            return -(logits.log_softmax(dim=1) * met).sum() / met.sum().clamp(min=1)

        def keep() -> None:
            weights, votes = np.empty((2, network.concepts, network.concepts), np.float32)
            for start in range(0, network.concepts, size):
                target = torch.arange(network.concepts, device=device)[start : start + size]
                for table, block in zip((weights, votes), net(target), strict=True):
                    table[:, start : start + size] = block.cpu().numpy()
            bias = net.bias.detach().cpu().numpy().copy()
            self.learned = {"weights": weights, "votes": votes, "bias": bias}

        self.fit_module(net, batches, loss, lesson, keep)

    def score(self, histories: Histories) -> np.ndarray:
        return self.explained(histories)[0]

    def explained(self, histories: Histories) -> tuple[np.ndarray, Explain]:
        met, votes, bias = self.network.met(histories), self.learned["votes"], self.learned["bias"]
        total = np.maximum(met @ self.learned["weights"], _LEAST_WEIGHT)
        voted = (met @ votes) / total**self.settings.beta

        def explain(query: np.ndarray, concept: np.ndarray) -> Explanation:
            source = leading_sources(met, votes, query, concept)
            return Explanation(
                ("together", "popularity"),
                np.column_stack([voted[query, concept], bias[concept]]),
                item=np.where(source < 0, -1, source + self.network.videos),
            )

        return voted + bias, explain
