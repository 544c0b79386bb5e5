"""The default tracer: Bayesian filters on Rasch difficulty, corrected by a small network."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding

from ackrec.tracing.histories import Histories, Probes
from ackrec.tracing.models.evidence import FEATURES, LOGIT, gather
from ackrec.tracing.models.layers import (
    Dropout,
    QuestionEmbedding,
    after_each_prefix,
    answered,
    feed_forward,
)
from ackrec.tracing.models.neural import Batch, NeuralSettings, NeuralTracer, well_answered
from ackrec.tracing.questions import Catalogue, Questions


class AckrecKTSettings(NeuralSettings):
    learning_rate: float = Field(0.003, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    heads: int = Field(4, ge=0)


class AckrecKT(NeuralTracer):
    Settings = AckrecKTSettings

    def __init__(self, settings: AckrecKTSettings, catalogue: Catalogue) -> None:
        super().__init__(settings, catalogue)
        dim, ids = settings.dim, well_answered(catalogue)
        self.embedding = QuestionEmbedding(catalogue, dim, True, ids, settings.dropout)
        self.pairs = nn.Linear(dim, 2 * dim)
        self.reading = nn.Linear(FEATURES + 5, dim)
        self.lstm = nn.LSTM(dim, dim, batch_first=True)
        self.asking = nn.Linear(FEATURES, dim)
        self.dropout = Dropout(settings.dropout)
        self.output = feed_forward(
            [3 * dim + 3 * settings.heads, 2 * dim, dim, 1], settings.dropout
        )
        # Untrained, it adds nothing to the filters.
        for parameter in self.output[-1].parameters():
            nn.init.zeros_(parameter)
        if settings.heads:
            self.match = nn.Linear(dim, 16 * settings.heads)
            self.rates = nn.Parameter(torch.linspace(-2, 0.5, settings.heads)[:, None, None])

    def evidence(self, questions: Questions, histories: Histories, probes: Probes) -> np.ndarray:
        return gather(questions, histories, probes)

    def forward(self, batch: Batch) -> Tensor:
        past, asked = batch.past, batch.asked
        assert past.evidence is not None and asked.evidence is not None
        items = self.embedding(batch.questions)
        right = batch.correct[..., None].float()
        surprise = right - past.evidence[..., :1].sigmoid()
        sign = 2 * right - 1
        outcome = torch.cat([sign, 2 * surprise, sign * past.evidence[..., 1:4]], dim=-1)
        read = self.reading(torch.cat([past.evidence, outcome], dim=-1))
        read = read + self.dropout(answered(self.pairs(items), past.question, batch.correct))
        state = self.dropout(after_each_prefix(self.lstm(read)[0], asked.seen))
        probe = self.dropout(embedding(asked.question, items)) + self.asking(asked.evidence)
        parts = [state, probe, state * probe]
        if self.settings.heads:
            from ackrec.tracing.models.layers import join_heads, split_heads

            H = self.settings.heads
            m = self.match(items)
            k = split_heads(embedding(past.question, m), H)
            q = split_heads(embedding(asked.question, m), H)
            apart = (asked.seen[:, None, :, None] - torch.arange(k.shape[2])).float()
            bias = -self.rates.exp() * apart.clamp(min=1).log() + (apart <= 0) * -1e4
            w = (q @ k.mT + bias.to(k.dtype)).sigmoid()
            v = torch.cat([surprise, sign, torch.ones_like(sign)], -1)[:, None]
            f = (w @ v).float()
            n = f[..., 2:]
            parts.append(join_heads(torch.cat([f[..., :2] * 3 / (1 + n), n.log1p()], -1)))
        correction = self.output(torch.cat([p.to(state.dtype) for p in parts], dim=-1))
        return asked.evidence[..., LOGIT] + correction.squeeze(-1)
