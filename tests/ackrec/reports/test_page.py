import html
import re
import tomllib

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ackrec.reports.figures import bars
from ackrec.reports.page import Page
from ackrec.reports.tables import ReportTable, interval, shown_text
from ackrec.settings import Settings

NAMES = ["<script>alert(1)</script>", "$5 and $x^2$", "_private", "二叉搜索树", "a|b & 50%"]


class Metapaths(Settings):
    metapaths: tuple[str, ...] = ("U-C-U",)


def build():
    page = Page(NAMES[0], f"{NAMES[0]} is best.", about=NAMES[3])
    scores = [interval(value, value - 0.1, value + 0.1) for value in np.linspace(0.2, 0.8, 5)]
    frame = pd.DataFrame({"name": NAMES, "rows": 1200, **dict.fromkeys("ABCDEF", scores)})
    page.table(frame, NAMES[0], best={"A": "max"})
    page.section(NAMES[0], NAMES[1])
    page.note(NAMES[0])
    page.bullets(NAMES)
    with page.figure('" onload="alert(1)') as axes:
        for slope, name in enumerate(NAMES):
            axes.plot([1, 1000], [0, slope], label=name)
    with page.figure(NAMES[0]) as axes:
        bars(axes, NAMES, range(5), np.arange(5) - 0.2, np.arange(5) + 0.2)
    page.section("Facts")
    page.facts({NAMES[0]: NAMES[0]})
    page.reproduce("ackrec evaluate " + "x" * 90, {"a.b": Metapaths()}, "f00d")
    return page


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    build().write(folder)
    return folder


def test_a_page_is_offline_fits_a_phone_and_shows_names_as_text(report, open_page):
    visit = open_page(report / "report.html", width=375)
    assert visit.requests == [] and visit.errors == []
    assert not visit.scrolls_sideways
    assert visit.page.locator("script, [onload]").count() == 0
    for name in NAMES:
        assert name in visit.text
        assert visit.plot_texts.count(name) == 2  # in the legend, and beside its bar
    assert visit.page.locator("strong").all_inner_texts() == ["0.800"]
    settings = tomllib.loads(visit.page.locator("pre").last.inner_text())
    assert settings == {"a.b": {"metapaths": ["U-C-U"]}}


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    page = Page("Crowded plots", "Each would overprint or overflow as it is drawn.")
    long_names = [" + ".join(["U-C-T-C-U"] * (1 + at % 5)) + f" {at}" for at in range(15)]
    with page.figure("Wide", height=4.5, wide=True) as axes:
        axes.barh(range(15), np.linspace(0.3, 0.4, 15), label="A model")
        axes.set_yticks(range(15), long_names)
    with page.figure("Numbers") as axes:
        sizes = 2 ** np.arange(2, 11)
        axes.plot(sizes, sizes)
        axes.set_xticks(sizes)
    with page.figure("Names across") as axes:
        axes.bar([f"Homework {week}" for week in range(12)], range(12))
    with page.figure("Names down", height=1.5) as axes:
        bars(axes, [f"Quiz {week}" for week in range(20)], range(20))
    page.table(pd.DataFrame({"AUC": [interval(0.8, 0.7, 0.9)]}), "Intervals")
    path = tmp_path_factory.mktemp("crowded") / "report.html"
    page.save(path)
    return path


@pytest.mark.parametrize("width", [390, 1200])
def test_plots_fit_the_width_and_ticks_do_not_overprint(crowded, open_page, width):
    visit = open_page(crowded, width)
    assert visit.plot_faults == []
    assert visit.page.locator(".wide svg:visible").count() == 1
    assert {"Homework 11", "Quiz 19", "1024"} <= set(visit.plot_texts)


def test_intervals_are_legible_in_print(crowded, open_page):
    page = open_page(crowded).page
    page.emulate_media(media="print")
    pixels = page.locator("td small").evaluate("e => parseFloat(getComputedStyle(e).fontSize)")
    assert pixels * 0.75 >= 8  # points


def test_the_browser_fixture_notices_requests_and_errors(tmp_path, open_page):
    (tmp_path / "bad.html").write_text('<img src="absent.png"><script>alert(1); oops()</script>')
    visit = open_page(tmp_path / "bad.html")
    assert visit.requests == [(tmp_path / "absent.png").as_uri()]
    assert "dialog: 1" in visit.errors and any("oops" in error for error in visit.errors)


def test_a_page_neither_follows_nor_changes_matplotlibs_settings(report):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert build().html() == (report / "report.html").read_text(encoding="utf-8")
        assert matplotlib.rcParams["font.size"] == 30


@given(st.text("\\`*_[]()|~$#!<>&;:@/ \nab树", min_size=1))
def test_markdown_renders_any_name_as_itself(name):
    table = ReportTable.from_frame(pd.DataFrame({"name": [name], "n": [1]}), "Names", {}, {})
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(table.markdown())
    first, second = re.findall(r"<td[^>]*>(.*?)</td>", rendered)
    assert "<" not in first and (html.unescape(first), second) == (shown_text(name), "1")


def test_latex_escapes_names(report):
    latex = (report / "tables.tex").read_text(encoding="utf-8")
    assert r"\$5 and \$x\textasciicircum{}2\$ & 1,200 & " in latex
    assert r"a\textbar{}b \& 50\% & 1,200 & \textbf{0.800 {[}0.700, 0.900{]}}" in latex
    assert r"\_private" in latex and "<" not in latex


def test_cells_keep_ids_and_mark_gaps_and_ties():
    frame = pd.DataFrame({"id": ["007", "7", "8"], "share": [0.25, np.nan, 0.5]})
    table = ReportTable.from_frame(
        frame.assign(loss=[0.1, 0.1001, 2]), "", {"share": ".0%"}, {"loss": "min"}
    )
    ids, shares, losses = table.columns
    assert ids.cells == ["007", "7", "8"] and not ids.is_numeric
    assert shares.cells == ["25%", "–", "50%"]
    assert losses.bold == [True, True, False]
