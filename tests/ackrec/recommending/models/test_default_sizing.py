from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import ackrec
from ackrec.recommending.models.default.settings import AckrecSettings

FOLLOWING = ["steps", "batch_size", "dropout", "id_decay", "id_rate"]


class Steps:
    def __init__(self, count, learners):
        self.learner = np.arange(count) % learners

    def __len__(self):
        return len(self.learner)


def for_data(steps, learners, concepts, /, **settings):
    network = SimpleNamespace(steps=Steps(steps, learners), concepts=concepts)
    return AckrecSettings(**settings).for_data(network)


def values(settings):
    return [getattr(settings, name) for name in FOLLOWING]


def test_scarce_and_plentiful_data_get_the_documented_ends():
    assert values(for_data(2_000, 55, 700)) == [24_000, 256, 0.3, 3.0, 0.3]
    assert values(for_data(600_000, 45_000, 3_000)) == [240_000, 512, 0.1, 0.1, 2.0]


def test_many_steps_by_few_learners_keep_the_strong_regularisation():
    assert values(for_data(600_000, 1_000, 3_000)) == [240_000, 512, 0.3, 3.0, 0.3]


def test_a_given_setting_is_kept_even_if_it_is_zero():
    settings = for_data(600_000, 45_000, 3_000, dropout=0, steps=500)
    assert values(settings) == [500, 512, 0, 0.1, 2.0]


@given(st.integers(0, 300_000), st.integers(1, 50_000), st.integers(1, 50_000))
def test_more_data_never_gets_fewer_steps_or_more_regularisation(steps, learners, concepts):
    less, more = for_data(steps, learners, concepts), for_data(2 * steps, 2 * learners, concepts)
    assert AckrecSettings(**less.model_dump(exclude={"without"})) == less
    assert more.steps >= less.steps
    assert more.dropout <= less.dropout
    assert more.id_decay <= less.id_decay


def test_a_model_keeps_the_values_that_it_was_trained_with(tmp_path):
    trained = ackrec.train(ackrec.sample(30, 20), settings={"epochs": 1, "dropout": 0.5})
    trained.save(tmp_path / "model.ackrec")
    stored = ackrec.Recommender.load(tmp_path / "model.ackrec")
    assert values(stored.settings) == [24_000, 256, 0.5, 3.0, 0.3]
