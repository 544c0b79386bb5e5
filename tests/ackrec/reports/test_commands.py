import shlex

import pandas as pd

import ackrec
from ackrec.reports.commands import command_line
from ackrec.reports.tracing import _command


def test_options_are_repeated_flagged_or_left_out():
    options = {"--seed": 0, "--model": ["a b", "c"], "--flag": True, "--no": False, "--none": None}
    assert command_line("kt evaluate", "my data", options) == (
        "ackrec kt evaluate 'my data' --seed 0 --model 'a b' --model c --flag"
    )


def test_the_command_of_a_tracing_report_reads_the_dates_as_the_study_did(tmp_path, cli):
    rows = [
        (user, day % 3, (user + day) % 2, f"0{day}/02/2024")
        for user in range(9)
        for day in range(1, 9)
    ]
    answers = pd.DataFrame(rows, columns=["user_id", "question_id", "correct", "timestamp"])
    answers.to_csv(tmp_path / "answers.csv", index=False)
    study = ackrec.evaluate_tracers(tmp_path, "bkt", "time", dates="day-first")

    words = [tmp_path / "again" if word == "DIR" else word for word in shlex.split(_command(study))]

    assert cli(*words[1:]).status == 0
    again = pd.read_csv(tmp_path / "again/metrics.csv")
    pd.testing.assert_series_equal(again["value"], study.metrics["value"])
