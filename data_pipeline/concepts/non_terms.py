"""Phrases that are no concepts, however often they are used: paperwork, filler and names."""

import numpy as np
import pandas as pd

from data_pipeline.concepts.candidates import CourseText, TermCandidates
from data_pipeline.concepts.tokens import Gap

# The labelled books hold no instructions to learners, so the ranker cannot learn to doubt them.
# A phrase loses up to this much of its log-odds for being used only among them.
_LOGISTICS_PENALTY = 6
_NEAR = 6
_FORM_PENALTY = 2  # for being no whole noun phrase
_VAGUE_PENALTY = 1.5  # for ending in a word that says little
_EXAMPLE_PENALTY = 2  # for naming a thing from an example
_LOOSE_PENALTY = 1.5  # for being too broad, or a term with a word added in passing
_NAME_PENALTY = 1.5  # for having the capitals of a firm, a place or a publication
_COMMON_ZIPF = 4.5
_FEW_USES = 10


def penalties(candidates: TermCandidates, features: pd.DataFrame) -> np.ndarray:
    """What to take from each phrase's log-odds: infinity for one that is to be dropped."""
    text, start, end = candidates.text, candidates.start, candidates.end
    running = np.append(0, np.cumsum(text.has("logistics") | text.has("paperwork")))
    near = running[np.minimum(end + _NEAR, len(text))] - running[np.maximum(start - _NEAR, 0)]
    # One such word in the phrase itself says little: "cross section", "random assignment".
    near[near == running[end] - running[start]] = 0
    share = candidates.total(np.minimum(near, 2)) / (2 * candidates.counts)
    penalty = _LOGISTICS_PENALTY * np.maximum(share - 0.15, 0)
    penalty += _FORM_PENALTY * _is_no_noun(features)
    head = candidates.first_span[1] - 1
    penalty += _VAGUE_PENALTY * (text.has("logistics") | text.has("vague"))[head]
    penalty += _EXAMPLE_PENALTY * (candidates.sum_of_words(text.has("example")) > 0)
    penalty += _LOOSE_PENALTY * _is_loose(candidates, features)
    penalty += _NAME_PENALTY * _is_cited(candidates, features)
    # "Inertia" is no term of a course that only ever speaks of the "moment of inertia".
    is_fragment = np.maximum(features["is_head"], features["is_tail"]).to_numpy() > 0.6
    if text.language not in ("en", "zh"):
        # With no parts of speech, only a phrase that once stands by itself is known to be whole.
        is_fragment |= features["whole_count"].to_numpy() == 0
    if text.language == "de" and text.is_cased:
        is_fragment |= text.has("lower")[head]
    penalty += _FORM_PENALTY * is_fragment
    return np.where(_is_non_term(candidates, features), np.inf, penalty)


def _is_loose(candidates: TermCandidates, features: pd.DataFrame) -> np.ndarray:
    """Whether a phrase that the course never defines has the look of ordinary language."""
    text, (start, end) = candidates.text, candidates.first_span
    is_word = end - start == 1
    column = dict(zip(features.columns, features.to_numpy().T, strict=True))
    # As in "typical query", "set of documents" and "assessment type".
    is_padded = (column["qualified"] > 0) | (column["partitive"] > 0)
    is_padded |= ~is_word & text.has("category")[end - 1]
    is_pair = (column["holds_conjunction"] > 0) & (end - start == 3)
    is_common = (column["last_zipf"] >= _COMMON_ZIPF) & (text.language == "en")
    is_rare = candidates.counts < _FEW_USES
    # A common word needs many uses, and some alone: a "rate" is always a rate of something.
    is_broad = is_word & is_common & (is_rare | (column["before_content"] > 0.65))
    # A word like "diagnostic" has a plural in the language, but may be no noun in this course.
    is_noun = (column["last_plurals"] > 0) | (column["with_article"] > 0.1)
    is_adjective = is_word & (column["last_ends_as_adjective"] > 0) & ~is_noun
    is_modifier = is_adjective & (column["after_content"] > 0.35)
    return (is_padded | is_pair | is_broad | is_modifier) & ~_is_defined(features)


