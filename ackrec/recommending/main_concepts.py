"""The concept that a row names for a video."""

import numpy as np
from scipy import sparse

from data_pipeline.graph.network import Network
from data_pipeline.graph.timeline import offsets_of, opens_run, select_runs


def main_concepts(
    network: Network,
    query: np.ndarray,
    video: np.ndarray,
    met: sparse.csr_array,
    excluded: np.ndarray,
) -> np.ndarray:
    """The concept that each video brings to its query, or -1 if it has none.

    It prefers one that the learner has not met, then one that the video's title names, and then
    the first in `video_concepts`. It is never one of the `excluded`.
    """
    offsets, concepts = network.once("main concepts first", lambda: _main_first(network))
    pairs, lengths = select_runs(offsets, video)
    cell, concept = np.repeat(np.arange(len(video)), lengths), concepts[pairs]
    is_allowed = ~np.isin(concept, excluded)
    cell, concept = cell[is_allowed], concept[is_allowed]
    order = np.lexsort((has_cells(met, query[cell], concept), cell))
    first, main = order[opens_run(cell)], np.full(len(video), -1)
    main[cell[first]] = concept[first]
    return main


def has_cells(matrix: sparse.csr_array, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Whether each (row, column) is above zero."""
    return matrix[row, column] > 0 if len(row) else np.zeros(0, bool)


def _main_first(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Each video's concepts, as offsets and indices."""
    dataset = network.dataset
    video = dataset.indices("video_concepts", "video_id")
    concept = dataset.indices("video_concepts", "concept_id")
    titles, names = dataset.texts("video", "name")[video], dataset.texts("concept", "name")[concept]
    is_unnamed = [
        len(name) < 2 or name.casefold() not in title.casefold()
        for name, title in zip(names, titles, strict=True)
    ]
    offsets = offsets_of(np.bincount(video, minlength=network.videos))
    return offsets, concept[np.lexsort((np.array(is_unnamed, bool), video))]
