"""Finding learners, videos and concepts by what a person types."""

import re
import unicodedata
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from rapidfuzz import fuzz, process

from ackrec.recommending.catalogue import CourseCatalogue

SearchKind = Literal["learner", "video", "concept"]
_MATCHES = 8
_MOST_WORDS = 12
_COMPARED = 64  # characters of the typed text, in the search for a slip
_ALIKE_AS_WHOLE, _ALIKE_IN_PART = 65, 75  # of 100
_ACCENTS = re.compile("[\u0300-\u036f]")


class SearchIndex:
    """A model's ids under the names that its catalogue now has."""

    def __init__(self, catalogue: CourseCatalogue) -> None:
        self._catalogue, self._ids = catalogue, catalogue.network.dataset.ids
        self._folded: dict[SearchKind, pd.Index] = {}

    def search(self, kind: SearchKind, text: str) -> dict[str, Any]:
        """Return the best few `items`, how many `more` there are, and the one that is `meant`.

        One is meant if it alone has the whole text as its id or its name. The items are those that
        hold every word, or else those that are spelt alike.
        """
        text, ids = text.strip(), self._ids[kind]
        names, wanted = self._folded_names(kind), _fold(text)
        is_id, is_name = ids == text, names == wanted
        score = self._holds_words(kind, wanted) + 8 * is_id + 4 * is_name
        score += names.str.contains(wanted, regex=False)
        score += names.str.startswith(wanted)
        if not score.any():
            score = np.asarray(ids.str.lower().str.contains(text.lower(), regex=False), int)
        if is_guess := bool(not score.any()):
            score = _likeness(wanted[:_COMPARED], names, in_part=kind != "learner")
        found = np.flatnonzero(score)
        tie = self._catalogue.network.tie_order[found] if kind == "video" else found
        best = found[np.lexsort((tie, -score[found]))[:_MATCHES]]
        # Learners' ids may differ by letter case alone.
        whole = np.flatnonzero(is_id if kind == "learner" else is_id | is_name)
        return {
            "items": [self.described(kind, at) for at in best],
            "more": len(found) - len(best),
            "is_guess": is_guess,
            "meant": self.described(kind, whole[0]) if len(whole) == 1 else None,
        }

    def described(self, kind: SearchKind, at: int) -> dict[str, str]:
        """An id, its name, and the `place` that tells it from others of that name."""
        item_id = self._ids[kind][at]
        name = item_id if kind == "learner" else self._catalogue.names[kind][at]
        return {"id": item_id, "name": name, "place": self._places[at] if kind == "video" else ""}

    def _folded_names(self, kind: SearchKind) -> pd.Index:
        if kind not in self._folded:
            names = self._ids[kind] if kind == "learner" else self._catalogue.names[kind]
            self._folded[kind] = pd.Index([_fold(name) for name in names], dtype="str")
        return self._folded[kind]

    def _holds_words(self, kind: SearchKind, wanted: str) -> np.ndarray:
        """1 where every word is in the name, or for a video in its name or its place."""
        texts = self._videos_with_places if kind == "video" else self._folded_names(kind)
        holds = np.ones(len(texts), int)
        for word in wanted.split()[:_MOST_WORDS]:
            holds *= texts.str.contains(word, regex=False)
        return holds

    @cached_property
    def _places(self) -> list[str]:
        """For each video, the first course that has it, and its number there."""
        network, courses = self._catalogue.network, self._catalogue.names["course"]
        syllabi, places = network.syllabi, [""] * network.videos
        for video, slot in zip(*np.unique(syllabi.item, return_index=True), strict=True):
            course = syllabi.owner[slot]
            places[video] = f"{courses[course]}, no. {slot - syllabi.offsets[course] + 1}"
        return places

    @cached_property
    def _videos_with_places(self) -> pd.Index:
        places = pd.Index([_fold(place).replace(", no.", "") for place in self._places], "str")
        return self._folded_names("video") + " " + places


def _fold(text: str) -> str:
    """The text without letter case, accents, full-width forms or repeated spaces."""
    return " ".join(_ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())).split())


def _likeness(wanted: str, names: pd.Index, in_part: bool) -> np.ndarray:
    """How nearly each name, or a part of it, is spelt as `wanted`; 0 if it is not near."""
    texts = names.tolist()
    whole: np.ndarray = process.cdist([wanted], texts, scorer=fuzz.ratio)[0]
    is_near = whole >= _ALIKE_AS_WHOLE
    if not in_part:
        return whole * is_near
    part: np.ndarray = process.cdist([wanted], texts, scorer=fuzz.partial_ratio)[0]
    # A shorter name would count as a part of the typed text.
    is_longer = np.asarray(names.str.len()) > len(wanted)
    part = np.where(is_longer, part, whole)
    return (part + whole) * (is_near | (part >= _ALIKE_IN_PART))
