import datetime
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest

import ackrec
from ackrec.queries import platform_positions

RUN = "course-v1:Org+Maths+2024"
BLOCK = "block-v1:Org+Maths+2024+type@{}+block@{}"


def table(columns, *rows):
    return pd.DataFrame(rows, columns=columns.split())


def tables(**changes):
    """A course of three units, with three, two and one parts. `ann` has seen the first part."""
    videos = ["a1", "a2", "a3", "b1", "b2", "c1"]
    viewed = {"u1": videos, "u2": videos, "ann": ["a1"], "bo": ["a1", "b1"]}
    return {
        "views": table("user_id video_id", *((u, video) for u in viewed for video in viewed[u])),
        "videos": table("video_id name", *((video, f"About {video}") for video in videos)),
        "courses": table("course_id opens closes", (RUN, "2024-01-10 09:00", "2024-06-30 17:00")),
        "course_videos": table("course_id video_id", *((RUN, video) for video in videos)),
        "video_concepts": table("video_id concept_id", *((video, video[0]) for video in videos)),
        "prerequisites": table("prerequisite_id concept_id", ("a", "b"), ("b", "c")),
    } | changes


@pytest.fixture(scope="module")
def model():
    return ackrec.train(tables(), "syllabus")


def planned(model, user, **options):
    return " ".join(ackrec.plan(model, user, as_of="2024-03-01", **options)["video_id"])


@pytest.mark.parametrize(
    ("as_of", "cause"),
    [
        (None, "closed on 2024-06-30 at 17:00"),
        ("2024-06-30T19:00+02:00", "closed on 2024-06-30 at 17:00"),
        (datetime.date(2024, 1, 10), "opens on 2024-01-10 at 09:00"),
        (np.datetime64("2023-05-05"), "opens on 2024-01-10 at 09:00"),
        (1_700_000_000, "opens on 2024-01-10 at 09:00"),
    ],
)
def test_an_empty_list_says_when_the_course_opens_or_closed(model, as_of, cause):
    for rows in (
        model.recommend(["ann", "new"], as_of=as_of),
        model.explain("ann", as_of=as_of, by="video"),
        ackrec.plan(model, "ann", as_of=as_of),
    ):
        assert rows.empty and cause in rows.attrs["notes"][-1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"as_of": "soon"}, "is not a time"),
        ({"as_of": ""}, "is not a time"),
        ({"as_of": "2024"}, "is not a time"),
        ({"as_of": "01/02/2024"}, "day-first"),
        ({"by": "page"}, "concept, video"),
        ({"own_courses": True, "other_courses": True}, "Give one"),
        ({"catalogue": {"views": table("user_id video_id")}}, "none of the tables"),
    ],
)
def test_bad_options_are_refused(model, options, cause):
    with pytest.raises(ackrec.InputError, match=cause):
        model.recommend("ann", **options)


def test_a_newer_catalogue_counts_in_the_rows_and_columns_that_it_has(model):
    videos = table(
        "video_id name url offered",
        ("a2", "Renamed", "https://example.org/a2", None),
        ("a3", "", "", False),
        ("zz", "New", "", True),
    )
    catalogue = {"courses": table("course_id closes", (RUN, None)), "videos": videos}
    rows = model.recommend("ann", by="video", catalogue=catalogue)
    assert sorted(rows["title"]) == ["About b1", "About b2", "About c1", "Renamed"]
    assert rows["url"].dropna().tolist() == ["https://example.org/a2"]
    assert "1 video (zz)" in rows.attrs["notes"][0]
    assert model.recommend("ann", catalogue=catalogue, as_of="2024-01-01").empty
    link = model.schedule(catalogue).catalogue.link
    assert [link("a2", RUN), link("a2"), link("b1"), link("zz")] == [videos["url"][0]] * 2 + [
        None
    ] * 2


def test_a_plan_finishes_a_unit_before_it_goes_on(model):
    assert planned(model, "ann") == "a2 a3 b1 b2 c1"
    assert planned(model, "new") == "a1 a2 a3 b1 b2 c1"
    assert planned(model, "bo") == "b2 c1 a2 a3"
    assert planned(model, "ann", goal="a") == "a2 a3"
    assert planned(model, "ann", goal="b") == "a2 a3 b1 b2"
    assert planned(model, "bo", goal="c") == "b2 c1"
    assert planned(model, "ann", exclude="a") == "b1 b2 c1"
    assert "after About a1" in ackrec.plan(model, "ann", as_of="2024-03-01")["reason"][0]


def test_a_page_that_no_log_records_does_not_hold_a_learner_back():
    data = tables()
    data["views"] = table("user_id video_id", ("ann", "a2"), ("u1", "a2"), ("u1", "b2"))
    model = ackrec.train(data, "syllabus")
    assert planned(model, "ann").startswith("a3 b")
    rows = model.recommend("ann", as_of="2024-03-01").set_index("concept_id")
    assert rows["video_id"]["b"] == "b2"


def test_a_tracer_knows_a_question_by_its_full_id():
    answers = table("user_id question_id correct", *((u, "q1", u % 2) for u in range(8)))
    data = {"answers": answers, "question_concepts": table("question_id concept_id", ("q1", "a"))}
    tracer = ackrec.train_tracer(data, settings={"epochs": 1})
    given = table("user_id question_id correct", ("new", BLOCK.format("problem", "q1"), 0))
    rows = tracer.mastery(history={"answers": given})
    assert rows["answers"].tolist() == [1] and rows.attrs["notes"] == []


def test_an_empty_list_of_other_courses_says_that_there_is_none(model):
    rows = model.recommend("ann", other_courses=True, as_of="2024-03-01")
    assert rows.attrs["notes"][-1].endswith("there is no course outside their own.")


