"""Fit the tagger, and measure the tags of sections and of questions.

python -m experiments.concept_tags COURSE_TEXTS [--write]

COURSE_TEXTS is as for `experiments.concept_terms`. Only `retrieval` has labelled tags, so each
quarter of its chapters is tagged with weights that were fitted on the other three.
"""

import argparse
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from data_pipeline.concepts.corpus import Corpus
from data_pipeline.concepts.mentions import find_mentions
from data_pipeline.concepts.question_tags import tag_questions
from data_pipeline.concepts.ranker import TAG_OFFSET_WEIGHTS, TermRanker
from data_pipeline.concepts.tag_features import count_mentions, tag_features
from data_pipeline.concepts.tags import WEIGHTS, tag_videos
from data_pipeline.concepts.terms import find_terms
from data_pipeline.tables.dataset import load
from experiments import concept_terms
from experiments.concept_terms import matching_key

# The first section of each chapter of `retrieval`.
CHAPTER_STARTS = (0, 5, 9, 13, 19, 22, 27, 30, 38, 41, 46, 54, 61, 68)
FOLDS = 4
# Much noise keeps the network from telling this book's terms apart one by one.
NOISE = 0.8

Pair = tuple[int, str]  # a section, and a concept's matching key


@dataclass
class Tagger:
    """The logistic models, and the network that gives each term its `tag_offset`."""

    weights: pd.DataFrame
    offsets: TermRanker


