"""The class report, from tables to files."""

import subprocess
import sys

import lxml.html
import pandas as pd
import pytest

import ackrec
from ackrec.cli.main import run

AS_OF = "2024-03-31"
MARKUP = '=1+1<img src=x onerror="alert(1)">'


def frame(columns, rows):
    return pd.DataFrame(rows, columns=columns.split())


def school():
    """In course A, u0 to u3 are active, u4 and u5 stopped, u6 left, u7 finished, u8 never came.

    u0 to u2 fail k1 and k2, which needs k0 and k1. Course B has views alone.
    """
    watched = {"u0": 3, "u1": 3, "u2": 3, "u3": 3, "u4": 2, "u5": 2, "u6": 1, "u7": 4}
    views = [(u, f"v{at}", f"2024-03-0{at + 1}") for u in watched for at in range(watched[u])]
    views += [(u, "v1", "2024-03-28") for u in ("u0", "u1", "u2")]
    views += [("u3", "v2", "2024-03-03 00:05"), ("b0", "w0", "2024-03-30")]
    answers = [
        (f"u{u}", f"q{q}", int(q < 2 or u == 3), f"2024-03-29 10:0{q}")
        for u in range(4)
        for q in range(6)
    ]
    enrolled = [(f"u{u}", "A", "2024-03-01", "2024-03-10" * (u == 6)) for u in range(9)]
    return {
        "views": frame("user_id video_id timestamp", views),
        "answers": frame("user_id question_id correct timestamp", answers),
        "enrollments": frame(
            "user_id course_id timestamp left", [*enrolled, ("b0", "B/..", "2024-03-29", "")]
        ),
        "course_videos": frame(
            "course_id video_id position",
            [*(("A", f"v{at}", at) for at in range(4)), ("B/..", "w0", 0)],
        ),
        "course_questions": frame("course_id question_id", [("A", f"q{q}") for q in range(7)]),
        "question_concepts": frame(
            "question_id concept_id", [(f"q{q}", f"k{q // 2}") for q in range(7)]
        ),
        "prerequisites": frame("prerequisite_id concept_id", [("k0", "k2"), ("k1", "k2")]),
        "concepts": frame("concept_id name", [("k2", MARKUP)]),
        "videos": frame("video_id name", [("v1", MARKUP)]),
        "learners": frame("user_id name", [("u0", MARKUP), ("u1", "Student"), ("u2", "Student")]),
    }


def written(tables, folder, **options):
    ackrec.write_class_report(ackrec.class_report(tables, **{"as_of": AS_OF} | options), folder)
    return {path.name: path.read_text("utf-8") for path in folder.glob("[!.]*")}


def text_of(html):
    return " ".join(lxml.html.fromstring(html).find("body/main").text_content().split())


@pytest.fixture(scope="module")
def report():
    return ackrec.class_report(school(), "A", AS_OF)


def test_only_those_who_went_quiet_unfinished_have_stopped(report):
    states = report.learners.set_index("user_id")["state"].sort_index().tolist()
    assert states == [*["active"] * 4, "stopped", "stopped", "finished", "not started"]
    videos = report.videos
    assert videos["video_id"].tolist() == ["v0", "v1", "v2", "v3"]
    assert videos["viewers"].tolist() == [8, 7, 5, 1]
    assert videos["stopped"].tolist() == [1, 2, 0, 0]
    assert videos["rewatched"].tolist() == [0, 3, 0, 0]
    assert report.weeks["active"].tolist()[-2:] == [0, 4]


def cohort(watched, positions):
    """Everyone meets a resource a day, in an order that is not that of the ids or the rows."""
    met = [f"v{7 * at % 20}" for at in range(20)]
    views = [
        (user, video, pd.Timestamp("2024-02-01") + pd.Timedelta(days=at))
        for user, count in watched.items()
        for at, video in enumerate(met[:count])
    ]
    listed = [("A", video, at * positions) for at, video in enumerate(met)]
    return met, {
        "views": frame("user_id video_id timestamp", [*views, ("u0", "v0", pd.Timestamp(AS_OF))]),
        "course_videos": frame("course_id video_id position", sorted(listed)),
    }


def learners_of(tables):
    return ackrec.class_report(tables, as_of=AS_OF).learners.set_index("user_id")


def test_equal_positions_are_no_order():
    met, tables = cohort({"u0": 20, "u1": 20, "u2": 18, "u3": 12}, positions=False)
    assert ackrec.class_report(tables, as_of=AS_OF).videos["video_id"].tolist() == met
    states = learners_of(tables)["state"].sort_index().tolist()
    assert states == ["active", "finished", "stopped", "stopped"]


@pytest.mark.parametrize("positions", [True, False])
def test_whoever_has_finished_is_not_at_risk_for_being_quiet(positions):
    rows = learners_of(cohort({"u0": 19, "u1": 20, "u2": 5}, positions)[1])
    assert rows["risk"].idxmin() == "u1" and rows.loc["u1", "risk"] < 0.05
    assert rows.loc["u1", "reason"] == "has reached the end; opened 20 resources"


