"""The docs' Python examples run as written, and their links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

import ackrec

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", PAGES[page].read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text("\n".join(examples(page)), "utf-8")

    assert runpy.run_path("example.py")["ackrec"] is ackrec


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(
        r"\]\(([\w./-]*)(?:#([\w-]+))?\)", PAGES[page].read_text("utf-8")
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_public_name_exists():
    assert all(callable(getattr(ackrec, name)) for name in ackrec.__all__)
