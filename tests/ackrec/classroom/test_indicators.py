import numpy as np
import pandas as pd
import pytest

import ackrec
from ackrec import InputError
from ackrec.classroom.gradebook import GradebookOptions
from ackrec.classroom.indicators import read_indicators

GRADEBOOK = """\
Student,Name,SIS ID,Exam,Homework,Unused
007,a,9001,90,9,
7,b,9002,N/A,8,
NA,c,9003,30,-,
8,d,9004,20,1,
9,e,9005,,,
Average,,,46.7,6,
"""


def gradebook(tmp_path, text=GRADEBOOK):
    (tmp_path / "grades.csv").write_text(text, encoding="utf-8")
    return tmp_path / "grades.csv"


def test_every_student_is_kept_and_every_change_is_told(tmp_path):
    result = ackrec.cluster(gradebook(tmp_path))
    assert result.memberships.user_id.tolist() == ["007", "7", "NA", "8", "9"]
    assert list(result.indicators) == ["Exam", "Homework"]
    told = "\n".join(result.notes)
    for words in ("text: Name", "ids: SIS ID", "nothing: Unused", 'no student: "Average"'):
        assert words in told
    assert "Filled 2 empty cells" in told and "1 in Exam, 1 in Homework" in told
    assert "1 student handed in little or nothing: e" in told


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRADEBOOK.replace(",30,", ",B+,"), 'row 4: Exam "B.*not a number.*missing=.*excused='),
        ("id,exam\na,1\nb,2\nc,zz\nd,zz\ne,zz\n", 'row 4: exam "zz"'),
        (GRADEBOOK.replace(",30,", ",inf,"), 'row 4: Exam "inf"'),
        (GRADEBOOK.replace("8,d", "7,d"), 'rows 3, 5: Student "7" is repeated'),
        ("s1,4,5\ns2,6,7\ns3,1,1\n", "not with a header"),
        ("user_id,name\n1,a\n2,b\n", "no numeric column"),
        ("user_id,exam\n", "no rows"),
        ("Mid,Final\n94.0,95\n41.5,39\n79,77\n", 'row 3: Mid "41.5" looks like a mark.*Add a'),
        ("Mid,Final\n94%,95\n41%,39\n79%,77\n", "looks like a mark"),
        ("Mid;Name\n94,5;a\nill;b\n79;c\n", 'looks like a mark.*id_column="Name"'),
        (
            "Team,Last,ID number,Quiz\nA,x,1,5\nA,y,2,6\nB,z,3,7\n",
            'repeated.*id_column="ID number"',
        ),
        ("Team,ID number,Email,Quiz\nA,,a@x,5\nA,2,b@x,6\n", 'repeated.*id_column="Email"'),
        ("First,Quiz\nA,5\nA,6\nB,7\n", r"repeated.*`id_column`\.$"),
    ],
)
def test_a_faulty_gradebook_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        ackrec.cluster(gradebook(tmp_path, text))


@pytest.mark.parametrize("flags", ["", ",,Manual Posting,\n"])
@pytest.mark.parametrize("options", [(), ("--id", "ID")])
def test_canvas_points_possible_is_not_a_student(tmp_path, cli, flags, options):
    students = "".join(f'"S{n}, X",{n},{n * n},{90 - n}\n' for n in range(6))
    text = f"Student,ID,HW (11),Score\n{flags}    Points Possible,,100,(read only)\n{students}"
    outcome = cli("cluster", gradebook(tmp_path, text), "--out", tmp_path / "out", *options)
    assert (outcome.status, "Points Possible" in outcome.err) == (0, True)
    assert len(pd.read_csv(tmp_path / "out/memberships.csv")) == 6


@pytest.mark.parametrize(("header", "options"), [("ID", ()), ("Seat", ("--id", "Seat"))])
def test_decimal_ids_serve_where_they_are_named_as_ids(tmp_path, cli, header, options):
    text = f"{header},Exam\n" + "".join(f"1.{n},{n * n}\n" for n in range(1, 7))
    assert cli("cluster", gradebook(tmp_path, text), "--out", tmp_path / "o", *options).status == 0


def test_a_data_folder_gives_activity_and_quiz_indicators():
    days = ["2024-03-01 09:00", "2024-03-01 18:00", "2024-03-02 09:00"]
    tables = {
        "views": pd.DataFrame({"user_id": list("aab"), "video_id": "v", "timestamp": days}),
        "answers": pd.DataFrame(
            {"user_id": "a", "question_id": "q", "correct": [1, 0, 0], "timestamp": days}
        ),
        "enrollments": pd.DataFrame({"user_id": ["c"], "course_id": "k"}),
    }
    table = read_indicators(tables, [], GradebookOptions()).values
    assert list(table) == ["activity", "active_days", "questions_answered", "quiz_score"]
    np.testing.assert_allclose(table, [[2, 2, 3, 100 / 3], [1, 1, 0, np.nan], [0, 0, 0, np.nan]])


def test_a_tracer_adds_mean_mastery_of_the_practised_concepts(cli, tmp_path, monkeypatch):
    cli("sample", tmp_path / "data", "--learners", 30, "--concepts", 12)
    tracer = ackrec.train_tracer(tmp_path / "data", "bkt")
    tracer.save(tmp_path / "tracer")
    expected = 100 * tracer.mastery().query("answers > 0").groupby("user_id").mastery.mean()
    monkeypatch.delattr(ackrec.Tracer, "mastery_blocks")  # which takes learners × concepts
    table = read_indicators(tmp_path / "data", [], GradebookOptions(), tracer).values
    np.testing.assert_allclose(table.mastery, expected, rtol=1e-5)

    traced = ("--tracer", tmp_path / "tracer")
    assert cli("cluster", tmp_path / "data", "--out", tmp_path / "out", *traced).status == 0
    assert cli("place", tmp_path / "out", tmp_path / "data", *traced).status == 0
    assert "--tracer" in cli("place", tmp_path / "out", tmp_path / "data").err
