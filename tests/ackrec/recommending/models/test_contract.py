"""What every model in the registry must do."""

import random
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import ackrec
from ackrec.recommending.fitting import Task, fit_model
from ackrec.recommending.models import MODELS
from ackrec.recommending.models.base import Unsupported
from ackrec.recommending.models.default.sources import score_parts
from ackrec.recommending.scoring import Scorer
from ackrec.training.run import Run
from data_pipeline.graph.splits import split_network
from data_pipeline.graph.targets import TARGETS, Target

pytestmark = pytest.mark.parametrize("name", MODELS)

COURSES, LENGTH = 4, 10
VIDEOS = [f"v{course}{place}" for course in range(COURSES) for place in range(LENGTH)]
START = pd.Timestamp("2024-03-01")


def views_of(watched):
    rows = [
        (user, video, START + pd.Timedelta(hours=hour))
        for user, videos in watched.items()
        for hour, video in enumerate(videos)
    ]
    return pd.DataFrame(rows, columns=["user_id", "video_id", "timestamp"])


def platform(watched):
    """Video v12 is the third of course c1, and teaches concept k12."""
    videos = pd.DataFrame({"video_id": VIDEOS})
    return {
        "views": views_of(watched),
        "course_videos": videos.assign(course_id=[f"c{video[1]}" for video in VIDEOS]),
        "video_concepts": videos.assign(concept_id=[f"k{video[1:]}" for video in VIDEOS]),
        "course_teachers": pd.DataFrame({"course_id": ["c0", "c1"], "teacher_id": ["t0", "t1"]}),
        "prerequisites": pd.DataFrame({"prerequisite_id": ["k00"], "concept_id": ["k01"]}),
    }


def followers(learners=160):
    """Each follows a stretch of one course, and some courses are more popular than others."""
    rng, watched = np.random.default_rng(0), {}
    for learner in range(learners):
        course, length = rng.choice(COURSES, p=[0.5, 0.25, 0.15, 0.1]), rng.integers(5, 9)
        # Going round to the start keeps a course's last videos from being only ever held out.
        places = (rng.integers(LENGTH) + np.arange(length)) % LENGTH
        watched[f"u{learner:03}"] = [f"v{course}{place}" for place in places]
    return watched


def awkward():
    """Followers, a learner who has met everything, and last of each kind a node with no edges."""
    tables = platform(followers(60) | {"all": [*VIDEOS, "blank"], "one": ["v03"], "nil": ["blank"]})
    tables["views"].loc[2:3, "timestamp"] = tables["views"].loc[1, "timestamp"]
    return tables | {
        "enrollments": pd.DataFrame({"user_id": ["zz"], "course_id": ["c1"]}),
        "courses": pd.DataFrame({"course_id": ["zz"]}),
        "videos": pd.DataFrame({"video_id": ["zz"]}),
        "teachers": pd.DataFrame({"teacher_id": ["zz"]}),
        "concepts": pd.DataFrame({"concept_id": ["zz"]}),
        "clicks": pd.DataFrame({"user_id": ["u000"], "concept_id": ["k39"], "timestamp": [START]}),
    }


def small(name, validations=2):
    """Settings that train for no longer than a few validations."""
    defaults = MODELS[name].Settings().model_dump()
    brief = {"dim": 16, "epochs": validations * defaults.get("validate_every", 1)}
    return {key: value for key, value in brief.items() if key in defaults}


@cache
def trained(name):
    return ackrec.train(awkward(), name, small(name))


@cache
def auc_on_followers(name):
    return auc(ackrec.evaluate(platform(followers()), [name], "last", settings=small(name, 8)))


def auc(evaluation):
    return evaluation.metrics.query("candidates == 'full' and metric == 'AUC'")["value"].item()


def random_states():
    numpy_state = np.random.get_state()  # noqa: NPY002
    return (
        torch.get_rng_state().tolist(),
        numpy_state[1].tolist(),
        numpy_state[2],
        random.getstate(),
    )


def test_scores_are_finite_float32_in_a_new_array(name):
    model = trained(name).model
    everyone = model.network.histories
    histories = everyone.select(np.flatnonzero(everyone.activity.lengths))

    scores = model.score(histories)

    assert scores.dtype == np.float32
    assert scores.shape == (len(histories), model.network.concepts)
    assert np.isfinite(scores).all()
    expected, scores[:] = scores.copy(), np.nan
    np.testing.assert_array_equal(model.score(histories), expected)
    np.testing.assert_array_equal(model.explained(histories)[0], expected)


