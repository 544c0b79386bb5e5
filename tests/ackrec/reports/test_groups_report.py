import io
import json
import re

import numpy as np
import pandas as pd
import pytest

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def grades(tmp_path):
    values = np.random.default_rng(0).normal(size=(41, 3))
    values[:20] += 20
    values[40] = 10
    frame = pd.DataFrame(values, columns=[SCRIPT, "期末成绩", "cluster"])
    frame.insert(0, "user_id", [*map(str, range(40)), "=1+1"])
    frame.to_csv(tmp_path / "grades.csv", index=False)
    return tmp_path / "grades.csv"


def test_the_command_writes_tables_and_a_safe_report(cli, grades, tmp_path, open_page):
    out = tmp_path / "out"
    outcome = cli("cluster", grades, "--out", out, "--method", "fcm++", "--method", "fcm")
    assert outcome.status == 0 and "high 期末成绩" in outcome.out
    memberships = pd.read_csv(out / "memberships.csv")
    assert list(memberships) == ["user_id", "cluster", "cluster_1", "cluster_2"]
    assert memberships.user_id.iloc[-1] == "'=1+1"
    centres = pd.read_csv(out / "centres.csv")
    np.testing.assert_allclose(centres["cluster (indicator)"], [20, 0], atol=1)
    assert list(pd.read_csv(out / "metrics.csv")) == ["method", "metric", "value"]

    visit = open_page(out / "report.html", width=375)
    assert visit.requests == [] and visit.errors == [] and not visit.scrolls_sideways
    assert "41 students fall into 2 groups that stand clearly apart. 1 of them" in visit.text
    assert SCRIPT in visit.text and "=1+1" in visit.text
    assert not re.search("S_Dbw|fuzzifier|ilhouette|PCA|Dunn|deviation", visit.text)
    methods = open_page(out / "methods.html", width=375)
    assert "S_Dbw" in methods.text and "--method fcm++ --method fcm" in methods.text
    assert "Dunn" in (out / "tables.md").read_text("utf-8")

    placed = pd.read_csv(io.StringIO(cli("place", out, grades).out))
    # Ids are exact in a pipe.
    pd.testing.assert_frame_equal(placed, memberships.replace("'=1+1", "=1+1"))


def test_the_report_names_each_groups_students_and_wraps_long_headings(cli, tmp_path, open_page):
    headings = [f"Assignment: {'A_long_title_' * 5}part {n} (Real)" for n in range(30)]
    marks = np.random.default_rng(0).integers(0, 10, (13, 30)) + np.repeat([[85], [35]], [6, 7], 0)
    frame = pd.DataFrame(marks, columns=headings).astype(object)
    frame.iloc[-1] = "-"
    frame.insert(0, "First name", [SCRIPT, "=1+1", *(f"F{n}" for n in range(2, 13))])
    frame.insert(1, "Last name", "L")
    frame.to_csv(tmp_path / "grades.csv", index=False)

    assert cli("cluster", tmp_path / "grades.csv", "--out", tmp_path / "out").status == 0

    visit = open_page(tmp_path / "out/report.html", width=390)
    assert visit.errors == [] and not visit.scrolls_sideways
    high, low, nothing = re.split(r"Group \d \d+ students?", visit.text)[1:]
    assert f"{SCRIPT} L" in high and "F6 L" in low and "F12 L (30 missing)" in nothing
    assert "the highest and lowest of 30 columns" in high
    assert pd.read_csv(tmp_path / "out/students.csv")["name"][1] == "'=1+1 L"


def test_bad_input_loses_nothing(cli, grades, tmp_path):
    out, alone = tmp_path / "out", ("--ignore", SCRIPT, "--ignore", "cluster", "--clusters", 2)
    assert cli("cluster", grades, "--out", out, *alone).status == 0
    before = {path: path.read_bytes() for path in (grades, *out.iterdir())}
    for arguments in (
        ("cluster", grades, "--out", out, "--clusters", 99),
        ("cluster", out / "memberships.csv", "--out", out),
        ("cluster", grades, "--out", tmp_path),
        ("place", out, grades, "--out", grades),
        ("place", out, grades, "--out", out / "memberships.csv"),
        ("place", out, out / "memberships.csv"),
        ("place", tmp_path, grades),
    ):
        assert cli(*arguments).status == 2
    assert before == {path: path.read_bytes() for path in before}

    stored = json.loads(before[out / "groups.json"])
    for change, cause in (({"format": 3}, "newer"), ({"indicators": []}, "damaged")):
        (out / "groups.json").write_text(json.dumps(stored | change))
        assert cause in cli("place", out, grades).err
