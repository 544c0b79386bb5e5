"""Where a video lies in its course, compared with what the learner has watched there."""

from typing import NamedTuple

import numba
import numpy as np

from data_pipeline.graph.network import Network
from data_pipeline.graph.timeline import Timeline, offsets_of, run_starts

# The sentences of the catalogue, by the number that `CourseOrder.place` gives.
PLACES = ("next", "resume", "furthest", "further_on", "skipped")
NEXT, RESUME, _FURTHEST, _FURTHER_ON, SKIPPED = range(len(PLACES))


class _Slots(NamedTuple):
    """The syllabi end to end. A slot is one video's place in one course."""

    video: np.ndarray  # (slots,)
    course: np.ndarray  # (slots,)
    position: np.ndarray  # (slots,) the first slot with the same course and position
    item_offsets: np.ndarray  # (items + 1,) into `of_items`
    of_items: np.ndarray  # (slots,)
    is_nameable: np.ndarray  # (items,)
    courses: int


class CourseOrder:
    """Places videos in the syllabi. Of two videos with one position, neither follows the other."""

    def __init__(self, network: Network, is_nameable: np.ndarray) -> None:
        syllabi = network.syllabi
        self._slots = _Slots(
            syllabi.item,
            syllabi.owner,
            run_starts(syllabi.owner, syllabi.time),
            offsets_of(np.bincount(syllabi.item, minlength=network.items)),
            np.argsort(syllabi.item, kind="stable"),
            is_nameable,
            network.courses,
        )

    def place(
        self,
        activity: Timeline,
        query: np.ndarray,
        video: np.ndarray,
        course: np.ndarray,
        available: np.ndarray | None,
    ) -> np.ndarray:
        """(2, cells): which of `PLACES` holds, and of which watched video; -1 if none does."""
        if available is None:
            available = np.ones(len(self._slots.video), bool)
        cells = np.column_stack([query, video, course]).astype(np.int64)
        return _places(self._slots, available, activity.offsets, activity.item, cells)


@numba.njit(cache=True, nogil=True)
def _places(
    slots: _Slots, available: np.ndarray, offsets: np.ndarray, items: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    found = np.full((2, len(cells)), -1)
    # These hold for the query whose number stands in `*_by`, so none is ever cleared.
    watched_by, begun_by = np.full(len(slots.is_nameable), -1), np.full(slots.courses, -1)
    stopped, furthest = np.empty(slots.courses, np.int64), np.empty(slots.courses, np.int64)
    last_nameable = np.empty(slots.courses, np.int64)
    in_hand = -1
    for cell in range(len(cells)):
        query, video, course = cells[cell]
        if video < 0 or course < 0:
            continue
        if query != in_hand:
            in_hand = query
            for item in items[offsets[query] : offsets[query + 1]]:
                watched_by[item] = query
                for at in range(slots.item_offsets[item], slots.item_offsets[item + 1]):
                    seen = slots.of_items[at]
                    its = slots.course[seen]
                    if begun_by[its] != query:
                        begun_by[its], furthest[its], last_nameable[its] = query, seen, -1
                    stopped[its], furthest[its] = seen, max(seen, furthest[its])
                    if slots.is_nameable[item]:
                        last_nameable[its] = seen
        if begun_by[course] != query or last_nameable[course] < 0 or watched_by[video] == query:
            continue
        slot = -1
        for at in range(slots.item_offsets[video], slots.item_offsets[video + 1]):
            if slots.course[slots.of_items[at]] == course:
                slot = slots.of_items[at]
                break
        if slot < 0:
            continue

        # From `clear` up to the video, nothing is left to watch.
        last, far, clear = last_nameable[course], furthest[course], slot
        while clear > slots.position[last] and (
            watched_by[slots.video[clear - 1]] == query or not available[clear - 1]
        ):
            clear -= 1
        position = slots.position[slot]
        follows_furthest = clear <= slots.position[far] < position
        if far != last and follows_furthest and slots.is_nameable[slots.video[far]]:
            found[0, cell], found[1, cell] = _FURTHEST, slots.video[far]
            continue
        if clear <= slots.position[last] < position:
            has_left = (
                last == stopped[course] and slots.video[last] != items[offsets[query + 1] - 1]
            )
            found[0, cell] = RESUME if has_left else NEXT
        elif position != slots.position[last]:
            found[0, cell] = _FURTHER_ON if position > slots.position[last] else SKIPPED
        found[1, cell] = slots.video[last]
    return found
