"""What is known of each word before the course is read: its lists, rarity and part of speech."""

import re
import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import rjieba

from data_pipeline.concepts.corpus import Corpus
from data_pipeline.concepts.languages import zipf
from data_pipeline.concepts.spelling import word_key

GRAMMAR = (
    *("definite", "indefinite", "determiner", "of", "preposition"),
    *("before_verb", "be", "degree", "conjunction"),
)
CUES = (*GRAMMAR, "naming", "defining", "number")
PARTS_OF_SPEECH = ("noun", "verb", "adjective")
_SUFFIXES = {
    "ends_ed": re.compile(r".{2,}[^e]ed"),
    "ends_ing": re.compile(r".{3,}ing"),
    "ends_ly": re.compile(r".{3,}ly"),
    "ends_as_noun": re.compile(r".{3,}(?:[ts]ion|ment|ity|ness|[ae]nc[ey]|ism|ure|ogy|sis|ics)"),
    "ends_as_agent": re.compile(r".{3,}(?:er|or|ist)"),
    "ends_as_adjective": re.compile(r".{3,}(?:al|ive|ous|ic|[ai]ble|ful|less|ary|ar|[ae]nt|est)"),
}
ENGLISH_FORMS = ("has_plural", "has_past", "has_gerund", "has_adverb", "has_possessive", *_SUFFIXES)
_NOUN_LISTS = (
    "vague",
    "everyday",
    "paperwork",
    "logistics",
    "example",
    "body",
    "partitive",
    "category",
)
_LISTS = (*CUES, "stop", "link", *_NOUN_LISTS, "qualifier", "honorific", "given_name")
COLUMNS = (
    *(*_LISTS, *PARTS_OF_SPEECH, *ENGLISH_FORMS),
    *("zipf", "letters", "plural", "lower", "capitals", "proper"),
)
# Where our own list of stop words is short or missing, words this common are added to it.
_STOP_ZIPF = 5.95
_CHINESE_STOP_TAGS = ("r", "u", "p", "c", "y", "e", "o")
_CHINESE_PHRASE_STOP_TAGS = ("d", "m", "q", "f", "t", "s", "i", "z")
_LONGEST_WORD = 40


def describe_words(corpus: Corpus) -> pd.DataFrame:
    """One row of `COLUMNS` for each word of the vocabulary, as numbers."""
    values = np.zeros((len(corpus.vocabulary), len(COLUMNS)), np.float32, order="F")
    column_of = {name: number for number, name in enumerate(COLUMNS)}
    words = corpus.vocabulary.assign(key=corpus.keys[corpus.vocabulary["key"]])
    for row, word in enumerate(words[["text", "key", "language", "is_han"]].to_numpy()):
        for name, value in _describe(*word).items():
            values[row, column_of[name]] = value
    return pd.DataFrame(values, columns=list(COLUMNS), copy=False)


def _describe(text: str, key: str, language: str, is_han: bool) -> dict[str, float]:
    word = text.casefold()
    if language in ("zh", "ja") and word.isascii():
        language = "en"
    by_word, by_key = _lists(language)
    facts: dict[str, float] = dict.fromkeys([*by_word.get(word, ()), *by_key.get(key, ())], 1)
    bare = word.removesuffix("'s")
    facts["zipf"] = max(zipf(bare, language), zipf(key, language) if language == "en" else 0)
    facts["letters"] = len(word) * (3 if is_han else 1)
    facts["plural"] = word.endswith("s") and not key.endswith("s") and bare == word
    facts["lower"] = text[0].islower()
    facts["capitals"] = len(text) > 1 and text.removesuffix("s").isupper()
    facts["number"] = word[0].isdigit() and not re.fullmatch(r"\d[a-z]", word)
    facts["given_name"] = "given_name" in _lists("en")[0].get(bare, ())
    # People, places and firms own things more often than they come in numbers.
    owning = zipf(f"{bare}'s", "en")
    facts["proper"] = owning > max(zipf(bare, "en") - 2, zipf(_inflect(bare, "s"), "en"), 1)

    is_stop = any(facts.get(name) for name in (*GRAMMAR, "stop", "number", "honorific"))
    is_stop |= len(word) > _LONGEST_WORD or bool(re.search(r"'(?!s$)|\d.*[a-z].*\d|\d{3}", word))
    if language == "en":
        facts |= _english_forms(bare, key)
        is_stop |= bare != word and bool({*GRAMMAR, "stop"} & {*by_word.get(bare, ())})
        is_stop |= word.endswith(".") or word in ("called", "termed", "named", "referred", "refers")
    elif language == "zh":
        tag = rjieba.tag(text, False)[-1][1]
        facts |= {"noun": "n" in tag or tag == "l", "verb": tag == "v", "adjective": tag[0] in "ab"}
        facts["proper"] = tag == "nr" and len(text) == 3
        is_stop |= tag[0] in _CHINESE_STOP_TAGS or "naming" in facts
        is_stop |= len(text) > 1 and tag[0] in _CHINESE_PHRASE_STOP_TAGS and facts["zipf"] > 3.5
    else:
        is_stop |= facts["zipf"] >= _STOP_ZIPF or "naming" in facts
        is_stop |= bool(re.match("[ぁ-ゟ]", word))  # Japanese writes its grammar in hiragana
    facts["stop"] = is_stop
    return facts


def _english_forms(word: str, key: str) -> dict[str, float]:
    """Tell nouns, verbs and adjectives by how common their inflections are in the language."""
    own = max(zipf(key, "en"), zipf(word, "en"))

    def relative(ending: str) -> float:
        inflected = zipf(_inflect(key, ending), "en")
        if ending in ("ed", "ing"):
            inflected = max(inflected, zipf(key + key[-1:] + ending, "en"))
        return min(max(1 + (inflected - own) / 3, 0), 1.3) if inflected else 0

    endings = zip(ENGLISH_FORMS, ("s", "ed", "ing", "ly", "'s"), strict=False)
    forms = {name: relative(ending) for name, ending in endings}
    forms |= {name: bool(suffix.fullmatch(key)) for name, suffix in _SUFFIXES.items()}
    verb = min(forms["has_past"], forms["has_gerund"]) > 0.8 or forms["ends_ed"]
    adjective = forms["has_adverb"] > 0.5 or (
        forms["ends_as_adjective"] and forms["has_plural"] < 0.6
    )
    noun = not (verb or adjective or forms["ends_ly"])
    return forms | {"noun": noun, "verb": verb, "adjective": adjective}


def _inflect(word: str, ending: str) -> str:
    if ending in ("s", "ed", "ly") and re.search(r"[^aeiou]y$", word):
        return word[:-1] + ("ies" if ending == "s" else f"i{ending}")
    if ending == "s" and word.endswith(("s", "x", "ch", "sh")):
        return f"{word}es"
    if ending == "ly" and word.endswith(("ic", "ble")):
        return f"{word}ally" if word.endswith("ic") else f"{word[:-1]}y"
    return (word.removesuffix("e") if ending in ("ed", "ing") else word) + ending


@cache
def _lists(language: str) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The names of the lists that hold each word, and each key for the lists of nouns."""
    text = Path(__file__).with_name("word_lists.toml").read_text(encoding="utf-8")
    by_word, by_key = defaultdict(list), defaultdict(list)
    for name, words in tomllib.loads(text).get(language, {}).items():
        for word in words.split():
            if name in _NOUN_LISTS:
                by_key[word_key(word, language)].append(name)
            else:
                by_word[word].append(name)
    return by_word, by_key
