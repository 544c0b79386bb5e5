"""Open edX's and Moodle's own statements."""

import json

import pandas as pd
import pyarrow as pa
import pytest

from ackrec import import_data
from data_pipeline.importers import log_events, xapi
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.selection import RowFilters

SITE = "https://lms.example.org"
ADL = "http://adlnet.gov/expapi/verbs/"
PLAYED = "https://w3id.org/xapi/video/verbs/played"
VIEWED = "http://id.tincanapi.com/verb/viewed"
EVALUATED = "https://w3id.org/xapi/acrossx/verbs/evaluated"
ENROLLED = "https://xapi.edlm/profiles/edlm-lms/concepts/verbs/enrolled"
LEFT = "http://activitystrea.ms/leave"


def activity(url, kind=None):
    return {"id": url, "definition": {"type": kind and f"https://example.org/types/{kind}"}}


def statement(verb, item, day=1, parents=(), user="7", site=SITE, **more):
    return {
        "actor": {"account": {"homePage": site, "name": user}},
        "verb": {"id": verb},
        "object": item if isinstance(item, dict) else {"id": item},
        "timestamp": f"2024-03-{day:02}T00:00:00Z",
        "context": {"contextActivities": {"parent": list(parents)}},
    } | more


def module_view(module, day=1, site=SITE):
    course = activity(f"{site}/course/view.php?id=4", "course")
    return statement(VIEWED, f"{site}/mod/page/view.php?id={module}", day, [course], site=site)


def block(kind, name, run="Org+CS+2024"):
    return f"{SITE}/xblock/block-v1:{run}+type@{kind}+block@{name}"


def course(run="Org+CS+2024"):
    return activity(f"{SITE}/course/course-v1:{run}", "course")


def test_open_edx_gives_the_tables_of_its_tracking_log(write, tmp_path, tables, edx):
    check = edx.check(7, "p1", 3, "incorrect")
    check["event"] |= {"grade": 1, "max_grade": 4}
    art = "Org+Art+2024"
    log = [edx.enrol(7, 1), edx.play(7, "intro", 2), check]
    log += [edx.play(7, "intro", 4, f"course-v1:{art}")]
    result = {"success": False, "score": {"scaled": 0.25}}
    statements = [
        statement(ADL + "registered", course(), 1),
        statement(PLAYED, block("video", "intro"), 2, [course()]),
        statement(EVALUATED, block("problem", "p1"), 3, [course()], result=result),
        statement(ADL + "attempted", block("problem", "p1"), 3, [course()], result=result),
        statement(PLAYED, block("video", "intro", art), 4, [course(art)]),
        statement(VIEWED, activity(f"{SITE}/api/discussion/v1/threads/1", "discussion"), 5),
    ]
    import_data("openedx", write("a.log", log), tmp_path / "log")
    import_data("xapi", write("a.jsonl", statements), tmp_path / "xapi")
    assert tables(tmp_path / "xapi") == tables(tmp_path / "log")
    assert tables(tmp_path / "xapi")["views"][0] == "7|Org+CS/intro|2024-03-02"
    assert pd.read_csv(tmp_path / "xapi/answers.csv")["credit"].tolist() == [0.25]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("block-v1:Org+CS+1+type@video+block@v", "course-v1:Org+CS+1"),
        ("ccx-block-v1:Org+CS+1+ccx@2+type@video+block@v", "ccx-v1:Org+CS+1+ccx@2"),
        ("block-v1:course-v1:Org+CS+1-course-v1:+type@video+block@v", "course-v1:Org+CS+1"),
        ("block-v1:Org/CS/1-course-v1:+type@video+block@i4x-Org-CS-video-v", "Org/CS/1"),
    ],
)
def test_each_spelling_of_a_block(write, out, tables, key, expected):
    enrolment = statement(ADL + "registered", f"{SITE}/courses/{expected}/info")
    source = write("a.jsonl", [statement(PLAYED, f"{SITE}/xblock/{key}"), enrolment])
    import_data("xapi", source, out)
    assert tables() == {
        "views": ["7|v|2024-03-01"],
        "enrollments": [f"7|{expected}|2024-03-01"],
        "course_videos": [f"{expected}|v|0"],
    }


@pytest.mark.parametrize("has_whole", [True, False])
def test_a_problem_with_several_questions_counts_once(write, out, has_whole):
    problem = block("problem", "p1")
    whole = {"id": problem, "objectType": "GroupActivity"}
    result = {"success": False, "score": {"raw": 3, "max": 4}}
    source = [statement(EVALUATED, whole, id="whole", result=result)] * has_whole + [
        statement(EVALUATED, f"{problem}_{at}_1", 1, [{"id": problem}], id=at, result=result)
        for at, result in (("2", {"success": True}), ("3", {"success": False}))
    ]
    import_data("xapi", write("a.jsonl", source), out)
    answers = pd.read_csv(out / "answers.csv")[["question_id", "correct", "credit"]]
    assert answers.to_numpy().tolist() == [["p1", 0, 0.75 if has_whole else 0.5]]


