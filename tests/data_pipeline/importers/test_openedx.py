import gzip
import json
import shutil

import pandas as pd
import pytest

from ackrec import import_data
from data_pipeline.base.messages import InputError


def test_events_become_tables(write, out, tables, edx):
    newer = {"name": "play_video", "timestamp": "2024-03-09T02:00:00+02:00", "data": {"id": "v2"}}
    log = [
        edx.play(7, "i4x-Org-CS-video-v1", 2),
        "",
        "# a comment",
        "2024-03-01 00:00:00,1 INFO 9 [tracking] [user 7] logger.py:41 - "
        + json.dumps(edx.play(7, "v1", 1)),
        newer | {"context": {"user_id": 8, "course_id": edx.course}},
        edx.play("", "v1", 3),
        edx.check(7.0, "p1", 4, "incorrect"),
        edx.event("problem_check", 7, 4, "input_p1=choice_1", "browser"),
        edx.event("pause_video", 7, 4, "{}"),
        *(edx.enrol(7, 5, "deactivated"), edx.enrol(7, 1)),
        *(edx.enrol(8, 6), edx.enrol(8, 1), edx.enrol(8, 3, "deactivated"), edx.enrol(8, 7)),
    ]
    import_data("openedx", write("tracking.log", log), out)
    assert tables() == {
        "views": ["7|v1|2024-03-01", "7|v1|2024-03-02", "8|v2|2024-03-09"],
        "enrollments": [f"7|{edx.course}|2024-03-01|2024-03-05", f"8|{edx.course}|2024-03-06|NaT"],
        "answers": ["7|p1|0|2024-03-04"],
        "course_videos": [f"{edx.course}|v1|0", f"{edx.course}|v2|0"],
        "course_questions": [f"{edx.course}|p1"],
    }
    written = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert b"ann.lee" not in written
    assert b"192.0.2.1" not in written


@pytest.mark.parametrize("packed", [None, "gztar", "zip"])
def test_the_export_gives_titles_order_and_shared_concepts(write, out, tables, edx, export, packed):
    if packed:
        export = shutil.make_archive(export, packed, export)
    log = write(
        "tracking.log", [edx.play(7, "v1", 1), edx.play(7, "gone", 2), edx.check(7, "p1", 3)]
    )
    import_data("openedx", log, out, structure=export)
    found = tables()
    assert found["courses"] == [f"{edx.course}|Computing"]
    assert found["concepts"] == ["lists|Lists|Week 1", "trees|Trees|Week 1"]
    assert found["videos"] == ["v2|Linked lists", "v1|Roots", "v3|Leaves", "draft|Draft"]
    assert found["course_videos"] == [
        f"{edx.course}|{row}" for row in ("v2|1", "v1|2", "v3|3", "draft|4", "gone|5")
    ]
    assert found["video_concepts"] == ["v2|lists", "v1|trees", "v3|trees"]
    assert found["question_concepts"] == ["p1|lists", "p2|trees"]
    assert found["questions"] == ["p1|Which is faster? Append", "p2|Depth?"]


def test_an_export_takes_the_spelling_of_its_course_in_the_logs(write, out, tables, edx, export):
    import_data(
        "openedx", write("a.log", [edx.play(7, "v1", 1, "Org/CS/2024")]), out, structure=export
    )
    assert tables()["courses"] == ["Org/CS/2024|Computing"]


def test_runs_share_a_block_but_courses_do_not_share_a_name(write, out, tables, edx):
    courses = ["Org/CS/2023", "course-v1:Org+CS+2024", "course-v1:Org+Art+2024"]
    import_data(
        "openedx",
        write("a.log", [edx.play(7, "intro", 1 + at, c) for at, c in enumerate(courses)]),
        out,
    )
    assert [row.split("|")[1] for row in tables()["views"]] == ["Org+CS/intro"] * 2 + [
        "Org+Art/intro"
    ]