def test_a_unit_that_the_data_names_may_teach_several_concepts():
    data = tables()
    data["course_videos"]["unit"] = ["One"] * 4 + ["", ""]
    data["video_concepts"]["concept_id"] = ["a", "x", "y", "z", "b", "c"]
    model = ackrec.train(data, "popularity")
    assert planned(model, "ann") == "a2 a3 b1 b2 c1"
    reasons = ackrec.plan(model, "ann", as_of="2024-03-01")["reason"]
    assert reasons.str.contains("part of this unit").tolist() == [True] * 3 + [False] * 2


def test_a_video_brings_an_unmet_concept_and_first_the_one_in_its_title():
    tags = table("video_id concept_id", ("a1", "a"), ("b1", "a"), ("b1", "c"), ("b1", "b"))
    concepts = table("concept_id name", ("a", "About"), ("b", "B1"), ("c", "Other"))
    model = ackrec.train(tables(video_concepts=tags, concepts=concepts), "syllabus")
    rows = model.recommend("ann", by="video", as_of="2024-03-01").set_index("video_id")
    assert rows["concept_id"].dropna().to_dict() == {"b1": "b"} and len(rows) == 5


def test_a_route_leaves_out_what_is_not_open_and_says_so(model):
    def closed(*videos):
        return {"videos": table("video_id offered", *((video, False) for video in videos))}

    assert planned(model, "ann", catalogue=closed("a2")) == "a3 b1 b2 c1"
    for videos, route, note in (
        (["b1", "b2"], "a1 a2 a3 c1", "leaves out a prerequisite"),
        (["c1"], "a1 a2 a3 b1 b2", "goal is not available"),
    ):
        rows = ackrec.plan(model, "new", goal="c", as_of="2024-03-01", catalogue=closed(*videos))
        assert " ".join(rows["video_id"]) == route and note in rows.attrs["notes"][-1]


def test_a_review_has_an_open_video_or_is_left_out(model):
    marks = [(user, "q", user == "u1") for user in ("u1", "u2") for _ in range(9)]
    answers = table("user_id question_id correct", *marks)
    links = table("question_id concept_id", ("q", "b"))
    tracer = ackrec.train_tracer({"answers": answers, "question_concepts": links}, "bkt")
    for closed, review in ((["c1"], "b1"), (["b1"], "b2"), (["b1", "b2"], "")):
        videos = table("video_id offered", *((video, False) for video in closed))
        assert planned(model, "u2", tracer=tracer, catalogue={"videos": videos}) == review


def test_a_course_that_was_left_is_not_the_learners_own():
    left = table("user_id course_id left", ("cy", RUN, "2024-03-01 10:00"))
    model = ackrec.train(tables(enrollments=left), "syllabus")

    def has_course(user, as_of, history=None):
        return not model.recommend(user, history, own_courses=True, as_of=as_of).empty

    assert has_course("cy", "2024-02-01") and not has_course("cy", "2024-04-01")
    assert has_course("cy", "2024-04-01", {"enrollments": left.drop(columns="left")})
    posted = {"enrollments": left.assign(user_id="new")}
    assert has_course("new", "2024-02-01", posted) and not has_course("new", "2024-04-01", posted)


def test_full_ids_serve_in_histories_and_filters(model):
    views = table("user_id video_id", ("new", BLOCK.format("video", "a1")))
    rows = model.recommend(
        history={"views": views},
        courses=f"https://lms.example/course/{RUN}",
        exclude=BLOCK.format("sequential", "c"),
        as_of="2024-03-01",
    )
    assert rows["concept_id"].tolist() == ["b"] and rows.attrs["notes"] == []


@pytest.mark.parametrize(
    ("kind", "given", "meant"),
    [
        ("question", BLOCK.format("problem", "q1"), "q1"),
        ("video", "https://lms.example/xblock/" + BLOCK.format("video", "q1"), "q1"),
        ("video", BLOCK.format("video", "intro"), "Org+Maths/intro"),
        ("video", BLOCK.format("html", "intro"), "Org+Maths/html/intro"),
        ("video", "i4x://Org/Maths/video/intro", "Org+Maths/intro"),
        ("video", "i4x-Org-Maths-video-q1", "q1"),
        ("video", f"https://lms.example/courses/{RUN}/jump_to/{BLOCK.format('video', 'q1')}", "q1"),
        ("video", "https://lms.example/courses/Org/Maths/1/jump_to/i4x://Org/Maths/video/q1", "q1"),
        ("video", quote(BLOCK.format("video", "intro")), "Org+Maths/intro"),
        ("course", RUN.replace("+", " "), RUN),
        ("video", "https://moodle.example/mod/page/view.php?id=7&forceview=1", "7"),
        ("video", "https://moodle.example/mod/page/view.php?id=7", "7"),
        ("video", "https://other.example/mod/page/view.php?id=7", "https://other.example|7"),
        ("course", "https://moodle.example/course/view.php?id=7", "7"),
        ("video", "https://moodle.example/course/view.php?id=7", None),
        ("course", "https://moodle.example/mod/page/view.php?id=7", None),
        ("video", "https://example.org/'q1'", None),
    ],
)
def test_a_full_id_is_the_id_that_an_import_wrote(kind, given, meant):
    known = [
        RUN,
        "q1",
        "intro",
        "Org+Maths/intro",
        "Org+Maths/html/intro",
        "7",
        "https://other.example|7",
    ]
    [found] = platform_positions(pd.Index(known), pd.Index([given]), kind)
    assert found == (known.index(meant) if meant else -1)
