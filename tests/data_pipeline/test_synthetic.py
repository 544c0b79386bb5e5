import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipeline.synthetic import activity, sample
from data_pipeline.synthetic.mastery import SimulatedLearners
from data_pipeline.synthetic.subjects import OUTLINES
from data_pipeline.tables.dataset import load
from data_pipeline.tables.schema import TABLES


@pytest.fixture(scope="module")
def platform():
    return sample()


@settings(max_examples=10)
@given(st.integers(1, 30), st.integers(6, 400), st.integers(0, 5))
def test_any_size_gives_every_table_with_the_asked_counts(learners, concepts, seed):
    tables = sample(learners, concepts, seed)
    assert set(tables) == set(TABLES) - {"folds", "user_aliases", "outcomes"}
    assert all(len(frame) for frame in tables.values())
    assert tables["views"].user_id.nunique() == learners
    assert tables["concepts"].name.nunique() == concepts
    assert nx.is_directed_acyclic_graph(nx.DiGraph(tables["prerequisites"].to_numpy().tolist()))


def test_outlines_need_only_earlier_topics():
    taught = set()
    for outline in OUTLINES:
        for topic, needs in outline.parsed():
            assert topic not in taught and taught.issuperset(needs)
            taught.add(topic)


def test_the_seed_decides_the_platform(platform):
    pd.testing.assert_frame_equal(sample()["answers"], platform["answers"])
    assert not sample(seed=1)["views"].equals(platform["views"])


def test_learners_enrol_then_follow_skip_revisit_and_switch(platform):
    views = platform["views"].merge(platform["course_videos"])
    enrolled = platform["enrollments"].set_index(["user_id", "course_id"]).timestamp.sort_index()
    assert (enrolled < views.groupby(["user_id", "course_id"]).timestamp.min()).all()
    moves = views.groupby(["user_id", "course_id"]).position.diff().dropna()
    assert 0.6 < (moves == 1).mean() < 0.9
    assert (moves > 1).mean() > 0.05 and (moves <= 0).mean() > 0.05
    assert views.groupby("user_id").course_id.nunique().mean() > 1.5
    takers = platform["enrollments"].course_id.value_counts()
    assert takers.max() > 3 * takers.min()


def test_some_withdraw_after_their_last_view_and_stay_in_another_course(platform):
    enrolled = platform["enrollments"].set_index(["user_id", "course_id"]).left
    views = platform["views"].merge(platform["course_videos"])
    last_view = views.groupby(["user_id", "course_id"]).timestamp.max()
    assert 0.03 < enrolled.notna().mean() < 0.3
    assert (enrolled.dropna() > last_view[enrolled.dropna().index]).all()
    assert enrolled.isna().groupby("user_id").any().all()


def test_answers_improve_with_practice(platform):
    answers = platform["answers"].merge(platform["question_concepts"])
    earlier = answers.groupby(["user_id", "concept_id"]).cumcount()
    assert answers.correct[earlier >= 2].mean() > answers.correct[earlier == 0].mean() + 0.1


def test_study_gains_more_after_the_prerequisite():
    learners = SimulatedLearners(np.zeros(2), 2, np.array([[0, 1]]))
    both, second = np.arange(2), np.ones(2, int)
    learners.study(np.array([0]), np.array([0]), effort=3)
    learners.study(both, second)
    assert learners.mastery[0, 1] > 2 * learners.mastery[1, 1] > 0
    prepared, unprepared = learners.chance_correct(both, second)
    assert prepared > unprepared


def test_learners_simulated_in_several_batches_stay_distinct(monkeypatch):
    monkeypatch.setattr(activity, "BATCH_CELLS", 12 * 7)
    assert sample(20, 12)["views"].user_id.nunique() == 20


def test_the_command_writes_what_python_returns(cli, tmp_path):
    assert cli("sample", tmp_path / "data", "--learners", 20, "--concepts", 12).status == 0
    assert load(tmp_path / "data").fingerprint() == load(sample(20, 12)).fingerprint()


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [("--learners", 0, "1 or more"), ("--learners", 10**12, "memory"), ("--seed", -1, "0 or more")],
)
def test_impossible_sizes_are_refused(cli, tmp_path, option, value, cause):
    outcome = cli("sample", tmp_path / "data", option, value)
    assert outcome.status == 2 and cause in outcome.err
    assert not (tmp_path / "data").exists()