class Book:
    """The sections of `retrieval`, with the experts' tags."""

    def __init__(self, folder: Path) -> None:
        self.corpus = Corpus.of(load(folder))
        self.readings = concept_terms.readings(self.corpus)
        labels = pd.read_csv(folder / "labels" / "tags.csv", keep_default_na=False)
        self.top = labels["forms"].nunique()
        names = labels["forms"].str.split("|").str[0]
        keys = names.map(matching_key)
        documents = self.corpus.video_ids.get_indexer(labels["video_id"])
        self.labels = labels.assign(document=documents)
        self.labelled = set(zip(documents, keys, strict=True))
        table = pd.DataFrame({"concept_id": keys, "name": names, "aliases": labels["forms"]})
        rules = {"name": "first", "aliases": "|".join}
        self.concepts = table.groupby("concept_id", as_index=False).agg(rules)
        chapters = np.searchsorted(CHAPTER_STARTS, np.arange(len(self.corpus)), side="right")
        self.folds = chapters % FOLDS

    def keyed(self, concepts: pd.DataFrame, pairs: pd.DataFrame) -> list[Pair]:
        keys = concepts["name"].map(matching_key).to_numpy()
        return list(zip(pairs["document"], keys[pairs["concept"]], strict=True))

    def term_examples(self, left_out: int) -> list[concept_terms.Examples]:
        """What a term ranker may learn from: the text and the labels of the other folds."""
        corpus, kept = self.corpus, np.flatnonzero(self.folds != left_out)
        titles = corpus.titles[kept]
        texts = [corpus.texts[one].removeprefix(corpus.titles[one]) for one in kept]
        part = Corpus.of_texts(corpus.video_ids[kept], texts, titles=titles)
        courses = corpus.courses.iloc[: len(kept)].assign(document=range(len(kept)))
        forms = self.labels.loc[self.labels["document"].isin(kept), "forms"]
        labels = [set(row.split("|")) for row in forms]
        return concept_terms.examples(replace(part, courses=courses), labels)

    def fit(self, found: pd.DataFrame, is_hidden: Callable[[Pair], bool]) -> Tagger:
        """Fit a tagger of the `found` terms, on the pairs that are not hidden."""
        pairs, features = self._examples(found, is_hidden)
        weights = _logistic_weights(features, pairs["is_tag"])
        own_pairs, own_features = self._examples(self.concepts, is_hidden)
        own = _logistic_weights(own_features, own_pairs["is_tag"])

        keys = found["concept_id"].str.replace("-", "").to_numpy()[pairs["concept"]]
        pairs = pd.DataFrame({"is_tag": pairs["is_tag"], "base": features @ weights}).set_axis(keys)
        tables = [pairs.join(table, how="inner") for table in self.readings]
        chance = np.concatenate([np.full(len(table), 1 / len(table)) for table in tables])
        table = pd.concat(tables)
        is_tag, base = table.pop("is_tag").to_numpy(), torch.tensor(table.pop("base").to_numpy())
        offsets = concept_terms.fit_network(table, is_tag, chance, lambda rows: base[rows], NOISE)
        return Tagger(pd.DataFrame({"found": weights, "own": own}).rename_axis("feature"), offsets)

    def _examples(
        self, concepts: pd.DataFrame, is_hidden: Callable[[Pair], bool]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        pairs = count_mentions(self.corpus, find_mentions(self.corpus, concepts))
        keyed = self.keyed(concepts, pairs)
        pairs["is_tag"] = [pair in self.labelled for pair in keyed]
        has_labels = pairs["document"].isin(self.labels["document"])
        pairs = pairs[has_labels & ~np.array([is_hidden(pair) for pair in keyed])]
        return pairs, tag_features(self.corpus, concepts, pairs).fillna(0)

    def left_out_tags(
        self,
        ranker: TermRanker,
        is_hidden: Callable[[Pair], bool],
        concepts: pd.DataFrame | None = None,
    ) -> set[Pair]:
        """The tags among the hidden pairs, from a tagger that is fitted on the others.

        They are tags of the ranker's terms, unless `concepts` are given.
        """
        tagger = self.fit(find_terms(self.corpus, self.top, ranker), is_hidden)
        if concepts is None:
            concepts = find_terms(self.corpus, self.top, ranker, tagger.offsets)
        mentions = find_mentions(self.corpus, concepts)
        tags = tag_videos(self.corpus, concepts, mentions, tagger.weights)
        return set(filter(is_hidden, self.keyed(concepts, tags)))

    def in_chapters(self, fold: int) -> Callable[[Pair], bool]:
        return lambda pair: self.folds[pair[0]] == fold

    def report(self, title: str, by_fold: list[set[Pair]]) -> None:
        tagged = set().union(*by_fold)
        right = len(tagged & self.labelled)
        print(
            f"{title}: F1 {2 * right / (len(tagged) + len(self.labelled)):.3f}, "
            f"precision {right / len(tagged):.3f}, recall {right / len(self.labelled):.3f}",
            flush=True,
        )


def among_terms(fold: int) -> Callable[[Pair], bool]:
    return lambda pair: zlib.crc32(pair[1].encode()) % FOLDS == fold


def _logistic_weights(features: pd.DataFrame, is_tag: pd.Series) -> pd.Series:
    model = LogisticRegression(C=0.3, fit_intercept=False, max_iter=1000).fit(features, is_tag)
    return pd.Series(model.coef_[0], features.columns).round(3)


def report_tags(
    book: Book, subjects: dict[str, list[concept_terms.Examples]], ranker: TermRanker
) -> None:
    """Print the F1 of the tags. `ranker` has seen no label of the book."""
    folds = range(FOLDS)
    rankers = [
        concept_terms.fit(subjects | {"retrieval": book.term_examples(one)}) for one in folds
    ]
    book.report(
        "chapters left out of the term ranker and the tagger",
        [book.left_out_tags(rankers[fold], book.in_chapters(fold)) for fold in folds],
    )
    book.report(
        "the book left out of the term ranker, and chapters out of the tagger",
        [book.left_out_tags(ranker, book.in_chapters(fold)) for fold in folds],
    )
    book.report(
        "the book left out of the term ranker, and terms out of the tagger",
        [book.left_out_tags(ranker, among_terms(fold)) for fold in folds],
    )
    found = find_terms(book.corpus, book.top, ranker)
    book.report("every mention", [set(book.keyed(found, find_mentions(book.corpus, found)))])
    book.report(
        "the labelled concepts as the user's table",
        [book.left_out_tags(ranker, book.in_chapters(fold), book.concepts) for fold in folds],
    )
    mentions = find_mentions(book.corpus, book.concepts)
    book.report("every mention of those", [set(book.keyed(book.concepts, mentions))])


def report_questions(folder: Path, ranker: TermRanker) -> None:
    """Print how often a question's first concept is a tag of the section that it came from."""
    corpus = Corpus.of(load(folder))
    concepts = find_terms(corpus, ranker=ranker)
    tags = tag_videos(corpus, concepts, find_mentions(corpus, concepts))
    questions = pd.read_csv(folder / "questions.csv")
    questions = questions.merge(pd.read_csv(folder / "labels" / "questions.csv"))
    sections = corpus.video_ids.get_indexer(questions["video_id"])

    ours = tag_questions(corpus, concepts, tags, questions).groupby("question_id")["concept"]
    vectorizer = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit(corpus.texts)
    asked = vectorizer.transform(questions["text"])
    nearest = (asked @ vectorizer.transform(corpus.texts).T).toarray().argmax(axis=1)
    named = (asked @ vectorizer.transform(concepts["name"]).T).toarray().argmax(axis=1)
    firsts = {
        "ackrec": ours.first().reindex(questions["question_id"]),
        "tf-idf, nearest section": tags.groupby("document")["concept"].first().reindex(nearest),
        "tf-idf, nearest name": pd.Series(named),
    }
    taught = set(zip(tags["document"], tags["concept"], strict=True))
    carried = tags["concept"].value_counts() / len(corpus)
    # The settings were chosen on the questions of the odd chapters.
    is_even = np.cumsum(corpus.titles == "Introduction")[sections] % 2 == 0
    for method, first in firsts.items():
        placed = np.array([pair in taught for pair in zip(sections, first, strict=True)])
        share = carried.reindex(first).fillna(0).to_numpy()
        print(
            f"{method}: placed {placed.mean():.3f}, sections {share.mean():.3f}; "
            f"even chapters {placed[is_even].mean():.3f}, {share[is_even].mean():.3f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    arguments = parser.parse_args()
    book = Book(arguments.folder / "retrieval")
    subjects = concept_terms.read_subjects(arguments.folder)
    for_book, for_questions = (
        concept_terms.fit(concept_terms.without(subjects, name))
        for name in ("retrieval", "statistics")
    )
    if arguments.write:
        # The tagger learns from the scores of a ranker to which the subject is new, as in use.
        tagger = book.fit(find_terms(book.corpus, book.top, for_book), lambda pair: False)
        tagger.weights.to_csv(WEIGHTS)
        tagger.offsets.save(TAG_OFFSET_WEIGHTS)
    report_questions(arguments.folder / "statistics", for_questions)
    report_tags(book, subjects, for_book)


if __name__ == "__main__":
    main()
