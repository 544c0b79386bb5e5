"""Choosing each row's reason: the strongest ground for its score of which something is true."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ackrec.recommending.models.base import Explanation
from ackrec.recommending.reasons.claims import Claims, Offers
from ackrec.recommending.reasons.facts import Facts
from ackrec.recommending.reasons.meanings import POPULARITY, WHOLE_HISTORY, Meanings, OwnMeaning
from ackrec.recommending.reasons.own_wording import OwnTemplate, WordedExplanation, own_templates
from ackrec.recommending.reasons.titles import Names, Titles
from ackrec.recommending.videos import courses_taken
from ackrec.results import take_texts
from ackrec.wording import Language, english
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.tables.dataset import text_array

Claim = Callable[[Claims, np.ndarray], None]

_SENTENCES_KEPT = 32_768
_FEW_ROWS = 100  # which are sooner looked up one by one than sorted into cases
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
    Claims.course_teaches,
)
_CLAIMS: dict[str, tuple[Claim, ...]] = {
    "own course": (Claims.place_in_course, Claims.taking, Claims.begun),
    "went on": (Claims.went_on,),
    "changed course": (Claims.went_on_from_course,),
    "together": (Claims.together,),
    "same learners": (Claims.same_learners,),
    "same concepts": (Claims.course_teaches,),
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
        self._worded = lru_cache(_SENTENCES_KEPT)(partial(_worded, self.titles))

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
        taken: np.ndarray | None = None,
    ) -> Any:
        """A column of text, with a reason for each cell of an explanation. A missing index is -1.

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
            taken: `courses_taken` of the histories, if it is at hand.
        """
        language, rows = language or english(), np.arange(len(query))
        if not len(rows):
            return text_array([])
        origin = np.full(len(rows), -1) if explanation.item is None else explanation.item
        origin = np.where(self._facts.is_nameable[origin], origin, -1)
        if taken is None:
            taken = courses_taken(self._facts.network, histories)
        offers = Offers(
            histories, query, concept, video, course, origin, by_video, available, taken
        )
        claims = Claims(self._facts, offers)
        if "starter" in explanation.parts:
            claims.starter(rows)
        else:
            _settle_by_meaning(claims, explanation, language)
            _try_in_turn(claims, _LAST_RESORTS, rows)
        return self._sentences(claims, language)

    def _sentences(self, claims: Claims, language: Language) -> Any:
        """Word each distinct case once."""
        item = claims.item
        # A bare title is given with its course, unless the sentence names a course.
        bare = np.flatnonzero((item >= 0) & self.titles.is_bare[item] & (claims.course < 0))
        other = claims.other.copy()
        if len(bare):
            other[bare] = claims.own_course_of(bare, item[bare])
        cases = np.array([claims.sentence, item, claims.course, other])
        case_of_row = None
        if len(item) > _FEW_ROWS:
            packed = np.ravel_multi_index(tuple(cases + 1), tuple(cases.max(axis=1) + 2))
            _, first, case_of_row = np.unique(packed, return_index=True, return_inverse=True)
            cases = cases[:, first]
        sentences = [
            self._worded(language, claims.sentences[sentence], named, course, second)
            for sentence, named, course, second in zip(*cases.tolist(), strict=True)
        ]
        column = text_array(sentences)
        return column if case_of_row is None else take_texts(column, case_of_row)


def _worded(
    titles: Titles,
    language: Language,
    sentence: str | OwnTemplate,
    item: int,
    course: int,
    other: int,
) -> str:
    """`other` is a second course: that of a bare title, or the one that the row offers."""
    fields = {}
    if item >= 0:
        fields["item"] = titles.of(item, other, language)
    if course >= 0:
        fields["course"] = titles.courses[course]
    if other >= 0:
        fields["other"] = titles.courses[other]
    if isinstance(sentence, OwnTemplate):
        return sentence.text.format(previous=fields.get("item"), **fields)
    return language.say(f"reasons.{sentence}", **fields)


def _settle_by_meaning(claims: Claims, explanation: Explanation, language: Language) -> None:
    """Try the claims of each row's meanings, from its strongest down."""
    own = explanation.wording if isinstance(explanation, WordedExplanation) else {}
    meanings = Meanings(explanation.parts, explanation.contributions, own)
    rows = np.arange(len(explanation.contributions))
    # The model gives the item and the course behind its strongest meaning only.
    item, course = claims.offers.origin, claims.offers.course
    if explanation.course is not None:
        course = np.where(explanation.course < 0, course, explanation.course)
    while len(rows):
        strongest = meanings.take_strongest(rows)
        for number in np.bincount(strongest + 1)[1:].nonzero()[0].tolist():
            meaning, its = meanings.names[number], rows[strongest == number]
            if isinstance(meaning, OwnMeaning):
                templates = own_templates(meaning.source, own[meaning.source], language)
                claims.own_wording(its, templates, item[its], course[its])
            else:
                _try_in_turn(claims, _CLAIMS[meaning], its)
        rows = claims.unsettled(rows[strongest >= 0])
        item, course = np.full(len(item), -1), claims.offers.course


def _try_in_turn(claims: Claims, tried: Sequence[Claim], rows: np.ndarray) -> None:
    for claim in tried:
        rows = claims.unsettled(rows)
        if not len(rows):
            return
        claim(claims, rows)