def test_moodle_gives_module_views_and_course_enrolments(write, out, tables):
    course = activity(f"{SITE}/course/view.php?id=4", "course")
    pages = ["", "/course/view.php?id=4", "/user/view.php?id=7", "/mod/forum/user.php?id=7"]
    pages += ["/mod/survey/report.php?id=3", "/mod/assign/view.php?id=3#feedback"]
    others = [activity(SITE, "lms"), SITE, f"{SITE}/mod/facetoface/view.php?id=9"]
    source = [
        module_view(31),
        statement(VIEWED, activity(f"{SITE}/mod/imscp/view.php?id=32", "course"), 2, [course]),
        *(statement(VIEWED, SITE + page, 3, [course]) for page in pages),
        *(statement(ADL + "registered", other) for other in others),
        statement(ENROLLED, course),
        statement(LEFT, activity(f"{SITE}/group/index.php?id=4", "group"), 2, [course]),
        statement(ENROLLED, course, user="8"),
        statement(LEFT, course, 2, user="8"),
    ]
    import_data("xapi", write("a.jsonl", source), out)
    assert tables() == {
        "views": ["7|31|2024-03-01", "7|32|2024-03-02"],
        "enrollments": ["7|4|2024-03-01|NaT", "8|4|2024-03-01|2024-03-02"],
        "course_videos": ["4|31|0", "4|32|0"],
    }


@pytest.mark.parametrize("chosen", ["4", f"{SITE}/course/view.php?id=4"])
def test_a_course_is_chosen_by_its_id_or_url(write, out, tables, chosen):
    other = json.dumps(module_view(32)).replace("id=4", "id=5")
    import_data("xapi", write("a.jsonl", [module_view(31), other]), out, course=chosen)
    assert tables()["views"] == ["7|31|2024-03-01"]


def test_a_second_site_leaves_the_first_sites_ids_alone(write, tmp_path, tables):
    first, second = module_view(31, 1), module_view(31, 2, "https://b.example")
    for night in (first, second, first):
        import_data("xapi", write("a.jsonl", [night]), tmp_path / "data", append=True)
    import_data("xapi", write("a.jsonl", [first, second]), tmp_path / "both")
    other = "https://b.example|7|https://b.example|31|2024-03-02"
    assert tables()["views"] == ["7|31|2024-03-01", other]
    assert tables(tmp_path / "both")["views"] == [f"{SITE}|7|{SITE}|31|2024-03-01", other]


def test_an_excluded_id_stays_out_before_its_site_is_known(write, out, tables):
    played = [statement(PLAYED, "https://h5p.example/1", user=user) for user in "78"]
    import_data("xapi", write("a.jsonl", played), out, exclude_users=["7"])
    assert tables()["views"] == [f"{SITE}|8|https://h5p.example/1|2024-03-01"]


def test_ids_are_the_same_in_any_order_of_nights(write, tmp_path, tables):
    last = statement(PLAYED, "https://h5p.example/1", 3, site="https://tool.example")
    expected = ["7|https://h5p.example/1", "7|31", "https://tool.example|7|https://h5p.example/1"]
    nights = [statement(PLAYED, "https://h5p.example/1", site=SITE + "/"), module_view(31, 2), last]
    for number, order in enumerate((nights, nights[::-1])):
        out = tmp_path / f"data{number}"
        for night in (*order, order[0]):
            import_data("xapi", write("a.jsonl", [night]), out, append=True)
        assert [row.rsplit("|", 1)[0] for row in tables(out)["views"]] == expected


def test_a_site_that_moved_to_https_is_one_site(write, out, tables):
    source = [module_view(31, 1, SITE.replace("https", "http")), module_view(31, 2)]
    import_data("xapi", write("a.jsonl", source), out)
    assert tables()["views"] == ["7|31|2024-03-01", "7|31|2024-03-02"]


def test_events_stored_with_urls_are_normalised_once(tmp_path):
    stored = pd.DataFrame(
        {
            "kind": ["view", "enrolment", "view"],
            "user_id": [f"{SITE}|7", f"{SITE}|7", "https://b.example|7"],
            "item_id": [block("video", "v"), course()["id"], "uuid://1"],
            "course_id": [course()["id"], course()["id"], "course-v1:B+B+B"],
        }
    )
    job = ImportJob([], tmp_path, tmp_path, RowFilters())
    log_events.start(job)
    job.store("events", pa.Table.from_pandas(stored))
    for _ in range(2):
        xapi.normalise(job)
        assert job.db.execute(
            "SELECT user_id, item_id, course_id FROM events ORDER BY ALL"
        ).fetchall() == [
            ("7", "course-v1:Org+CS+2024", "course-v1:Org+CS+2024"),
            ("7", "v", "course-v1:Org+CS+2024"),
            ("https://b.example|7", "uuid://1", "course-v1:B+B+B"),
        ]
