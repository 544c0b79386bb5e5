"""What each learner of a holdout did, from their assignment on."""

from typing import NamedTuple

import pandas as pd

from ackrec.live.trial_rows import TrialRows
from data_pipeline.tables.dataset import Dataset

DAY = 86_400_000_000


class Outcome(NamedTuple):
    meaning: str
    is_share: bool


MAIN_OUTCOME = "activity"
OUTCOMES = {
    MAIN_OUTCOME: Outcome("Activity: different resources and questions", False),
    "active_days": Outcome("Active days", False),
    "return": Outcome("Return: came back a day or more later", True),
    "completion": Outcome("Completion: share viewed of their best course", True),
    "quiz_right": Outcome("Quiz: different questions answered right", False),
    "quiz_score": Outcome("Quiz: mean first mark of those who answered", True),
    "passed": Outcome("Passed a course", True),
}


def learner_outcomes(trial: TrialRows, dataset: Dataset | None) -> pd.DataFrame:
    """A row per assigned learner, and a column for each outcome that was recorded for anyone.

    A learner who did nothing has zeros, except for `quiz_score`. An event that is in both the store
    and the data counts once, since every outcome is of distinct items or days.
    """
    events, assigned = trial.events, trial.assigned
    since = events["timestamp"] - assigned["timestamp"].to_numpy()[events["learner"]]
    items = events.drop_duplicates(["learner", "kind", "item_id"])
    values = {
        MAIN_OUTCOME: items.groupby("learner").size(),
        "active_days": (events["timestamp"] // DAY).groupby(events["learner"]).nunique(),
        "return": (since >= DAY).groupby(events["learner"]).max(),
    }
    if len(trial.syllabi):
        values["completion"] = _completion(items[items["kind"] == "view"], trial.syllabi)
    answers = events[events["kind"] == "answer"].sort_values(["timestamp", "credit"])
    if len(answers):
        right = answers[answers["credit"] == 1]
        values["quiz_right"] = right.groupby("learner")["item_id"].nunique()
    if dataset is not None and dataset.has("outcomes"):
        values["passed"] = _passed(dataset.tables["outcomes"], assigned)
    outcomes = pd.DataFrame(values, assigned.index).astype(float).fillna(0)
    if len(answers):
        first_tries = answers.drop_duplicates(["learner", "item_id"])
        outcomes["quiz_score"] = first_tries.groupby("learner")["credit"].mean()
    return outcomes[[name for name in OUTCOMES if name in outcomes]]


def _completion(viewed: pd.DataFrame, syllabi: pd.DataFrame) -> pd.Series:
    sizes = syllabi.groupby("course_id")["video_id"].transform("size")
    placed = viewed.merge(syllabi.assign(share=1 / sizes), left_on="item_id", right_on="video_id")
    return placed.groupby(["learner", "course_id"])["share"].sum().groupby("learner").max()


def _passed(outcomes: pd.DataFrame, assigned: pd.DataFrame) -> pd.Series:
    """Whether each learner has a pass that is not dated before their assignment."""
    passes = outcomes[outcomes["passed"].to_numpy(bool)].astype({"user_id": "str"})
    if "timestamp" in passes:
        since = pd.to_datetime(assigned.set_index("user_id")["timestamp"], unit="us")
        passes = passes[~(passes["timestamp"] < passes["user_id"].map(since))]
    return assigned["user_id"].isin(passes["user_id"])
