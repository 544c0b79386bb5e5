"""A trained knowledge tracer: ids at the edge, indices inside."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ackrec import storage
from ackrec.settings import GivenSettings, checked_settings
from ackrec.tracing.bank import Bank
from ackrec.tracing.fitting import BLOCK_ROWS, Fitted, fit_model
from ackrec.tracing.histories import Histories, answer_events, blocks
from ackrec.tracing.models import DEFAULT_MODEL, model_class, tracer_settings
from ackrec.tracing.models.base import TracerSettings
from ackrec.tracing.questions import Questions
from ackrec.tracing.reuse import ConceptSource, concept_vectors
from ackrec.training.run import Curve, Run
from data_pipeline.dataset import Data, Dataset, load
from data_pipeline.messages import counted, first_few, log
from data_pipeline.schema import DateOrder
from data_pipeline.timeline import Events, new_rows, offsets_of, ranges

_KIND = "tracer"
_STORED_TABLES = ("answers", "concepts", "question_concepts")
Users = Iterable[object] | str | int | None


@dataclass(frozen=True)
class Cohort:
    """Learners with all that is known of their answers."""

    user_ids: pd.Index
    questions: Questions
    histories: Histories


@dataclass(frozen=True)
class MasteryBlock:
    learners: np.ndarray  # into the cohort
    mastery: np.ndarray  # (learners, concepts)
    answers: np.ndarray  # (learners, concepts)


class Tracer:
    """Predicts answers and reports mastery. Made by `train_tracer` or `Tracer.load`."""

    def __init__(
        self, name: str, settings: TracerSettings, fitted: Fitted, dataset: Dataset, curve: Curve
    ) -> None:
        self.name, self.settings, self.dataset, self.curve = name, settings, dataset, curve
        self._fitted = fitted
        # Only a concept that has a question has a typical one.
        self._assessed = np.unique(dataset.indices("question_concepts", "concept_id"))
        self.concept_ids = dataset.ids["concept"][self._assessed]
        self.concept_names = pd.Index(dataset.names("concept")[self._assessed], dtype="str")

    def __repr__(self) -> str:
        return f"Tracer({self.name}, {counted(len(self.concept_ids), 'concept')})"

    def predict(self, data: Data, dates: DateOrder | None = None) -> pd.DataFrame:
        """A probability for each answer in `data`, from that learner's earlier answers there."""
        dataset = load(data, dates)
        dataset.require("answers", purpose="Predicting answers")
        questions, events = self._read(dataset)
        histories, order = Histories.in_order(events, dataset.size("learner"))
        probability = np.empty(len(order))
        probability[order] = self._fitted.chances(questions, histories)
        answers = dataset.tables["answers"][["user_id", "question_id", "correct"]]
        texts = {"user_id": "str", "question_id": "str", "correct": "int64"}
        return answers.astype(texts).assign(probability=probability)

    def mastery(
        self, users: Users = None, history: Data | None = None, dates: DateOrder | None = None
    ) -> pd.DataFrame:
        """Each learner's chance of answering a typical question on each concept.

        For the named learners; else those in `history`, which adds to the stored answers; else
        everyone who has answered.
        """
        given = None if history is None else load(history, dates)
        if given is not None and "answers" not in given.tables:
            given.require("answers", purpose="A history for mastery")
        cohort = self.cohort(users, given)
        silent = cohort.user_ids[cohort.histories.lengths == 0]
        if len(silent):
            log.warning(
                f"No answers are known for {counted(len(silent), 'learner')} "
                f"({first_few(silent)}), whose mastery is that of a newcomer."
            )
        shape = len(cohort.user_ids), len(self.concept_ids)
        mastery, answers = np.empty(shape), np.empty(shape, np.int64)
        for block in self.mastery_blocks(cohort):
            mastery[block.learners], answers[block.learners] = block.mastery, block.answers
        concept = np.tile(np.arange(shape[1]), shape[0])
        columns = {
            "user_id": cohort.user_ids.repeat(shape[1]),
            "concept_id": self.concept_ids[concept],
            "name": self.concept_names[concept],
            "mastery": mastery.ravel(),
            "answers": answers.ravel(),
        }
        return pd.DataFrame(columns, copy=False)

    def mastery_over_time(
        self, user: object, history: Data | None = None, points: int = 60
    ) -> pd.DataFrame:
        """One learner's mastery of the concepts they practised, after `answered` answers."""
        cohort = self.cohort([user], history)
        histories, questions = cohort.histories, cohort.questions
        moments = np.append(np.unique(histories.seen), len(histories))
        seen = np.unique(moments[np.linspace(0, len(moments) - 1, points).round().astype(int)])
        practised = pd.unique(questions.concepts_of(histories.question)[1])
        practised = practised[np.isin(practised, self._assessed)]
        concept, seen = np.tile(practised, len(seen)), np.repeat(seen, len(practised))
        probes = histories.after(np.zeros_like(seen), seen, self._fitted.bank.typical(concept))
        column = np.searchsorted(self._assessed, concept)
        columns = {
            "answered": seen,
            "concept_id": self.concept_ids[column],
            "name": self.concept_names[column],
            "mastery": self._fitted.mastery(questions, histories, probes),
        }
        return pd.DataFrame(columns)

    def cohort(self, users: Users = None, history: Data | None = None) -> Cohort:
        """The learners that `mastery` would report on. A history may lack answers."""
        held, offsets = self._held
        questions, given, known = self._fitted.bank.questions, None, self.dataset.ids["learner"]
        active = np.diff(offsets) > 0 if users is None else None
        if history is not None and "answers" in (dataset := load(history)).tables:
            questions, given = self._read(dataset)
            known, active = dataset.ids["learner"], np.unique(given.learner)
        if users is None:
            user_ids = known[active]
        else:
            named = [users] if isinstance(users, str) or not isinstance(users, Iterable) else users
            user_ids = pd.Index(list(dict.fromkeys(map(str, named))), dtype="str")
        stored = self.dataset.ids["learner"].get_indexer(user_ids)
        lengths = np.where(stored < 0, 0, offsets[stored + 1] - offsets[stored])
        rows = ranges(offsets[stored], lengths)
        learner = np.repeat(np.arange(len(user_ids)), lengths)
        events = Events(learner, held.item[rows], held.time[rows], held.clock)
        if given is not None:
            events = _joined(events, given, user_ids.get_indexer(known)[given.learner])
        return Cohort(user_ids, questions, Histories.in_order(events, len(user_ids))[0])

    def mastery_blocks(self, cohort: Cohort) -> Iterator[MasteryBlock]:
        """Mastery of `concept_ids` as arrays, for a bounded number of learners at a time."""
        typical, questions = self._fitted.bank.typical(self._assessed), cohort.questions
        width = questions.concepts.shape[1]
        for learners in blocks(cohort.histories.lengths + width, BLOCK_ROWS):
            part, count = cohort.histories.of(learners), len(learners)
            learner = np.repeat(np.arange(count), len(typical))
            probes = part.after(learner, part.starts[learner + 1], np.tile(typical, count))
            mastery = self._fitted.mastery(questions, part, probes).reshape(count, -1)
            row, concept = questions.concepts_of(part.question)
            answers = np.bincount(part.learner[row] * width + concept, minlength=count * width)
            yield MasteryBlock(learners, mastery, answers.reshape(count, -1)[:, self._assessed])

    def save(self, path: str | os.PathLike[str]) -> None:
        fitted = self._fitted
        bank_details, bank_arrays = fitted.bank.stored()
        details = {
            "model": self.name,
            "settings": self.settings.model_dump(),
            "curve": asdict(self.curve),
            "answer_scaling": fitted.answer_scaling,
            "mastery_scaling": fitted.mastery_scaling,
            "questions": bank_details,
        }
        arrays = {f"questions/{name}": array for name, array in bank_arrays.items()}
        arrays |= {f"model/{name}": array for name, array in fitted.model.arrays().items()}
        storage.save(path, _KIND, storage.Stored(details, arrays, self.dataset))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Tracer":
        with storage.opened(path, _KIND) as stored:

            def part(prefix: str) -> dict[str, np.ndarray]:
                named = stored.arrays.items()
                return {n.removeprefix(prefix): a for n, a in named if n.startswith(prefix)}

            details, name = stored.details, stored.details["model"]
            kind = model_class(name)
            settings = checked_settings(kind.Settings, details["settings"], name)
            bank = Bank.restored(details["questions"] | part("questions/"))
            model = kind.made(settings, bank.catalogue, seed=0)
            model.restore(part("model/"))
            fitted = Fitted(model, bank, details["answer_scaling"], details["mastery_scaling"])
            return cls(name, settings, fitted, stored.dataset, Curve(**details["curve"]))

    @cached_property
    def _held(self) -> tuple[Events, np.ndarray]:
        """The stored answers grouped by learner, and where each learner's begin."""
        events = answer_events(self.dataset)
        order = np.argsort(events.learner, kind="stable")
        lengths = np.bincount(events.learner, minlength=self.dataset.size("learner"))
        grouped = Events(
            events.learner[order], events.item[order], events.time[order], events.clock
        )
        return grouped, offsets_of(lengths)

    def _read(self, dataset: Dataset) -> tuple[Questions, Events]:
        questions, rows = self._fitted.bank.including(dataset, self.dataset)
        events = answer_events(dataset, rows)
        if len(questions) > len(self._fitted.bank.questions):
            asked = np.unique(dataset.indices("answers", "question_id"))
            new = dataset.ids["question"][asked[rows[asked] >= len(self._fitted.bank.questions)]]
            if len(new):
                log.info(
                    f"{counted(len(new), 'question')} ({first_few(new)}) the tracer never saw: "
                    "it goes by their concepts and text, if given, and the learner's ability."
                )
        return questions, events


