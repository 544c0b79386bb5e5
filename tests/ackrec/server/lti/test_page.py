import sqlite3
import time
from contextlib import closing
from urllib.parse import parse_qs

import pandas as pd
import pytest

import ackrec
from ackrec.live.store import Store, StoreUnavailable
from ackrec.server.learner import pages, routes
from ackrec.server.learner.sessions import LearnerSession
from ackrec.server.lti import routes as lti_routes
from ackrec.server.sealing import Sealer

CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
ROLE = "http://purl.imsglobal.org/vocab/lis/v2/membership"


@pytest.fixture(scope="module")
def tool(start_tool, moodle):
    return start_tool(moodle)


@pytest.fixture
def linked(tool, view_of):
    def open_(user, client=tool, **parameters):
        link = client.get(f"/v1/learners/{user}/link", params=parameters, headers=client.bearer)
        return view_of(client, client.get(link.json()["url"]))

    return open_


def lessons(page, section):
    return [int(title.split()[1]) for title in page.titles(section)]


def recorded(tool, table, user, wait=True):
    """A learner's rows of `shown` or `clicked`. The former are written in the background."""
    query = f"SELECT section, rank, video_id, held_out FROM ackrec_{table} WHERE user_id = ?"
    with closing(sqlite3.connect(tool.store)) as database:
        for _ in range(3_000):
            if (rows := database.execute(query, [user]).fetchall()) or not wait:
                return rows
            time.sleep(0.01)
    pytest.fail(f"Nothing is in {table}.")


def test_each_section_has_its_resources_with_reasons_and_links(tool, moodle, school):
    page = moodle.launch(tool, "7", "4")
    assert lessons(page, "continue")[0] == 3
    assert set(lessons(page, "continue")) <= set(range(3, 10))
    assert lessons(page, "review") == [1]
    assert lessons(page, "explore")
    assert set(lessons(page, "explore")) <= set(range(10, 15))
    assert all(reason.strip() for reason in page.html.xpath('//p[@class="reason"]/text()'))
    assert tool.get(page.links("review")[0]).headers["location"] == school.url(1)
    assert f"Lesson 5{school.markup}" in page.titles("continue")
    assert page.text.count("There is no link for this") == 1
    assert not page.html.xpath("//img | //script")


def test_a_new_learner_a_finished_one_and_an_unknown_course(tool, moodle, school):
    new = moodle.launch(tool, "new", "5")
    assert "Welcome" in new.text
    assert lessons(new, "continue")[0] == 10
    finished = moodle.launch(tool, "9", "4").text
    for sentence in ("nothing more to suggest", "Nothing to review", "nothing to suggest beyond"):
        assert sentence in finished
    titled = {f"{CLAIM}context": {"id": "66", "title": school.markup}}
    unknown = moodle.launch(tool, "7", "66", titled)
    assert "not in the catalogue yet" in unknown.text
    assert school.markup in unknown.text
    assert not unknown.titles("continue")


def test_what_was_shown_and_clicked_is_recorded(tool, moodle, school):
    page = moodle.launch(tool, "u1", "4")
    assert sorted(recorded(tool, "shown", "u1")) == [
        (section, rank, f"v{lesson}", None)
        for section in ("continue", "explore", "review")
        for rank, lesson in enumerate(lessons(page, section), 1)
    ]
    reply = tool.get(page.links("explore")[1])
    lesson = lessons(page, "explore")[1]
    assert reply.headers["location"] == school.url(lesson)
    assert reply.headers["referrer-policy"] == "no-referrer"
    assert recorded(tool, "clicked", "u1") == [("explore", 2, f"v{lesson}", None)]


@pytest.mark.parametrize(
    ("role", "teaches"), [("#Instructor", True), ("/Instructor#TeachingAssistant", False)]
)
def test_the_session_keeps_the_roles_and_a_teacher_is_not_recorded(tool, moodle, role, teaches):
    user = f"teacher-{teaches}"
    page = moodle.launch(tool, user, "4", {f"{CLAIM}roles": [ROLE + role]})
    page = page.post()  # a teacher goes on from the class report
    with Store.open(tool.store) as store:
        session = Sealer(store.secret).open(LearnerSession, page.html.forms[0].fields["session"])
    assert (session.course_id, session.roles) == ("4", (ROLE + role,))
    assert session.is_instructor == teaches
    assert tool.get(page.links("continue")[0]).status_code == 302
    assert bool(recorded(tool, "clicked", user, wait=False)) != teaches