def test_finds_planted_structure(name):
    popular = auc_on_followers("popularity")
    assert popular > 0.58
    assert name == "popularity" or auc_on_followers(name) > max(popular + 0.05, 0.8)


def test_random_picks_score_at_chance_though_an_undated_table_has_the_answer(name):
    rng = np.random.default_rng(1)
    watched = {f"u{learner}": rng.choice(VIDEOS, 4, replace=False) for learner in range(400)}
    # Whoever read this table would rule out three courses in four, for an AUC near 0.88.
    answers = [(user, f"c{videos[-1][1]}") for user, videos in watched.items()]
    enrollments = pd.DataFrame(answers, columns=["user_id", "course_id"])
    tables = platform(watched) | {"enrollments": enrollments}

    # Chance has a standard error of 0.015 here.
    assert auc(ackrec.evaluate(tables, [name], "last", settings=small(name, 3))) == pytest.approx(
        0.5, abs=0.05
    )


def test_a_list_is_the_same_alone_in_a_batch_and_on_every_call(name):
    recommender = trained(name)
    together = recommender.recommend(top=50)

    pd.testing.assert_frame_equal(recommender.recommend(top=50), together, check_exact=True)
    for user in ("u000", "u017", "u059", "all", "one", "nil", "zz"):
        among = together[together["user_id"] == user].reset_index(drop=True)
        pd.testing.assert_frame_equal(recommender.recommend(user, top=50), among, check_exact=True)


def test_a_long_list_is_exactly_the_unmet_concepts_best_first(name):
    tables = awkward()
    met = pd.concat([tables["views"].merge(tables["video_concepts"]), tables["clicks"]])
    met = met.groupby("user_id")["concept_id"].agg(set)
    catalogue = {*tables["video_concepts"]["concept_id"], "zz"}

    lists = trained(name).recommend(top=50).groupby("user_id")

    assert len(lists) == 64
    for user, rows in lists:
        assert sorted(rows["concept_id"]) == sorted(catalogue - met.get(user, set()))
        assert rows["score"].is_monotonic_decreasing


def test_contributions_sum_to_the_score(name):
    parts = trained(name).explain(top=50)
    cells = parts.groupby(["user_id", "concept_id"])

    assert set(parts["path"]) <= {
        *score_parts(),
        "learner-network",
        "concept-network",
        "starter",
        "starter-course",
    }
    np.testing.assert_allclose(cells["contribution"].sum(), cells["score"].first(), atol=1e-4)


def test_an_unknown_learner_gets_the_starter_list(name):
    rows = trained(name).recommend(["stranger", "u001"])
    is_starter = rows["reason"].str.startswith("Starter list")

    assert len(rows) == 20
    assert is_starter.tolist() == (rows["user_id"] == "stranger").tolist()


def test_a_new_learners_history_is_used(name):
    history = {"views": views_of({"first": VIDEOS[:4], "second": VIDEOS[10:14]})}

    rows = trained(name).recommend(history=history, top=50)

    assert len(rows) == 2 * (len(VIDEOS) + 1 - 4)
    is_starter = rows["reason"].str.startswith("Starter list")
    assert not is_starter.any()
    if name != "popularity":
        scores = rows.pivot(index="user_id", columns="concept_id", values="score")
        own_course = scores["k04"] - scores["k14"]
        assert own_course["first"] > own_course["second"]


def test_bare_clicks_and_a_learner_who_has_met_everything(name):
    picks = {"all": "abcde", "u1": "ab", "u2": "bcd", "u3": "e", "u4": "cab"}
    clicks = pd.DataFrame(
        [(user, concept) for user, concepts in picks.items() for concept in concepts],
        columns=["user_id", "concept_id"],
    )
    if name == "syllabus":
        with pytest.raises(Unsupported, match="course_videos"):
            ackrec.train({"clicks": clicks}, name)
        return

    rows = ackrec.train({"clicks": clicks}, name, small(name)).recommend()

    assert rows["user_id"].value_counts().to_dict() == {"u1": 3, "u2": 2, "u3": 4, "u4": 2}
    assert np.isfinite(rows["score"]).all()


@pytest.mark.parametrize(
    "watched",
    [{"a": ["v00"], "b": ["v01"]}, {"a": ["v00", "v01"]}, {"a": VIDEOS}],
    ids=["no step", "one step", "one learner who met everything"],
)
def test_too_little_activity_to_learn_from(name, watched):
    recommender = ackrec.train(platform(watched), name, small(name, 1))

    rows = recommender.recommend(history={"views": views_of({"new": ["v00"]})})

    assert len(rows) == 10
    assert np.isfinite(rows["score"]).all()


