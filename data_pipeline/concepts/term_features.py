"""The evidence that a phrase is a term, as numbers for the ranker."""

import numpy as np
import pandas as pd

from data_pipeline.concepts.candidates import LONGEST, CourseText, TermCandidates
from data_pipeline.concepts.lexicon import CUES, ENGLISH_FORMS, PARTS_OF_SPEECH
from data_pipeline.concepts.tokens import Gap

Features = dict[str, np.ndarray]
_PASSAGE_WORDS = 150
_MARKS = (Gap.HYPHEN, Gap.PAUSE, Gap.SYMBOL, Gap.COLON, Gap.BRACKET, Gap.SENTENCE)


def term_features(candidates: TermCandidates) -> pd.DataFrame:
    """One row for each phrase."""
    before, after = _neighbours(candidates.text)
    features = {
        **_spread(candidates),
        **_surroundings(candidates, before, after),
        **_nesting(candidates, before["content"], after["content"]),
        **_cohesion(candidates),
        **_own_words(candidates, before, after),
        **_form(candidates),
    }
    values = np.array(list(features.values()), np.float32)
    return pd.DataFrame(values.T, columns=list(features), copy=False)


def _neighbours(text: CourseText) -> tuple[Features, Features]:
    """For each word, what kind of word or mark stands before it, and after it."""
    joined = text.gaps < Gap.PAUSE
    content = ~text.has("stop")
    kinds = {name: text.has(name) for name in CUES} | {"content": content}
    kinds |= {name: text.has(name) & content for name in (*PARTS_OF_SPEECH, "plural")}
    before = {name: np.roll(kind, 1) & joined[:-1] for name, kind in kinds.items()}
    after = {name: np.roll(kind, -1) & joined[1:] for name, kind in kinds.items()}
    for mark in _MARKS:
        before[mark.name.lower()] = text.gaps[:-1] == mark
        after[mark.name.lower()] = text.gaps[1:] == mark
    # As in "is called the X", "known as a X", "X is a" and "X is defined".
    naming, article = kinds["naming"], kinds["definite"] | kinds["indefinite"]
    small = article | kinds["preposition"] | kinds["of"]
    before["naming"] = np.roll(naming, 1) | np.roll(small, 1) & (
        np.roll(naming, 2) | np.roll(small, 2) & np.roll(naming, 3)
    )
    after["definition"] = after["be"] & np.roll(article | naming, -2)
    before["subject"] = (text.gaps[:-1] == Gap.SENTENCE) | np.roll(
        article & (text.gaps[:-1] >= Gap.PAUSE), 1
    )
    return before, after


def _spread(candidates: TermCandidates) -> Features:
    """How often a phrase is used, and how much its uses gather in a few places."""
    text, counts, start = candidates.text, candidates.counts, candidates.start
    is_first = np.diff(candidates.phrase, prepend=-1) > 0
    enters_document = is_first | (np.diff(text.documents[start], prepend=-1) != 0)
    documents = candidates.total(enters_document)
    runs = np.diff(np.flatnonzero(enters_document), append=len(start))
    peak = np.maximum.reduceat(runs[np.cumsum(enters_document) - 1], candidates.first_use)
    repeats = candidates.total(~is_first & (np.diff(start, prepend=0) < _PASSAGE_WORDS))
    all_documents = text.documents[-1] + 1
    expected = all_documents * -np.expm1(-counts / all_documents)
    return {
        "count": np.log(counts),
        "once": counts == 1,
        "rate": np.log1p(counts * 1e5 / max(len(text), 20_000)),
        "documents": np.log(documents),
        "share_of_documents": documents / (all_documents + 10),
        "burstiness": np.log(expected / documents),
        "peak": np.log(peak),
        "repeats": repeats / counts,
    }


def _surroundings(candidates: TermCandidates, before: Features, after: Features) -> Features:
    """What stands around a phrase: articles, cues of a definition, a title's ends."""
    text, start, last = candidates.text, candidates.start, candidates.end - 1
    left = {name: kind[start] for name, kind in before.items()}
    right = {name: kind[last] for name, kind in after.items()}
    is_whole = ~left["content"] & ~right["content"]
    in_title = text.in_title[start]
    is_set_off = (text.gaps[start] >= Gap.PAUSE) & (text.gaps[last + 1] >= Gap.PAUSE)
    cues = {
        "whole": is_whole,
        "in_title": in_title,
        "whole_in_title": in_title & is_whole,
        "set_off": is_set_off,
        "named": left["naming"] & ~right["content"],
        "defined": is_whole & (right["definition"] | right["defining"]),
        "subject": left["subject"] & (right["be"] | right["defining"] | right["verb"]),
        "with_article": (left["definite"] | left["indefinite"]) & ~right["noun"],
        "glossed": ~left["content"] & right["bracket"],
        "capitalised": ~text.has("lower")[start] & text.shows_case[start] & (text.language != "zh"),
        "plural": text.has("plural")[last],
    }
    if text.language == "de":  # where every noun has a capital
        cues["capitalised"] = np.zeros(len(start), bool)
    totals = {name: candidates.total(cue) for name, cue in cues.items()}
    features = {f"{name}_count": np.log1p(total) for name, total in totals.items()}
    totals |= {f"before_{name}": candidates.total(kind) for name, kind in left.items()}
    totals |= {f"after_{name}": candidates.total(kind) for name, kind in right.items()}
    return features | {name: total / (candidates.counts + 0.5) for name, total in totals.items()}


