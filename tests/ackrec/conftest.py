import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

PLOT_FAULTS = """() => [...document.querySelectorAll(".figures svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  if (!frame.width) return [];
  const texts = [...svg.querySelectorAll("text")]
    .map((t) => [t.textContent, t.getBoundingClientRect()]);
  const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]);
  const faults = frame.right > innerWidth ? ["a plot is cut off"] : [];
  texts.forEach(([text, a], at) => {
    if (shared(a, frame, "left", "right") < a.width - 2) faults.push(`${text} is cut off`);
    for (const [other, b] of texts.slice(at + 1)) {
      const isOver = shared(a, b, "left", "right") > 1 && shared(a, b, "top", "bottom") > 4;
      if (isOver) faults.push(`${text} overprints ${other}`);
    }
  });
  return faults;
})"""


@dataclass
class Visit:
    """An open page, and what it has done so far."""

    page: Any  # Playwright's Page
    requests: list[str] = field(default_factory=list)  # every URL but the page's own
    errors: list[str] = field(default_factory=list)  # console errors, exceptions and dialogs

    @property
    def text(self):
        return self.page.inner_text("body")

    @property
    def plot_texts(self):
        return self.page.locator("svg text").all_text_contents()

    @property
    def plot_faults(self):
        """The plots that are cut off, and the texts in them that overprint or are cut off."""
        return self.page.evaluate(PLOT_FAULTS)

    @property
    def scrolls_sideways(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


# Per module, as Playwright holds the thread's event loop until it stops.
@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("No Chromium on PATH, so pages are not checked in a browser.")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser):
    """`open_page(path_or_url, width=1200)` shows a page in headless Chromium; gives a `Visit`."""
    context = browser.new_context()

    def open_(target, width=1200):
        url = target.resolve().as_uri() if isinstance(target, Path) else target
        visit = Visit(context.new_page())

        def on_request(request):
            if request.url != url:
                visit.requests.append(request.url)

        def on_console(message):
            if message.type == "error":
                visit.errors.append(message.text)

        def on_dialog(dialog):
            visit.errors.append(f"dialog: {dialog.message}")
            dialog.dismiss()

        visit.page.on("request", on_request)
        visit.page.on("console", on_console)
        visit.page.on("dialog", on_dialog)
        visit.page.on("pageerror", lambda error: visit.errors.append(str(error)))
        visit.page.set_viewport_size({"width": width, "height": 900})
        visit.page.goto(url)
        return visit

    yield open_
    context.close()
