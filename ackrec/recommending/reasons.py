"""The largest contribution to a score, in words."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ackrec.recommending.models.base import Explanation
from ackrec.wording import Language
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network

_NO_EVIDENCE = "Nothing in your history points to this; it is among the best that remain"
# The reasons that models share, by the name of a score's part. Of a part's templates, the first
# whose fields are all known is shown. {item} is a video or concept in the learner's history, and
# {previous} is that same item, known only if the video offered comes right after it in {course}.
WORDING: dict[str, tuple[str, ...]] = {
    "syllabus": ("Next in {course} after {previous}", "Further on in {course}, after {item}"),
    "next": ("Other learners went on to this after {item}", "Other learners studied this next"),
    "together": (
        "Learners who studied {item} also studied this",
        "Other learners studied this along with what you have studied",
    ),
    "network": ("Close to {item} in the network of concepts, courses and learners",),
    "popularity": ("Popular with other learners",),
    "profile": ("Fits the pattern of what you have studied",),
    "learner-network": ("Suits learners who share your courses, videos and concepts",),
    "concept-network": ("Linked to the kinds of concept that you study",),
    "starter": ("Starter list, as the model has no history for you: by what others began with",),
    "starter-course": (
        "Starter list, as the model has no history for you: part of your course {course}",
        "Starter list, as the model has no history for you: in a course that you enrolled in",
    ),
}
_LONGEST_WAIT = 20  # videos with nothing new, beyond which none counts as next


@dataclass(frozen=True)
class WordedExplanation(Explanation):
    """An explanation from a model that has its own templates for some parts of its scores."""

    wording: Mapping[str, tuple[str, ...]] = field(kw_only=True)


class Reasons:
    """Turns explanations into sentences that name the platform's videos, concepts and courses."""

    def __init__(self, network: Network) -> None:
        names = network.dataset.names
        self._items = np.concatenate([names("video"), names("concept")])
        self._courses = names("course")
        learners = network.popularity
        self._is_popular = learners >= max(np.median(learners), 2)
        self._next = _next_videos(network)

    def words(
        self,
        explanation: Explanation,
        histories: Histories,
        query: np.ndarray,
        concept: np.ndarray,
        video: np.ndarray,
        offered: np.ndarray,
        by_video: bool = False,
        available: np.ndarray | None = None,
        language: Language | None = None,
    ) -> list[str]:
        """Give one reason for each cell of an explanation.

        Args:
            explanation: The parts of each cell's score.
            concept: Each cell's concept.
            video: The video offered for it.
            offered: That video's course, which is named if the explanation has none.
        """
        parts, largest = explanation.parts, explanation.contributions.argmax(axis=1)
        own = explanation.wording if isinstance(explanation, WordedExplanation) else {}
        templates = [own[part] if part in own else WORDING[part] for part in parts]
        # A starter list always says that it is one.
        has_evidence = (explanation.contributions.max(axis=1) > 0) | ("starter" in parts)
        if "popularity" in parts:
            has_evidence &= (largest != parts.index("popularity")) | self._is_popular[concept]
        item = np.full(len(largest), -1) if explanation.item is None else explanation.item
        course = offered
        if explanation.course is not None:
            course = np.where(explanation.course < 0, offered, explanation.course)
        columns = np.where(has_evidence, largest, -1), item, course, video
        cells = list(zip(*(column.tolist() for column in columns), strict=True))
        worded = {cell: self._word(templates, *cell) for cell in set(cells)}
        return [worded[cell] for cell in cells]

    def _word(
        self, templates: list[tuple[str, ...]], part: int, item: int, course: int, video: int
    ) -> str:
        """Fill in the part's first template whose fields are all known. Part -1 has none."""
        known = {}
        if item >= 0:
            known["item"] = self._items[item]
        if course >= 0:
            known["course"] = self._courses[course]
        if self._next.get((course, item)) == video:
            known["previous"] = self._items[item]
        for template in templates[part] if part >= 0 else ():
            with suppress(KeyError):
                return template.format_map(known)
        return _NO_EVIDENCE


def _next_videos(network: Network) -> dict[tuple[int, int], int]:
    """For each (course, video), the next video there that teaches something else."""
    syllabi, carries = network.syllabi, network.relation("V", "K")
    starts, concepts = carries.indptr.tolist(), carries.indices.tolist()
    following: dict[tuple[int, int], int] = {}
    waiting: list[tuple[int, int, set[int]]] = []
    for course, video in zip(syllabi.owner.tolist(), syllabi.item.tolist(), strict=True):
        taught = set(concepts[starts[video] : starts[video + 1]])
        waiting = [entry for entry in waiting[-_LONGEST_WAIT:] if entry[0] == course]
        following |= {(course, earlier): video for _, earlier, its in waiting if taught - its}
        waiting = [*(entry for entry in waiting if taught <= entry[2]), (course, video, taught)]
    return following
