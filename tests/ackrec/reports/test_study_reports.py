import pandas as pd
import pytest

import ackrec

SCRIPT, CHINESE, AWKWARD = "<script>alert(1)</script>", "二叉树", r"50% of $x_1$ | \end"
QUICK = {"epochs": 2, "dim": 8, "layers": 1}


@pytest.fixture(scope="module")
def tables():
    tables = ackrec.sample(learners=30, concepts=21)
    tables["concepts"]["name"] = [SCRIPT, CHINESE, AWKWARD] * 7
    tables["enrollments"] = tables["enrollments"].drop(columns="timestamp")
    return tables


@pytest.fixture(scope="module")
def folder(tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    scores = ackrec.split(tables).candidates.assign(score=1)
    models = ["ackrec-paper", "markov"]
    study = ackrec.evaluate(tables, models, settings=QUICK, seeds=2, scores={"=1+1": scores})
    ackrec.write_evaluation(study, folder)
    return folder


def test_the_evaluation_opens_offline_with_names_as_text(folder, tables, open_page):
    visit = open_page(folder / "report.html")
    assert (visit.requests, visit.errors) == ([], [])
    assert visit.page.locator("script").count() == 0
    assert {SCRIPT, CHINESE, AWKWARD} <= set(visit.plot_texts)
    assert SCRIPT in visit.page.locator("td").all_text_contents()
    assert visit.page.inner_text(".finding").startswith("markov has the highest full NDCG@10")
    assert "2, with random seeds 0 and 1" in visit.text
    assert len(visit.page.locator("h2").all()) == 12
    for said in (
        "enrollments is left out",
        "Fewer than 99",
        ackrec.load(tables, transcripts=False).fingerprint(),
    ):
        assert said in visit.text
    assert not open_page(folder / "report.html", width=390).scrolls_sideways


def test_names_stay_text_in_markdown_latex_and_csv(folder):
    markdown, latex = ((folder / f"tables.{end}").read_text("utf-8") for end in ("md", "tex"))
    assert "&lt;script&gt;alert(1)" in markdown
    assert r"\textless{}script\textgreater{}" in latex
    assert r"50\% of \$x\_1\$" in latex
    for text in (markdown, latex):
        assert (SCRIPT in text, AWKWARD in text, CHINESE in text) == (False, False, True)
    for name in ("metrics", "ranks", "seeds", "tests"):
        assert "'=1+1" in set(pd.read_csv(folder / f"{name}.csv")["model"])


def test_the_ablation_opens_offline_and_says_what_had_no_result(tables, tmp_path, open_page):
    data = {name: table for name, table in tables.items() if name != "course_teachers"}
    values = ["U-K-U", "U-V-U", "U-K-U+U-V-U", "U-C-T-C-U"]
    study = ackrec.ablate(data, "user-paths", "ackrec-paper", settings=QUICK, values=values)
    ackrec.write_ablation(study, tmp_path)
    visit = open_page(tmp_path / "report.html")
    assert (visit.requests, visit.errors) == ([], [])
    assert "course_teachers. Unsupported: U-C-T-C-U." in visit.text
    assert "U-K-U + U-V-U" in visit.plot_texts
    assert "--value U-K-U+U-V-U" in visit.text
