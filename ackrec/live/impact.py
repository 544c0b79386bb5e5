"""Whether the lists helped: the learners who were shown them, against those who were held out."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from ackrec.metrics.trials import group_difference, group_size_p, learners_needed
from data_pipeline.base.extras import require_extra
from data_pipeline.base.messages import InputError, counted, warn
from data_pipeline.tables.dataset import Data, load
from data_pipeline.tables.schema import DateOrder

if TYPE_CHECKING:
    from ackrec.live.trial_rows import TrialRows

Verdict = Literal[
    "better", "worse", "no clear difference", "too few", "no activity", "groups unsound"
]

FEWEST_PER_GROUP = 10
# Low, since this check is made on every run and a false alarm voids the verdict.
_GROUP_SIZE_ALPHA = 0.001
_CHANGES = (0.05, 0.1, 0.2)


@dataclass(frozen=True, repr=False)
class Impact:
    """The results of `impact`.

    Attributes:
        verdict: On the main outcome, `activity`, alone.
        metrics: outcome, shown, held_out, difference, low and high. The main outcome is first.
        groups: group, learners, expected, items (that they were shown) and clicks.
        needed: For a `change` in the main outcome, such as 0.1, the `learners` needed to find it.
        sections: held_out, section, items and clicks.
        group_size_p: The chance of groups this uneven, if the assignment is sound.
        period: From the first to the last assignment or event.
        notes: What a reader of the figures should know.
        input_files: The store's file and the data's.
    """

    verdict: Verdict
    metrics: pd.DataFrame
    groups: pd.DataFrame
    needed: pd.DataFrame
    sections: pd.DataFrame
    group_size_p: float
    period: tuple[pd.Timestamp, pd.Timestamp]
    notes: list[str]
    input_files: tuple[Path, ...]

    def __repr__(self) -> str:
        return f"Impact({self.verdict}; see .metrics)"


def impact(
    store: str | os.PathLike[str],
    data: Data | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
) -> Impact:
    """Compare the learners who were shown the lists with those who were held out.

    Each learner counts in the group that they were assigned to, from their first list on, whether
    or not they followed it.

    Args:
        store: The file or URL of the store of a server that ran with a holdout.
        data: A data folder. It adds the activity that the store lacks, the syllabi and `outcomes`.
        dates: How to read a date such as 01/02/2024.
        encoding: The encoding of text files that are not Unicode.

    Returns:
        The verdict, each outcome's difference with its interval, and checks of the groups.
    """
    require_extra("serve", "Reading a store", "sqlalchemy")
    from ackrec.live.store import Store
    from ackrec.live.trial_outcomes import MAIN_OUTCOME, learner_outcomes
    from ackrec.live.trial_rows import read_trial

    with Store.open(store, create=False) as opened:
        dataset = None
        if data is not None:
            dataset = load(data, dates, encoding, transcripts=False, class_tables=True)
        trial, database = read_trial(opened, dataset), opened.database
    if trial.assigned.empty:
        raise InputError(
            f"{database.place} has no learner in a holdout, so there is nothing to compare. Run "
            "`ackrec serve` with --holdout 0.2, say, and ask again once learners have seen lists."
        )
    held_out, share = trial.assigned["held_out"].to_numpy(bool), trial.assigned["share"].to_numpy()
    outcomes = learner_outcomes(trial)
    metrics = pd.DataFrame(
        {"outcome": name, **group_difference(values.to_numpy(), held_out, share)._asdict()}
        for name, values in outcomes.items()
    )
    groups, size_p = _groups(trial.assigned, trial.exposure), group_size_p(held_out, share)
    times = pd.concat([trial.assigned["timestamp"], trial.events["timestamp"]])
    notes = _notes(trial)
    for note in notes:
        warn(note)
    return Impact(
        _verdict(metrics.iloc[0], groups["learners"].min(), size_p),
        metrics,
        groups,
        _needed(outcomes[MAIN_OUTCOME], share.mean()),
        trial.exposure,
        size_p,
        (pd.Timestamp(times.min(), unit="us"), pd.Timestamp(times.max(), unit="us")),
        notes,
        (*filter(None, [database.file]), *(dataset.files if dataset else ())),
    )


def _verdict(main: pd.Series, smaller_group: int, size_p: float) -> Verdict:
    if size_p < _GROUP_SIZE_ALPHA:
        return "groups unsound"
    if smaller_group < FEWEST_PER_GROUP or pd.isna(main["low"]):
        return "too few"
    if main["shown"] == main["held_out"] == 0:
        return "no activity"
    if main["low"] > 0:
        return "better"
    return "worse" if main["high"] < 0 else "no clear difference"


def _groups(assigned: pd.DataFrame, exposure: pd.DataFrame) -> pd.DataFrame:
    held, expected = int(assigned["held_out"].sum()), assigned["share"].sum()
    seen = exposure.groupby("held_out")[["items", "clicks"]].sum()
    groups = {
        "group": ["shown", "held_out"],
        "learners": [len(assigned) - held, held],
        "expected": [len(assigned) - expected, expected],
    }
    return pd.DataFrame(groups).join(
        seen.reindex([False, True], fill_value=0).reset_index(drop=True)
    )


def _needed(values: pd.Series, share: float) -> pd.DataFrame:
    """It has no rows while the outcome does not vary, or while a group can have no learners."""
    changes = _CHANGES if values.std() > 0 and 0 < share < 1 else ()
    rows = [(one, learners_needed(values.std(), one * values.mean(), share)) for one in changes]
    return pd.DataFrame(rows, columns=["change", "learners"])


def _notes(trial: "TrialRows") -> list[str]:
    late, crossed = trial.late, trial.crossed
    notes = {
        "No learner has any activity after their first list. Check that events reach the store "
        "under the ids that the lists were asked for, or add the data folder.": trial.events.empty,
        f"Left out: {counted(late, 'event')} that arrived after the learner's first list, with a "
        "time before it. If they are many, check the sender's clock and time zone.": (
            late and not trial.counts_late
        ),
        "No event is dated after its learner's first list, so the sender's clock is taken to be "
        f"wrong, and the {counted(late, 'event')} that arrived after it count instead. If those "
        "are old history, this says nothing of the lists.": trial.counts_late,
        f"Both kinds of list were shown to {counted(crossed, 'learner')}, under ids that were "
        "joined later. They count in their first group.": crossed,
        "The holdout's share changed. Learners are compared only with those who were assigned "
        "under the same share.": trial.assigned["share"].nunique() > 1,
    }
    return [note for note, applies in notes.items() if applies]