def _is_cited(candidates: TermCandidates, features: pd.DataFrame) -> np.ndarray:
    """Whether a phrase that is in no title and no definition mostly ends in a capitalised word."""
    text, last = candidates.text, candidates.end - 1
    if not text.is_cased or text.language == "de":
        return np.zeros(len(candidates), bool)
    is_capitalised = ~text.has("lower") & ~text.has("capitals") & text.shows_case
    is_name = candidates.total(is_capitalised[last]) > 0.6 * candidates.counts
    return is_name & (features["in_title"].to_numpy() == 0) & ~_is_defined(features)


def _is_defined(features: pd.DataFrame) -> np.ndarray:
    return np.maximum(features["named"], features["defined"]).to_numpy() >= 0.05


def _is_no_noun(features: pd.DataFrame) -> np.ndarray:
    """Whether an English phrase ends in an adverb, a participle or an adjective."""
    has_no_plural = (features["last_has_plural"] < 0.45) & (features["last_plurals"] == 0)
    is_adjective = (features["last_has_adverb"] > 0.3) | (features["last_ends_as_adjective"] > 0)
    is_inflected = (features["last_ends_ly"] > 0) | (features["last_ends_ed"] > 0)
    is_modifier = is_adjective & (features["length_1"] > 0) & (features["after_content"] > 0.7)
    return (is_modifier | has_no_plural & (is_adjective | is_inflected)).to_numpy()


def _is_non_term(candidates: TermCandidates, features: pd.DataFrame) -> np.ndarray:
    text, count = candidates.text, candidates.sum_of_words
    start, end = candidates.first_span
    is_name = _names(text)
    is_empty = text.has("stop") | text.has("vague") | text.has("logistics") | is_name
    is_letter = text.fact("letters") == 1
    is_taught = features.eval("whole_in_title_count + defined_count + named_count > 1").to_numpy()
    is_hyphenated = features["hyphenated"].to_numpy() > 0
    is_everyday = count(~is_empty & ~is_letter & ~text.has("everyday")) == 0
    is_capitalised = features["capitalised"].to_numpy() > 0.5
    return (
        (count(~is_empty & ~is_letter) == 0)
        | (is_everyday & ~is_taught & ~is_hyphenated & (count(text.has("everyday")) < 2))
        | ((end - start == 2) & (text.keys[start] == text.keys[end - 1]))
        | (count(text.has("paperwork") | (text.has("given_name") & is_name) | _brands(text)) > 0)
        | is_name[end - 1]
        | (is_capitalised & (count(text.has("body") & ~text.has("lower")) > 0))
    )


def _names(text: CourseText) -> np.ndarray:
    """Whether each word is a name: known as one, or led by a title or a given name."""
    joined = text.gaps[:-1] < Gap.PAUSE
    lower = text.has("lower")
    may_be_name = ~text.has("stop") & ~text.has("capitals")
    if text.is_cased:
        may_be_name &= text.mean_by_key(lower) < 0.3
    article = text.has("definite") | text.has("indefinite")
    takes_article = text.mean_by_key(np.roll(article, 1) & joined) > 0.2

    given = text.has("given_name") & may_be_name
    is_led = np.roll(text.has("honorific"), 1) | (np.roll(given, 1) & joined)
    is_led &= may_be_name & (text.fact("has_plural") < 0.6) & (text.fact("zipf") < 5)
    is_known = text.has("proper") & may_be_name & ~takes_article
    return given | is_known | (text.mean_by_key(is_led) > 0.15)


def _brands(text: CourseText) -> np.ndarray:
    """Whether each word names the provider or a tool of the course, as in "ACME portal"."""
    is_service = text.has("logistics") | text.has("paperwork") | text.has("body")
    leads_service = np.roll(is_service, -1) & (text.gaps[1:] < Gap.PAUSE)
    is_capitalised = text.is_cased & (text.mean_by_key(text.has("lower")) == 0)
    is_rare = (text.fact("zipf") < 3) & (np.bincount(text.local_keys)[text.local_keys] >= 5)
    return is_capitalised & is_rare & (text.mean_by_key(leads_service) > 0.4)