def test_nobody_has_finished_who_has_work_due():
    _, tables = cohort({"u0": 20, "u1": 20, "u2": 20}, positions=True)
    tables["course_questions"] = frame("course_id question_id due", [("A", "q", "2024-04-09")])
    assert "finished" not in learners_of(tables)["state"].tolist()
    tables["answers"] = frame(
        "user_id question_id correct timestamp", [("u1", "q", 1, "2024-03-01")]
    )
    assert learners_of(tables)["state"][["u1", "u2"]].tolist() == ["finished", "stopped"]


def test_its_resources_do_not_finish_a_course_that_is_mostly_questions():
    _, tables = cohort({"u0": 20, "u1": 20, "u2": 20}, positions=True)
    answers = [("u1", f"q{at}", 1, "2024-03-01") for at in range(61)]
    tables["answers"] = frame("user_id question_id correct timestamp", answers)
    assert learners_of(tables)["state"][["u1", "u2"]].tolist() == ["finished", "stopped"]


def test_a_visit_long_after_the_end_stops_nobody():
    tables = school() | {"courses": frame("course_id closes", [("A", AS_OF)])}
    tables["views"].loc[99] = "u4", "v0", "2024-08-01"
    assert ackrec.class_report(tables, "A", "2024-09-01").courses["active"].item() == 5


def test_the_weak_prerequisite_is_named_behind_a_hard_concept(report):
    concepts = report.concepts.set_index("concept_id")
    assert concepts["hard"].to_dict() == {"k1": True, "k2": True, "k0": False}
    assert concepts.loc["k2", ["share_weak", "prerequisite_id"]].tolist() == [0.75, "k1"]
    assert report.questions.set_index("question_id")["answers"]["q6"] == 0


def test_marked_work_counts_by_its_mark():
    tables = school()
    answers = tables["answers"].astype({"correct": float})
    answers.loc[answers["question_id"].isin(["q0", "q1"]), "correct"] = [0.9, 0.8] * 4
    concepts = ackrec.class_report(tables | {"answers": answers}, "A", AS_OF).concepts
    row = concepts.set_index("concept_id").loc["k0"]
    assert (row["mastery"], row["share_right"], row["hard"]) == (pytest.approx(0.85), 0, False)


def test_each_course_has_a_page_of_its_own_in_which_names_stay_text(tmp_path):
    files = written(school(), tmp_path)
    own, other = lxml.html.fromstring(files["report.html"]).xpath("//h2/a/@href")
    assert own == "course-A.html" and "u4" not in text_of(files[other])
    assert "b0" not in text_of(files[own]) and "Student (u1)" in text_of(files[own])
    assert MARKUP in text_of(files[own]) and not any(
        "<img" in files[n] for n in (own, "report.html")
    )
    for name in ("learners", "concepts", "videos"):
        assert f"'{MARKUP}" in pd.read_csv(tmp_path / f"{name}.csv")["name"].tolist()
    assert files["learners.csv"].startswith("user_id,course_id,risk,reason,")
    assert files["questions.csv"].startswith("question_id,answers,share_right,discrimination,flag,")
    assert "cannot tell which concepts are hard" in files[other] and "first week" in files[other]
    assert "one person can decide" in files[own] and "once 20 learners" in files[own]


def page_on(folder, as_of=AS_OF, **tables):
    return lxml.html.fromstring(written(tables, folder, as_of=as_of)["report.html"])


def finding(page):
    return page.find_class("finding")[0].text_content()


def daily_views(days):
    """Each learner opens a new resource on each of their days, counted from 1 January."""
    start = pd.Timestamp("2024-01-01")
    rows = [
        (user, f"v{at:02}", start + pd.Timedelta(days=day))
        for user, own in days.items()
        for at, day in enumerate(own)
    ]
    return frame("user_id video_id timestamp", rows)


@pytest.mark.parametrize(
    ("days", "absent", "said"),
    [
        ({"2": [0], "a": range(20), "b": range(20)}, 0, "First in need of help: learner 2."),
        ({"a": [0], "b": [0], "c": range(20)}, 0, "2 learners share the highest risk."),
        ({"a": range(20)}, 0, "No learner stands out as in need of help."),
        (
            {"a": range(20), "b": range(20)},
            11,
            "11 of 13 learners have not started. No other learner stands out as in need of help.",
        ),
    ],
)
def test_the_rule_names_only_those_who_stand_out(tmp_path, days, absent, said):
    enrolled = frame("user_id course_id", [(str(user), "A") for user in [*days, *range(absent)]])
    page = page_on(tmp_path, "2024-01-21", views=daily_views(days), enrollments=enrolled)
    assert finding(page).startswith(said)


