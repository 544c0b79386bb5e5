"""SAINT+ (Shin et al. 2021): an encoder of questions, and a decoder of responses and times."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding

from ackrec.tracing.histories import SHORTEST_GAP, AnswerHistories, Targets
from ackrec.tracing.models.layers import state_after
from ackrec.tracing.models.neural import (
    AnswerBatch,
    HeadSettings,
    ItemSettings,
    NeuralTracer,
    PaddedRows,
    item_embedding,
)
from ackrec.tracing.models.transformer import Attention, FeedForward
from ackrec.tracing.questions import InputSizes, Questions
from ackrec.tracing.windows import padded_length

# Lag 0 is unknown. Lag 1 is under SHORTEST_GAP, and each further one ends at twice the last.
_LAG_EDGES = SHORTEST_GAP * 2.0 ** np.arange(12)
_LONGEST_ELAPSED = 300.0  # seconds


class SAINTPlusSettings(ItemSettings, HeadSettings):
    heads: int = Field(4, ge=1)
    blocks: int = Field(2, ge=1, le=16)
    feed_forward: int = Field(256, ge=1, le=16384)
    dropout: float = Field(0.1, ge=0, lt=1)
    window: int = Field(100, ge=2, le=2048)


class SAINTPlus(NeuralTracer):
    Settings = SAINTPlusSettings

    def __init__(self, settings: SAINTPlusSettings, sizes: InputSizes) -> None:
        super().__init__(settings, sizes)
        dim, places = settings.dim, int(padded_length(np.array(settings.window))) + 1
        self.embedding = item_embedding(settings, sizes)
        self.positions = nn.Parameter(0.02 * torch.randn(places, dim))
        self.response = nn.Parameter(0.1 * torch.randn(2, dim))
        self.lag = nn.Parameter(torch.zeros(len(_LAG_EDGES) + 2, dim))
        self.elapsed = nn.Parameter(torch.zeros(dim))
        self.encoder = nn.ModuleList(_Block(settings, False) for _ in range(settings.blocks))
        self.decoder = nn.ModuleList(_Block(settings, True) for _ in range(settings.blocks))
        self.output = nn.Linear(dim, 1)

    def features(
        self, questions: Questions, histories: AnswerHistories, targets: Targets
    ) -> np.ndarray:
        """Each target's lag, and the time that the answer before it took. Both are 0 if unknown."""
        start = histories.offsets[targets.learner]
        features = np.zeros((len(start), 2), np.float32)
        rows = np.flatnonzero((targets.seen > start) & ~np.isnan(targets.time))
        last = targets.seen[rows] - 1
        gap = targets.time[rows] - histories.time[last]
        features[rows, 0] = 1 + np.searchsorted(_LAG_EDGES, gap, side="right")
        before = np.maximum(histories.seen[last] - 1, start[rows])
        elapsed = histories.time[last] - histories.time[before]
        features[rows, 1] = np.minimum(elapsed / _LONGEST_ELAPSED, 1)
        return features

    def forward(self, batch: AnswerBatch) -> Tensor:
        past, targets = batch.past, batch.targets
        items, responses = self.embedding(batch.questions), embedding(batch.correct, self.response)
        of_past, of_targets = batch.visible(past), batch.visible(targets)
        asked = embedding(past.question, items) + embedding(past.seen, self.positions)
        target = embedding(targets.question, items) + embedding(targets.seen, self.positions)
        for block in self.encoder:
            target = block(target, asked, of_targets)
            asked = target if targets is past else block(asked, asked, of_past)
        # A past row carries the response of the row before it, even one of its own moment. So it
        # cannot stand for a target, which carries the last response that it may see.
        row = torch.arange(asked.shape[1], device=asked.device).expand_as(past.seen)
        answered = self._decoder_input(past, responses, row)
        state = self._decoder_input(targets, responses, targets.seen)
        for block in self.decoder:
            state = block(state, answered, of_targets, (asked, target))
            if block is not self.decoder[-1]:
                answered = block(answered, answered, of_past, (asked, asked))
        return self.output(state).squeeze(-1)

    def _decoder_input(self, rows: PaddedRows, responses: Tensor, after: Tensor) -> Tensor:
        assert rows.features is not None
        lag, elapsed = rows.features.unbind(dim=-1)
        times = embedding(lag.long(), self.lag) + elapsed[..., None] * self.elapsed
        return state_after(responses, after) + times + embedding(rows.seen, self.positions)


class _Block(nn.Module):
    """Self-attention, then in the decoder attention to the encoder, then a feed-forward layer."""

    def __init__(self, settings: SAINTPlusSettings, decodes: bool) -> None:
        super().__init__()
        sizes = settings.dim, settings.heads, settings.dropout
        self.attention = Attention(*sizes)
        self.to_encoder = Attention(*sizes) if decodes else None
        self.feed_forward = FeedForward(settings.dim, settings.feed_forward, settings.dropout)

    def forward(
        self, rows: Tensor, past: Tensor, visible: Tensor, encoded: tuple[Tensor, ...] = ()
    ) -> Tensor:
        """Each row sees itself and the `visible` past. `encoded` is of the past, then of `rows`."""
        itself = torch.eye(rows.shape[1], dtype=torch.bool, device=rows.device)
        visible = torch.cat([visible, itself.expand(len(rows), -1, -1)], dim=-1)
        keys = torch.cat([past, rows], dim=1)
        state = self.attention(rows, keys, keys, visible)
        if self.to_encoder is not None:
            keys = torch.cat(encoded, dim=1)
            # The paper's decoder must find its own question by position. Here it is added.
            state = self.to_encoder(state + encoded[1], keys, keys, visible)
        return self.feed_forward(state)
