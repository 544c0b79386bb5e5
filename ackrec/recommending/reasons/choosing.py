"""Choosing each row's reason: the strongest ground for its score of which something is true."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ackrec.recommending.models.base import Explanation
from ackrec.recommending.reasons.claims import Claims, Offers
from ackrec.recommending.reasons.course_order import NEXT, RESUME
from ackrec.recommending.reasons.facts import Facts
from ackrec.recommending.reasons.meanings import POPULARITY, WHOLE_HISTORY, Meanings, OwnMeaning
from ackrec.recommending.reasons.own_wording import WordedExplanation, own_template
from ackrec.recommending.reasons.titles import Names
from ackrec.wording import Language, english
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network

Claim = Callable[[Claims, np.ndarray], None]

# Every link between a row and a history, the most telling first.
_PERSONAL: tuple[Claim, ...] = (
    Claims.place_in_course,
    Claims.builds_on,
    Claims.went_on,
    Claims.same_concept,
    Claims.prepares_for,
    Claims.related,
    Claims.together,
    Claims.taking,
    Claims.begun,
    Claims.went_on_from_course,
    Claims.same_teacher,
)
_CLAIMS: dict[str, tuple[Claim, ...]] = {
    "own course": (Claims.place_in_course, Claims.taking, Claims.begun),
    "went on": (Claims.went_on,),
    "changed course": (Claims.went_on_from_course,),
    "together": (Claims.together,),
    "builds on": (Claims.builds_on,),
    "related": (Claims.prepares_for, Claims.related),
    "same teacher": (Claims.same_teacher,),
    POPULARITY: (Claims.popular,),
    WHOLE_HISTORY: _PERSONAL,
}
_LAST_RESORTS = (*_PERSONAL, Claims.popular, Claims.studied, Claims.in_course, Claims.unstudied)


class Reasons:
    """Turns explanations into true sentences that name the platform's videos and courses.

    Args:
        network: Whose tables the sentences must be true of.
        names: What to call each video, concept and course. By default the network's names.
        offered: Whether each video is teaching material. No reason names one that is not.
    """

    def __init__(
        self, network: Network, names: Names | None = None, offered: np.ndarray | None = None
    ) -> None:
        self._facts = Facts(network, names, offered)
        self.titles = self._facts.titles

    def words(
        self,
        explanation: Explanation,
        histories: Histories,
        query: np.ndarray,
        concept: np.ndarray,
        video: np.ndarray,
        course: np.ndarray,
        by_video: bool = False,
        available: np.ndarray | None = None,
        language: Language | None = None,
    ) -> list[str]:
        """Give one reason for each cell of an explanation. A missing index is -1.

        Args:
            explanation: The parts of each cell's score.
            histories: The learners' histories.
            query: Each cell's place in `histories`.
            concept: The concept shown.
            video: The video shown.
            course: The course shown.
            by_video: Whether the rows offer videos, and not concepts.
            available: Whether each slot of `network.syllabi` may be offered. By default all may.
            language: By default English.
        """
        language, rows = language or english(), np.arange(len(query))
        if not len(rows):
            return []
        origin = np.full(len(rows), -1) if explanation.item is None else explanation.item
        origin = np.where(self._facts.is_nameable[origin], origin, -1)
        offers = Offers(histories, query, concept, video, course, origin, by_video, available)
        claims = Claims(self._facts, offers)
        templates: dict[str, str] = {}  # of custom sources
        if "starter" in explanation.parts:
            claims.starter(rows)
        else:
            own = explanation.wording if isinstance(explanation, WordedExplanation) else {}
            meanings = Meanings(explanation.parts, explanation.contributions, own)
            for place, ranked in enumerate(meanings.ranked.T):
                rows = claims.unsettled(rows)
                for number in np.unique(ranked[rows][ranked[rows] >= 0]):
                    meaning, its = meanings.names[number], rows[ranked[rows] == number]
                    if not isinstance(meaning, OwnMeaning):
                        _try_in_turn(claims, _CLAIMS[meaning], its)
                        continue
                    # The model gives the item and course behind its strongest meaning only.
                    item, named = _origins(explanation, offers, its, is_strongest=place == 0)
                    templates |= _settle_custom(
                        claims, its, item, named, meaning.source, own[meaning.source], language
                    )
            _try_in_turn(claims, _LAST_RESORTS, rows)
        return self._sentences(claims, templates, language)

    def _sentences(
        self, claims: Claims, templates: Mapping[str, str], language: Language
    ) -> list[str]:
        """Word each distinct case once."""
        titles, item = self.titles, claims.item
        # A bare title is given with its course, unless the sentence names a course.
        bare = np.flatnonzero((item >= 0) & titles.is_bare[item] & (claims.course < 0))
        course_of_item = np.full(len(item), -1)
        if len(bare):
            course_of_item[bare] = claims.own_course_of(bare, item[bare])

        def worded(sentence: int, item: int, course: int, its_course: int) -> str:
            key, fields = claims.keys[sentence], {}
            if item >= 0:
                fields["item"] = titles.of(item, its_course, language)
            if course >= 0:
                fields["course"] = titles.courses[course]
            if key in templates:
                return templates[key].format(previous=fields.get("item"), **fields)
            return language.say(f"reasons.{key}", **fields)

        columns = claims.sentence, item, claims.course, course_of_item
        cases = list(zip(*(column.tolist() for column in columns), strict=True))
        sentences = {case: worded(*case) for case in set(cases)}
        return [sentences[case] for case in cases]


def _try_in_turn(claims: Claims, tried: Sequence[Claim], rows: np.ndarray) -> None:
    for claim in tried:
        rows = claims.unsettled(rows)
        if not len(rows):
            return
        claim(claims, rows)


def _origins(
    explanation: Explanation, offers: Offers, rows: np.ndarray, is_strongest: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The item and the course that a custom source's wording may name."""
    item, course = np.full(len(rows), -1), offers.course[rows]
    if is_strongest:
        item = offers.origin[rows]
        if explanation.course is not None:
            course = np.where(explanation.course[rows] < 0, course, explanation.course[rows])
    return item, course


def _settle_custom(
    claims: Claims,
    rows: np.ndarray,
    item: np.ndarray,
    course: np.ndarray,
    source: str,
    wording: tuple[str, ...],
    language: Language,
) -> dict[str, str]:
    """Settle the rows for which one of a source's templates can be filled in.

    Returns:
        The templates used, by the keys that the rows were given.
    """
    place, previous = claims.places(rows)
    is_next = np.isin(place, (NEXT, RESUME)) & (previous == item)
    fields, is_known = (
        ("item", "course", "previous"),
        np.column_stack([item >= 0, course >= 0, is_next]),
    )
    templates = {}
    for pattern in np.unique(is_known, axis=0):
        known = [field for field, is_so in zip(fields, pattern, strict=True) if is_so]
        if template := own_template(source, wording, known, language):
            key, fits = f"own:{template}", (is_known == pattern).all(axis=1)
            named = course[fits] if "{course" in template else -1
            claims.settle(rows[fits], key, item[fits], named)
            templates[key] = template
    return templates