def test_those_who_have_long_gone_do_not_hide_the_active(tmp_path):
    report = ackrec.class_report(ackrec.sample(), "k01", "2024-06-01")
    ackrec.write_class_report(report, tmp_path)
    page = lxml.html.parse(tmp_path / "report.html").getroot()
    active = report.learners.query("state == 'active' and risk >= 0.5")["name"].tolist()
    unfolded = page.xpath("//ul[contains(@class, 'class-risks')][not(ancestor::details)]//bdi")
    names = [name.text for name in unfolded]
    assert active and set(active[:10]) <= set(names) - set(names[:5])
    assert len(names) == len(set(names))
    assert f"{len(active)} of them still active" in finding(page)
    assert report.videos["stopped"].idxmax() == len(report.videos) - 1
    assert report.videos["name"].iloc[-1] not in finding(page)


@pytest.mark.parametrize(("closes", "said"), [("2024-01-21", "ended"), ("", "seems to have ended")])
def test_an_ended_course_says_how_it_went_and_whether_its_end_is_a_guess(tmp_path, closes, said):
    page = page_on(
        tmp_path,
        views=daily_views({"a": range(2), "b": range(2), "c": range(20)}),
        courses=frame("course_id closes", [("A", closes)]),
        enrollments=frame("user_id course_id", [(user, "A") for user in "abcd"]),
    )
    assert finding(page) == (
        "Of 4 learners, 1 stayed to the end, 2 stopped, 1 never started. "
        "The most common place to stop is “v01”."
    )
    assert f"The course {said} on" in page.text_content()


def test_two_marks_show_as_they_are_and_make_no_concept_easy(tmp_path):
    answers = frame("user_id question_id correct", [("a", "q", 0.58), ("b", "q", 0.29)])
    page = page_on(tmp_path, answers=answers)
    assert {"58", "29"} <= {cell.text_content().strip() for cell in page.iter("td")}
    assert "Too few have answered" in page.text_content()


def test_the_chart_ends_at_the_last_resource_that_was_opened(tmp_path):
    listed = frame("course_id video_id position", [("A", f"v{at:02}", at) for at in range(9)])
    page = page_on(tmp_path, views=daily_views({"a": range(3)}), course_videos=listed)
    assert len(page.find_class("class-columns")[-1].xpath(".//rect")) == 3


def test_a_long_index_lists_no_learners(tmp_path, monkeypatch):
    assert page_on(tmp_path / "short", **school()).find_class("class-risks")
    monkeypatch.setattr("ackrec.reports.class_page._MOST_COURSES_WITH_LEARNERS", 1)
    page = page_on(tmp_path / "long", **school())
    assert len(page.xpath("//h2/a")) == 2 and not page.find_class("class-risks")


def with_later_rows(tables):
    later = "2024-04-02"
    tables["views"].loc[99] = "a", "new video", later
    tables["views"].loc[100] = "u4", "v3", later
    for at, question in enumerate(["q2", "q3", "q4", "a new question"]):
        tables["answers"].loc[99 + at] = "u0", question, 1, later
    tables["enrollments"].loc[99] = "a", "A", later, ""
    tables["enrollments"].loc[0, "left"] = later
    return tables | {
        "outcomes": frame("user_id course_id passed timestamp", [("u4", "A", 1, later)])
    }


def test_later_rows_change_no_file(tmp_path):
    assert written(school(), tmp_path / "a") == written(with_later_rows(school()), tmp_path / "b")


def test_a_tracer_gets_no_later_answer_though_it_holds_them(report):
    tracer = ackrec.train_tracer(with_later_rows(school()), "bkt")
    traced = ackrec.class_report(with_later_rows(school()), "A", AS_OF, tracer).mastery
    mastery = traced.pivot(index="user_id", columns="concept_id", values="mastery")
    assert mastery.loc["u0"].tolist() == pytest.approx(mastery.loc["u1"].tolist())
    assert traced["mastery"].tolist() != report.mastery["mastery"].tolist()


@pytest.mark.parametrize("table", ["views", "answers", "enrollments"])
@pytest.mark.parametrize("dated", [True, False])
def test_any_one_table_gives_a_page(tmp_path, table, dated):
    rows = school()[table].drop(columns=[] if dated else ["timestamp"])
    page = written({table: rows}, tmp_path, courses="A" if table == "enrollments" else None)
    assert "u0" in text_of(page["report.html"]) and " nan" not in text_of(page["report.html"])
    if table == "views" and not dated:
        assert pd.read_csv(tmp_path / "videos.csv")["stopped"].isna().all()


def test_the_command_spares_the_data_and_needs_no_torch(tmp_path, capsys):
    data = tmp_path / "data"
    data.mkdir()
    for name, rows in school().items():
        rows.to_csv(data / f"{name}.csv", index=False)
    before = {path: path.read_bytes() for path in data.iterdir()}
    command = ["class", str(data), "--as-of", AS_OF, "--out"]
    for out in (data, data / "Clicks", data / "captions"):
        assert run([*command, str(out)]) == 2
    assert run([*command, str(tmp_path / "out"), "--course", "a"]) == 2
    assert "The nearest are: A" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in data.iterdir()} == before

    assert run([*command, str(tmp_path / "out")]) == 0
    again = [*command, str(tmp_path / "out"), "--course", "A"]
    script = f"import sys, ackrec.cli.main as m; sys.exit(m.run({again}) or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert not list((tmp_path / "out").glob("course-*"))
