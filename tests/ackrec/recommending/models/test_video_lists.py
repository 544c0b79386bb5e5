"""What the models make of videos, and of the courses that a learner is not in."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import ackrec
from ackrec.recommending.models.base import Explanation, best_in_groups
from ackrec.recommending.models.default import folds
from ackrec.recommending.models.default.video_rankers import OtherCoursesRanker, VideoRanker
from ackrec.training.descent import Descent
from data_pipeline.graph.relations import binary
from data_pipeline.graph.targets import Target

# Video a21 is part 1 of unit 2 of course a, and all of a unit's parts teach one concept.
COURSES = {c: [f"{c}{unit}{part}" for unit in range(4) for part in range(3)] for c in "abcd"}
A, B, C, D = COURSES.values()
VIDEOS = pd.DataFrame({"video_id": A + B + C + D})
CATALOGUE = {
    "course_videos": VIDEOS.assign(course_id=VIDEOS["video_id"].str[0]),
    "video_concepts": VIDEOS.assign(concept_id="k" + VIDEOS["video_id"].str[:2]),
    "course_teachers": pd.DataFrame({"course_id": list("abcd"), "teacher_id": list("stus")}),
}


def platform(watched):
    rows = [(f"u{user:03}", video) for user, videos in enumerate(watched) for video in videos]
    return CATALOGUE | {"views": pd.DataFrame(rows, columns=["user_id", "video_id"])}


def listed(recommender, videos, top=1, by="video", **options):
    history = {"views": pd.DataFrame({"user_id": "new", "video_id": videos})}
    return recommender.recommend(history=history, top=top, by=by, **options)[f"{by}_id"].tolist()


@pytest.mark.parametrize("name", ["ackrec", "syllabus"])
@pytest.mark.parametrize(
    "watched",
    [[A[:1]], [A[:2], A[:1]], [A[:5], A[:2], A[:7], B[:3]], [A[:1] + A[3:4], A[:4], A[6:7], B]],
    ids=["no step", "one step", "in order", "one skips"],
)
def test_with_a_handful_of_learners_the_rest_of_a_unit_comes_first(name, watched):
    recommender = ackrec.train(platform(watched), name)

    for course in (A, C):
        for seen in range(1, 11):
            assert listed(recommender, course[:seen]) == [course[seen]]
    assert listed(recommender, A[:1], top=2) == A[1:3]


@pytest.mark.parametrize("name", ["ackrec", "markov"])
def test_a_unit_is_finished_only_where_learners_finish_it(name):
    routes = A, B[::3]
    watched = [routes[user % 2][: 3 + user % 9] for user in range(200)]
    recommender = ackrec.train(platform(watched), name)

    assert listed(recommender, A[:4]) == ["a11"]
    assert listed(recommender, ["b00", "b10"]) == ["b20"]


def test_popularity_and_ease_tell_the_parts_of_a_unit_apart():
    tables = platform([["a00", "a02"]] * 4 + [["a01", "b00"]] * 5 + [["a01"]])

    assert listed(ackrec.train(tables, "popularity"), ["a00"], top=3) == ["a01", "b00", "a02"]
    assert listed(ackrec.train(tables, "ease"), ["a00"]) == ["a02"]


def test_a_newcomer_starts_their_own_course_in_order():
    tables = platform([A[:5]] * 3)
    tables["enrollments"] = pd.DataFrame({"user_id": ["new"], "course_id": ["c"]})

    rows = ackrec.train(tables, "markov").recommend("new", by="video", top=13)

    assert rows["video_id"].tolist() == [*C, "a00"]


def test_other_courses_are_entered_where_the_same_courses_learners_entered_them():
    routes = A[:4] + B[:3], B[:4] + C[3:6], C[:4] + A[:3]
    recommender = ackrec.train(platform(routes * 40))

    assert listed(recommender, A[:4], other_courses=True) == ["b00"]
    assert listed(recommender, B[:4], other_courses=True) == ["c10"]
    assert listed(recommender, B[:4], by="concept", other_courses=True) == ["kc1"]


def test_where_nobody_changed_course_a_shared_teacher_leads_to_the_start_of_another():
    recommender = ackrec.train(platform([A[:4], B[:4], C[:4], D[:4]] * 3))

    assert listed(recommender, A[:2], other_courses=True) == ["d00"]


def test_leaving_is_learned_though_every_first_view_follows_an_enrolment():
    tables = platform([A[:2] + B[:1]])
    times = pd.date_range("2024-03-01", periods=3)
    tables["views"]["timestamp"] = times
    tables["enrollments"] = pd.DataFrame({"user_id": "u000", "course_id": ["a", "b"]})
    tables["enrollments"]["timestamp"] = times[0]
    network = ackrec.build_network(tables)

    assert not len(Target(other_courses=True).steps(network))
    assert len(folds.leaving_steps(network)) == 1


@pytest.mark.parametrize("kind", [VideoRanker, OtherCoursesRanker])
def test_a_training_step_sees_nothing_of_where_its_learner_went(kind, monkeypatch):
    others = [(A + B + C)[start : start + 6] for start in range(0, 30, 2)]
    found = []
    monkeypatch.setattr(kind, "_train", lambda ranker, _, made, *__: found.append((ranker, made)))

    def first_step(*future):
        ackrec.train(platform([["d32", *future], *others]), settings={"epochs": 1})
        ranker, made = found.pop()
        (fold,) = (fold for fold in made if fold.met[0, len(VIDEOS) - 1])
        counts = fold.counts.tables.toarray(), fold.counts.priors, ranker.propagate(fold.counts.met)
        return *counts, *(part[0] for part in fold.candidates), fold.bags[[0]].toarray()

    for one, other in zip(first_step("a00", "a01"), first_step("c20", "b11"), strict=True):
        np.testing.assert_array_equal(one, other)


def test_a_study_of_one_kind_of_list_fits_no_other(monkeypatch):
    tables = platform([A[:4] + B[:7], B[:4] + C[3:9]] * 6)
    monkeypatch.setattr(VideoRanker, "fit", lambda ranker, _: fitted.append(type(ranker)))
    evaluate, fitted = (
        partial(ackrec.evaluate, tables, "ackrec", "last", settings={"epochs": 1}),
        [],
    )

    evaluate()
    assert fitted == []
    evaluate(by="video")
    assert fitted == [VideoRanker]
    evaluate(by="video", other_courses=True)
    assert fitted == [VideoRanker, OtherCoursesRanker]


def test_a_training_stopped_in_its_last_ranker_resumes_to_the_same_file(tmp_path, monkeypatch):
    tables = platform([A[:4] + B[:3], B[:4] + C[3:6]] * 3)
    train, begin, epochs = partial(ackrec.train, tables, settings={"epochs": 2}), Descent.begin, []
    monkeypatch.setattr(Descent, "begin", lambda *its: epochs.append(begin(*its)))
    train(out=tmp_path / "whole")

    def stopping_before_the_last_epoch(*its):
        epochs.pop()
        if not epochs:
            raise KeyboardInterrupt
        begin(*its)

    monkeypatch.setattr(Descent, "begin", stopping_before_the_last_epoch)
    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path / "resumed")
    monkeypatch.setattr(Descent, "begin", lambda *its: epochs.append(begin(*its)))
    train(out=tmp_path / "resumed", resume=True)

    assert len(epochs) <= 2
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_group_has_its_best_members_score_and_an_empty_one_comes_last():
    scores = np.array([[1, 3, -2], [5, 4, 6]], np.float32)
    groups = binary(np.array([[1, 1, 0], [0, 0, 0], [0, 1, 1]]))

    def explain_members(query, member):
        return Explanation(("profile",), scores[query, member][:, None], item=member)

    best, explain = best_in_groups(groups, scores, explain_members)
    explanation = explain(np.array([0, 1, 1, 0]), np.array([0, 0, 2, 1]))

    assert best.tolist() == [[3, -2, 3], [5, 0, 6]]
    assert explanation.contributions[:, 0].tolist() == [3, 5, 6, -2]
    assert explanation.item[:3].tolist() == [1, 0, 2]
