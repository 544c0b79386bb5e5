"""Who passed, and who left."""

import json

import pandas as pd
import pytest

from ackrec import import_data
from data_pipeline.base.messages import InputError


@pytest.fixture
def term(write, edx):
    """7 passes, 8 stays below the mark, 9 leaves, 10 only enrols and 11 gets a certificate."""

    def result(name, user, day):
        return edx.event(name, 999, day, {"user_id": user, "course_id": edx.course})

    events = [
        *(edx.enrol(user, 1) for user in (7, 8, 9, 10)),
        *(result("edx.course.grade.now_failed", user, 2) for user in (7, 8)),
        edx.enrol(9, 3, "deactivated"),
        result("edx.course.grade.passed.first_time", 7, 4),
        result("edx.certificate.created", 11, 5),
        edx.play(8, "v1", 6),
    ]
    return write("term.log", events)


@pytest.mark.parametrize(("end", "ended"), [("2024-03-20", "2024-03-20"), (None, "2024-03-06")])
def test_at_a_courses_end_those_with_no_pass_have_failed(
    write, term, export, out, tables, edx, end, ended
):
    write("export/course/policies/2024/policy.json", json.dumps({"course/2024": {"end": end}}))
    import_data("openedx", term, out, structure=export)
    assert [row.replace(f"{edx.course}|", "") for row in tables()["outcomes"]] == [
        f"10|False|{ended}",
        "11|True|2024-03-05",
        "7|True|2024-03-04",
        f"8|False|{ended}",
        "9|False|2024-03-03",
    ]


@pytest.mark.parametrize(
    ("end", "until"), [("2099-01-01", None), ("2024-09-01", None), (None, "2024-03-20")]
)
def test_logs_that_do_not_reach_the_end_give_no_outcomes(write, term, export, out, end, until):
    write("export/course/policies/2024/policy.json", json.dumps({"course/2024": {"end": end}}))
    import_data("openedx", term, out, structure=export, until=until)
    assert not (out / "outcomes.csv").exists()


def test_a_course_that_records_no_pass_has_no_outcomes(write, out, edx):
    import_data("openedx", write("a.log", [edx.enrol(7, 1), edx.play(7, "v", 2)]), out)
    assert not (out / "outcomes.csv").exists()


def test_an_excluded_learner_has_no_outcome_or_name(term, out):
    import_data("openedx", term, out)
    (out / "learners.csv").write_text("user_id,name\n7,Student 7\n8,Student 8\n")
    import_data("openedx", term, out, append=True, exclude_users=["8"])
    assert pd.read_csv(out / "outcomes.csv")["user_id"].tolist() == [10, 11, 7, 9]
    assert (out / "learners.csv").read_text() == "user_id,name\n7,Student 7\n"


def test_moodle_completions_are_passes(write, out, tables):
    line = "\"25/03/22, 09:07\",-,-,Course: Java,System,Event,The user with id '{}' {}.,web,-"
    rows = [
        "Time,User,Affected user,Event context,Component,Event name,Description,Origin,IP",
        line.format(7, "completed the course with id '3'"),
        line.format(2, "enrolled the user with id '8' in the course with id '3'"),
    ]
    import_data("moodle", write("logs.csv", rows), out)
    assert [row.rpartition("|")[0] for row in tables()["outcomes"]] == ["7|3|True", "8|3|False"]


def test_one_who_only_left_was_enrolled_from_their_first_event(write, out, tables, edx):
    import_data(
        "openedx", write("a.log", [edx.play(7, "v", 2), edx.enrol(7, 5, "deactivated")]), out
    )
    assert tables()["enrollments"] == [f"7|{edx.course}|2024-03-02|2024-03-05"]


def test_a_later_table_or_another_source_adds_a_withdrawal(write, out, tables, edx):
    rows = pd.DataFrame({"user_id": [7, 8], "course_id": edx.course, "timestamp": "2024-03-01"})
    for table in (rows, rows.assign(left=["", "2024-03-09"])):
        import_data("table", table, out, table="enrollments", append=True)
    import_data("openedx", write("a.log", [edx.enrol(7, 5, "deactivated")]), out, append=True)
    assert [row[-10:] for row in tables()["enrollments"]] == ["2024-03-05", "2024-03-09"]


def test_an_appended_outcome_corrects_the_earlier_one(out, tables):
    for passed in (["fail", "fail"], ["pass"]):
        rows = pd.DataFrame({"user_id": [7, 8][: len(passed)], "course_id": 1, "passed": passed})
        import_data("table", rows, out, table="outcomes", append=True)
    assert sorted(tables()["outcomes"]) == ["7|1|True", "8|1|False"]


def test_names_are_never_imported(out):
    with pytest.raises(InputError, match="never copy learners' names"):
        import_data("table", pd.DataFrame({"user_id": [7], "name": "x"}), out, table="learners")