def test_broken_lines_are_counted_across_blocks(tmp_path, out, tables, edx, cli, monkeypatch):
    monkeypatch.setattr("data_pipeline.tables.reading.text_files._BLOCK", 1_000)
    monkeypatch.setattr("data_pipeline.importers.json_logs._BLOCK_BYTES", 1_000)
    lines = [json.dumps(edx.play(user, "v", 1)).encode() for user in range(20)]
    lines[2], lines[16] = lines[2][:50], b"\xff\xfe"
    lines[5] = lines[5].replace(b"ann", b"\xe9")
    lines[9] = lines[9].replace(b"2024-03-01", b"soon")
    (tmp_path / "a.log.gz").write_bytes(gzip.compress(b"\r\n".join(lines)))
    outcome = cli("import", "openedx", tmp_path / "a.log.gz", "--out", out)
    assert "1  line is not valid JSON (a.log.gz, line 3)" in outcome.err
    assert "--encoding names (a.log.gz, lines 6, 17)" in outcome.err
    assert "1  time is missing or unreadable (a.log.gz, line 10)" in outcome.err
    assert f"ackrec train {out}" in outcome.err
    assert len(tables()["views"]) == 16


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.log", b'{"event_type": "x"}\n{"ev\n{"ev\n', "line 2.*2 of the 3 lines"),
        ("a.log", b'{"actor": {}, "verb": {"id": "x"}}\n', "ackrec import xapi"),
        ("a.log", b'{"event_type": "page_close"}\n', "no view, answer or enrolment"),
        ("a.log", b"", "no view, answer or enrolment"),
        ("a.log", b"# nothing\n", "no view, answer or enrolment"),
        ("a.log", b"x" * 10_000_100, "more than 10 MB"),
        ("a.log.gz", gzip.compress(b'{"event_type": "x"}\n' * 99, mtime=0)[:-9], "cut short"),
        ("a.tar.gz", gzip.compress(bytes(range(256)) * 99, mtime=0)[:-99], "cut short"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_unusable_source_leaves_nothing(tmp_path, out, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        import_data("openedx", tmp_path / name, out)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name).read_bytes() == content


def test_an_export_that_contains_itself_is_refused(write, out, edx, export):
    write("export/course/vertical/u.xml", '<vertical><vertical url_name="u"/></vertical>')
    with pytest.raises(InputError, match="inside itself"):
        import_data("openedx", write("a.log", [edx.play(7, "v1", 1)]), out, structure=export)


@pytest.mark.parametrize("as_files", [False, True])
def test_other_logs_beside_the_tracking_log_neither_double_nor_lose_events(
    write, tmp_path, out, tables, edx, as_files
):
    prefix = "2024-03-01 00:00:00,1 INFO 9 [tracking] [user 7] logger.py:41 - "
    older, newer = (prefix + json.dumps(edx.play(7, "v", day)) for day in (1, 2))
    noise = ["2024-03-01 00:00:00,1 WARNING 9 [celery] retry {'id': 1}", "Traceback:"] * 600
    files = [
        write("logs/all.log", [older, *noise, newer]),
        write("logs/lms-worker.log", noise),
        write("logs/access.log", [{"status": 200}] * 50),
        write("logs/tracking.log", [newer]),
        write("logs/2024-03-03.log", [edx.play(7, "v", 3)]),
    ]
    import_data("openedx", files if as_files else tmp_path / "logs", out)
    assert tables()["views"] == [f"7|v|2024-03-0{day}" for day in (1, 2, 3)]


def test_marks_become_credit(write, out, edx):
    marks = [{"grade": 2, "max_grade": 4}, {"grade": 5, "max_grade": 4}, {}]
    marks += [{"grade": 0, "max_grade": 0}]
    log = [edx.check(7, "p", day, "correct" if day > 1 else "incorrect") for day in (1, 2, 3, 4)]
    for event, mark in zip(log, marks, strict=True):
        event["event"] |= mark
    import_data("openedx", write("a.log", log), out)
    assert pd.read_csv(out / "answers.csv")["credit"].tolist() == [0.5, 1, 1, 1]


@pytest.mark.parametrize("chosen", [False, True])
@pytest.mark.parametrize(
    ("run", "course"),
    [
        ("course", "course-v1:Org+CS+2015_T2"),
        ("course", "Org/CS/2015"),
        ("2024", "ccx-v1:Org+CS+2024+ccx@3"),
    ],
)
def test_an_export_matches_the_run_in_the_logs(
    write, out, tables, edx, export, run, course, chosen
):
    write("export/course/course.xml", f'<course url_name="{run}" org="Org" course="CS"/>')
    (export / "course/course/2024.xml").rename(export / f"course/course/{run}.xml")
    detail = {"problem_id": "ccx-block-v1:Org+CS+2024+ccx@3+type@problem+block@p1"}
    check = edx.event("problem_check", 7, 2, detail | {"success": "correct"}, course=course)
    log = write("a.log", [edx.play(7, "v1", 1, course), check])
    import_data("openedx", log, out, structure=export, course=[course] * chosen)
    found = tables()
    assert found["courses"] == [f"{course}|Computing"]
    assert found["course_videos"] == [
        f"{course}|{row}" for row in ("v2|1", "v1|2", "v3|3", "draft|4")
    ]
    assert found["answers"] == ["7|p1|1|2024-03-02"]


def test_nothing_that_a_learner_cannot_see_reaches_a_question(write, out, tables, edx, export):
    tags = ["grader_payload", "answer_display", "solutionset", "targetedfeedbackset", "answer"]
    tags += ["openendedrubric", "openendedparam", "responseparam", "demandhint", "generator"]
    hidden = [
        "<codeparam><answer_display>X</answer_display></codeparam>",
        "<matlabinput><plot_payload>X</plot_payload></matlabinput>",
        '<div style="display: none">X</div><p hidden="">X</p><p class="detailed-solution">X</p>',
        *(f"<{tag}><p>X</p></{tag}>" for tag in tags),
    ]
    problem = f"<problem><label>Sort</label>{''.join(hidden)}<description>it.</description>"
    write("export/course/problem/p1.xml", problem + "</problem>")
    import_data("openedx", write("a.log", [edx.play(7, "v1", 1)]), out, structure=export)
    assert tables()["questions"][0] == "p1|Sort it."


def test_the_policy_gives_settings_and_due_dates_are_inherited(write, out, tables, edx, export):
    policy = {
        "course/2024": {"display_name": "Informatique"},
        "chapter/w1": {"due": "2024-04-01T12:00:00+02:00"},
        "sequential/trees": {"due": '"2024-05-01T00:00:00Z"'},
        "video/v2": {"display_name": "Listes"},
        "video/v3": {"visible_to_staff_only": True},
    }
    write("export/course/policies/2024/policy.json", json.dumps(policy))
    import_data("openedx", write("a.log", [edx.check(7, "gone", 1)]), out, structure=export)
    assert tables()["courses"] == [f"{edx.course}|Informatique"]
    assert tables()["videos"] == ["v2|Listes", "v1|Roots", "v3|Leaves", "draft|Draft"]
    assert tables()["video_concepts"] == ["v2|lists", "v1|trees"]
    assert (out / "course_questions.csv").read_text().splitlines()[1:] == [
        f"{edx.course},{row}"
        for row in ("p1,2024-04-01 10:00:00,,,,", "p2,2024-05-01 00:00:00,,,,", "gone,,,,,false")
    ]
    write("export/course/policies/2024/policy.json", "{")
    with pytest.raises(InputError, match=r"policy\.json is not valid JSON"):
        import_data("openedx", write("a.log", [edx.play(7, "v1", 1)]), out, structure=export)
