"""Where each concept is introduced, and sentences that show it."""

import numpy as np
import pandas as pd
import regex

from data_pipeline.concepts.analysis import Analysis

_SENTENCES = 3
_FEWEST_BYTES, _MOST_CHARACTERS = 40, 260
_NESTED, _IN_TITLE = 0.1, 5.0  # what such a mention counts for
_PAIR = ["concept", "document"]
# Scripts that have no spaces may be cut anywhere.
_WORD = r"[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,40}"
_FIRST_WORD, _LAST_WORD = regex.compile(_WORD), regex.compile(f"{_WORD}\\Z")


def main_uses(analysis: Analysis) -> pd.DataFrame:
    """The columns concept, document and rank, which is 0 where the concept is introduced.

    A welcome page names everything once. So the documents that teach a concept and dwell on it
    come first, in teaching order, then the others that teach it, and then those that only name it.
    """
    mentions = analysis.mentions
    emphasis = np.where(mentions["is_nested"], _NESTED, 1.0)
    emphasis *= np.where(mentions["in_title"], _IN_TITLE, 1.0)
    uses = mentions[_PAIR].assign(emphasis=emphasis).groupby(_PAIR, as_index=False).sum()
    uses = uses.merge(analysis.tags, how="outer", on=_PAIR).fillna({"emphasis": 0.0})
    uses["is_aside"] = uses["weight"].isna()
    most = uses.groupby(["concept", "is_aside"])["emphasis"].transform("max")
    uses["is_brief"] = uses["emphasis"] < most / 2
    uses = uses.sort_values(["concept", "is_aside", "is_brief", "document"])
    return uses[_PAIR].assign(rank=uses.groupby("concept").cumcount())


def example_sentences(analysis: Analysis, uses: pd.DataFrame) -> pd.DataFrame:
    """A few sentences for each concept of `uses`: concept, document and text, the best first."""
    mentions = analysis.mentions.merge(uses[uses["rank"] < _SENTENCES], on=_PAIR)
    mentions = mentions[~mentions["in_title"]].sort_values(["is_nested", "position"], kind="stable")
    mentions = mentions.drop_duplicates([*_PAIR, "sentence"]).groupby(_PAIR).head(_SENTENCES)
    # In the order of the documents, each of which is split into sentences once.
    mentions = mentions.sort_values("document", kind="stable")
    names = analysis.concepts["name"].to_numpy(object)
    texts = [
        shortened(analysis.corpus.sentence(document, sentence), _MOST_CHARACTERS, names[concept])
        for concept, document, sentence in mentions[[*_PAIR, "sentence"]].to_numpy(int)
    ]
    shown = mentions.assign(text=pd.array(texts, "str")).drop_duplicates(["concept", "text"])
    shown["is_heading"] = shown["text"].str.encode("utf-8").str.len() < _FEWEST_BYTES
    shown["repeat"] = shown.groupby([*_PAIR, "is_heading"]).cumcount()
    best = shown.sort_values(["is_heading", "is_nested", "repeat", "rank"], kind="stable")
    return best.groupby("concept").head(_SENTENCES)[[*_PAIR, "text"]]


def shortened(text: str, most: int, around: str = "") -> str:
    """At most so many characters of a text, in whole words, from its start or around a name."""
    spare = len(text) - most
    if spare <= 0:
        return text
    start = int(np.clip(text.lower().find(around.lower()) - most // 2, 0, spare))
    end = start + most
    # The character beyond each cut tells whether a word goes on there.
    first = _FIRST_WORD.match(text, start - 1) if start else None
    last = _LAST_WORD.search(text, start, end + 1) if end < len(text) else None
    part = text[first.end() if first else start : last.start() if last else end].strip()
    return f"{'…' if start else ''}{part}{'…' if end < len(text) else ''}"
