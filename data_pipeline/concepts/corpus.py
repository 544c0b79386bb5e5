"""The text of a platform's resources, as arrays of words."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from data_pipeline.concepts import tokens
from data_pipeline.concepts.languages import language_of
from data_pipeline.concepts.spelling import term_key, word_key
from data_pipeline.concepts.tokens import Gap
from data_pipeline.tables.dataset import Dataset

__all__ = ["Corpus", "not_offered", "term_key"]

# Captions may have no punctuation, so a sentence of twice this many words is cut into pieces.
_SENTENCE_WORDS = 30


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Documents in teaching order. Each is its title's words and then its text's.

    Document `d` is `words[starts[d] : starts[d + 1]]`, and its sentence 0 is the title, if it has
    one. A word is a row of `vocabulary`, which has the columns `text` (as written), `language`,
    `is_han` and `key`, an index into `keys` that spellings and plurals share.
    """

    video_ids: pd.Index
    titles: np.ndarray  # (documents,) "" where there is none
    texts: list[str]  # (documents,) the title and the text, without markup
    language: str  # of most words
    languages: np.ndarray  # (documents,)
    courses: pd.DataFrame  # course_id, document, position
    starts: np.ndarray  # (documents + 1,)
    title_lengths: np.ndarray  # (documents,)
    words: np.ndarray  # (words,)
    gaps: np.ndarray  # (words,) the `Gap` before each
    vocabulary: pd.DataFrame
    keys: pd.Index
    _sentences: dict[int, list[str]] = field(default_factory=dict)  # of the last document asked for

    @classmethod
    def of(cls, dataset: Dataset) -> "Corpus":
        """Make one document of each resource that has a text or a title, if it is offered."""
        titles, texts = dataset.texts("video", "name"), _texts(dataset)
        syllabus = _syllabus(dataset)
        listed = [syllabus["video"], dataset.indices("transcripts", "video_id")]
        listed += [dataset.indices("videos", "video_id")]
        videos = pd.unique(np.concatenate(listed))
        videos = videos[(titles[videos] != "") | (texts[videos] != "")]
        videos = videos[~dataset.ids["video"][videos].isin(not_offered(dataset))]
        corpus = cls.of_texts(dataset.ids["video"][videos], texts[videos], titles=titles[videos])
        syllabus["document"] = pd.Index(videos).get_indexer(syllabus["video"])
        courses = syllabus.loc[syllabus["document"] >= 0, ["course_id", "document", "position"]]
        return replace(corpus, courses=courses.reset_index(drop=True))

    @classmethod
    def of_texts(
        cls,
        ids: Iterable[str],
        texts: Iterable[str],
        like: "Corpus | None" = None,
        titles: Iterable[str] | None = None,
    ) -> "Corpus":
        """Make one document of each text, in no course.

        Args:
            ids: What `video_ids` will hold.
            texts: One for each id.
            like: A corpus whose words and keys keep their numbers here, and whose language is
                taken for texts that are too short to show their own.
            titles: One for each id.
        """
        index = pd.Index(list(ids), dtype="str")
        given = [""] * len(index) if titles is None else titles
        headings = [" ".join(tokens.clean(title).split()) for title in given]
        cleaned = [
            f"{heading}\n\n{tokens.clean(text)}"
            for heading, text in zip(headings, texts, strict=True)
        ]
        languages, language = _languages(cleaned, like)
        encoder = _Encoder(like)
        encoded = [encoder.encode(*document) for document in zip(cleaned, languages, strict=True)]
        vocabulary, keys = encoder.vocabulary()
        courses = pd.DataFrame({"course_id": [], "document": [], "position": []})
        return cls(
            video_ids=index,
            titles=np.array(headings, dtype=object),
            texts=cleaned,
            language=language,
            languages=np.array(languages, dtype=object),
            courses=courses.astype({"course_id": "str", "document": int}),
            starts=np.cumsum([0, *(len(words) for words, _ in encoded)]),
            title_lengths=np.array([len(_word_offsets(title)) for title in headings], dtype=int),
            words=np.concatenate([np.zeros(0, np.int32), *(words for words, _ in encoded)]),
            gaps=np.concatenate([np.zeros(0, np.uint8), *(gaps for _, gaps in encoded)]),
            vocabulary=vocabulary,
            keys=keys,
        )

    def __len__(self) -> int:
        return len(self.video_ids)

    @cached_property
    def lengths(self) -> np.ndarray:
        """Each document's number of words, with its title's."""
        return np.diff(self.starts)

    @cached_property
    def word_keys(self) -> np.ndarray:
        """For each of `words`, its index into `keys`."""
        return self.vocabulary["key"].to_numpy(np.int32)[self.words]

    @cached_property
    def sentence_starts(self) -> np.ndarray:
        """The index into `words` at which each sentence of the corpus begins."""
        starts = np.flatnonzero(self.gaps == Gap.SENTENCE)
        pieces = np.maximum(np.diff(starts, append=len(self.words)) // _SENTENCE_WORDS, 1)
        piece = np.arange(pieces.sum()) - np.repeat(np.cumsum(pieces) - pieces, pieces)
        return np.repeat(starts, pieces) + piece * _SENTENCE_WORDS

    def documents_at(self, indices: np.ndarray) -> np.ndarray:
        """The document of each index into `words`."""
        return np.searchsorted(self.starts, indices, side="right") - 1

    def sentence(self, document: int, number: int) -> str:
        """A document's sentence as it is written, counted from 0."""
        if document not in self._sentences:
            text, start = self.texts[document], self.starts[document]
            first, last = np.searchsorted(self.sentence_starts, self.starts[document:][:2])
            offsets = np.array(_word_offsets(text))[self.sentence_starts[first:last] - start]
            spans = zip(offsets, [*offsets[1:], len(text)], strict=False)
            self._sentences.clear()
            self._sentences[document] = [" ".join(text[a:b].split()) for a, b in spans]
        return self._sentences[document][number]


def not_offered(dataset: Dataset) -> pd.Index:
    """The ids of the resources that are not for study, such as surveys and consent forms."""
    videos = dataset.tables.get("videos", pd.DataFrame()).reindex(columns=["video_id", "offered"])
    is_offered = videos["offered"].astype("boolean").fillna(True)
    return pd.Index(videos.loc[~is_offered, "video_id"], dtype="str")


class _Numbers(dict[str, int]):
    """Numbers one language's words as they are met. A mark gets minus its gap."""

    def __init__(self, language: str, rows: list[tuple[str, str]], initials: bytearray) -> None:
        self.language, self.rows, self.initials = language, rows, initials

    def __missing__(self, token: str) -> int:
        gap = tokens.gap_of(token)
        self[token] = number = len(self.rows) if gap is None else -int(gap)
        if gap is None:
            self.rows.append((token, self.language))
            self.initials.append(_gap_at_line_start(token))
        return number


class _Encoder:
    """Turns documents into arrays over one growing vocabulary."""

    def __init__(self, like: Corpus | None) -> None:
        self._rows: list[tuple[str, str]] = []
        self._initials = bytearray()
        self._numbers: dict[str, _Numbers] = {}
        self._known_keys = [] if like is None else like.keys[like.vocabulary["key"]].tolist()
        if like is not None:
            for text, language in like.vocabulary[["text", "language"]].to_numpy():
                self._of(language)[text]

    def _of(self, language: str) -> _Numbers:
        return self._numbers.setdefault(language, _Numbers(language, self._rows, self._initials))

    def encode(self, text: str, language: str) -> tuple[np.ndarray, np.ndarray]:
        """The text's words, and the gap before each."""
        numbers = np.fromiter(map(self._of(language).__getitem__, tokens.split(text)), np.int32)
        is_word = numbers >= 0
        words = numbers[is_word]
        gaps = np.zeros(len(words) + 1, np.uint8)
        np.maximum.at(gaps, np.cumsum(is_word)[~is_word], (-numbers[~is_word]).astype(np.uint8))
        gaps[0], gaps = Gap.SENTENCE, gaps[:-1]
        lines = np.flatnonzero(gaps == Gap.LINE)
        gaps[lines] = [self._initials[word] for word in words[lines]]
        return words, gaps

    def vocabulary(self) -> tuple[pd.DataFrame, pd.Index]:
        """The words met so far, and their distinct keys."""
        frame = pd.DataFrame(self._rows, columns=["text", "language"], dtype="str")
        new = [word_key(*row) for row in self._rows[len(self._known_keys) :]]
        frame["key"], keys = pd.factorize(pd.Index(self._known_keys + new, dtype="str"))
        frame["is_han"] = np.array([bool(tokens.HAN.match(text)) for text, _ in self._rows], bool)
        return frame, keys


def _gap_at_line_start(word: str) -> Gap:
    """Captions break lines within sentences, whereas headings and list items have a capital."""
    if tokens.HAN.match(word):
        return Gap.PAUSE
    return Gap.SENTENCE if word[0].isupper() else Gap.SPACE


def _word_offsets(text: str) -> list[int]:
    offsets, end = [], 0
    for token in tokens.split(text):
        start = text.index(token, end)
        end = start + len(token)
        if tokens.gap_of(token) is None:
            offsets.append(start)
    return offsets


def _languages(texts: list[str], like: Corpus | None) -> tuple[list[str], str]:
    """Each text's language, and the main one, which also stands in where a text is too short."""
    found = [language_of(tokens.split(text[:2000])) for text in texts]
    sizes: Counter[str] = Counter()
    for language, text in zip(found, texts, strict=True):
        if language:
            sizes[language] += len(text)
    if like is not None:
        main = like.language
    elif sizes:
        main = sizes.most_common(1)[0][0]
    else:
        main = language_of(tokens.split(" ".join(texts[:200]))) or "en"
    return [language or main for language in found], main


def _texts(dataset: Dataset) -> np.ndarray:
    """Each resource's description and transcript, with its cues in the order of their starts."""
    texts = dataset.texts("video", "description")
    if not dataset.has("transcripts"):
        return texts
    table, videos = dataset.tables["transcripts"], dataset.indices("transcripts", "video_id")
    starts = table["start"].to_numpy(float) if "start" in table else np.full(len(table), np.nan)
    order = np.lexsort((starts, videos))
    cells = table["text"].to_numpy(object)
    for rows in np.split(order, np.flatnonzero(np.diff(videos[order])) + 1):
        parts = cells[rows].tolist()
        # A cue may end in the middle of a term, except in Chinese, where it ends at a pause.
        is_cued = not np.isnan(starts[rows[0]]) and not tokens.HAN.search("".join(parts[:5]))
        text = " ".join(parts).replace("\n", " ") if is_cued and len(rows) > 1 else "\n".join(parts)
        texts[videos[rows[0]]] = f"{texts[videos[rows[0]]]}\n\n{text}".strip()
    return texts


def _syllabus(dataset: Dataset) -> pd.DataFrame:
    """The columns course_id, video (an index) and position, by course and position."""
    courses = dataset.indices("course_videos", "course_id")
    table = dataset.tables.get("course_videos", pd.DataFrame())
    frame = pd.DataFrame(
        {
            "course_id": dataset.ids["course"][courses],
            "video": dataset.indices("course_videos", "video_id"),
            "position": table["position"].to_numpy(float) if "position" in table else np.nan,
        }
    )
    frame = frame.sort_values(["course_id", "position"], kind="stable")
    return frame.drop_duplicates(["course_id", "video"])
