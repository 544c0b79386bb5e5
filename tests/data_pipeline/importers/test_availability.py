"""The links, dates and `offered` that imports give, and the user's own values for them."""

import itertools
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from ackrec import Recommender, import_data, plan, train
from data_pipeline.base.messages import InputError
from data_pipeline.importers import moodle_dates, teaching

SITE = "https://learn.example.org"
HEADER = "Time,User,Affected user,Event context,Component,Event name,Description,Origin,IP"


def cells(out, table, column):
    """The filled cells of a column, by the last id of their row."""
    rows = pd.read_csv(out / f"{table}.csv", dtype=str).dropna(subset=column)
    return dict(zip(rows.filter(like="_id").iloc[:, -1], rows[column], strict=True))


def edit(out, table, key, column, value):
    rows = pd.read_csv(out / f"{table}.csv", dtype=str)
    rows.loc[rows.filter(like="_id").iloc[:, -1] == key, column] = value
    rows.to_csv(out / f"{table}.csv", index=False)


@pytest.fixture
def policy(write, export):
    return lambda settings: write("export/course/policies/2024/policy.json", json.dumps(settings))


@pytest.fixture
def moodle_log(write):
    """Write a log in which a learner views each module: its id, type and event context."""

    def call(*modules, deeds=()):
        viewed = "viewed the '{}' activity with course module id '{}'"
        rows = [(context, viewed.format(kind, id)) for id, kind, context in modules]
        rows += [("Course: Java", "viewed the course with id '3'"), *deeds]
        line = "\"25/03/22, 09:07\",-,-,{},System,Event,The user with id '7' {}.,web,-"
        return write("logs.csv", [HEADER, *itertools.starmap(line.format, rows)])

    return call


@pytest.mark.parametrize("is_self_paced", [False, True])
def test_open_edx_dates_are_inherited(out, export, policy, edx, is_self_paced):
    course = {"start": "2024-01-01T00:00:00Z", "end": "2099-06-01T02:00:00+02:00"}
    policy(
        {
            "course/2024": course | {"self_paced": is_self_paced},
            "chapter/w1": {"start": "2024-02-01T00:00:00Z", "due": "2024-05-01T00:00:00Z"},
            "sequential/lists": {"start": "2024-01-15T00:00:00Z", "hide_after_due": True},
            "video/v3": {"start": "2099-01-01T00:00:00Z"},
        }
    )
    import_data("openedx", export, out)
    assert cells(out, "courses", "opens") == {edx.course: "2024-01-01 00:00:00"}
    assert cells(out, "courses", "closes") == {edx.course: "2099-06-01 00:00:00"}
    opens = dict.fromkeys(("v2", "v1"), "2024-02-01 00:00:00") | {"v3": "2099-01-01 00:00:00"}
    assert cells(out, "course_videos", "opens") == ({} if is_self_paced else opens)
    closes = {} if is_self_paced else {"v2": "2024-05-01 00:00:00"}
    assert cells(out, "course_videos", "closes") == closes
    assert cells(out, "course_videos", "unit") == {"v2": "Lists", "v1": "Trees", "v3": "Trees"}


def test_open_edx_does_not_offer_what_learners_cannot_find(write, out, export, policy, edx):
    policy({"sequential/lists": {"hide_from_toc": True}})
    for name in ("previewed", "unseen", "v1"):
        write(f"export/course/drafts/video/{name}.xml", "<video/>")
    import_data("openedx", write("a.log", [edx.play(7, "previewed", 1)]), out, structure=export)
    assert cells(out, "videos", "offered") == dict.fromkeys(("v2", "draft", "previewed"), "false")


