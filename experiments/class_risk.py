"""Measure the risks of `ackrec class` on OULAD, against who went on to fail or withdraw.

python -m experiments.class_risk OULAD DATA [--presentation 2014J]

OULAD holds the seven files as published, and DATA is what `ackrec import oulad` makes of them.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ackrec.classroom.class_cut import DAY
from ackrec.classroom.class_data import ClassData
from ackrec.classroom.risk import assess_risk
from ackrec.classroom.risk.history import History
from ackrec.metrics.answers import probability_bins
from data_pipeline.tables.dataset import Dataset, load

DAYS = (28, 56, 112)
GROUPS = ("gender", "age_band", "disability")
KEY = ["user_id", "course_id"]


def read_students(folder: Path) -> pd.DataFrame:
    students = pd.read_csv(folder / "studentInfo.csv", dtype=str)
    return students.assign(
        user_id=students["id_student"],
        course_id=students["code_module"] + "-" + students["code_presentation"],
        failed=students["final_result"].isin(["Fail", "Withdrawn"]),
    )[[*KEY, "failed", *GROUPS]]


def only(dataset: Dataset, presentation: str) -> Dataset:
    """The platform as if it had never run another presentation."""
    own = {
        name: rows["course_id"].str.endswith(presentation).to_numpy(bool)
        for name, rows in dataset.tables.items()
        if name in ("enrollments", "outcomes")
    }
    for table, kind in (("views", "video"), ("answers", "question")):
        listed = dataset.tables[f"course_{kind}s"]
        items = listed.loc[listed["course_id"].str.endswith(presentation), f"{kind}_id"]
        own[table] = dataset.tables[table][f"{kind}_id"].isin(items).to_numpy()
    return dataset.keep(own)


def risks(dataset: Dataset, presentation: str, day: int) -> pd.DataFrame:
    """Each registered student's risk, its method, and their days since they were last active."""
    month = ord(presentation[4]) - ord("A") + 1
    data = ClassData.at(
        dataset, pd.Timestamp(int(presentation[:4]), month, 1) + pd.Timedelta(days=day)
    )
    courses = [course for course in data.select() if course.course_id.endswith(presentation)]
    found = assess_risk(data, courses)
    idle = []
    for course in courses:
        history = History(course)
        days = (data.as_of - history.last_time(history.events)) / DAY
        idle.append(course.members.assign(course_id=course.course_id, idle=days)[[*KEY, "idle"]])
    return found.learners.merge(pd.concat(idle)).merge(found.methods[["course_id", "method"]])


def measures(rows: pd.DataFrame) -> pd.Series:
    failed, risk = rows["failed"].to_numpy(), rows["risk"].to_numpy()
    gaps = np.bincount(probability_bins(risk), risk - failed)
    return pd.Series(
        {
            "students": len(rows),
            "failed": failed.mean(),
            "mean_risk": risk.mean(),
            "ECE": np.abs(gaps).sum() / len(rows),
            "AUC": roc_auc_score(failed, risk),
            "AUC_of_idle_days": roc_auc_score(failed, rows["idle"]),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oulad", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--presentation", default="2014J")
    arguments = parser.parse_args()
    dataset = load(arguments.data, transcripts=False, class_tables=True)
    pasts = {
        "outcomes": dataset,
        "no outcomes": dataset.without("outcomes"),
        "no other presentation": only(dataset, arguments.presentation),
    }
    found = pd.concat(
        risks(tables, arguments.presentation, day).assign(past=past, day=day)
        for past, tables in pasts.items()
        for day in DAYS
    ).merge(read_students(arguments.oulad), on=KEY)

    print(found.groupby(["past", "day"], sort=False).apply(measures).round(3).to_string())
    print(found.groupby(["past", "day"], sort=False)["method"].unique().to_string())
    with_outcomes = found[found["past"] == "outcomes"]
    for group in GROUPS:
        print(with_outcomes.groupby([group, "day"]).apply(measures).round(3).to_string())


if __name__ == "__main__":
    main()
