"""simpleKT (Liu et al. 2023): question-specific embeddings and plain dot-product attention."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding

from ackrec.tracing.models.layers import EmbeddingBag, QuestionEmbedding, feed_forward
from ackrec.tracing.models.neural import AnswerBatch, HeadSettings, NeuralTracer
from ackrec.tracing.models.transformer import Attention, FeedForward, sinusoids
from ackrec.tracing.questions import InputSizes

# Embeddings start with a spread of 0.1, which positions of full size would drown.
_EMBEDDING_GAIN = 10.0


class SimpleKTSettings(HeadSettings):
    dim: int = Field(128, ge=1, le=4096)
    heads: int = Field(4, ge=1)
    blocks: int = Field(2, ge=1, le=16)
    feed_forward: int = Field(256, ge=1, le=16384)
    head: int = Field(256, ge=1, le=16384)
    dropout: float = Field(0.1, ge=0, lt=1)
    patience: int = Field(2, ge=1)


class SimpleKT(NeuralTracer):
    Settings = SimpleKTSettings

    def __init__(self, settings: SimpleKTSettings, sizes: InputSizes) -> None:
        super().__init__(settings, sizes)
        dim, dropout, answered = settings.dim, settings.dropout, sizes.question_answers > 0
        self.embedding = QuestionEmbedding(sizes, dim, True, answered & False)  # z
        self.variation = EmbeddingBag(sizes.concept_answers > 0, dim, scale=1.0)  # v
        self.difficulty = EmbeddingBag(answered, dim, scale=0.0)  # m
        self.response = nn.Parameter(torch.randn(2, dim))  # r
        blocks = range(settings.blocks)
        self.attention = nn.ModuleList(
            Attention(dim, settings.heads, dropout, shares_key=True) for _ in blocks
        )
        self.feed_forward = nn.ModuleList(
            FeedForward(dim, settings.feed_forward, dropout) for _ in blocks
        )
        self.output = feed_forward([2 * dim, settings.head, settings.head, 1], dropout)

    def forward(self, batch: AnswerBatch) -> Tensor:
        past, targets, questions = batch.past, batch.targets, batch.questions
        concepts = _EMBEDDING_GAIN * self.embedding(questions)
        variation = self.difficulty(questions.id_weights) * self.variation(questions.concepts)
        items = concepts + variation
        # The answers of one moment share a position.
        positions = sinusoids(past.seen, self.settings.dim)
        y = embedding(past.question, concepts) + embedding(batch.correct, self.response) + positions
        x = embedding(past.question, items) + positions
        asked = embedding(targets.question, items)
        state = asked + sinusoids(targets.seen, self.settings.dim)
        for attention, feed in zip(self.attention, self.feed_forward, strict=True):
            state = feed(attention(state, x, y, batch.visible(targets)))
            if targets is past:
                x = state
            elif attention is not self.attention[-1]:
                x = feed(attention(x, x, y, batch.visible(past)))
        return self.output(torch.cat([state, asked], dim=-1)).squeeze(-1)
