"""The Bloom level of a text: find the sentence that sets the task, then read its cues."""

import re
import unicodedata

from ackrec.tracing.bloom import cues
from ackrec.tracing.bloom.objectives import objective_level

NO_LEVEL = -1
# The objectives that the linear model learned from are long, and it misreads a brief task.
_MOST_WORDS_IN_A_SHORT_TASK = 9

_HAN = re.compile("[\u3400-\u9fff]")
_WORD = re.compile(r"[a-z]+")
# The s of analyse and summarise, but not of devise or revise.
_BRITISH = re.compile(r"(?<=[a-z]{3}[iy])(?<!vi)s(?=(e|es|ed|ing)\b)")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+")
_LEAD_IN = re.compile(
    r"^(\W*(q(uestion)? ?)?(\d+|[a-h]|[ivx]+)[.):]\s+|\W+)?"
    r"((please|now|then|briefly|carefully|clearly|first|next|finally),? )*"
)
_SETTING = re.compile(r"^(given|using|based on|from|for|in|after|if|with) .*, ")
_ASKS = re.compile(r"(what|which|who[ms]?e?|why|how|whe(n|re) (is|are|was|were|do|does|did))\b")
_ASKS_TO = re.compile(r"\b(?:can|could|would|will|might) you (\w+)")
_CHOICE = re.compile(r"\btrue or false\b|\bof the following\b|(:|\.\.\.)$")
# Not a year, a label such as "Table 2", or part of a name such as IPv4.
_NUMBER = re.compile(r"(?<![\w.,-])(?<!table )(?<!figure )(?!(?:1\d|20)\d\d\b)\d[\d.,]*|\[math")
_CHINESE_CUE = re.compile("|".join(sorted(cues.CHINESE_TASKS, key=len, reverse=True)))
_CHINESE_TASK = re.compile(
    rf"(?:^|[,.。;:?]|请|试|能够|能|并)\s*(?:你|简要|详细|分别)*({_CHINESE_CUE.pattern})"
)
_CHINESE_CHOICE = re.compile(r"[?_]|\(\s*\)")


def normalised(text: str) -> str:
    return _BRITISH.sub("z", unicodedata.normalize("NFKC", text).lower().strip())


def english_words(text: str) -> list[str]:
    return _WORD.findall(text)


def text_level(text: str) -> int:
    """The highest level asked on the line that sets the task. Later lines are options."""
    text = normalised(text)
    if not text:
        return NO_LEVEL
    if 3 * len(_HAN.findall(text)) > len(english_words(text)):
        return _chinese_level(text)
    lines = text.splitlines()
    # A line with a question mark or a blank is the task, even after lines that open with a verb.
    asking = [line for line in lines if "?" in line or "__" in line]
    for line in asking or lines:
        sentences = [_LEAD_IN.sub("", sentence) for sentence in _SENTENCE_END.split(line)]
        level = max(map(_sentence_level, sentences))
        if level == cues.REMEMBER and _is_calculation(sentences):
            return cues.APPLY
        if level != NO_LEVEL:
            return level
    if asking or len(lines) > 2 or _CHOICE.search(text):
        return cues.REMEMBER  # a statement to complete, or to choose about
    return objective_level(english_words(text))


def _is_calculation(sentences: list[str]) -> bool:
    """Whether a quantity is asked for after a number was given, or with two in the question."""
    is_given = False
    for sentence in sentences:
        numbers = len(_NUMBER.findall(sentence))
        if (is_given or numbers > 1) and cues.QUANTITY.search(sentence):
            return True
        is_given |= numbers > 0 and len(sentence.split()) > 2  # unlike "Question 3."
    return False


def _sentence_level(sentence: str) -> int:
    if sentence.endswith("?") or _ASKS.match(sentence):
        asked = _ASKS_TO.search(sentence)
        verb = asked[1] if asked else ""
        if verb in cues.FIRM_VERBS:
            return cues.FIRM_VERBS[verb]
        return _first_match(cues.QUESTION_FORMS, sentence, cues.VERBS.get(verb, cues.REMEMBER))
    clause = _SETTING.sub("", sentence)  # "Using the table, calculate …"
    words = english_words(clause)
    verb = words[0] if words else ""
    level = _first_match(cues.TASK_FORMS, clause, cues.FIRM_VERBS.get(verb, NO_LEVEL))
    if level != NO_LEVEL or verb not in cues.VERBS:
        return level
    is_short = len(words) <= _MOST_WORDS_IN_A_SHORT_TASK and verb not in ("demonstrate", "develop")
    return cues.VERBS[verb] if is_short else objective_level(words)


def _chinese_level(text: str) -> int:
    asked = _first_match(cues.CHINESE_QUESTIONS, text, NO_LEVEL)
    # Many verbs are nouns too (数据分析, 程序设计), so one that opens a clause counts first,
    # unless the text is a plain question about it (设计模式是什么?).
    tasks = [cues.CHINESE_TASKS[verb] for verb in _CHINESE_TASK.findall(text.partition("\n")[0])]
    is_plain = asked == cues.REMEMBER and _CHINESE_CHOICE.search(text) and "请" not in text
    if tasks and not is_plain:
        return max(tasks)
    if asked != NO_LEVEL:
        return asked
    anywhere = _CHINESE_CUE.search(text)
    return cues.CHINESE_TASKS[anywhere[0]] if anywhere else cues.REMEMBER


def _first_match(forms: list[tuple[int, re.Pattern[str]]], text: str, otherwise: int) -> int:
    return next((level for level, form in forms if form.search(text)), otherwise)