@pytest.mark.parametrize(
    ("course", "key"),
    [
        ("course-v1:Org+CS+2024", "block-v1:Org+CS+2024+type@video+block@v1"),
        ("ccx-v1:Org+CS+2024+ccx@3", "ccx-block-v1:Org+CS+2024+ccx@3+type@video+block@v1"),
        ("Org/CS/2024", "i4x://Org/CS/video/v1"),
    ],
)
def test_open_edx_links_take_the_logs_host_until_a_site_is_named(write, out, edx, course, key):
    hosts = ["lms.example.org", "preview.example.org", "preview.example.org", "a.org/?x"]
    log = write("a.log", [edx.play(7, "v1", 1, course) | {"host": host} for host in hosts])
    path = f"/courses/{course}/jump_to/{key}"
    import_data("openedx", log, out, append=True)
    assert cells(out, "course_videos", "url") == {"v1": f"https://lms.example.org{path}"}
    for site in (f"{SITE}/", None):
        import_data("openedx", log, out, append=True, site=site)
        assert cells(out, "videos", "url") == {"v1": SITE + path}


@pytest.mark.parametrize("site", ["learn.example.org", "javascript://a", "https://u:p@a.org"])
def test_a_site_is_a_web_address(out, export, site):
    with pytest.raises(InputError, match="not the http or https address"):
        import_data("openedx", export, out, site=site)


def test_a_subsection_of_problems_is_listed_only_while_open(write, out, export, edx, tmp_path):
    subsections = {
        "now": 'display_name="Hashing"',
        "later": 'start="2099-01-01"',
        "over": 'due="2024-05-01" hide_after_due="true"',
        "survey": 'display_name="End of course survey"',
        "hidden": 'hide_from_toc="true"',
    }
    week = export / "course/chapter/w1.xml"
    added = "".join(
        f'<sequential url_name="{name}" {settings}><problem url_name="q_{name}"/></sequential>'
        for name, settings in subsections.items()
    )
    week.write_text(week.read_text().replace("</chapter>", f"{added}</chapter>"))
    unexported = edx.check(8, "other", 1)
    unexported["context"]["course_id"] = "course-v1:Org+Art+2024"
    log = write("a.log", [edx.play(7, "v2", 1), unexported])
    import_data("openedx", log, out, structure=export, site=SITE)
    train(out, "syllabus", out=tmp_path / "model.ackrec")
    model = Recommender.load(tmp_path / "model.ackrec")

    def listed(**options):
        lists, steps = model.recommend(7, **options), plan(model, 7, **options)
        assert set(lists["concept_id"]) == set(steps["concept_id"])
        return set(lists["concept_id"]) - {"trees"}

    assert listed() == listed(own_courses=True) == {"now"}
    assert listed(as_of="2024-04-01") == {"now", "over"}
    assert listed(as_of="2099-01-01") == {"now", "later"}
    row = model.recommend(7).set_index("concept_id").loc["now"]
    assert row["title"] == "Hashing" and row["url"].endswith("+type@problem+block@q_now")
    edit(out, "course_questions", "q_later", "opens", None)
    import_data("openedx", log, out, structure=export)
    assert listed(catalogue=out) == {"now", "later"}


def test_a_moodle_log_gives_links_and_marks_paperwork(moodle_log, out, caplog):
    log = moodle_log(
        (1, "resource", "File: Survey sampling"),
        (2, "questionnaire", "Cuestionario: Tu opinión"),
        (3, "assign", "Assignment: Student Declaration"),
        (4, "quiz", "Test: Questionnaire 1"),
        (5, "page", "Other"),
        deeds=[("Course: Java", "deleted the 'page' activity with course module id '5'")],
    )
    with caplog.at_level("INFO"):
        import_data("moodle", log, out, site=f"{SITE}/course/view.php?id=3")
    assert cells(out, "videos", "offered") == dict.fromkeys("235", "false")
    assert "not teaching material: 3 resources" in caplog.text
    assert cells(out, "course_videos", "url")["4"] == f"{SITE}/mod/quiz/view.php?id=4"


def test_moodle_work_counts_as_activity(moodle_log, out, tables):
    deeds = [
        "has submitted the submission with id '9' for the assignment with course module id '1'",
        "created a file submission and uploaded '1' file/s in the assignment with course module "
        "id '1'",
        "has started the attempt with id '9' for the quiz with course module id '2'",
        "has graded the submission '9' for the user with id '8' for the assignment with course "
        "module id '3'",
    ]
    import_data("moodle", moodle_log(deeds=[("Work", deed) for deed in deeds]), out, site=SITE)
    assert sorted(row[:3] for row in tables()["views"]) == ["7|1", "7|2"]
    assert cells(out, "videos", "url")["1"] == f"{SITE}/mod/assign/view.php?id=1"


