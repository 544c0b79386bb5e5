"""Each source of candidates finds its planted concept, and the list of sources can change."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import ackrec
from ackrec.recommending.models.default import counts, sources
from ackrec.recommending.models.default.sources import SOURCES, Source, Syllabus

RELEASED = Path(__file__).parents[2] / "released"
VIDEOS = [f"{course}{place}" for course in "abn" for place in range(8)]
ROUTES = ["a0 a1 a2 a3 a4 a5 a6 a7", "b0 b1 b2 b5 b6 b7", "n0 n1 b3"]  # nobody watches n2 to n7
PREVIOUS = Source(
    "previous",
    lambda usage: usage.concept_shares(usage.transitions(decay=1.0, gaps=1).T),
    0.0,
    ("Other learners studied this before {item}",),
)
# For each source: a history, the video that the source alone puts first, and the reason.
PLANTED = {
    "syllabus": ("a5 a1", "a2", "Next in Algebra after a1"),
    "furthest": ("a5 a1", "a6", "Comes after a5, the furthest you have reached in Algebra"),
    "skipped": ("a0 a3", "a2", "Skipped in Algebra before a3"),
    "resume": ("b3 a0", "b4", "Carries on Botany, where you stopped at b3"),
    "course": ("a4", "a0", "Skipped in Algebra before a4"),
    "next": ("b2", "b5", "Other learners went on to this after b2 (Botany)"),
    "recent": ("b2 n7", "b5", "Other learners went on to this after b2 (Botany)"),
    "later": ("b2 n7", "b5", "Other learners went on to this after b2 (Botany)"),
    "together": ("n0 b3 n7", "n1", "Learners who studied b3 (Botany) also studied this"),
    "history": ("n0 b3" + " n7" * 20, "n1", "Learners who studied b3 (Botany) also studied this"),
    "switch": ("n5", "b3", "Other learners went on to this from Nets"),
    "prerequisite": ("a1", "b6", "Builds on ka1"),
    "related": ("b6", "a1", "Background for kb6, which you have studied"),
}


def views(histories):
    rows = [(f"u{user}", video) for user, text in enumerate(histories) for video in text.split()]
    return pd.DataFrame(rows, columns=["user_id", "video_id"])


def train(without=()):
    videos = pd.DataFrame({"video_id": VIDEOS})
    tables = {
        "views": views(ROUTES * 10),
        "course_videos": videos.assign(course_id=[video[0] for video in VIDEOS]),
        "video_concepts": videos.assign(concept_id=[f"k{video}" for video in VIDEOS]),
        "courses": pd.DataFrame({"course_id": list("abn"), "name": ["Algebra", "Botany", "Nets"]}),
        "prerequisites": pd.DataFrame({"prerequisite_id": ["ka1"], "concept_id": ["kb6"]}),
    }
    return ackrec.train(tables, settings={"epochs": 1, "without": without})


def train_with_only(name):
    return train(without=[part for part in sources.score_parts() if part != name])


def first_row(recommender, history):
    row = recommender.recommend(history={"views": views([history]).assign(user_id="new")}).iloc[0]
    return row["video_id"], row["reason"]


def assert_same_results(one, other):
    pd.testing.assert_frame_equal(one.recommend(), other.recommend(), check_exact=True)
    pd.testing.assert_frame_equal(one.explain(), other.explain(), check_exact=True)


# A source with no planted case fails here, and so does a case whose source is gone.
@pytest.mark.parametrize("name", PLANTED | {source.name: None for source in SOURCES})
def test_a_source_alone_finds_its_planted_concept_and_says_why(name):
    history, video, reason = PLANTED[name]

    assert first_row(train_with_only(name), history) == (video, reason)


def test_only_the_video_that_comes_next_is_called_next():
    history = {"views": views(["a1"]).assign(user_id="new")}
    rows = train_with_only("syllabus").recommend(history=history, top=2)

    assert list(rows["reason"]) == ["Next in Algebra after a1", "Further on in Algebra, after a1"]


def test_a_new_source_is_one_entry_and_its_model_outlives_it(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(sources, "SOURCES", (PREVIOUS, *SOURCES))
        models = {"all": train(), "alone": train_with_only("previous"), "off": train(["previous"])}
        for name, model in models.items():
            model.save(tmp_path / name)
    loaded = {name: ackrec.Recommender.load(tmp_path / name) for name in models}

    reason = "Other learners studied this before b5 (Botany)"
    assert first_row(loaded["alone"], "b5") == ("b2", reason)
    parts = loaded["all"].explain(history={"views": views(["b5"]).assign(user_id="new")}, top=30)
    assert parts.query("path == 'previous' and contribution > 0")["concept_id"].tolist() == ["kb2"]
    for name, model in models.items():
        assert_same_results(loaded[name], model)


CHANGED_LISTS = {
    "one added": (*SOURCES[:3], PREVIOUS, *SOURCES[3:]),
    "reversed": SOURCES[::-1],
    "altered": tuple(
        replace(source, table=counts.cooccurrence, decay=0.9, wording=("Changed",))
        for source in SOURCES
    ),
    "syllabi only": tuple(source for source in SOURCES if isinstance(source.table, Syllabus)),
    "tables only": tuple(source for source in SOURCES if not isinstance(source.table, Syllabus)),
}


@pytest.mark.parametrize("change", CHANGED_LISTS)
def test_a_changed_list_trains_and_leaves_stored_models_as_they_were(change, monkeypatch, tmp_path):
    train(["next", "skipped"]).save(tmp_path / "model")
    files = [tmp_path / "model", *RELEASED.glob("format-?-ackrec.ackrec")]
    before = [ackrec.Recommender.load(file) for file in files]

    monkeypatch.setattr(sources, "SOURCES", CHANGED_LISTS[change])

    for file, model in zip(files, before, strict=True):
        assert_same_results(ackrec.Recommender.load(file), model)
    names = [source.name for source in CHANGED_LISTS[change]]
    assert list(train().explain("u1", top=1)["path"]) == [*names, *sources.DENSE_PARTS]


def test_an_old_file_that_is_saved_again_gives_the_same_results(tmp_path):
    old = ackrec.Recommender.load(RELEASED / "format-2-ackrec.ackrec")
    old.save(tmp_path / "model")

    assert_same_results(ackrec.Recommender.load(tmp_path / "model"), old)


def test_two_sources_cannot_share_a_way_to_read_the_syllabi(monkeypatch):
    twin = Source("twin", Syllabus.AHEAD, 0.0, ("Next",))
    monkeypatch.setattr(sources, "SOURCES", (twin, replace(twin, name="other")))

    with pytest.raises(ValueError, match="Two sources use"):
        train()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": lambda usage: usage.met.T @ usage.met[:, :1]}, "must be .items, concepts."),
        ({"table": lambda usage: -counts.cooccurrence(usage)}, "no negative cell"),
        ({"name": "next"}, "name of its own"),
        ({"initial_weight": 0.0}, "above 0"),
        ({"wording": ("Before {concept}",)}, "may use only"),
    ],
)
def test_a_faulty_source_is_refused(change, message, monkeypatch):
    faulty = replace(Source("mine", counts.cooccurrence, 0.5, ("Near {item}",)), **change)
    monkeypatch.setattr(sources, "SOURCES", (faulty, *SOURCES))
    with pytest.raises(ackrec.InputError, match=message):
        train()