def _nesting(candidates: TermCandidates, before: np.ndarray, after: np.ndarray) -> Features:
    """Whether a phrase is mostly part of one longer phrase, or the core of many."""
    text, features = candidates.text, {}
    sides = {
        "left": (before[candidates.start], candidates.start - 1),
        "right": (after[candidates.end - 1], candidates.end),
    }
    for side, (is_extended, neighbour) in sides.items():
        pairs = candidates.phrase[is_extended] * len(text) + text.local_keys[neighbour[is_extended]]
        pairs, counts = np.unique(pairs, return_counts=True)
        phrases, most = pairs // len(text), np.zeros(len(candidates), int)
        np.maximum.at(most, phrases, counts)
        features[f"{side}_variety"] = np.log1p(np.bincount(phrases, minlength=len(candidates)))
        features[f"{side}_fixed"] = np.maximum(most - 0.7, 0) / candidates.counts
    return features


def _own_words(candidates: TermCandidates, before: Features, after: Features) -> Features:
    """A phrase's length and cohesion, and how its words behave in the language and the course."""
    text = candidates.text
    start, end = candidates.first_span
    lengths = end - start
    uses = np.bincount(text.local_keys)[text.local_keys]
    zipf = np.maximum(text.fact("zipf"), 1.5)
    facts = {name: text.fact(name) for name in (*PARTS_OF_SPEECH, *ENGLISH_FORMS)}
    facts |= {name: text.fact(name) for name in ("stop", "capitals", "proper")}
    facts["vague"] = text.has("vague") | text.has("everyday") | text.has("logistics")
    facts |= {
        "zipf": zipf,
        "letters": np.log(np.minimum(text.fact("letters"), 14)),
        "uses": np.log(uses),
        "specificity": np.log10(uses * 1e9 / max(len(text), 20_000)) - zipf,
        "titled": text.mean_by_key(text.in_title) > 0,
        "plurals": text.mean_by_key(text.has("plural")),
        "after_article": text.mean_by_key(before["definite"] | before["indefinite"]),
        "as_verb": text.mean_by_key(before["before_verb"]),
        "as_predicate": text.mean_by_key(before["be"] | before["degree"]),
        "takes_object": text.mean_by_key(after["definite"] | after["indefinite"]),
        "modifies": text.mean_by_key(after["content"]),
        "modified": text.mean_by_key(before["content"]),
    }
    features = {f"length_{length}": lengths == length for length in range(1, LONGEST + 1)}
    for name, fact in facts.items():
        features[f"first_{name}"], features[f"last_{name}"] = fact[start], fact[end - 1]
    for name in ("stop", "verb", "specificity", "zipf", "vague", "plurals", "as_verb", "ends_ed"):
        features[f"mean_{name}"] = candidates.sum_of_words(facts[name]) / lengths
    return features


def _form(candidates: TermCandidates) -> Features:
    """How a phrase of several words is built."""
    text, (start, end) = candidates.text, candidates.first_span
    second = np.minimum(start + 1, end - 1)
    forms = {
        "first_plural": text.has("plural")[start],
        "hyphenated": text.gaps[second] == Gap.HYPHEN,
        "qualified": text.has("qualifier")[start],
        "partitive": text.has("partitive")[start] & text.has("of")[second],
        "ends_in_letter": text.fact("letters")[end - 1] == 1,
    }
    for link in ("of", "conjunction", "definite", "indefinite"):
        forms[f"holds_{link}"] = candidates.sum_of_words(text.has(link)) > 0
    return {name: form & (end - start > 1) for name, form in forms.items()}


def _cohesion(candidates: TermCandidates) -> Features:
    """A phrase's count beside those of the phrases that are shorter or longer at one end."""
    counts, lengths = candidates.counts, candidates.end - candidates.start
    features = {}
    for side, places in (("head", candidates.start), ("tail", candidates.end)):
        count_at = np.zeros((LONGEST + 2, len(candidates.text) + 1), np.float32)
        count_at[lengths, places] = counts[candidates.phrase]
        shorter = count_at[lengths - 1, places][candidates.first_use]
        features[f"share_of_{side}"] = np.log(counts / np.maximum(shorter, counts))
        longer = np.maximum.accumulate(count_at[::-1])[::-1][lengths + 1, places]
        features[f"is_{side}"] = candidates.total(np.maximum(longer - 1, 0)) / counts**2
    return features