@pytest.mark.parametrize("append", [True, False])
def test_an_edited_cell_holds_while_the_rest_follows_the_source(moodle_log, out, append):
    modules = [(1, "page", "Page: Loops"), (2, "feedback", "Feedback: Loops")]
    import_data("moodle", moodle_log(*modules), out, site=SITE)
    edit(out, "videos", "1", "offered", "no")
    edit(out, "videos", "2", "offered", "")
    edit(out, "courses", "3", "closes", "2030-01-31")
    for new in (3, 4):
        modules.append((new, "survey", "Survey: Habits"))
        import_data("moodle", moodle_log(*modules), out, append=append)
    assert cells(out, "videos", "offered") == dict.fromkeys("134", "false")
    assert cells(out, "courses", "closes") == {"3": "2030-01-31 23:59:59.999999"}
    edit(out, "videos", "1", "offered", "TRUE")
    import_data("moodle", moodle_log(*modules), out, append=append)
    assert cells(out, "videos", "offered") == {"1": "true", "3": "false", "4": "false"}
    (out / "videos.csv").unlink()
    import_data("moodle", moodle_log(*modules), out, append=append)
    assert cells(out, "videos", "offered") == dict.fromkeys("234", "false")


def test_an_imported_value_outranks_the_export_and_moves_nothing(out, export, edx):
    import_data("openedx", export, out)
    positions = cells(out, "course_videos", "position")
    mine = {
        "videos": {"video_id": ["draft"], "offered": True},
        "course_videos": {"course_id": edx.course, "video_id": ["v3"], "opens": "2099-01-01"},
    }
    for table, columns in mine.items():
        import_data("table", pd.DataFrame(columns), out, table=table, append=True)
    import_data("openedx", export, out, append=True)
    assert cells(out, "videos", "offered") == {"draft": "true"}
    assert cells(out, "course_videos", "opens") == {"v3": "2099-01-01 00:00:00"}
    assert cells(out, "course_videos", "position") == positions


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        *((title, True) for title in ("Questionnaire", "Pre-course survey 2", "Consent Form")),
        *((title, True) for title in ("Student's declaration", "Course Feedback", "课程问卷")),
        *((title, True) for title in ("Student_Declaration.pdf", "Consent form (Spring 2019)")),
        *((title, True) for title in ("Honor Code", "Academic integrity pledge")),
        *((title, False) for title in ("Honor code violations in history", "Spring.pdf")),
        *((title, False) for title in ("Feedback", "Informed consent", "Questionnaire design")),
        *((title, False) for title in ("Variable declaration", "Evaluation", "Course", "")),
    ],
)
def test_only_a_title_that_names_nothing_else_is_paperwork(title, expected):
    assert teaching.is_paperwork(title, "page") is expected


def holds(condition, time):
    """Moodle's own rule, for a tree of dates alone."""
    if "type" in condition:
        return (time >= condition["t"]) == (condition["d"] == ">=")
    combine = all if condition["op"].endswith("&") else any
    return combine(holds(child, time) for child in condition["c"]) != ("!" in condition["op"])


def trees(children):
    operators = st.sampled_from(["&", "|", "!&", "!|"])
    return st.fixed_dictionaries({"op": operators, "c": st.lists(children, min_size=1, max_size=3)})


DATES = st.fixed_dictionaries(
    {"type": st.just("date"), "d": st.sampled_from([">=", "<"]), "t": st.integers(1, 9)}
)


@given(trees(st.recursive(DATES, trees, max_leaves=4)))
def test_a_moodle_restriction_never_closes_what_is_open(tree):
    module = etree.Element("module")
    etree.SubElement(module, "availability").text = json.dumps(tree)
    start, end = moodle_dates.restricted_to(module)
    is_exact = tree["op"] in ("&", "!|") and all("type" in child for child in tree["c"])
    for time in range(11):
        if is_exact or holds(tree, time):
            assert (start <= time < end) == holds(tree, time)
