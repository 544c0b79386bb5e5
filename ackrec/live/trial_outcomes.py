"""What each learner of a holdout did, from their assignment on."""

from typing import NamedTuple

import pandas as pd

from ackrec.live.trial_rows import TrialRows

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


def learner_outcomes(trial: TrialRows) -> pd.DataFrame:
    """A row per assigned learner, and a column for each outcome that was recorded for anyone.

    A learner who did nothing has zeros, except for `quiz_score`. An event that is in both the store
    and the data counts once, since every outcome is of distinct items or days.
    """
    events, assigned = trial.events, trial.assigned
    start = assigned["timestamp"].to_numpy()[events["learner"]]
    if trial.counts_late:
        start = events.groupby("learner")["timestamp"].transform("min")
    since = events["timestamp"] - start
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
    if trial.passed is not None:
        values["passed"] = pd.Series(1, list(trial.passed))
    outcomes = pd.DataFrame(values, assigned.index).astype(float).fillna(0)
    if len(answers):
        first_tries = answers.drop_duplicates(["learner", "item_id"])
        outcomes["quiz_score"] = first_tries.groupby("learner")["credit"].mean()
    return outcomes[[name for name in OUTCOMES if name in outcomes]]


def _completion(viewed: pd.DataFrame, syllabi: pd.DataFrame) -> pd.Series:
    sizes = syllabi.groupby("course_id")["video_id"].transform("size")
    placed = viewed.merge(syllabi.assign(share=1 / sizes), left_on="item_id", right_on="video_id")
    return placed.groupby(["learner", "course_id"])["share"].sum().groupby("learner").max()
