"""The terms that a corpus teaches."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from data_pipeline.concepts.acronyms import find_acronyms
from data_pipeline.concepts.candidates import TermCandidates, candidates_by_course
from data_pipeline.concepts.corpus import Corpus
from data_pipeline.concepts.non_terms import penalties
from data_pipeline.concepts.ranker import TAG_OFFSET_WEIGHTS, TERM_WEIGHTS, TermRanker
from data_pipeline.concepts.term_features import term_features
from data_pipeline.concepts.term_names import Namer

# A course of n words gets up to this many times the root of n: 30 for 2,500, and 190 for 100,000.
_TERMS_PER_ROOT = 0.6
# Below this score a term is taken only to give a course its first few.
_LEAST_SCORE = 0.0
_FEWEST = 5
# How much of a score comes from the best terms that have the same words, and the least they give.
_SUPPORT_SHARE = 0.2
_NO_SUPPORT = -3.0
_COLUMNS = {
    "concept_id": "str",
    "name": "str",
    "aliases": "str",
    "score": "float",
    "tag_offset": "float",
}


@dataclass
class _Term:
    concept_id: str
    name: str
    score: float
    tag_offset: float
    hash: int
    spellings: list[str]
    acronyms: dict[int, str] = field(default_factory=dict)  # by their hashes


def find_terms(
    corpus: Corpus,
    top: int | None = None,
    ranker: TermRanker | None = None,
    offsets: TermRanker | None = None,
) -> pd.DataFrame:
    """Find the terms that the courses teach.

    Each course is read by itself, so that a small one's terms are not lost among a large one's.

    Args:
        corpus: The documents.
        top: How many terms at most. By default each course gives a number that suits its length.
        ranker: Other weights than the shipped ones, for `score`.
        offsets: The same for `tag_offset`.

    Returns:
        `concept_id` (made from the term alone), `name`, `aliases` (joined by "|"), `score`
        (from 0 to 1) and `tag_offset` (which the tagger adds to its log-odds), best first.
    """
    ranker = ranker or TermRanker.load(TERM_WEIGHTS)
    offsets = offsets or TermRanker.load(TAG_OFFSET_WEIGHTS)
    texts, keys = corpus.vocabulary["text"].to_numpy(object), corpus.keys.to_numpy(object)
    terms: list[_Term] = []
    for candidates in candidates_by_course(corpus):
        features = term_features(candidates)
        scores = ranker.scores(features) - penalties(candidates, features)
        scores = _with_word_support(candidates, scores)
        words = len(candidates.text)
        wanted = math.ceil(_TERMS_PER_ROOT * math.sqrt(words))
        if top is None:
            wanted = max(min(wanted, int((scores > _LEAST_SCORE).sum())), _FEWEST)
        else:
            # Enough that the best of all courses are among them, though courses share terms.
            wanted = max(wanted, math.ceil(2 * top * math.sqrt(words / len(corpus.words))))
        namer = Namer(candidates, texts, keys)
        terms += _best(candidates, scores, offsets.scores(features), wanted, namer)
    _join_variants(terms)
    return _merged(terms).iloc[:top]


def _with_word_support(candidates: TermCandidates, scores: np.ndarray) -> np.ndarray:
    """Raise the phrases that share words with good terms: a rare "skip list" by "postings list"."""
    keys, (start, end) = candidates.text.local_keys, candidates.first_span
    best = np.full(keys.max() + 1, _NO_SUPPORT)
    for edge in (start, end - 1):
        np.maximum.at(best, keys[edge], scores)
    support = candidates.sum_of_words(best[keys]) / (end - start)
    # A single word gains nothing, or "rate" would rise with "interest rate".
    return np.where(
        end - start > 1, (1 - _SUPPORT_SHARE) * scores + _SUPPORT_SHARE * support, scores
    )


def _best(
    candidates: TermCandidates, scores: np.ndarray, offsets: np.ndarray, wanted: int, namer: Namer
) -> list[_Term]:
    """A course's best terms. An acronym gives its score to the phrase that it stands for."""
    acronyms_of = defaultdict(list)
    for acronym, phrase in find_acronyms(candidates, scores).items():
        acronyms_of[phrase].append(acronym)
        scores[phrase], scores[acronym] = max(scores[phrase], scores[acronym]), -np.inf
    best = np.argsort(-scores, kind="stable")[:wanted]
    terms = []
    for phrase in best[np.isfinite(scores[best])]:
        concept_id, name, spellings = namer.spellings(phrase)
        term_hash = int(candidates.hashes[phrase])
        term = _Term(concept_id, name, scores[phrase], offsets[phrase], term_hash, spellings)
        for acronym in acronyms_of[phrase]:
            term.acronyms[int(candidates.hashes[acronym])] = (
                namer.spellings(acronym)[0].replace("-", "").upper()
            )
        terms.append(term)
    return terms


def _join_variants(terms: list[_Term]) -> None:
    """Give one hash to the terms that share an id, or differ only in a modifier's ending.

    Such are "compression force" and "compressive force", and "cable-stayed bridge" and the "cable
    stay bridge" of its captions. A "sampling distribution" is no "sample distribution", though.
    """
    hashes: dict[str, int] = {}
    joined: dict[int, int] = {}
    for term in terms:
        form = re.sub(r"(?<=[st])ive-", "ion-", term.concept_id)
        form = re.sub(r"(?<=-)(\w{3,})ed-", r"\1-", form)
        joined.setdefault(term.hash, hashes.setdefault(form, term.hash))
    for term in terms:
        term.hash = joined[term.hash]


def _merged(terms: list[_Term]) -> pd.DataFrame:
    """Make one row of the terms that several courses share, with its best score and that name."""
    meanings = defaultdict(set)
    for term in terms:
        for acronym in term.acronyms:
            meanings[acronym].add(term.hash)
    # An acronym that stands for two terms is an alias of neither.
    term_of = {acronym: min(hashes) for acronym, hashes in meanings.items() if len(hashes) == 1}
    groups: dict[int, list[_Term]] = defaultdict(list)
    for term in sorted(terms, key=lambda term: (-term.score, term.concept_id)):
        groups[term_of.get(term.hash, term.hash)].append(term)
    rows = []
    for term_hash, group in groups.items():
        spelt_out = [term for term in group if term.hash == term_hash]
        main = spelt_out[0]
        aliases = {term.name for term in spelt_out if term.concept_id != main.concept_id}
        for term in spelt_out:
            aliases.update(term.spellings)
            aliases.update(name for acronym, name in term.acronyms.items() if acronym in term_of)
        score = 1 / (1 + math.exp(-group[0].score))
        listed = "|".join(sorted(aliases - {main.name}))
        rows.append((main.concept_id, main.name, listed, score, main.tag_offset))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
