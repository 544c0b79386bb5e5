"""Encoding questions as features: what is estimated about them before a model is trained."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.queries import platform_positions
from ackrec.tracing.bloom import LEVELS, question_levels
from ackrec.tracing.correlations import ResidualCorrelations
from ackrec.tracing.difficulty import FirstAttempts, fit_rasch, predicted_difficulty
from ackrec.tracing.histories import AnswerHistories
from ackrec.tracing.models.base import QuestionEmbeddingSettings
from ackrec.tracing.questions import InputSizes, Questions, concatenate_questions
from ackrec.tracing.text_encoder import TextEncoder
from data_pipeline.graph.relations import canonical, row_means
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.question_text import plain_texts

# How far, in logits, a concept or a Bloom level is expected to move difficulty.
_CONCEPT_SCALE, _LEVEL_SCALE = 0.4, 0.1
# Beside Rasch difficulty, in a content vector.
_TEXT_SCALE = 0.03
_PERCENTILES = np.linspace(2, 98, 49)
# A typical question is the mean of at most this many of its concept's most answered questions.
_MOST_QUESTIONS_AVERAGED = 64
FOLDS = 8  # of training learners, for estimates that leave one out
# Each field's name in a tracer's file.
_STORED_TEXT_ENCODER = {
    "vocabulary": "wording.vocabulary",
    "text_model": "wording.text_model",
    "idf": "wording.rarity",
    "word_vectors": "wording.word_vectors",
    "centre": "wording.centre",
    "axes": "wording.axes",
}
_STORED_FIELDS = ("embedding", "answers", "weights", "spread", "percentiles")


@dataclass(frozen=True)
class QuestionAttributes:
    """Questions as the tables describe them."""

    concepts: sparse.csr_array
    predictors: sparse.csr_array
    content: np.ndarray  # the text vector and the Bloom level


@dataclass(frozen=True)
class QuestionEncoder:
    """The features of the trained questions, and what it takes to encode new ones alike.

    `questions` has a row for each trained question, then a typical one for each concept.
    """

    embedding: str
    text_encoder: TextEncoder
    questions: Questions
    answers: np.ndarray  # training answers to each trained question
    weights: np.ndarray  # of the predictors, in prior difficulty
    spread: np.ndarray  # the standard deviation of difficulty about its prior
    percentiles: np.ndarray  # of difficulty

    @property
    def input_sizes(self) -> InputSizes:
        concept_answers = self.answers @ self.questions.concepts[: len(self.answers)].sign()
        return InputSizes(self.answers, concept_answers, self.questions.vectors.shape[1])

    def typical(self, concepts: np.ndarray) -> np.ndarray:
        """The rows of these concepts' typical questions."""
        return len(self.answers) + concepts

    def with_difficulty(
        self, questions: Questions, difficulty: np.ndarray, error: np.ndarray
    ) -> Questions:
        """The same questions with another estimate of their difficulty."""
        vectors = questions.vectors
        if self.embedding == "content":
            rank = np.interp(difficulty, self.percentiles, np.linspace(-1, 1, len(_PERCENTILES)))
            vectors = np.column_stack([vectors[:, :-1], rank]).astype(np.float32)
        return replace(questions, difficulty=difficulty, difficulty_error=error, vectors=vectors)

    def encode_new(
        self, attributes: QuestionAttributes, prior: np.ndarray | None = None
    ) -> Questions:
        """Questions known by their concepts and text alone."""
        if prior is None:
            prior = predicted_difficulty(attributes.predictors, self.weights)
        count, stored = len(prior), len(self.answers)
        vectors = np.zeros((count, 0), np.float32)
        if self.embedding == "content":
            vectors = np.column_stack([attributes.content, prior])
        elif self.embedding == "graph":
            of_concepts = self.questions.vectors[stored:]
            vectors = attributes.concepts[:, : len(of_concepts)] @ of_concepts
        none = sparse.csr_array((count, stored), dtype=np.float32)
        error = np.full(count, self.spread)
        unranked = Questions(attributes.concepts, none, none, prior, prior, error, vectors)
        return self.with_difficulty(unranked, prior, error)

    def with_new_questions(self, dataset: Dataset, stored: Dataset) -> tuple[Questions, np.ndarray]:
        """The questions with those that are new in `dataset`, and the row of each of its ids."""
        rows = platform_positions(stored.ids["question"], dataset.ids["question"], "question")
        new = np.flatnonzero(rows < 0)
        if not len(new):
            return self.questions, rows
        rows[new] = len(self.questions) + np.arange(len(new))
        attributes = _attributes(dataset, new, stored.ids["concept"], self.text_encoder)
        return concatenate_questions([self.questions, self.encode_new(attributes)]), rows

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Its JSON details and its arrays."""
        parts = {name: getattr(self, name) for name in _STORED_FIELDS}
        for name, stored in _STORED_TEXT_ENCODER.items():
            parts[stored] = getattr(self.text_encoder, name)
        arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
        details = {name: part for name, part in parts.items() if isinstance(part, str | list)}
        return details, arrays | self.questions.arrays()

    @classmethod
    def restored(cls, parts: dict[str, Any]) -> "QuestionEncoder":
        text_fields = {name: parts[stored] for name, stored in _STORED_TEXT_ENCODER.items()}
        return cls(
            text_encoder=TextEncoder(**text_fields),
            questions=Questions.from_arrays(parts),
            **{name: parts[name] for name in _STORED_FIELDS},
        )


def _attributes(
    dataset: Dataset, rows: np.ndarray, known: pd.Index, text_encoder: TextEncoder
) -> QuestionAttributes:
    """Concept columns are those `known`, then one for questions that have none, then new ones."""
    links = dataset.counts("question_concepts")[rows].tocoo()
    column = known.get_indexer(dataset.ids["concept"])
    is_new = column < 0
    column[is_new] = len(known) + 1 + np.arange(is_new.sum())
    unlinked = np.setdiff1d(np.arange(len(rows)), links.row)
    cells = (
        np.append(links.row, unlinked),
        np.append(column[links.col], np.full(len(unlinked), len(known))),
    )
    shape = len(rows), len(known) + 1 + is_new.sum()
    concepts = row_means(sparse.csr_array((np.ones(len(cells[0])), cells), shape=shape))
    texts = plain_texts(dataset.texts("question", "text")[rows])
    # The extra row is for a question with neither a level nor text.
    levels = np.eye(len(LEVELS) + 1)[question_levels(dataset, rows, texts), :-1]
    of_text, vectors = text_encoder.transform(texts)
    predictors = [
        _CONCEPT_SCALE * concepts[:, : len(known) + 1].sqrt(),
        sparse.csr_array(_LEVEL_SCALE * levels),
        of_text,
    ]
    content = _TEXT_SCALE * np.hstack([vectors, levels])
    return QuestionAttributes(concepts, sparse.hstack(predictors, format="csr"), content)


def fit_attributes(
    dataset: Dataset, settings: QuestionEmbeddingSettings, seed: int
) -> tuple[TextEncoder, QuestionAttributes]:
    """Fit the text encoder and read the questions' attributes, which needs no answers."""
    texts = plain_texts(dataset.texts("question", "text"))
    background = dataset.texts("concept", "name") + " " + dataset.texts("concept", "description")
    dim = settings.text_dim if settings.embedding == "content" or settings.text_model else 0
    text_encoder = TextEncoder.fit(texts, list(background), settings.text_model, dim, seed)
    every = np.arange(len(texts))
    return text_encoder, _attributes(dataset, every, dataset.ids["concept"], text_encoder)


