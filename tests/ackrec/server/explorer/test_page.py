import os
import shutil
import socket
import subprocess
import time
from urllib.parse import urlencode

import pandas as pd
import pytest

import ackrec

USER = "学生%2F?#"
PHONE = 390
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {{}}
http {{
  access_log access.log;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port};
    location /tools/ackrec/ {{
      if (-f {folder}/down) {{ rewrite ^ /down last; }}
      proxy_pass {server}/;
    }}
    location = /down {{ proxy_pass http://127.0.0.1:{closed}; }}
  }}
}}
"""


def wait_for(page, selector):
    page.locator(selector).first.wait_for(timeout=60_000)


def settle(page):
    wait_for(page, "main[aria-busy=false]")


def address(client, **state):
    return f"{client.base_url}/#{urlencode(state, doseq=True)}"


def added(page):
    """The ids in the address, which the history must agree with."""
    settle(page)
    ids = page.evaluate("new URLSearchParams(location.hash.slice(1)).getAll('add')")
    assert page.locator("#history .added").count() == len(ids)
    return ids


def hold(page, pattern):
    """Keep requests waiting, as on a slow link. `release(at)` lets one through, once it is made."""
    waiting = []
    page.route(pattern, lambda route: waiting.append(route))

    def release(at):
        while len(waiting) <= at:
            page.wait_for_timeout(10)
        with page.expect_event("requestfinished", lambda done: done == waiting[at].request):
            waiting[at].continue_()

    return release


def is_in_sight(page, selector):
    box, window = page.locator(selector).bounding_box(), page.viewport_size
    return box["y"] >= 0 and box["y"] + box["height"] <= window["height"] and box["height"] > 0


def names(page, list_id):
    return page.locator(f"#{list_id} b").all_text_contents()


def tab_to(page, element_id):
    for _ in range(80):
        if page.evaluate("document.activeElement.id") == element_id:
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches #{element_id}.")


def test_the_flows_by_keyboard_on_a_phone(platform, client, open_page):
    model, tracer, url = platform.model, platform.tracer, f"{client.base_url}/"
    visit = open_page(url, PHONE)
    page, keys = visit.page, visit.page.keyboard
    wait_for(page, "#examples button")
    keys.insert_text("学生")
    wait_for(page, "#learner-matches li")
    keys.press("ArrowDown")
    keys.press("Enter")
    wait_for(page, "#recommendations b")

    listed, plan = model.recommend(USER), ackrec.plan(model, USER, tracer)
    assert names(page, "recommendations") == listed["name"].tolist()
    assert page.locator("#recommendations small").all_text_contents() == listed["reason"].tolist()
    assert names(page, "plan") == plan["name"].tolist()
    rows = sum((platform.tables[name]["user_id"] == USER).sum() for name in ("views", "clicks"))
    assert page.locator("#history li").count() == rows
    links = page.locator("#recommendations a")
    assert links.all_text_contents() == listed["title"].tolist()
    assert links.first.get_attribute("href") == listed["url"][0]
    weakest = tracer.mastery(USER).query("answers > 0").sort_values("mastery").iloc[0]
    evidence = (
        f"{weakest['right']} of {weakest['answers']} right; likely {int(100 * weakest['low'])}%"
    )
    assert evidence in page.text_content("#mastery")
    assert page.locator("#mastery .bar").count() == (tracer.mastery(USER)["answers"] > 0).sum()
    levels = tracer.practised(tracer.cohort(USER), 0.8).data
    assert page.locator("#mastery .bar.mastered").count() == (levels >= 0.8).sum()
    assert page.locator("#mastery .bar.weak").count() == (levels < 0.6).sum()
    assert page.locator("#mastery .bar:not(.mastered, .weak)").count() > 0
    assert page.locator("#map .planned").count() > 0
    assert page.locator("#map path").count() > 0

    video = listed["video_id"][0]
    tab_to(page, "video")
    keys.insert_text(video)
    keys.press("Enter")
    wait_for(page, "#history .added")
    history = {"views": pd.DataFrame({"user_id": [USER], "video_id": [video]})}
    changed = model.recommend(history=history)["name"].tolist()
    assert names(page, "recommendations") == changed != listed["name"].tolist()
    tab_to(page, "undo")
    keys.press("Enter")
    wait_for(page, "#past:not(:has(.added))")
    assert names(page, "recommendations") == listed["name"].tolist()

    goal = plan["concept_id"].iloc[-1]
    tab_to(page, "goal")
    keys.insert_text(goal)
    keys.press("Enter")
    wait_for(page, "#route")
    assert names(page, "plan") == ackrec.plan(model, USER, tracer, goal)["name"].tolist()

    for part in ("history", "recommendations", "plan", "mastery", "route"):
        assert platform.markup in page.text_content(f"#{part}")
    assert "<img" in page.text_content("#map") and page.locator("img").count() == 0
    assert not visit.scrolls_sideways
    assert all(request.startswith(url) for request in visit.requests)
    assert visit.errors == []
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    assert [found["id"] for found in axe.run(page).response["violations"]] == []


def test_a_newcomer_behind_a_token_by_mouse(platform, start, open_page):
    client = start(platform.model_file, None, "clé-密码")
    visit = open_page(f"{client.base_url}/", PHONE)
    page = visit.page
    assert page.is_visible("#token-help")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.fill("#token", "clé-密码")
    assert visit.requests == []
    page.click("#unlock button")
    wait_for(page, "#learner")
    assert not page.is_visible("#token-help")
    page.fill("#learner", "u1")  # a part of other ids, but nobody's
    page.press("#learner", "Enter")
    wait_for(page, "#list-notes .note")
    assert "u10" in page.locator("#notes button").all_text_contents()
    assert visit.text.count("starter list") == 1
    assert "--tracer" in page.text_content("#mastery")
    page.locator("#plan button").first.click()
    wait_for(page, "#history .added")
    assert "starter list" not in visit.text
    page.locator("#map .planned").last.click()
    wait_for(page, "#route")
    assert "Your goal" in page.text_content("#plan")
    assert visit.errors == []
    assert (
        "cl" not in page.url and page.evaluate("localStorage.length + sessionStorage.length") == 0
    )

    # The server's token changes.
    page.route("**/overview", lambda route: route.continue_(headers={"authorization": "Bearer x"}))
    page.click("#clear-goal")
    wait_for(page, "#refusal:not(:empty)")
    assert is_in_sight(page, "#refusal") and "does not accept" in visit.text
    assert platform.markup not in page.text_content("body") and "u1" not in page.title()
    page.unroute("**/overview")
    page.fill("#token", "clé-密码")
    page.press("#token", "Enter")
    wait_for(page, "#who:text-is('Learner u1')")


def test_the_address_holds_the_state(platform, client, open_page):
    page = open_page(address(client, learner=USER)).page
    settle(page)
    first = names(page, "recommendations")
    page.check("#by-video")
    settle(page)
    by_video = platform.model.recommend(USER, by="video")
    assert names(page, "recommendations") == by_video["title"].tolist()
    page.locator("#recommendations button").first.click()
    settle(page)
    page.locator("#map .planned").last.click()
    settle(page)
    whole = page.inner_text("main")
    page.reload()
    settle(page)
    assert page.inner_text("main").replace("new\n", "\n") == whole.replace("new\n", "\n")
    assert added(page) == [by_video["video_id"][0]] and page.is_checked("#by-video")
    for _ in range(3):
        page.go_back()
    wait_for(page, "main[aria-busy=false]:has(#by-concept:checked)")
    assert names(page, "recommendations") == first and page.is_hidden("#route")
    page.check("#other-courses")
    settle(page)
    others = platform.model.recommend(USER, other_courses=True)
    assert names(page, "recommendations") == others["name"].tolist() != first


def test_a_late_reply_never_shows_one_learner_as_another(platform, client, open_page):
    page = open_page(address(client, learner=USER), PHONE).page
    settle(page)
    release = hold(page, "**/overview")
    for user_id in ("007", "a/b"):
        page.fill("#learner", user_id)
        page.press("#learner", "Enter")
        assert page.is_hidden("main") and f"Loading learner {user_id}" in page.inner_text("#status")
    release(1)
    settle(page)
    release(0)
    page.fill("#learner", "somebody else")
    page.focus("#video")
    assert page.input_value("#learner") == "a/b" and page.inner_text("#who") == "Learner a/b"
    assert names(page, "recommendations") == platform.model.recommend("a/b")["name"].tolist()


def test_added_videos_are_neither_doubled_nor_lost(client, open_page):
    page = open_page(address(client, learner="007", by="video"), PHONE).page
    settle(page)
    adders = page.locator("#recommendations button")
    # The second click of the pair comes when the list has already changed.
    adders.first.hover()
    page.mouse.down()
    page.mouse.up()
    settle(page)
    adders.first.evaluate("e => e.style.cssText = 'position: fixed; inset: 0'")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    adders.first.evaluate("e => e.style.cssText = ''")
    [first] = added(page)

    release = hold(page, "**/overview")
    quick = [adders.nth(at).get_attribute("data-video") for at in (2, 4)]
    for at in (2, 4):
        adders.nth(at).click()
    assert adders.nth(2).is_disabled() and is_in_sight(page, "#status")
    release(1)
    release(0)
    assert added(page) == [first, *quick]
    page.unroute("**/overview")

    release = hold(page, "**/search?*")
    for video in ("v20", "v21"):
        page.locator("#video").evaluate("(input, text) => input.value = text", video)
        page.press("#video", "Enter")
        page.press("#video", "Enter")
    release(1)
    release(0)
    page.wait_for_url("**add=v21")
    assert added(page) == [first, *quick, "v20", "v21"]


def test_a_review_step_can_be_added(platform, client, open_page):
    steps = ackrec.plan(platform.model, tracer=platform.tracer).dropna(subset="video_id")
    step = steps[steps["action"] == "review"].iloc[0]
    page = open_page(address(client, learner=step["user_id"])).page
    page.locator("#plan li:has(.review) button").first.click()
    assert added(page) == [step["video_id"]]


def test_enter_takes_only_what_is_meant(platform, client, open_page):
    page = open_page(address(client, learner="007"), PHONE).page
    settle(page)
    for typed, hint in (("v2", "Choose one"), ("lectrue", "Did you mean"), ("qqqq", "No video")):
        page.fill("#video", typed)
        page.press("#video", "Enter")
        wait_for(page, f"#video-hint:has-text('{hint}')")
        assert is_in_sight(page, "#video-hint") and added(page) == []
    video = platform.tables["videos"].iloc[5]
    page.fill("#video", video["name"].upper())
    page.press("#video", "Enter")
    wait_for(page, "#history .added")
    assert added(page) == [video["video_id"]]


def test_a_retrain_is_announced_and_no_real_view_is_called_added(
    platform, start, open_page, tmp_path
):
    shutil.copy(platform.model_file, tmp_path / "model")
    client = start(tmp_path / "model")
    visit = open_page(address(client, learner="007", add="v20"), PHONE)
    page = visit.page
    assert added(page) == ["v20"]
    old = page.inner_text("#model")
    tables = {name: frame.replace({"v20": "v20b"}) for name, frame in platform.tables.items()}
    ackrec.train(tables, "markov").save(tmp_path / "next")
    (tmp_path / "next").replace(tmp_path / "model")
    while client.get("/health").json()["model"] in old:
        time.sleep(0.05)
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    wait_for(page, "#retrained")
    assert is_in_sight(page, "#retrained") and page.inner_text("#model") == old
    page.click("#retrained button")
    settle(page)
    assert page.inner_text("#model") != old and page.is_hidden("#retrained")
    assert page.locator("#history .added").count() == 0
    assert "leaves out v20" in page.inner_text("#history-notes")


def test_only_web_addresses_become_links(client, open_page):
    def with_scripts(route):
        reply = route.fetch().json()
        for row in reply["recommendations"] + reply["plan"]:
            row["url"] = "javascript:alert(1)//https://example.org"
        route.fulfill(json=reply)

    page = open_page(f"{client.base_url}/").page
    page.route("**/overview", with_scripts)
    page.locator("#examples button").first.click()
    wait_for(page, "#recommendations .resource")
    assert page.locator("a").count() == 0


@pytest.fixture
def proxy(client, tmp_path):
    """nginx's address for the server. While `tmp_path` has a file "down", nginx is refused."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if program is None:
        pytest.skip("No nginx, so the explorer is not checked behind a proxy.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and never listening
        ports = {"port": port, "closed": closed.getsockname()[1]}
        settings = NGINX.format(folder=tmp_path, server=client.base_url, **ports)
        (tmp_path / "nginx.conf").write_text(settings)
        with subprocess.Popen([program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as run:
            try:
                while not (tmp_path / "nginx.pid").exists():
                    assert run.poll() is None
                    time.sleep(0.02)
                yield f"http://127.0.0.1:{port}/tools/ackrec"
            finally:
                run.terminate()


def test_behind_nginx_under_a_prefix_and_through_an_outage(proxy, open_page, tmp_path):
    visit = open_page(f"{proxy}#learner=007", PHONE)
    page = visit.page
    settle(page)
    (tmp_path / "down").touch()
    adder = page.locator("#plan button").last
    video = adder.get_attribute("data-video")
    adder.click()
    wait_for(page, "#error")
    assert page.evaluate("scrollY") > 500 and is_in_sight(page, "#error")
    assert "down or restarting (HTTP 502)" in page.inner_text("#error")
    (tmp_path / "down").unlink()
    page.click("#error button")
    assert added(page) == [video] and page.is_hidden("#error")
    assert all("502" in error for error in visit.errors)
    assert all(request.startswith(proxy) for request in visit.requests)
    assert "learner=007" not in (tmp_path / "access.log").read_text()
