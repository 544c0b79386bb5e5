import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

import ackrec
from ackrec import InputError, cluster
from ackrec.classroom import methods, validity
from ackrec.classroom.descriptions import describe


def planted(sizes, centres, seed=0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    values = np.array(centres)[labels]
    values = values + np.random.default_rng(seed).normal(size=values.shape)
    frame = pd.DataFrame(values).add_prefix("x")
    frame.insert(0, "user_id", [f"s{row}" for row in frame.index])
    return frame, labels


THREE = [[0, 0, 0], [12, 0, 12], [0, 12, 18]]


@pytest.fixture(scope="module")
def three():
    return planted([60, 40, 20], THREE)


@pytest.mark.parametrize("sizes", [(70, 70, 70), (600, 60, 15)])
def test_planted_groups_and_their_number_are_found(sizes):
    frame, labels = planted(sizes, THREE)
    result = cluster(frame)
    assert adjusted_rand_score(labels, result.memberships.cluster) > 0.95
    np.testing.assert_allclose(result.centres[["x0", "x1", "x2"]], THREE[::-1], atol=0.8)
    assert result.centres.students.tolist() == list(sizes[::-1])


def test_every_method_finds_plain_groups_and_the_default_has_the_lowest_j(three):
    frame, labels = three
    metrics = cluster(frame, 3, "all", settings={"starts": 3}).metrics
    table = metrics.pivot(index="method", columns="metric", values="value")
    assert set(table) == {"S_Dbw", "Davies-Bouldin", "Dunn", "silhouette", "J"}
    assert set(table.index) == set(methods.METHODS)
    points = frame.iloc[:, 1:].apply(lambda x: (x - x.mean()) / x.std(ddof=0)).to_numpy()
    np.testing.assert_allclose(table.silhouette, validity.silhouette(points, labels))
    assert table.J["attention-fcm"] <= 1.000001 * table.J.min()


def test_silhouettes_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    points = random.integers(0, 3, (40, 2)).astype(float)
    labellings = [random.integers(0, count, 40) * 2 for count in (2, 5, 30)]
    expected = [silhouette_score(points, labels) for labels in labellings]
    found = validity.silhouettes(points, [*labellings, np.zeros(40, int)])
    np.testing.assert_allclose(found, [*expected, np.nan])


def test_a_small_far_group_survives_sampling(monkeypatch):
    monkeypatch.setattr(methods, "SEARCHED_STUDENTS", 60)
    monkeypatch.setattr(validity, "MOST_PAIRWISE_STUDENTS", 300)
    frame, labels = planted([2000, 2000, 8], [[0, 0], [30, 30], [-150, 150]])
    result = cluster(frame, 3)
    assert adjusted_rand_score(labels, result.memberships.cluster) == 1
    assert "seeded sample of 300" in result.notes[-1]


def test_twenty_groups_in_fifty_dimensions_are_recovered():
    frame, labels = planted([20] * 20, 5 * np.random.default_rng(1).normal(size=(20, 50)))
    assert adjusted_rand_score(labels, cluster(frame, 20).memberships.cluster) > 0.95


def test_coinciding_centres_lower_the_fuzzifier_or_else_are_reported():
    frame, labels = planted([100, 100], [[0] * 40, [1.5] * 10 + [0] * 30])
    result = cluster(frame, 2)
    assert result.groups.fuzzifier < 2 and "coincided" in result.notes[-1]
    assert adjusted_rand_score(labels, result.memberships.cluster) > 0.8
    assert "coincide" in cluster(frame, 2, settings={"fuzzifier": 2}).notes[-1]


@pytest.mark.parametrize("scaling", ["standard", "min-max"])
def test_units_row_order_and_seed_change_nothing(three, scaling):
    frame, settings = three[0], {"scaling": scaling}
    other = frame.assign(x1=frame.x1 * 1000 + 5, x2=frame.x2 * 1e200)[::-1]
    moved = cluster(other, 3, seed=4, settings=settings).memberships[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        moved, cluster(frame, 3, settings=settings).memberships, atol=1e-4
    )


@pytest.mark.parametrize("method", methods.METHODS)
def test_duplicates_and_a_constant_column_give_sound_memberships(method):
    frame = pd.DataFrame({"user_id": range(9), "score": [1, 5, 9] * 3, "year": 2024})
    result = cluster(frame, 3, method, settings={"fuzzifier": 1.01, "starts": 2})
    np.testing.assert_allclose(result.memberships.iloc[:, 2:].sum(axis=1), 1)
    assert result.centres.year.tolist() == [2024] * 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clusters": 5}, "5 clusters of 3 distinct students"),
        ({"clusters": 1}, "2 or more"),
        ({"settings": {"fuzzifier": 1}}, "greater than 1"),
        ({"methods": "fmc"}, 'Did you mean "fcm"'),
        ({"ignore": "score"}, "No indicator varies"),
    ],
)
def test_impossible_requests_are_refused(options, cause):
    frame = pd.DataFrame({"user_id": range(9), "score": [1, 5, 9] * 3, "year": 2024})
    with pytest.raises(InputError, match=cause):
        cluster(frame, **options)


@pytest.mark.parametrize("method", ["attention-fcm", "dtw-kmeans"])
def test_a_stored_result_places_students_as_the_fit_did(three, tmp_path, method):
    frame = three[0].copy()
    frame.loc[3, "x1"] = np.nan
    result = cluster(frame, 3, method)
    (tmp_path / "groups.json").write_text(result.groups.model_dump_json())
    few = frame.loc[[3, 70], ["user_id", "x2", "x0", "x1"]].assign(extra=1)
    expected = result.memberships.loc[[3, 70]].reset_index(drop=True)
    pd.testing.assert_frame_equal(ackrec.Groups.load(tmp_path).place(few), expected)


def test_a_student_midway_is_between_groups():
    frame, _ = planted([30, 30], [[0, 0], [40, 40]])
    frame.loc[60] = ["midway", 20, 20]
    assert cluster(frame, 2).between.user_id.tolist() == ["midway"]


def test_descriptions_follow_the_centres_and_tell_twins_apart():
    z_scores = np.array([[1.0, -0.5], [0.1, 0.0], [-2.0, 0.1], [-3.0, 0.1]])
    assert describe(z_scores, ["exam_score", "activity"]) == [
        "high exam score; little activity",
        "near the average throughout",
        "very low exam score (higher exam score than group 4)",
        "very low exam score (lower exam score than group 3)",
    ]


@pytest.mark.parametrize(
    ("sizes", "centres", "remedy"),
    [
        ((300, 25), [[0, 0, 0], [9, 0, 0]], "fuzzifier"),
        ((300, 30, 30), [[0, 0, 0], [15, 0, 0], [30, 0, 0]], "spread within the groups"),
    ],
)
def test_small_groups_that_textbook_c_means_loses_are_kept(sizes, centres, remedy):
    frame, labels = planted(sizes, centres)
    textbook = cluster(frame, len(sizes), settings={"fuzzifier": 2, "scaling": "standard"})
    assert adjusted_rand_score(labels, textbook.memberships.cluster) < 0.5
    result = cluster(frame)
    assert adjusted_rand_score(labels, result.memberships.cluster) > 0.95
    assert remedy in " ".join(result.notes)
    pd.testing.assert_frame_equal(result.groups.place(frame), result.memberships)


def test_a_flag_is_not_taken_for_a_gap():
    frame, _ = planted([100, 100], [[0, 0], [2, 2]])
    assert (
        cluster(frame.assign(repeating=frame.index % 20 == 0).astype({"repeating": int}), 2).notes
        == []
    )
