"""A launch from Open edX's own consumer, in a frame of another site, through a proxy's prefix."""

import pytest


@pytest.fixture(scope="module")
def tool(start_tool, openedx):
    client = start_tool(openedx, prefix="/ackrec")
    openedx.register(str(client.base_url).rstrip("/"))
    return client


@pytest.fixture
def unit(open_page, openedx, tool, school):
    """`unit(width)` opens learner 7's unit, and gives the visit and the tool's frame."""

    def open_(width):
        visit = open_page("about:blank", width)
        visit.page.set_default_timeout(120_000)
        visit.page.goto(f"{openedx.site.url}/unit?user={school.external_id}&course=4")
        visit.page.frame_locator("iframe").locator("#continue").wait_for()
        return visit, visit.page.frames[1]

    return open_


def violations(frame):
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    return [found["id"] for found in axe.run(frame).response["violations"]]


def press(visit, frame, selector, then):
    """Tab to an element, press Enter, and wait for `then`."""
    for _ in range(60):
        if frame.evaluate(
            "s => document.hasFocus() && document.activeElement.matches(s)", selector
        ):
            break
        visit.page.keyboard.press("Tab")
    else:
        pytest.fail(f"Tab never reaches {selector}.")
    if then:
        visit.page.keyboard.press("Enter")
        frame.locator(then).first.wait_for()


def test_a_whole_visit_by_keyboard(unit, tool, openedx, school):
    visit, frame = unit(390)
    page, first = visit.page, "#continue h3 >> nth=0"
    assert frame.url == str(tool.base_url.join("lti/launch"))
    assert frame.inner_text(first).startswith(f"Lesson 3{school.markup}")

    press(visit, frame, "#continue button", then="#notice button")
    assert not frame.inner_text(first).startswith("Lesson 3")
    frame.wait_for_function("() => document.activeElement.id === 'notice'")
    press(visit, frame, "#search", then=None)
    page.keyboard.insert_text("topic 6")
    press(visit, frame, "#search", then="#matches button")
    press(visit, frame, "#matches button", then="#goal ol")
    assert violations(frame) == []
    assert frame.evaluate("document.documentElement.scrollWidth <= innerWidth")
    press(visit, frame, "summary", then="details button")
    press(visit, frame, "details button", then="#notice:has-text('suggested again')")
    assert frame.inner_text(first).startswith("Lesson 3")

    with page.context.expect_page() as opened:
        press(visit, frame, "#continue a", then="#continue")
    opened.value.wait_for_url(school.url(3))
    assert school.site.referers[0] == ""
    assert page.context.cookies() == []
    assert visit.errors == []
    # Chromium's private windows, which these are, block third-party cookies.
    set_cookie = "() => { document.cookie = 'a=1; SameSite=None; Secure'; return document.cookie }"
    assert frame.evaluate(set_cookie) == ""
    opened.value.goto(str(tool.base_url.join("lti/jwks")))
    assert opened.value.evaluate(set_cookie) == "a=1"


def test_a_teacher_goes_from_the_class_report_to_the_learners_page_and_back(
    open_page, openedx, tool
):
    visit = open_page("about:blank", 390)
    visit.page.set_default_timeout(120_000)
    visit.page.goto(f"{openedx.site.url}/unit?user=someone&course=4&role=staff")
    shown = visit.page.frame_locator("iframe")
    shown.get_by_role("link", name="Hard concepts").click()
    assert visit.page.frames[1].evaluate("document.documentElement.scrollWidth <= innerWidth")
    shown.get_by_role("button", name="See the page that learners get").click()
    shown.get_by_role("button", name="Back to the class report").click()
    assert "15 learners" in shown.locator(".finding").inner_text()
    assert visit.errors == []


def test_another_site_cannot_frame_the_page(open_page, new_site, openedx, tool):
    stranger = new_site()
    stranger.routes["/unit"] = openedx.site.routes["/unit"]
    visit = open_page("about:blank")
    with visit.page.expect_console_message(lambda said: "frame-ancestors" in said.text):
        visit.page.goto(f"{stranger.url}/unit?user=7&course=4")
    assert visit.page.frame_locator("iframe").locator("#continue").count() == 0


def test_a_refusal_is_accessible(open_page, tool):
    visit = open_page(str(tool.base_url.join("lti/launch")), 390)
    assert "For the administrator" in visit.text
    assert violations(visit.page) == []
