"""Results and credits of answers, due dates, and aliases."""

import pandas as pd
import pytest

from data_pipeline.base.messages import InputError
from data_pipeline.tables.dataset import load
from data_pipeline.tables.problems import problems_in


def marks(**columns):
    rows = pd.DataFrame({"user_id": "u", "question_id": "q", **columns})
    return load({"answers": rows}).tables["answers"].iloc[:, 2:].to_dict("list")


@pytest.mark.parametrize(
    ("given", "correct", "credit"),
    [
        ({"correct": [0.0, 1.0, 0.75]}, [0, 1, 0], [0, 1, 0.75]),
        ({"correct": ["0,5", "100%", "25 %"]}, [0, 1, 0], [0.5, 1, 0.25]),
        ({"correct": ["INCORRECT", "CORRECT", "HINT", "1.000"]}, [0, 1, 0, 1], None),
        ({"credit": [0.5, 1]}, [0, 1], [0.5, 1]),
        ({"credit": [0, 1]}, [0, 1], None),
        ({"correct": [1, 1, None], "credit": [0.8, None, 0.5]}, [1, 1, 0], [0.8, 1, 0.5]),
    ],
)
def test_marks(given, correct, credit):
    assert marks(**given) == {"correct": correct} | ({"credit": credit} if credit else {})


@pytest.mark.parametrize("column", ["correct", "credit"])
@pytest.mark.parametrize("value", ["2", "-1", "maybe", "nan", ""])
def test_what_is_no_mark_is_refused(column, value):
    with pytest.raises(InputError, match=f"row 2: {column}"):
        marks(**{column: ["1", value]})


def test_a_due_date_may_be_empty_or_far_ahead():
    rows = pd.DataFrame({"course_id": "c", "question_id": ["a", "b"], "due": ["", "1 May 2090"]})
    due = load({"course_questions": rows}).tables["course_questions"]["due"]
    assert due.tolist() == [pd.NaT, pd.Timestamp("2090-05-01 23:59:59.999999")]


def test_a_learner_may_have_several_aliases():
    aliases = pd.DataFrame({"alias": ["x", "y"], "user_id": "u"})
    assert problems_in(load({"user_aliases": aliases})) == []