def test_a_link_leads_only_to_the_catalogue_and_opens_no_page(tool, moodle, school, view_of):
    page = moodle.launch(tool, "7", "4")
    link, session = page.links("continue")[0], page.html.forms[0].fields["session"]
    [token] = parse_qs(link.query.decode())["to"]
    elsewhere = link.copy_merge_params({"url": "https://example.com", "video": "v9"})
    assert tool.get(elsewhere).headers["location"] == school.url(3)
    for wrong in ("https://example.com", token[:-8], session):
        assert tool.get("/learner/open", params={"to": wrong}).status_code == 404
    assert page.post(session=token).status == 401
    assert tool.get("/learner/page", params={"link": session}).status_code == 401
    api = tool.get("/v1/learners/8/link", headers={"authorization": f"Bearer {session}"})
    assert api.status_code == 401
    assert lessons(page.post(user_id="8", course_id="5"), "continue") == lessons(page, "continue")


@pytest.mark.parametrize("section", ["continue", "review", "explore"])
def test_not_for_me_holds_until_it_is_undone(tool, moodle, section):
    page = moodle.launch(tool, "u0", "4")
    first = page.titles(section)[0]
    [key, *_] = page.html.xpath(f'//section[@id="{section}"]//button/@value')
    after = page.post(dismiss=key)
    assert "will no longer be suggested" in after.text
    assert after.values("restore") == [key, key]  # Undo, and the list at the foot
    assert first not in moodle.launch(tool, "u0", "4").titles(section)
    assert not moodle.launch(tool, "7", "4").values("restore")
    assert after.post(restore=key).titles(section) == page.titles(section)


def test_a_goal_is_found_kept_by_course_and_removed(tool, moodle, school):
    page = moodle.launch(tool, "u2", "4")
    assert "No topic matches “<b>”" in page.post(search="<b>").text
    assert page.post(search=" TOPIC 8 ").values("goal") == ["k8"]
    assert lessons(page.post(goal="k8"), "goal") == [6, 7, 8]
    assert lessons(moodle.launch(tool, "u2", "4"), "goal") == [6, 7, 8]
    assert not moodle.launch(tool, "u2", "5").titles("goal")
    assert "You have already studied “Topic 0" in page.post(goal="k0").text
    assert "Choose a topic" in page.post(clear_goal="").text


@pytest.mark.parametrize(
    "fields", [{"goal": "nothing"}, {"dismiss": "video:\0"}, {"dismiss": "learner:8"}]
)
def test_a_choice_outside_the_catalogue_changes_nothing(tool, moodle, fields):
    page = moodle.launch(tool, "u3", "4").post(**fields)
    assert "nothing was changed" in page.text
    assert not page.values("restore")


def test_the_page_follows_the_launch_and_else_the_browser(tool, moodle, view_of):
    def launch(locale):
        form = moodle.answer(tool, "7", "4", {f"{CLAIM}launch_presentation": {"locale": locale}})
        headers = {"accept-language": "xx, zh-CN;q=0.9, en;q=0.8"}
        return view_of(tool, tool.post("/lti/launch", data=form, headers=headers))

    chinese = launch("zh_cn").post(refresh="")
    assert "接下来学什么" in chinese.text
    assert not any(reason.isascii() for reason in chinese.html.xpath('//p[@class="reason"]/text()'))
    assert [launch(one).html.get("lang") for one in ("en_us", None, "../x")] == ["en", "zh", "zh"]


def test_only_the_platforms_may_frame_the_page(tool, moodle, linked):
    def ancestors(page):
        policy = page.reply.headers["content-security-policy"]
        assert policy.startswith("default-src 'none';")
        assert page.reply.headers["cache-control"] == "no-store"
        return policy.partition("frame-ancestors ")[2].split()

    assert ancestors(moodle.launch(tool, "7", "4")) == [moodle.issuer]
    framed = linked("7", frame="https://own.example.org/study").post(refresh="")
    assert ancestors(framed) == [moodle.issuer, "https://own.example.org"]


