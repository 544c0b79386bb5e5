"""The docs' examples and tutorials run as written, their links hold, and the reference is fresh."""

import re
import runpy
import shlex
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

import ackrec
from ackrec.recommending.models import MODELS
from ackrec.recommending.models.default import sources
from docs import generate_reference

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
}
WITH_OWN_TESTS = ("docs/tutorials/", "docs/reference/", "docs/extending.md")
GUIDES = [page for page in PAGES if not page.startswith(WITH_OWN_TESTS)]
# A fenced block. One that follows "as `NAME`:" is a file for the reader to save.
BLOCK = re.compile(r"(?:as `([\w.]+)`:\n\n)?^```(\w*)\n(.*?)^```", re.M | re.S)


def blocks(page):
    return BLOCK.findall(PAGES[page].read_text("utf-8"))


def examples(page):
    return [text for _, language, text in blocks(page) if language == "python"]


@pytest.mark.parametrize("page", [page for page in GUIDES if examples(page)])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setattr(MODELS, "entries", dict(MODELS.entries))  # an example may register one
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text("\n".join(examples(page)), "utf-8")

    assert runpy.run_path("example.py")["ackrec"] is ackrec


def test_the_example_extensions_work(tmp_path, monkeypatch):
    (tmp_path / "example.py").write_text("\n".join(examples("docs/extending.md")), "utf-8")
    names = runpy.run_path(str(tmp_path / "example.py"))
    monkeypatch.setitem(MODELS.entries, "least-popular", names["LeastPopular"])
    monkeypatch.setattr(sources, "SOURCES", (*sources.SOURCES, names["previous"]))
    data = ackrec.sample(learners=50, concepts=40)

    assert ackrec.train(data, "least-popular").recommend("u01")["score"].max() <= 0
    assert "previous" in set(ackrec.train(data, settings={"epochs": 1}).explain()["path"])


def start_server(arguments, port, cleanup):
    server = subprocess.Popen([sys.executable, "-m", *arguments, "--port", str(port)])
    cleanup.callback(server.wait)
    cleanup.callback(server.terminate)
    while server.poll() is None:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail("The server stopped.")


@pytest.fixture
def follow(cli, capsys, tmp_path, monkeypatch):
    """Save a tutorial's files and run its commands, in order. Gives all that they print.

    Commands and scripts run in this process, which saves loading torch for each.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]

    def run_command(line):
        words = shlex.split(line, comments=True)
        if words[:2] == ["ackrec", "serve"]:
            start_server(words, port, cleanup)
            return ""
        if words[0] == "ackrec":
            outcome = cli(*words[1:])
            assert outcome.status == 0, f"{line}\n{outcome.err}"
            return outcome.out + outcome.err
        if words[0] == "python":
            runpy.run_path(words[1], run_name="__main__")
            return capsys.readouterr().out
        return subprocess.check_output(line.replace(":8000", f":{port}"), shell=True, text=True)

    def run_tutorial(name):
        printed = []
        for file, language, text in blocks(f"docs/tutorials/{name}.md"):
            if file:
                Path(file).write_text(text, "utf-8")
            elif language == "sh":
                printed += map(run_command, text.replace("\\\n", "").splitlines())
            else:
                assert language == "text", "A tutorial's code is a file to save, or commands."
        return "\n".join(printed)

    with ExitStack() as cleanup:
        yield run_tutorial


def test_the_platform_tutorial_ends_with_lists_over_http(follow):
    printed = follow("platform")

    assert printed.count('"starter":false') == 2
    assert pd.read_csv("lists.csv")["name"].str.contains("Loops").any()


def test_the_research_tutorial_ends_with_a_table_for_a_paper(follow, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # as for a script
    follow("researcher")

    rows = re.findall(r"^(\S+) & .*\d\.\d{3}", Path("table.tex").read_text("utf-8"), re.M)
    assert rows == ["SameCourse", "ackrec-paper", "ease", "markov"]
    assert "[SameCourse]" in Path("tuned.toml").read_text("utf-8")


def test_the_teachers_tutorial_prints_the_groups_that_it_shows(follow):
    printed = " ".join(follow("teacher").split())

    shown = next(text for _, kind, text in blocks("docs/tutorials/teacher.md") if kind == "text")
    assert [line for line in shown.splitlines() if " ".join(line.split()) not in printed] == []
    assert pd.read_csv("groups/between.csv")["user_id"].tolist() == ["s13"]
    assert pd.read_csv("placed.csv")["cluster"].tolist() == [2]
    assert pd.read_csv("mastery.csv")["answers"].min() > 0


def test_the_reference_is_up_to_date():
    committed = {path.name: path.read_text("utf-8") for path in generate_reference.FOLDER.iterdir()}

    assert committed == generate_reference.pages(), "Run `make docs`."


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
