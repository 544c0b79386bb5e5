"""The answers that a tracer holds, joined with those that a caller brings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ackrec.tracing.bank import Bank
from ackrec.tracing.histories import Histories, answer_events
from ackrec.tracing.questions import Questions
from data_pipeline.dataset import Dataset, Ids, id_index
from data_pipeline.messages import counted, first_few, log
from data_pipeline.timeline import Events, new_rows, offsets_of, ranges

Users = Ids | None


@dataclass(frozen=True)
class Cohort:
    """Learners with all that is known of their answers."""

    user_ids: pd.Index
    questions: Questions
    histories: Histories


@dataclass(frozen=True)
class Records:
    stored: Dataset
    bank: Bank

    def read(self, dataset: Dataset) -> tuple[Questions, Events]:
        """Another dataset's answers, on the bank's questions and any new ones."""
        questions, rows = self.bank.including(dataset, self.stored)
        if len(questions) > len(self.bank.questions):
            asked = dataset.named("answers", "question_id")
            new = dataset.ids["question"][asked[rows[asked] >= len(self.bank.questions)]]
            if len(new):
                log.info(
                    f"The tracer never saw {counted(len(new), 'question')} ({first_few(new)}), "
                    "so it goes by concepts and text, if given, and by the learner's ability."
                )
        return questions, answer_events(dataset, rows)

    def cohort(self, users: Users, history: Dataset | None) -> Cohort:
        held, offsets = self._held
        questions, given, known = self.bank.questions, None, self.stored.ids["learner"]
        if history is not None and "answers" in history.tables:
            (questions, given), known = self.read(history), history.ids["learner"]
        if users is None:
            user_ids = known[np.diff(offsets) > 0 if given is None else np.unique(given.learner)]
        else:
            user_ids = id_index(users)
        stored = self.stored.ids["learner"].get_indexer(user_ids)
        lengths = np.where(stored < 0, 0, offsets[stored + 1] - offsets[stored])
        rows = ranges(offsets[stored], lengths)
        learner = np.repeat(np.arange(len(user_ids)), lengths)
        events = Events(learner, held.item[rows], held.time[rows], held.clock)
        if given is not None:
            events = _joined(events, given, user_ids.get_indexer(known)[given.learner])
        histories = Histories.in_order(events, len(user_ids))[0]
        if given is not None and given.clock != "timestamp":
            histories = histories.undated(lengths == 0)
        return Cohort(user_ids, questions, histories)

    @cached_property
    def _held(self) -> tuple[Events, np.ndarray]:
        """The stored answers grouped by learner, and where each learner's begin."""
        events = answer_events(self.stored)
        order = np.argsort(events.learner, kind="stable")
        lengths = np.bincount(events.learner, minlength=self.stored.size("learner"))
        learner, item, time = (rows[order] for rows in (events.learner, events.item, events.time))
        return Events(learner, item, time, events.clock), offsets_of(lengths)


def _joined(held: Events, given: Events, learner: np.ndarray) -> Events:
    """The held answers and the new ones among those given, whose `learner` is -1 if unwanted."""
    wanted = learner >= 0
    given = Events(learner[wanted], given.item[wanted], given.time[wanted], given.clock)
    kept, times = new_rows(held, given)
    return Events(
        np.concatenate([held.learner, given.learner[kept]]),
        np.concatenate([held.item, given.item[kept]]),
        np.concatenate([held.time, times]),
        held.clock,
    )
