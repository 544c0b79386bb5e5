"""Which answers a knowledge tracer trains on, and which it is tested on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from data_pipeline.base.messages import InputError, counted, first_few, unknown
from data_pipeline.base.parameters import parameter
from data_pipeline.tables.dataset import Dataset

SPLITS = ("learners", "time", "cold")
FOLDS = 5
_TEST_SHARE = 0.2  # of answers, in the split by time


@dataclass(frozen=True)
class AnswerFold:
    """Masks over the rows of `answers`."""

    name: str
    train: np.ndarray
    validation: np.ndarray | None  # None leaves the tracer to hold out learners of its own
    test: np.ndarray
    cold: np.ndarray | None = None  # test answers to questions that training lacks


def split_answers(
    dataset: Dataset, split: str, seed: int, only: Sequence[object] | None = None
) -> list[AnswerFold]:
    """The folds of a split, or `only` those named."""
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    folds = [_by_time(dataset)] if split == "time" else _by_learner(dataset, split, seed)
    named, only = {fold.name: fold for fold in folds}, fold_names(only)
    for name in only:
        if name not in named:
            raise unknown("fold", name, named)
    return [named[name] for name in dict.fromkeys(only or named)]


def fold_names(given: object) -> tuple[str, ...]:
    """The names of one fold or of several, as text."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return () if given is None else (str(given),)


def _by_learner(dataset: Dataset, split: str, seed: int) -> list[AnswerFold]:
    names, fold = _learner_folds(dataset, seed)
    if split == "learners":
        folds = []
        for k, name in enumerate(names):
            test, check = fold == k, fold == (k + 1) % len(names)
            if len(names) > 2:
                folds.append(AnswerFold(name, ~test & ~check, check, test))
            else:
                folds.append(AnswerFold(name, ~test, None, test))
        return folds
    withheld = _random_folds(dataset, "question_id", len(names), np.random.default_rng([seed, 1]))
    folds = [
        AnswerFold(
            name, (fold != k) & (withheld != k), None, fold == k, (fold == k) & (withheld == k)
        )
        for k, name in enumerate(names)
    ]
    if not all(each.train.any() for each in folds):
        raise InputError("The cold split leaves a fold nothing to train on. Add more answers.")
    return folds


def _learner_folds(dataset: Dataset, seed: int) -> tuple[list[str], np.ndarray]:
    """The folds' names, and each answer's fold."""
    if "folds" not in dataset.tables:
        fold = _random_folds(dataset, "user_id", FOLDS, np.random.default_rng(seed))
        return [str(k + 1) for k in range(FOLDS)], fold
    place, learner = dataset.place("folds"), dataset.indices("answers", "user_id")
    table = dataset.tables["folds"].drop_duplicates()
    table = table[(table["fold"] != "") & np.isin(table["user_id"].array.codes, learner)]
    twice = table["user_id"][table["user_id"].duplicated()]
    if len(twice):
        raise InputError(f"{place} puts {first_few(twice)} in several folds. Keep one row each.")
    # Shorter first, so that fold 10 follows fold 9.
    names = sorted(table["fold"].unique(), key=lambda name: (len(name), name))
    fold = np.full(dataset.size("learner"), -1)
    fold[table["user_id"].array.codes] = pd.Index(names).get_indexer(table["fold"])
    missing = dataset.ids["learner"][np.unique(learner[fold[learner] < 0])]
    if len(missing):
        raise InputError(
            f"{place} gives no fold to {counted(len(missing), 'learner')} with answers "
            f"({first_few(missing)}). Add them, or remove the table."
        )
    if len(names) < 2:
        raise InputError(f"{place} names one fold only. Name two or more, or remove the table.")
    return names, fold[learner]


def _random_folds(
    dataset: Dataset, column: str, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Each answer's fold, when its learners or questions are divided evenly at random."""
    found, owner = np.unique(dataset.indices("answers", column), return_inverse=True)
    if len(found) < folds:
        noun = "learner" if column == "user_id" else "question"
        raise InputError(
            f"{dataset.place('answers')} has {counted(len(found), noun)}, and {folds} folds need "
            f"at least {folds}. Add more, or use {parameter('split', 'time')}."
        )
    return (rng.permutation(len(found)) % folds).astype(np.int16)[owner]


def _by_time(dataset: Dataset) -> AnswerFold:
    place = dataset.place("answers")
    if dataset.clock("answers") != "timestamp":
        raise InputError(
            f"{place} has no timestamp column, so it cannot be cut at a date. Add one, or use "
            f"{parameter('split', 'learners')}."
        )
    time, question = dataset.times("answers"), dataset.indices("answers", "question_id")
    later = time[time > time.min()]
    if not len(later):
        raise InputError(
            f"{place}: every answer has the same timestamp. Use {parameter('split', 'learners')}."
        )
    # A moment is never cut in two, and the first one always trains.
    test = time >= max(np.quantile(time, 1 - _TEST_SHARE, method="higher"), later.min())
    return AnswerFold("1", ~test, None, test, test & ~np.isin(question, question[~test]))
