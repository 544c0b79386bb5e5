"""The largest contribution to a score, in words."""

import numpy as np

from ackrec.recommending.models.base import Explanation
from data_pipeline.network import Network
from data_pipeline.timeline import offsets_of

# For each path: the wording where its source is known, then the wording where it is not.
WORDING: dict[str, tuple[str, ...]] = {
    "syllabus": ("Next in {course} after {item}", "Next in the syllabus"),
    "ahead": ("Further on in {course}, after {item}",),  # the syllabus, beyond its next video
    "furthest": ("Comes after {item}, the furthest you have reached in {course}",),
    "resume": ("Carries on {course}, where you stopped at {item}",),
    "skipped": ("Skipped in {course} before {item}",),
    "course": ("Part of {course}, which you are taking",),
    "next": ("Learners often go on to this right after {item}", "Learners often study this next"),
    "recent": ("Learners often go on to this after {item}",),
    "history": ("Learners who studied {item}, and the rest of what you have, also studied this",),
    "later": ("Learners often reach this soon after {item}",),
    "switch": ("Learners often turn to this in another course after {item}",),
    "together": (
        "Learners who studied {item} also studied this",
        "Often studied with what you have studied",
    ),
    "prerequisite": ("Builds on {item}",),
    "related": ("Related to {item}",),
    "network": ("Close in subject to what you have been studying",),
    "popularity": ("Popular with other learners",),
    "profile": ("Studied by learners like you",),
    "learner-network": ("Suits learners who share your courses, videos and concepts",),
    "concept-network": ("Linked to the kinds of concept that you study",),
    "starter": ("Starter list, as the model has no history for you: many learners begin here",),
    "starter-course": (
        "Starter list, as the model has no history for you: begin {course} with this",
        "Starter list, as the model has no history for you: in a course that you enrolled in",
    ),
}


class Reasons:
    def __init__(self, network: Network) -> None:
        names = network.dataset.names
        self._items = np.concatenate([names("video"), names("concept")])
        self._courses = names("course")
        syllabi = network.syllabi
        teaches = np.diff(network.carries.indptr)[syllabi.item] > 0
        taught, following = syllabi.without(~teaches), offsets_of(teaches)[1:]
        # Each slot with the next video of its course that teaches something.
        has_next = following < taught.offsets[1:][syllabi.owner]
        pairs = syllabi.owner[has_next], syllabi.item[has_next], taught.item[following[has_next]]
        self._adjacent = set(zip(*(part.tolist() for part in pairs), strict=True))

    def words(self, explanation: Explanation, video: np.ndarray, offered: np.ndarray) -> list[str]:
        """One reason per cell, for a `video`. `offered` is its course, named if a path has none."""
        lead = explanation.contributions.argmax(axis=1)
        item = np.full(len(lead), -1) if explanation.item is None else explanation.item
        course = offered
        if explanation.course is not None:
            course = np.where(explanation.course < 0, offered, explanation.course)
        cells = list(
            zip(lead.tolist(), item.tolist(), course.tolist(), video.tolist(), strict=True)
        )
        worded = {cell: self._word(explanation.paths[cell[0]], *cell[1:]) for cell in set(cells)}
        return [worded[cell] for cell in cells]

    def _word(self, path: str, item: int, course: int, video: int) -> str:
        if path == "syllabus" and min(item, course) >= 0:
            path = path if (course, item, video) in self._adjacent else "ahead"
        known = {"item": self._items[item]} if item >= 0 else {}
        known |= {"course": self._courses[course]} if course >= 0 else {}
        for wording in WORDING[path]:
            if all(name in known for name in ("item", "course") if f"{{{name}}}" in wording):
                return wording.format(**known)
        return WORDING["profile"][0]