def fit_encoder(
    text_encoder: TextEncoder,
    attributes: QuestionAttributes,
    training: AnswerHistories,
    fold: np.ndarray,
    embedding: str,
    with_features: bool,
    seed: int,
) -> tuple[QuestionEncoder, list[Questions]]:
    """Fit the encoder, and estimate its questions out of fold.

    Returns the encoder, and `FOLDS + 1` versions of the trained questions: estimated without each
    fold of learners, and last as if they were new. Correlations are estimated only `with_features`,
    and difficulty only for that or for a pre-trained vector.
    """
    count, none = attributes.concepts.shape[0], np.zeros(0, int)
    needs_difficulty = with_features or embedding != "id"
    attempts = FirstAttempts.of(training if needs_difficulty else training.select(none), count)
    rasch = fit_rasch(attempts, len(training.lengths), attributes.predictors, seed)
    answers = np.bincount(training.question, minlength=count)
    answered = answers > 0
    vectors = np.zeros((count, 0), np.float32)
    typical_weights = _typical_weights(attributes.concepts, answers)
    if embedding == "content":
        vectors = np.column_stack([attributes.content, rasch.difficulty])
    elif embedding == "graph":
        from ackrec.tracing import pebg

        vectors = np.zeros((count, pebg.DIM), np.float32)
        numeric = np.column_stack([rasch.prior, attributes.content[:, -len(LEVELS) :]])
        vectors[answered] = pebg.graph_vectors(
            attributes.concepts[answered], rasch.difficulty[answered], numeric[answered], seed
        )
        vectors[~answered] = attributes.concepts[~answered] @ (typical_weights @ vectors)
    correlations = ResidualCorrelations(
        attempts if with_features else attempts.take(none), rasch, fold
    )
    id_weights = canonical(sparse.diags_array(answered.astype(float)))
    real = Questions(
        attributes.concepts,
        id_weights,
        correlations.weights(),
        rasch.difficulty,
        rasch.prior,
        rasch.difficulty_error,
        vectors,
    )
    percentiles = np.percentile(rasch.difficulty[answered], _PERCENTILES)
    encoder = QuestionEncoder(
        embedding, text_encoder, real, answers, rasch.weights, np.array(rasch.spread), percentiles
    )
    real = encoder.with_difficulty(real, rasch.difficulty, rasch.difficulty_error)
    typical = Questions(
        sparse.eye_array(typical_weights.shape[0], format="csr", dtype=np.float32),
        *(typical_weights @ getattr(real, field.name) for field in fields(Questions)[1:]),
    )
    encoder, versions = replace(encoder, questions=concatenate_questions([real, typical])), []
    for without in range(FOLDS):
        others = attempts.take(fold[attempts.learner] != without)
        version = encoder.with_difficulty(real, *rasch.refit_difficulty(others))
        versions.append(replace(version, correlations=correlations.weights(without)))
    return encoder, [*versions, encoder.encode_new(attributes, rasch.prior)]


def _typical_weights(concepts: sparse.csr_array, answers: np.ndarray) -> sparse.csr_array:
    """(concepts, questions): what share of a concept's typical question each one is."""
    links = concepts.tocoo()
    order = np.lexsort((-answers[links.row], links.col))
    concept, question = links.col[order], links.row[order]
    kept = np.arange(len(order)) - np.searchsorted(concept, concept) < _MOST_QUESTIONS_AVERAGED
    cells = answers[question[kept]] + 0.01, (concept[kept], question[kept])
    weights = sparse.csr_array(cells, shape=concepts.shape[::-1])
    # Not `row_means`, which would round these fractional counts to float32 before dividing.
    return canonical(sparse.diags_array(1 / weights.sum(axis=1).clip(1e-12)) @ weights)
