"""Reverse the marks of five questions, and count how often `ackrec class` finds them.

python -m experiments.class_questions DATA [--draws 200] [--thresholds]
"""

import argparse

import numpy as np
import pandas as pd

from ackrec.classroom.class_content import oldest_first
from ackrec.classroom.item_analysis import FEWEST_ANSWERS, WRONG_KEY, item_statistics
from data_pipeline.tables.dataset import load

FLIPPED = 5
OPTIONS = 4  # of a multiple-choice question


def first_attempts(folder: str) -> pd.DataFrame:
    rows = oldest_first(load(folder, transcripts=False).tables["answers"])
    columns = {
        "member": rows["user_id"].array.codes,
        "question": rows["question_id"].array.codes,
        "correct": rows["correct"].to_numpy(),
    }
    return pd.DataFrame(columns).drop_duplicates(["member", "question"])


def with_wrong_keys(
    answers: pd.DataFrame, questions: np.ndarray, chosen: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Right answers become wrong, and the share `chosen` of the wrong ones become right."""
    rekeyed = (answers["correct"] == 0) & (rng.random(len(answers)) < chosen)
    correct = answers["correct"].mask(answers["question"].isin(questions), rekeyed.astype("int8"))
    return answers.assign(correct=correct, credit=correct)


def trials(answers: pd.DataFrame, judged: np.ndarray, chosen: float, draws: int) -> dict:
    rng, rows = np.random.default_rng(0), []
    for _ in range(draws):
        flipped = rng.choice(judged, FLIPPED, replace=False)
        flag = item_statistics(with_wrong_keys(answers, flipped, chosen, rng))["flag"]
        others = flag.drop(flipped)
        found = (flag[flipped] == WRONG_KEY).sum()
        rows.append((found, (others == WRONG_KEY).sum(), (others != "").sum()))
    found, false_keys, other_flags = np.array(rows).T
    return {
        "share found": found.mean() / FLIPPED,
        "draws with all five": (found == FLIPPED).mean(),
        "false wrong keys, mean": false_keys.mean(),
        "false wrong keys, most": false_keys.max(),
        "other flags of any kind, most": other_flags.max(),
    }


def thresholds(answers: pd.DataFrame, plain: pd.DataFrame, draws: int) -> pd.DataFrame:
    """For each threshold of evidence, the shares of sound and of reversed questions flagged."""
    rng, evidence = np.random.default_rng(0), []
    for _ in range(draws):
        flipped = rng.choice(plain.index, len(plain) // 50, replace=False)
        found = item_statistics(with_wrong_keys(answers, flipped, 1, rng))
        evidence += found.loc[flipped, "key_evidence"].tolist()
    levels = np.arange(0.5, 3.1, 0.5)
    shares = {
        "false alarms": [(plain["key_evidence"] >= level).mean() for level in levels],
        "found": [(np.array(evidence) >= level).mean() for level in levels],
    }
    return pd.DataFrame(shares, levels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--thresholds", action="store_true", help="Compare thresholds instead.")
    arguments = parser.parse_args()
    answers = first_attempts(arguments.data)
    plain = item_statistics(answers.assign(credit=answers["correct"]))
    plain = plain[plain["answers"] >= FEWEST_ANSWERS]
    print(f"{len(plain)} questions; median answers {plain['answers'].median():.0f}")
    print("Flags as it is:", plain["flag"].value_counts().to_dict())
    print("Remarks as it is:", plain["remark"].value_counts().to_dict())
    if arguments.thresholds:
        print(thresholds(answers, plain, arguments.draws).round(3))
        return
    kinds = {"marks reversed": 1, "one wrong option keyed": 1 / (OPTIONS - 1)}
    results = {
        kind: trials(answers, plain.index.to_numpy(), chosen, arguments.draws)
        for kind, chosen in kinds.items()
    }
    print(pd.DataFrame(results).round(3))


if __name__ == "__main__":
    main()
