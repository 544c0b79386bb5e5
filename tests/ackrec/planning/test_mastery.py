import numpy as np
import pandas as pd
import pytest

import ackrec
from ackrec.planning.levels import MasteryLevels
from ackrec.planning.mastery import MasteryLookup, PlanMastery
from ackrec.queries import Query
from data_pipeline.graph.network import Network

ANSWERED = pd.Timestamp("2024-03-01")
STRICT = MasteryLevels(weak=0.999, mastered=1)


@pytest.fixture(scope="module")
def lookup():
    rows = [("right", "qa", 1), ("right", "qa", 1), ("mixed", "qa", 0), ("mixed", "qa", 1)]
    answers = pd.DataFrame(
        [*rows, ("mixed", "qb", 0)], columns=["user_id", "question_id", "correct"]
    )
    links = pd.DataFrame({"question_id": ["qa", "qb"], "concept_id": ["a", "b"]})
    tables = {"answers": answers.assign(timestamp=ANSWERED), "question_concepts": links}
    # The recommender has a further concept, so it numbers them otherwise.
    network = Network(ackrec.load({"concepts": pd.DataFrame({"concept_id": ["0", "a", "b"]})}))
    return MasteryLookup(network, ackrec.train_tracer(tables, "bkt"))


def found(lookup, users, days, history=None):
    as_of = (ANSWERED + pd.Timedelta(days=days)).value / 1e3
    return lookup.for_plans(Query.of(users, history), STRICT, as_of)


def on_a(mastery):
    return [field.item() for field in mastery.answers_on(np.array([0]), np.array([1]))]


@pytest.mark.parametrize(("days", "expected"), [(-5, [-1] * 3), (29, [-1] * 3), (45, [2, 2, 45])])
def test_a_concept_that_was_always_right_is_weak_only_after_a_time(lookup, days, expected):
    assert on_a(found(lookup, "right", days)) == expected


def test_no_time_has_passed_since_an_undated_answer(lookup):
    answers = pd.DataFrame({"user_id": ["right"], "question_id": "qb", "correct": 1})
    assert found(lookup, "right", 400, {"answers": answers}).levels.nnz == 0


def test_the_answers_stay_with_their_cells(lookup):
    stacked = PlanMastery.stack([found(lookup, user, 45) for user in ("right", "nobody", "mixed")])
    answers = stacked[1:3].answers_on(np.array([1, 0, 1]), np.array([1, 1, 2]))
    assert np.transpose(answers).tolist() == [[1, 2, -1], [-1, -1, -1], [0, 1, -1]]