def _joined(held: Events, given: Events, learner: np.ndarray) -> Events:
    """The held answers and the new ones among those given, whose `learner` is -1 if unwanted."""
    wanted = learner >= 0
    given = Events(learner[wanted], given.item[wanted], given.time[wanted], given.clock)
    if not len(held.item):
        return given
    kept, times = new_rows(held, given)
    return Events(
        np.concatenate([held.learner, given.learner[kept]]),
        np.concatenate([held.item, given.item[kept]]),
        np.concatenate([held.time, times]),
        held.clock,
    )


def tracing_data(data: Data, dates: DateOrder | None = None) -> Dataset:
    """The checked tables, with a concept for each question if no table gives them any."""
    dataset = load(data, dates)
    dataset.require("answers", purpose="Knowledge tracing")
    return dataset.with_own_concepts("question")


def fit_tracer(
    dataset: Dataset,
    name: str,
    settings: TracerSettings,
    run: Run,
    validation: Dataset | None = None,
    concepts: np.ndarray | None = None,
) -> Tracer:
    """Train on `tracing_data`. `validation` has the same ids, and other learners' answers."""

    def histories(part: Dataset) -> Histories:
        return Histories.in_order(answer_events(part), part.size("learner"))[0]

    check = None if validation is None else histories(validation)
    kind, training = model_class(name), histories(dataset)
    fitted, curve = fit_model(kind, settings, dataset, training, check, run, concepts)
    tables = {table: dataset.tables[table] for table in _STORED_TABLES if table in dataset.tables}
    return Tracer(name, settings, fitted, replace(dataset, tables=tables), curve)


def train_tracer(
    data: Data,
    model: str = DEFAULT_MODEL,
    settings: GivenSettings = None,
    seed: int = 0,
    device: str = "auto",
    concepts_from: ConceptSource | None = None,
    dates: DateOrder | None = None,
) -> Tracer:
    """Train a knowledge tracer on the answers in `data`.

    `concepts_from` is a recommender's file, whose concept embeddings the tracer starts from.
    """
    chosen = tracer_settings([model], settings)[model]
    run = Run(seed, device, model)
    dataset = tracing_data(data, dates)
    return fit_tracer(dataset, model, chosen, run, None, concept_vectors(concepts_from, dataset))
