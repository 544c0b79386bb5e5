"""Who gets the class report on a launch, and what it holds."""

import threading

import pandas as pd
import pytest

from ackrec.live.store import Store
from ackrec.server.teacher import pages

VOCABULARY = "http://purl.imsglobal.org/vocab/lis/v2/"


@pytest.fixture(scope="module")
def tool(start_tool, moodle):
    return start_tool(moodle)


@pytest.fixture(autouse=True)
def nothing_kept(monkeypatch):
    monkeypatch.setattr(pages, "KEPT_PER_SECOND", 0)
    monkeypatch.setattr(pages, "WAIT_SECONDS", 600)


def teach(moodle, tool, course, role="membership#Instructor"):
    return moodle.launch(tool, "teacher", course, {f"{moodle.claim}roles": [VOCABULARY + role]})


def listed(page):
    return set(page.html.xpath('//ul[contains(@class, "class-risks")]//bdi/text()'))


def test_a_teacher_sees_their_own_course_alone(tool, moodle, school):
    four, five = (teach(moodle, tool, course) for course in "45")
    assert {"7", "8", "9"} <= listed(four)
    assert listed(five) == {"9", "u7", "u8", "u9", "u10", "u11"}
    assert "Topic 1" in four.text and "Lesson 3" not in five.text and "Topic 1 " not in five.text
    assert school.markup.strip() in four.text and not four.html.xpath("//img")
    assert f"frame-ancestors {moodle.issuer}" in four.reply.headers["content-security-policy"]
    assert not listed(teach(moodle, tool, "6")) and not listed(teach(moodle, tool, "all"))


@pytest.mark.parametrize(
    "role",
    [
        "membership#Learner",
        "institution/person#Instructor",
        "system/person#Administrator",
        "membership/Instructor#TeachingAssistant",
    ],
)
def test_no_other_role_gets_the_report(tool, moodle, view_of, role):
    page = teach(moodle, tool, "4", role)
    assert page.titles("continue") and not listed(page) and "class report" not in page.text
    session = page.html.forms[0].fields["session"]
    asked = view_of(tool, tool.post("/learner/class", data={"session": session}))
    assert asked.status == 403 and not listed(asked)


def test_a_session_opens_only_the_course_of_its_launch(tool, moodle, view_of):
    session = teach(moodle, tool, "5").html.forms[0].fields["session"]
    again = tool.post("/learner/class", data={"session": session, "course_id": "4"})
    assert "9" in listed(view_of(tool, again)) and "7" not in listed(view_of(tool, again))
    assert tool.post("/learner/class", data={"session": session[:-4]}).status_code == 401


def test_open_edx_staff_get_the_report(start_tool, openedx):
    tool = start_tool(openedx, tracer=None)
    openedx.register(str(tool.base_url).rstrip("/"))
    for role, sees in {"staff": True, "instructor": True, "Community TA": False}.items():
        assert ("7" in listed(openedx.launch(tool, "someone", "4", role))) == sees


def test_the_store_and_a_data_folder_add_to_the_models(start_tool, moodle, school, tmp_path):
    (tmp_path / "courses.csv").write_text("course_id,name\n4,Algebra\n5,Logic\n")
    (tmp_path / "learners.csv").write_text("user_id,name\n7,Student 7\n")
    tool, now = start_tool(moodle, catalogue=tmp_path), pd.Timestamp.now("UTC").floor("s")
    events = [
        {"user_id": school.external_id, "video_id": "v0", "timestamp": "2024-03-01 00:00:30"},
        {"user_id": school.external_id, "video_id": "v1", "timestamp": now.isoformat()},
        {"user_id": "new", "question_id": "q1", "correct": 0.5, "timestamp": now.isoformat()},
        {"user_id": "new", "course_id": "4", "timestamp": "2024-03-01"},
        {"user_id": "u1", "course_id": "4", "timestamp": "2024-03-01", "left": "2024-04-01"},
    ]
    assert tool.post("/v1/events", json={"events": events}, headers=tool.bearer).is_success
    with Store.open(tool.store) as store:
        store.forget(["8"])
    page = teach(moodle, tool, "4")
    assert {"Student 7", "new", "9"} <= listed(page) and not {"8", "u1"} & listed(page)
    assert "Algebra" in page.text and "2 still active" in page.text
    assert "Lesson 1" in page.text.partition("What they watch again Learners")[2]


def test_a_slow_report_holds_up_no_learner_and_is_made_once(start_tool, moodle, monkeypatch):
    go_on, made = threading.Event(), []

    def slow(course_id, *_):
        made.append(course_id)
        go_on.wait(60)
        return "<html><body>The report</body></html>"

    monkeypatch.setattr(pages, "make_page", slow)
    monkeypatch.setattr(pages, "WAIT_SECONDS", 0.01)
    monkeypatch.setattr(pages, "KEPT_PER_SECOND", 1e6)
    tool = start_tool(moodle, tracer=None)
    waiting = teach(moodle, tool, "4")
    assert waiting.status == 202 and moodle.launch(tool, "7", "4").titles("continue")
    go_on.set()
    monkeypatch.setattr(pages, "WAIT_SECONDS", 600)
    assert waiting.post().text == teach(moodle, tool, "4").text == "The report"
    assert made == ["4"]
