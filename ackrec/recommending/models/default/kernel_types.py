"""What the compiled search for candidates reads and writes."""

from typing import NamedTuple

import numpy as np

from data_pipeline.graph.relations import Csr

ABSENT = -1  # for an item, a course, a slot or a source

# What the attention over sources knows of a learner. A move is from one video to the next watched.
# The order is that of a stored model's weights.
LEARNER_FEATURES = np.dtype(
    [
        (name, np.float32)
        for name in (
            "latest_moves_in_order",
            "moves_in_order",
            "moves_back",
            "moves_between_courses",
            "videos_ahead",
            "videos_skipped",
            "course_progress",
            "courses_resumed",
            "history_length",
            "concepts_met",
            "moments_since_new_concept",
            "concepts_per_item",
            "time_of_last_item",
            "time_of_last_five_items",
        )
    ]
)
LEARNER_FEATURE_COUNT = len(LEARNER_FEATURES.names or ())

# Some cells of a matrix, which times `weight` are evidence from a source, an item and a course.
READING = np.dtype(
    [("weight", np.float64)]
    + [(name, np.int32) for name in ("start", "end", "source", "item", "course")],
    align=True,
)


class CatalogueArrays(NamedTuple):
    """The courses and their content. A slot is one place in one syllabus."""

    concepts: int
    items: int
    taught: Csr  # (items + courses, concepts)
    is_ordered: np.ndarray  # (courses,)
    course_offsets: np.ndarray  # (courses + 1,) where each course's slots start
    slot_video: np.ndarray  # (slots,)
    slot_course: np.ndarray  # (slots,)
    item_offsets: np.ndarray  # (items + 1,) where each item's part of `item_slots` starts
    item_slots: np.ndarray  # (slots,)


class SyllabusSources(NamedTuple):
    """For each member of `sources.Syllabus`, the number of the source that uses it, or ABSENT."""

    ahead: int
    furthest: int
    behind: int
    resume: int
    start: int


class SourceArrays(NamedTuple):
    """A model's sources of candidates."""

    tables: Csr  # one below another
    first_row: np.ndarray  # (sources,) of each one's table; ABSENT if it reads the syllabi
    syllabus: SyllabusSources
    decay: np.ndarray  # (sources,)
    is_used: np.ndarray  # (sources,) 1 or 0


class HistoryArrays(NamedTuple):
    """Several learners' histories, end to end."""

    offsets: np.ndarray  # (queries + 1,) into `items` and `ages`
    items: np.ndarray
    ages: np.ndarray  # in moments
    enrollment_offsets: np.ndarray  # (queries + 1,) into `enrolled`
    enrolled: np.ndarray  # courses
    ruled_out: Csr  # (queries, concepts) that are no candidates, besides the met ones


class Readings(NamedTuple):
    """The rows of matrices that some histories lead to, in the order in which they are added."""

    entries: np.ndarray  # of READING, with room to spare
    # (2 queries + 1,): each query has a run from `CatalogueArrays.taught`, then one from the tables
    offsets: np.ndarray


class Accumulator(NamedTuple):
    """Work space for one history: a place for each concept that a source has reached."""

    place_of: np.ndarray  # (concepts,) or a mark for a concept that has no place
    concept_of: np.ndarray  # (places,)
    evidence: np.ndarray  # (sources, places)
    merit: np.ndarray  # (places,)
    best: np.ndarray  # (places,)


class Candidates(NamedTuple):
    """The concepts with the most evidence, for each query. Padding has no shares."""

    concepts: np.ndarray  # (queries, candidates)
    shares: np.ndarray  # (queries, candidates, sources) of each source's total
    totals: np.ndarray  # (queries, sources) of the evidence for all unmet concepts
    learner_features: np.ndarray  # (queries, LEARNER_FEATURE_COUNT)
