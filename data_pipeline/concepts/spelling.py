"""Keys that are equal for the spellings and the plural of a word or a phrase."""

import re
import unicodedata
from functools import cache, lru_cache

import Stemmer

from data_pipeline.concepts import tokens
from data_pipeline.concepts.languages import zipf

# The languages whose keys are whole words. Those of the others are stems.
KEYED_BY_WORDS = ("en", "zh", "ja")
# Words in -s that mean something else without it.
_NOT_PLURAL = re.compile(
    r".*(?:ss|sis|itis|ous|physics|economics|dynamics|mechanics|matics|netics|statics|electronics)"
    r"|statistics|politics|ethics|optics|acoustics|linguistics|logistics|analytics|graphics"
    r"|semantics|robotics|news|series|species|lens|bias|alias|atlas|canvas|bayes|does|always"
    r"|perhaps|whereas|this|thus|plus|minus|axis|chaos|diabetes|windows|futures|goods"
)
_IRREGULAR_PAIRS = """
    children:child women:woman men:man feet:foot teeth:tooth mice:mouse indices:index axes:axis
    matrices:matrix vertices:vertex appendices:appendix criteria:criterion phenomena:phenomenon
    spectra:spectrum maxima:maximum minima:minimum optima:optimum extrema:extremum strata:stratum
    equilibria:equilibrium momenta:momentum quanta:quantum bacteria:bacterium corpora:corpus
    curricula:curriculum automata:automaton polyhedra:polyhedron mitochondria:mitochondrion
    radii:radius nuclei:nucleus foci:focus loci:locus stimuli:stimulus fungi:fungus rhombi:rhombus
    formulae:formula antennae:antenna leaves:leaf halves:half lives:life shelves:shelf gases:gas
    quizzes:quiz buses:bus crises:crisis grey:gray programme:program sulphur:sulfur ageing:aging
    aluminium:aluminum cheque:check judgement:judgment sceptic:skeptic mould:mold tyre:tire &:and
"""
_IRREGULAR = dict(pair.split(":") for pair in _IRREGULAR_PAIRS.split())
_AMERICAN = [
    (re.compile(british), american)
    for british, american in [
        (r"(?<=\w{3})is(?=(?:e|ed|er|ing|ation|ational|able)$)", "iz"),
        (r"(?<=ly)s(?=(?:e|ed|er|ing)$)", "z"),
        (r"(?<=\w{3})our(?=(?:|ed|ing|al|able|ite|hood|ism|ist|less|er)$)", "or"),
        (r"(?<=\w\w[tb])re$", "er"),
        (r"(?<=[fct]en)ce$", "se"),
        (r"(?<=log)ue$", ""),
        (r"(?<=\w{3}[ea]l)l(?=(?:ed|ing|er|or)$)", ""),
        (r"(?:(?<=\w)a|^o|(?<=[fh])o)e(?=\w{3})", "e"),
    ]
]
# The letters that endings of number, gender and case are made of.
_ENDINGS = "aeiouysnx" + "аеиоуыэюяйьмхвії"


def term_key(phrase: str, language: str = "en") -> str:
    """A key that is equal for a phrase's spellings, hyphenations, cases and plurals."""
    words = [word for word in tokens.split(tokens.clean(phrase)) if tokens.gap_of(word) is None]
    return "".join(word_key(word, language) for word in words) or phrase.strip().casefold()


@lru_cache(maxsize=1 << 16)
def word_key(word: str, language: str) -> str:
    """A word in lower case and in the singular, and in its American spelling if it is English."""
    if re.fullmatch(r"[A-Z]{2,}s", word):
        word = word[:-1]
    word = word.casefold().removesuffix("'s").replace("-", "")
    if word.endswith("."):
        return word.replace(".", "")
    if language in KEYED_BY_WORDS:
        return _american(_singular(unaccented(word))) if word < "\u0250" else word
    return _uninflected(word, language)


def unaccented(word: str) -> str:
    """A word without the accents on its Latin letters."""
    if word.isascii():
        return word
    bare = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare)


def _singular(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if len(word) < 4 or not word.endswith("s") or _NOT_PLURAL.fullmatch(word):
        return word
    options = [word[:-1]]
    if word.endswith("ies") and len(word) > 4:
        options.insert(0, word[:-3] + "y")
    elif re.search(r"(?:ss|x|ch|sh)es$", word):
        options.insert(0, word[:-2])
    elif re.search(r"(?:[^aeo]us|ias|lens|\w{3}o)es$", word):
        options.append(word[:-2])
    elif re.search(r"(?:the|ly|gno|oio|eio|ito)ses$", word):
        return word[:-2] + "is"
    singular = max(options, key=lambda option: zipf(option, "en"))
    # "Radius" is no plural of "radiu", though "menus" is one of "menu".
    if word.endswith(("us", "is")) and zipf(singular, "en") <= zipf(word, "en"):
        return word
    return _IRREGULAR.get(singular, singular)


def _american(word: str) -> str:
    for british, american in _AMERICAN:
        respelt = british.sub(american, word)
        # A far rarer result is a misspelling: "exercize", "contor", "sciense".
        if respelt != word and zipf(respelt, "en") >= zipf(word, "en") - 1:
            word = respelt
    return word


def _uninflected(word: str, language: str) -> str:
    """The stem and what follows it, less the ending: "capitales" but not "capitalismo" is cut."""
    stemmer = _stemmer(language)
    if stemmer is None or len(word) < 4:
        return word
    stem = unaccented(stemmer.stemWord(word))
    return stem + unaccented(word)[len(stem) :].rstrip(_ENDINGS)


@cache
def _stemmer(language: str) -> Stemmer.Stemmer | None:
    try:
        return Stemmer.Stemmer({"nb": "no", "sh": "sr", "ms": "id"}.get(language, language))
    except KeyError:
        return None
