"""How a term is written: its name, its other spellings and its id."""

import re
from collections import Counter

import numpy as np

from data_pipeline.concepts.candidates import TermCandidates
from data_pipeline.concepts.languages import zipf
from data_pipeline.concepts.spelling import KEYED_BY_WORDS
from data_pipeline.concepts.tokens import Gap

_USES_READ = 40
# A term is named in the singular unless the course all but always uses the plural.
_SINGULAR_WEIGHT = 5
_JOINS = {Gap.HYPHEN.value: "-", Gap.APOSTROPHE.value: "'"}


class Namer:
    """Writes the phrases of one course as the course mostly does."""

    def __init__(self, candidates: TermCandidates, texts: np.ndarray, keys: np.ndarray) -> None:
        """`texts` and `keys` are the corpus's vocabulary and keys, as arrays of objects."""
        self._candidates, self._texts, self._keys = candidates, texts, keys
        self._text = text = candidates.text
        self._is_han = text.corpus.vocabulary["is_han"].to_numpy()
        self._is_plural = text.has("plural")
        # Headings give any word a capital. One is kept if the word has it within sentences too,
        # and is not an ordinary word of the language.
        is_proper, has_plural = text.has("proper"), text.fact("has_plural")
        is_rare = (text.fact("zipf") < 3.7) & (has_plural < 0.7) & ~text.has("ends_as_noun")
        capitalised = text.mean_by_key(~text.has("lower"), text.shows_case) > 0.8
        self._keeps_case = capitalised & (is_proper | is_rare) | (text.language == "de")
        is_owner = (text.gaps[1:] == Gap.APOSTROPHE) & (text.language == "en")
        is_never_lower = text.mean_by_key(text.has("lower")) < 0.05
        self._keeps_case |= (text.has("capitals") | is_proper | is_owner) & is_never_lower
        self._is_proper = is_proper & (not text.is_cased) & (has_plural < 0.4)

    def spellings(self, phrase: int) -> tuple[str, str, list[str]]:
        """The phrase's id, its name, and its spellings whose words are divided otherwise."""
        candidates = self._candidates
        first, count = candidates.first_use[phrase], candidates.counts[phrase]
        rows = slice(first, first + count, 1 + count // _USES_READ)
        words, gaps = self._text.words, self._text.gaps
        votes: Counter[bytes] = Counter()
        spans = {}
        ends = candidates.end[rows].tolist()
        for start, end in zip(candidates.start[rows].tolist(), ends, strict=True):
            form = words[start:end].tobytes() + gaps[start + 1 : end].tobytes()
            votes[form] += 1 if self._is_plural[end - 1] else _SINGULAR_WEIGHT
            spans[form] = start, end
        names: dict[str, str] = {}
        for form, _ in votes.most_common():
            start, end = spans[form]
            names.setdefault(self._key(start, end), self._written(start, end))
        (concept_id, name), *others = names.items()
        if self._text.language not in KEYED_BY_WORDS:
            concept_id = re.sub(r"[\s']+", "-", name.lower())
        # "M e a n" is a formula's debris, and no spelling.
        return concept_id, name, [other for key, other in others if not re.search(r"-.-", key)]

    def _key(self, start: int, end: int) -> str:
        words = "-".join(self._keys[self._text.keys[start:end]])
        return re.sub(r"-(?=[\u3040-\u9fff])|(?<=[\u3040-\u9fff])-", "", words)

    def _written(self, start: int, end: int) -> str:
        words, written = self._text.words, ""
        for at in range(start, end):
            if at > start:
                is_unspaced = (
                    self._text.language == "ja" or self._is_han[words[at - 1 : at + 1]].any()
                )
                join = _JOINS.get(self._text.gaps[at], "" if is_unspaced else " ")
                written += "' " if join == "'" and self._text.language == "en" else join
            written += self._cased(at)
        return written.removesuffix("'s")

    def _cased(self, at: int) -> str:
        word = self._texts[self._text.words[at]]
        is_symbol = len(word) == 1 and self._text.shows_case[at]
        if self._keeps_case[at] or is_symbol or word.endswith("'s"):
            return word
        word = word.lower()
        # Lower-case captions hide acronyms and names.
        if re.fullmatch(r"[b-df-hj-np-tv-xz]{3,5}|\w&\w", word) and zipf(word, "en") < 4.5:
            return word.upper()
        return word.capitalize() if self._is_proper[at] else word
