"""The level of thinking that a question asks for, in Bloom's revised taxonomy."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ackrec.tracing.bloom import cues
from ackrec.tracing.bloom.cues import LEVELS
from ackrec.tracing.bloom.objectives import objective_level
from data_pipeline.dataset import Data, Dataset, load
from data_pipeline.messages import InputError, counted, first_few, log
from data_pipeline.question_text import plain_text
from data_pipeline.schema import DateOrder

__all__ = ["LEVELS", "bloom_levels", "question_levels", "text_level"]

NO_LEVEL = -1
_NAMES = {
    name: level
    for level, names in enumerate(
        (
            "remember remembering knowledge 记忆 识记",
            "understand understanding comprehension 理解 领会",
            "apply applying application 应用 运用",
            "analyze analyzing analysis 分析",
            "evaluate evaluating evaluation 评价",
            "create creating creation synthesis 创造 综合",
        )
    )
    for name in [*names.split(), str(level + 1), f"{level + 1}.0"]
}
_HAN = re.compile("[\u3400-\u9fff]")
_WORD = re.compile(r"[a-z]+")
_BRITISH = re.compile(
    r"(?<=[a-z]{3}[iy])(?<!dev[i])(?<!rev[i])(?<!ra[i])(?<!prov[i])s(?=(e|es|ed|ing)\b)"
)
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+")
_LEAD_IN = re.compile(
    r"^(\W*(q(uestion)? ?)?(\d+|[a-h]|[ivx]+)[.):]\s+|\W+)?"
    r"((please|now|then|briefly|carefully|clearly|first|next|finally),? )*"
)
_ASKS = re.compile(
    r"(what|which|who|whom|whose|why|how|(when|where) (is|are|was|were|do|does|did))\b"
)
_ASKS_TO = re.compile(r"\b(?:can|could|would|will|might) you (\w+)")
_CHOICE = re.compile(r"_{2}|\btrue or false\b|\bof the following\b|(:|\.\.\.)$")
_CHINESE_CUE = re.compile("|".join(sorted(cues.CHINESE_TASKS, key=len, reverse=True)))
_CHINESE_TASK = re.compile(
    rf"(?:^|[,.。;:?\n]|请|试|能够|能|并)\s*(?:你|简要|详细|分别)*({_CHINESE_CUE.pattern})"
)


def bloom_levels(data: Data, dates: DateOrder | None = None) -> pd.DataFrame:
    """question_id and level: the `bloom` column where it is filled, else judged from the text."""
    dataset = load(data, dates)
    dataset.require("questions", purpose="Finding Bloom levels")
    rows = pd.unique(dataset.indices("questions", "question_id"))
    texts = [plain_text(text) for text in dataset.texts("question", "text")[rows]]
    levels, ids = question_levels(dataset, rows, texts), dataset.ids["question"][rows]
    blank = ids[levels == NO_LEVEL]
    if len(blank) == len(ids):
        raise InputError(f"{dataset.place('questions')} has no question text. Add a text column.")
    if len(blank):
        log.warning(
            f"No text, so no level, for {counted(len(blank), 'question')}: {first_few(blank)}."
        )
    names = pd.array(np.array([*LEVELS, None], object)[levels], dtype="str")
    return pd.DataFrame({"question_id": ids, "level": names})


def question_levels(dataset: Dataset, rows: np.ndarray, texts: Sequence[str]) -> np.ndarray:
    """The levels of these questions, whose plain texts are given, or NO_LEVEL."""
    levels = np.empty(len(rows), int)
    for place, given in enumerate(dataset.texts("question", "bloom")[rows]):
        name = normalised(given)
        if name and name not in _NAMES:
            raise InputError(
                f"{dataset.place('questions')}, question {dataset.ids['question'][rows[place]]}: "
                f'"{given}" is not a Bloom level. Write one of {", ".join(LEVELS)}, '
                "or leave it empty."
            )
        levels[place] = _NAMES[name] if name else text_level(texts[place])
    return levels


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
    for line in sorted(lines, key=lambda line: "?" not in line and "__" not in line):
        sentences = (_LEAD_IN.sub("", sentence) for sentence in _SENTENCE_END.split(line))
        level = max(_sentence_level(sentence, line) for sentence in sentences)
        if level != NO_LEVEL:
            return level
    if len(lines) > 2 or _CHOICE.search(text):
        return cues.REMEMBER  # a statement to complete, or to choose about
    return objective_level(english_words(text))


def _sentence_level(sentence: str, line: str) -> int:
    if sentence.endswith("?") or _ASKS.match(sentence):
        asked = _ASKS_TO.search(sentence)
        verb = asked[1] if asked else ""
        if verb in cues.FIRM_VERBS:
            return cues.FIRM_VERBS[verb]
        return _first_match(cues.QUESTION_FORMS, sentence, cues.VERBS.get(verb, cues.REMEMBER))
    clause = sentence
    if sentence.startswith(
        ("given ", "using ", "based on ", "from ", "for ", "in ", "after ", "if ", "with ")
    ):
        clause = sentence.rpartition(", ")[2]  # "Using the table, calculate …"
    verb = next(iter(english_words(clause[:30])), "")
    if verb not in cues.VERBS and not clause.startswith(
        ("provide", "come up", "think of", "work out")
    ):
        return NO_LEVEL
    level = _first_match(cues.TASK_FORMS, clause, cues.FIRM_VERBS.get(verb, NO_LEVEL))
    if (
        level == NO_LEVEL
        and verb in ("find", "show", "prove", "derive", "determine")
        and re.search(r"\d|\[math", line)
    ):
        return cues.APPLY
    return objective_level(english_words(clause)) if level == NO_LEVEL else level


def _chinese_level(text: str) -> int:
    asked = _first_match(cues.CHINESE_QUESTIONS, text, NO_LEVEL)
    # Many verbs are nouns too (数据分析, 程序设计), so one that opens a clause counts first.
    tasks = [cues.CHINESE_TASKS[verb] for verb in _CHINESE_TASK.findall(text.partition("\n")[0])]
    if tasks and not (
        asked == cues.REMEMBER and re.search(r"[?_]|\(\s*\)", text) and "请" not in text
    ):
        return max(tasks)
    if asked != NO_LEVEL:
        return asked
    anywhere = _CHINESE_CUE.search(text)
    return cues.CHINESE_TASKS[anywhere[0]] if anywhere else cues.REMEMBER


def _first_match(forms: list[tuple[int, re.Pattern[str]]], text: str, otherwise: int) -> int:
    return next((level for level, form in forms if form.search(text)), otherwise)
