"""The features of questions that a tracing model reads."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy import sparse

from data_pipeline.graph.relations import sparse_from_arrays, sparse_to_arrays
from data_pipeline.graph.timeline import select_runs

# Each field's name in a tracer's file.
_STORED_SPARSE = {"concepts": "concepts", "id_weights": "own", "correlations": "partners"}
_STORED_DENSE = {
    "difficulty": "difficulty",
    "prior_difficulty": "expected",
    "difficulty_error": "doubt",
    "vectors": "vectors",
}


@dataclass(frozen=True)
class Questions:
    """One row per question that can be asked: real, new, or typical of a concept."""

    # (rows, concepts): weights that sum to 1. Columns past the trained ones are new concepts.
    concepts: sparse.csr_array
    # (rows, trained questions): whose learned parameters it uses; empty if nobody answered it.
    id_weights: sparse.csr_array
    correlations: sparse.csr_array  # (rows, trained questions), from `ResidualCorrelations`
    difficulty: np.ndarray  # Rasch, in logits
    prior_difficulty: np.ndarray  # predicted from its concepts and text alone
    difficulty_error: np.ndarray  # the standard error of `difficulty`
    vectors: np.ndarray  # (rows, size) pre-trained; the size is 0 with id embeddings

    def __len__(self) -> int:
        return len(self.difficulty)

    def take(self, rows: np.ndarray) -> "Questions":
        return Questions(*(getattr(self, field.name)[rows] for field in fields(self)))

    def concepts_of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A pair for each concept of each of these questions: its place in `rows`, and concept."""
        cells, counts = select_runs(self.concepts.indptr, rows)
        return np.repeat(np.arange(len(rows)), counts), self.concepts.indices[cells]

    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays to store."""
        arrays = {stored: getattr(self, name) for name, stored in _STORED_DENSE.items()}
        for name, stored in _STORED_SPARSE.items():
            arrays |= sparse_to_arrays(stored, getattr(self, name))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Questions":
        return cls(
            **{name: sparse_from_arrays(stored, arrays) for name, stored in _STORED_SPARSE.items()},
            **{name: arrays[stored] for name, stored in _STORED_DENSE.items()},
        )


def concatenate_questions(parts: Sequence[Questions]) -> Questions:
    """The rows of each part, one part after another."""
    width = max(part.concepts.shape[1] for part in parts)
    concepts = [
        sparse.csr_array((c.data, c.indices, c.indptr), shape=(c.shape[0], width))
        for c in (part.concepts for part in parts)
    ]
    return Questions(
        sparse.vstack(concepts, format="csr"),
        sparse.vstack([part.id_weights for part in parts], format="csr"),
        sparse.vstack([part.correlations for part in parts], format="csr"),
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in _STORED_DENSE},
    )


@dataclass(frozen=True)
class InputSizes:
    """What fixes the shapes of a model's parameters."""

    question_answers: np.ndarray  # training answers to each question
    concept_answers: np.ndarray  # and to each concept; the last column is "no concept"
    vector_size: int
    has_views: bool = False  # in training
