import pandas as pd
import pytest

import ackrec

USER = "学生%2F?#"


def wait_for(page, selector):
    page.locator(selector).first.wait_for(timeout=300_000)


def names(page, list_id):
    return page.locator(f"#{list_id} b").all_text_contents()


def tab_to(page, element_id):
    for _ in range(80):
        if page.evaluate("document.activeElement.id") == element_id:
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches #{element_id}.")


@pytest.mark.parametrize("width", [1200, 360])
def test_the_flows_by_keyboard(platform, client, open_page, width):
    model, tracer, url = platform.model, platform.tracer, f"{client.base_url}/"
    visit = open_page(url, width)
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
    assert page.locator("#mastery .bar").count() == (tracer.mastery(USER)["answers"] > 0).sum()
    levels = tracer.practised(tracer.cohort(USER), 0.8).data
    assert page.locator("#mastery .mastered").count() == (levels >= 0.8).sum()
    assert page.locator("#mastery .weak").count() == (levels < 0.6).sum()
    assert page.locator("#mastery .bar:not(.mastered, .weak)").count() > 0
    assert page.locator("#map .planned").count() > 0
    assert page.locator("#map path").count() > 0

    video = listed["video_id"][0]
    tab_to(page, "video")
    keys.insert_text(video)
    keys.press("Enter")
    wait_for(page, "#history .added")
    added = {"views": pd.DataFrame({"user_id": [USER], "video_id": [video]})}
    changed = model.recommend(history=added)["name"].tolist()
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

    for part in ("history", "recommendations", "plan", "mastery", "map", "route"):
        assert platform.markup in page.text_content(f"#{part}")
    assert page.locator("img").count() == 0
    assert not visit.scrolls_sideways
    assert all(request.startswith(url) for request in visit.requests)
    assert visit.errors == []


def test_a_newcomer_behind_a_token_by_mouse(platform, start, open_page):
    client = start(platform.model_file, None, "s3cret")
    visit = open_page(f"{client.base_url}/")
    page = visit.page
    page.fill("#token", "s3cret")
    assert visit.requests == []
    page.click("#unlock button")
    wait_for(page, "#learner")
    page.fill("#learner", "u1")  # a part of other ids, but nobody's
    page.press("#learner", "Enter")
    wait_for(page, "#notes .note")
    assert "starter list" in visit.text
    assert "--tracer" in page.text_content("#mastery")
    page.locator("#plan button").first.click()
    wait_for(page, "#history .added")
    assert "starter list" not in visit.text
    page.locator("#map .planned").last.click()
    wait_for(page, "#route")
    assert "Your goal" in page.text_content("#plan")
    assert visit.errors == []
