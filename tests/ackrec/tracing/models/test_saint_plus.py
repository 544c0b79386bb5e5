import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score


def forgetful(learners, seed):
    """Only the lag matters: answers after a day's break are mostly wrong, others mostly right."""
    rng, count = np.random.default_rng(seed), learners * 20
    is_break = rng.random(count) < 0.5
    seconds = np.where(is_break, 86_400, 60).cumsum()
    return pd.DataFrame(
        {
            "user_id": np.arange(count) // 20,
            "question_id": rng.integers(5, size=count),
            "correct": (rng.random(count) < np.where(is_break, 0.15, 0.85)).astype(int),
            "timestamp": pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s"),
        }
    )


def probabilities(tracer, answers):
    return tracer.predict({"answers": answers})["probability"].to_numpy()


@pytest.fixture(scope="module")
def dated(small):
    return small("saint-plus", {"answers": forgetful(60, 0)}, epochs=3, blocks=1)


def test_a_planted_effect_of_lag_is_found_from_timestamps_alone(dated, small):
    answers = forgetful(40, 1)
    assert roc_auc_score(answers["correct"], probabilities(dated, answers)) > 0.78
    without = {"answers": forgetful(60, 0).drop(columns="timestamp")}
    undated = small("saint-plus", without, epochs=1, blocks=1)
    for tracer, given in ((undated, answers), (dated, answers.drop(columns="timestamp"))):
        auc = roc_auc_score(answers["correct"], probabilities(tracer, given))
        assert auc == pytest.approx(0.5, abs=0.08)


def test_the_time_spent_on_an_answer_changes_only_later_predictions(dated):
    def predicted(seconds):
        times = pd.Timestamp("2020-01-01") + pd.to_timedelta([0, 60, 60 + seconds, 500], "s")
        return probabilities(dated, forgetful(1, 2)[:4].assign(timestamp=times))

    change = np.abs(predicted(5) - predicted(280))
    assert change[:3].max() < 1e-6 < change[3]
