import numpy as np
import pandas as pd
import pytest

import ackrec
from ackrec.recommending.reasons import Reasons, WordedExplanation
from ackrec.wording import Catalogue

TITLES = ["Stacks", "Queues", "Heaps", "Tries", "Graphs", "Hashing"]


def network_of(watched, titles=TITLES, **tables):
    """One course of the videos v0, v1 and so on, each with a concept of its own."""
    videos = pd.DataFrame({"video_id": [f"v{n}" for n in range(len(titles))]})
    concepts = "k" + videos["video_id"]
    views = [(f"u{user}", f"v{n}") for user, videos in enumerate(watched) for n in videos]
    units = ["Alpha", "Beta", "Gamma", "Delta", "Kappa", "Sigma"][: len(titles)]
    return ackrec.build_network(
        {
            "views": pd.DataFrame(views, columns=["user_id", "video_id"]),
            "videos": videos.assign(name=titles),
            "course_videos": videos.assign(course_id="c"),
            "video_concepts": videos.assign(concept_id=concepts),
            "concepts": pd.DataFrame({"concept_id": concepts, "name": units}),
            "courses": pd.DataFrame({"course_id": ["c"], "name": ["Algorithms"]}),
        }
        | tables
    )


def reason(network, video, parts, origin=-1, wording=None, offered=None, **options):
    """Why the first learner is offered a video's concept."""
    ids = network.dataset.ids
    item = np.array([ids["video"].get_loc(f"v{origin}") if origin >= 0 else -1])
    contributions = np.array([list(parts.values())], float)
    explanation = WordedExplanation(tuple(parts), contributions, item=item, wording=wording or {})
    cells = 0, ids["concept"].get_loc(f"kv{video}"), ids["video"].get_loc(f"v{video}"), 0
    words = Reasons(network, offered=offered).words
    return words(explanation, network.histories, *np.array(cells)[:, None], **options)[0]


WITH_A_FAVOURITE = [[0], [0, 3], [3], [3], [1, 2, 4, 5]]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"syllabus": 1.5, "next": 1, "recent": 1}, "Other learners went on to this after Stacks"),
        ({"syllabus": 2.5, "next": 1, "recent": 1}, "Further on in Algorithms, after Stacks"),
        ({"together": 1.5, "next": 1, "popularity": 2}, "Learners who studied Stacks also"),
        ({"together": 0.5, "next": 1, "popularity": 2}, "Popular with other learners"),
        ({"prerequisite": 9, "together": 1}, "Learners who studied Stacks also"),
    ],
)
def test_the_largest_sum_of_which_something_is_true_is_given(parts, expected):
    assert reason(network_of(WITH_A_FAVOURITE), 3, parts).startswith(expected)


def test_what_is_not_in_the_top_fifth_is_not_called_popular():
    said = reason(network_of(WITH_A_FAVOURITE), 2, {"popularity": 1})

    assert said == "Further on in Algorithms, after Stacks"


@pytest.mark.parametrize(
    ("watched", "video", "closed", "expected"),
    [
        ([0], 1, [], "Next in Algorithms after Stacks"),
        ([0], 2, [], "Further on in Algorithms, after Stacks"),
        ([0], 2, [1], "Next in Algorithms after Stacks"),
        ([1, 0], 2, [], "Comes after Queues, the furthest you have reached in Algorithms"),
        ([4, 1, 0], 2, [], "Next in Algorithms after Stacks"),
        ([0, 3], 1, [], "Skipped in Algorithms before Tries"),
    ],
)
def test_next_is_the_next_unwatched_video_that_is_available(watched, video, closed, expected):
    available = ~np.isin(np.arange(6), closed)

    network = network_of([watched, [1]])

    assert reason(network, video, {"syllabus": 1}, available=available) == expected


def test_nothing_is_said_of_who_used_a_page_that_no_log_records():
    tags = pd.DataFrame({"video_id": ["v0", "v1", "v2", "v3"], "concept_id": "kv1"})
    tags.loc[[0, 2], "concept_id"] = ["kv0", "kv2"]
    network = network_of([[0, 2], [0, 2, 3]], video_concepts=tags)

    for parts in ({"syllabus": 1}, {"next": 1}, {"together": 1}):
        assert reason(network, 1, parts) == "Part of Algorithms, which you have begun"


def test_a_title_is_given_the_unit_that_the_data_names_and_a_course_among_several():
    listed = pd.DataFrame({"course_id": "c", "video_id": ["v0", "v1", "v2"], "unit": "Sorting"})

    def named(*titles):
        network = network_of([[0], [0, 1]], titles, course_videos=listed, courses=courses)
        return reason(network, 1, {"next": 1}).partition("after ")[2]

    courses = pd.DataFrame({"course_id": ["c", "d"], "name": ["Algorithms", "Databases"]})
    assert named("Video", "Queues", "Heaps") == "Video (Sorting, Algorithms)"
    assert named("Teil 1", "Teil 2", "Teil 3") == "Teil 1 (Algorithms)"


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        (["Video", "Queues"], "Video (Alpha, Algorithms)"),
        (["Part 2", "Queues"], "Part 2 (Alpha, Algorithms)"),
        (["视频", "Queues"], "视频 (Alpha, Algorithms)"),
        (["Vorlesung", "Queues", "vorlesung"], "Vorlesung (Alpha, Algorithms)"),
        (["Teil 1", "Teil 2", "Teil 3"], "Teil 1"),
        (["Video codecs", "Queues"], "Video codecs"),
        (["{course.__class__}", "Queues"], "{course.__class__}"),
    ],
)
def test_a_bare_title_is_given_with_its_unit_and_course(titles, expected):
    said = reason(network_of([[0], [0, 1]], titles), 1, {"next": 1})

    assert said == f"Other learners went on to this after {expected}"


def test_a_hub_is_never_named():
    others = [[5, 0, 5, 1, 5, 2, 5, 3, 5]] * 3
    network = network_of([[5, 0, 5], *others], [*TITLES[:5], "Home"])

    assert reason(network, 1, {"next": 1}, origin=5).endswith("went on to this after Stacks")
    assert reason(network, 1, {"syllabus": 1}) == "Next in Algorithms after Stacks"


def test_what_is_not_teaching_material_is_never_named():
    network = network_of([[0, 1], [0, 1, 2]])

    assert reason(network, 2, {"next": 1}, 1).endswith("after Queues")
    assert reason(network, 2, {"next": 1}, 1, offered=np.arange(6) != 1).endswith("after Stacks")


def test_a_custom_source_keeps_its_wording_unless_it_is_translated(tmp_path):
    (tmp_path / "zh.toml").write_text('language = "zh"\n[sources]\nmine = "靠近{item}"', "utf-8")
    wording = {"mine": ("{item.__class__}", "Straight after {previous}", "Near {item} in {course}")}
    network, parts = network_of([[0], [1]]), {"mine": 1, "syllabus": 0.5}

    def said(video, origin=0, **options):
        return reason(network, video, parts, origin, wording, **options)

    assert said(1) == "Straight after Stacks"
    assert said(2) == said(2, language=Catalogue().language("zh")) == "Near Stacks in Algorithms"
    assert said(2, language=Catalogue(tmp_path / "zh.toml").language("zh")) == "靠近Stacks"
    assert said(2, origin=-1) == "Further on in Algorithms, after Stacks"