def test_a_loaded_model_gives_the_same_lists(name, tmp_path):
    trained(name).save(tmp_path / "model")
    loaded = ackrec.Recommender.load(tmp_path / "model")

    for history in (None, {"views": views_of({"new": VIDEOS[20:23], "u002": ["v35"]})}):
        pd.testing.assert_frame_equal(
            loaded.recommend(history=history),
            trained(name).recommend(history=history),
            check_exact=True,
        )


def test_one_seed_gives_one_result_and_leaves_global_random_state_alone(name):
    first = trained(name).recommend()
    torch.rand(1), np.random.rand(), random.random()  # noqa: NPY002
    before = random_states()

    again = ackrec.train(awkward(), name, small(name)).recommend()

    assert random_states() == before
    pd.testing.assert_frame_equal(again, first, check_exact=True)


def test_training_that_cannot_fit_in_memory_is_refused_before_it_starts(name, monkeypatch):
    tables = ackrec.load(awkward())
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2_000))
    monkeypatch.setattr(MODELS[name], "fit", lambda *_: pytest.fail("training began"))

    with pytest.raises(ackrec.InputError, match="64 learners and 41 concepts needs about"):
        ackrec.train(tables, name, small(name))


def test_a_failed_allocation_names_the_setting_that_was_raised(name, monkeypatch):
    kind = MODELS[name]
    monkeypatch.setattr(kind, "fit", lambda *_: np.empty(2**60, np.uint8))
    sizes = [key for key in ("neighbours", "dim", "window") if key in kind.Settings.model_fields]
    raised = {key: 2 * kind.Settings.model_fields[key].default for key in sizes[:1]}
    remedy = f"Lower the setting {sizes[0]}" if sizes else "Use fewer learners"

    with pytest.raises(ackrec.InputError, match=f"more memory than is free. {remedy}"):
        ackrec.train(awkward(), name, raised)


def test_the_search_space_holds_valid_settings(name):
    kind = MODELS[name]
    for key, values in kind.search_space.items():
        assert len({kind.Settings(**{key: value}) for value in values}) == len(values) > 1


@pytest.fixture(params=TARGETS[1:], ids=["videos", "other concepts", "other videos"])
def target(request):
    return request.param


def test_every_target_has_finite_scores_that_are_the_sum_of_their_parts(name, target):
    scorer = trained(name).ranker.scorer
    network = scorer.model.network
    scores = scorer(network.histories, target)

    assert scores.dtype == np.float32 and np.isfinite(scores).all()
    assert scores.shape == (network.learners, target.columns(network))
    for model, queries in scorer.assign(network.histories):
        explained, explain = model.explained_for(network.histories.select(queries), target)
        parts = explain(*np.indices(explained.shape).reshape(2, -1)).contributions
        np.testing.assert_array_equal(explained, scores[queries])
        np.testing.assert_allclose(parts.sum(axis=1), explained.ravel(), atol=1e-4)


def test_every_targets_list_is_the_same_alone_and_once_loaded(name, target, tmp_path):
    trained(name).save(tmp_path / "model")
    loaded = ackrec.Recommender.load(tmp_path / "model")
    together = trained(name).recommend(top=50, **vars(target))

    for user in ("u000", "u017", "nil", "zz"):
        among = together[together["user_id"] == user].reset_index(drop=True)
        alone = loaded.recommend(user, top=50, **vars(target))
        assert len(alone)
        pd.testing.assert_frame_equal(alone, among, check_exact=True)


def test_other_courses_videos_owe_nothing_to_a_held_out_step_or_an_undated_table(name):
    target = Target("video", other_courses=True)
    rng, watched = np.random.default_rng(1), followers(40)

    def scores():
        """Each learner ends in another course, drawn anew, and is enrolled in it."""
        ends = {
            user: f"v{(int(videos[0][1]) + rng.integers(1, COURSES)) % COURSES}{rng.integers(9)}"
            for user, videos in watched.items()
        }
        tables = platform({user: [*watched[user], end] for user, end in ends.items()})
        tables["video_concepts"]["concept_id"] = [f"k{v[1]}{int(v[2]) // 2}" for v in VIDEOS]
        answers = [(user, f"c{end[1]}") for user, end in ends.items()]
        tables["enrollments"] = pd.DataFrame(answers, columns=["user_id", "course_id"])
        split, kind = split_network(ackrec.build_network(tables), target=target), MODELS[name]
        task = Task(split.train, targets=(target,))
        model = fit_model(kind, kind.Settings(**small(name, 1)), task, Run())
        return Scorer(model)(split.queries.histories(), target)

    np.testing.assert_array_equal(scores(), scores())