def test_a_signed_link_needs_the_token_and_obeys_aliases(tool, moodle, school, linked):
    assert tool.get("/v1/learners/7/link").status_code == 401
    page = linked(school.external_id, course="4")
    assert page.titles("continue") == moodle.launch(tool, "7", "4").titles("continue")
    assert school.external_id not in str(page.reply.url)
    for wrong in ({"course": "66"}, {"frame": "*"}):
        assert tool.get("/v1/learners/7/link", params=wrong, headers=tool.bearer).status_code == 422


def test_what_has_expired_says_so_and_a_resource_still_opens(tool, moodle, linked, monkeypatch):
    monkeypatch.setattr(lti_routes, "SESSION_SECONDS", -1)
    monkeypatch.setattr(pages, "CLICK_SECONDS", -1)
    monkeypatch.setattr(routes, "LINK_SECONDS", -1)
    page = moodle.launch(tool, "late", "4")
    for expired in (page.post(goal="k8"), linked("7")):
        assert (expired.status, expired.html.forms) == (401, [])
        assert "This page has expired" in expired.text
    assert tool.get(page.links("continue")[0]).status_code == 302
    assert not recorded(tool, "clicked", "late", wait=False)


def test_a_store_that_is_down(start_tool, moodle, linked, monkeypatch):
    def fail(*_):
        raise StoreUnavailable("OperationalError")

    tool = start_tool(moodle)
    page = moodle.launch(tool, "7", "4")
    for method in ("learner", "dismiss", "set_goal", "use_nonce", "record_click"):
        monkeypatch.setattr(Store, method, fail)
    for stale in (page.post(refresh=""), linked("7", tool, course="4")):
        assert stale.titles("continue") == page.titles("continue")
        assert "may be out of date" in stale.text
    unsaved = page.post(dismiss=page.values("dismiss")[0])
    assert (unsaved.status, unsaved.titles("continue")) == (503, page.titles("continue"))
    assert "could not be saved" in unsaved.text
    assert page.post(goal="k8").html.xpath('//section[@id="goal"]/*[@id="notice"]')
    assert tool.get(page.links("continue")[0]).status_code == 302
    launch = moodle.launch(tool, "7", "4")
    assert launch.status == 503
    assert "unavailable just now" in launch.text


def test_a_held_out_learner_gets_the_syllabus(start_tool, moodle):
    tool = start_tool(moodle, holdout=0.999999)
    page = moodle.launch(tool, "7", "4")
    assert lessons(page, "continue") == [3, 4, 5, 6]
    assert page.html.xpath("//section/@id") == ["continue"]
    assert lessons(page.post(dismiss="video:v4"), "continue") == [3, 5, 6, 7]
    tool.get(page.links("continue")[0])
    assert recorded(tool, "clicked", "7") == [("continue", 1, "v3", 1)]
    assert recorded(tool, "shown", "7")[0] == ("continue", 1, "v3", 1)


def test_a_link_follows_the_catalogue_of_the_moment(tool, start_tool, moodle, school, tmp_path):
    [third, fourth, *_] = moodle.launch(tool, "7", "4").links("continue")
    (tmp_path / "videos.csv").write_text(f"video_id,url\nv3,{school.url(33)}\nv4,\n")
    later = start_tool(moodle, store=tool.store, catalogue=tmp_path)
    assert later.get(third.raw_path.decode()).headers["location"] == school.url(33)
    assert "has no link any more" in later.get(fourth.raw_path.decode()).text


def test_a_goal_with_no_video_links_to_its_question(start_tool, moodle, school, tmp_path):
    rows = {
        "views": {"user_id": ["7"], "video_id": "v0"},
        "course_videos": {"course_id": ["4"], "video_id": "v0"},
        "video_concepts": {"video_id": ["v0"], "concept_id": "k0"},
        "course_concepts": {"course_id": ["4"], "concept_id": "drill"},
        "question_concepts": {"question_id": ["q0"], "concept_id": "drill"},
        "course_questions": {"course_id": ["4"], "question_id": "q0", "url": school.url(9)},
    }
    tables = {name: pd.DataFrame(columns) for name, columns in rows.items()}
    ackrec.train(tables, "syllabus", out=tmp_path / "model")
    tool = start_tool(moodle, model=tmp_path / "model", tracer=None)
    assert moodle.launch(tool, "7", "4").post(goal="drill").links("goal") == [school.url(9)]
