"""Gradebooks as platforms export them and as teachers keep them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ackrec
from ackrec.classroom.descriptions import describe
from ackrec.classroom.gradebook import GradebookOptions, read_gradebook

GRADEBOOKS = Path(__file__).parent / "gradebooks"
QUICK = {"starts": 1, "max_clusters": 5}
MARKS = ["Homework", "Quiz", "Exam"]


def cluster(source, *arguments, **options):
    source = GRADEBOOKS / f"{source}.csv" if isinstance(source, str) else source
    return ackrec.cluster(source, *arguments, methods="fcm++", settings=QUICK, **options)


def read(frame, **options):
    notes = []
    return read_gradebook(frame, notes, GradebookOptions(**options)), "\n".join(notes)


def two_halves(count=24, seed=0):
    """Students 0, 2, 4, … have marks near 85, and the others near 45."""
    level = np.resize([85, 45], count)[:, None]
    marks = level + np.random.default_rng(seed).integers(-8, 9, (count, 3))
    frame = pd.DataFrame(marks, columns=MARKS)
    frame.insert(0, "Name", [f"Student {n}" for n in range(count)])
    return frame


def with_rows(frame, *rows, at=None):
    at = len(frame) if at is None else at
    added = pd.DataFrame(rows, columns=frame.columns, dtype=object)
    return pd.concat([frame[:at].astype(object), added, frame[at:]], ignore_index=True)


@pytest.mark.parametrize(
    ("name", "sizes", "told"),
    [
        ("canvas-excused", [6, 6], ['"EX" as empty', "Filled 1 empty cell "]),
        ("canvas-test-student", [6, 6], ['"Student, Test"']),
        ("classroom-date-points", [6, 6], ['"Date", "Points"']),
        ("edx-not-attempted", [6, 2, 4], ['"Not Attempted" as empty, meaning missing work (4']),
        ("moodle-quiz-average", [6, 6], ['"Overall average"', '"Email address" is the student']),
        ("moodle-download-time", [10, 10], ["Last downloaded from this course"]),
        ("number-columns", [6, 6], ["Matrikelnummer"]),
        ("other-numbers", [12, 9, 11, 8], ["Section, Parent phone"]),
        ("summary-rows", [12, 9, 11, 8], ['"Average", "Highest", "Lowest", "Std dev"']),
        ("nothing-handed-in", [8, 5, 2], ["little or nothing: dropout, almost"]),
    ],
)
def test_a_gradebook_gives_its_groups_and_their_real_means(name, sizes, told):
    result = cluster(name)

    assert result.centres.students.tolist() == sizes
    assert [words for words in told if words not in "\n".join(result.notes)] == []
    members = result.indicators.groupby(result.memberships.cluster.to_numpy())
    np.testing.assert_allclose(result.centres[list(result.indicators)], members.mean())
    placed = result.groups.place(GRADEBOOKS / f"{name}.csv")
    pd.testing.assert_frame_equal(placed, result.memberships)


def test_many_weakly_related_columns_give_a_stronger_and_a_weaker_half():
    centres = cluster("many-columns").centres
    assert centres.description.tolist() == ["high HW marks", "low HW marks"]
    np.testing.assert_allclose(centres.filter(like="HW").mean(axis=1), [75.3, 62.0], atol=0.5)


def test_a_description_has_room_for_low_traits():
    names = ["Essay", "Poster", "Talk", "Diary", "Model", "Exam"]
    [phrase] = describe(np.array([[1, 1, 1, 1, 1, -0.6]]), names)
    assert phrase == "high Essay, high Poster, high Talk, and 2 more high; low Exam"


def test_brightspace_and_blackboard_exports_are_read():
    frame = two_halves()
    brightspace = pd.DataFrame(
        {
            "OrgDefinedId": [f"#{100 + n}" for n in range(24)],
            "Last Name": [*(f"L{n}" for n in range(23)), "ZZStudent"],
            "First Name": [*(f"F{n}" for n in range(23)), "ZZDemo"],
            "Quiz Points Grade <Numeric MaxPoints:100>": frame.Quiz,
            "Calculated Final Grade Numerator": frame.Exam,
            "Calculated Final Grade Denominator": [100] * 22 + [90, 0],
            "End-of-Line Indicator": "#",
        }
    )
    book, _ = read(brightspace)
    assert book.values.shape == (23, 2) and book.names.iloc[0] == "F0 L0"

    blackboard = pd.DataFrame(
        {
            "Last Name": [*(f"L{n}" for n in range(23)), "T_PreviewUser"],
            "Username": [*(f"u{n}" for n in range(23)), "t_previewuser"],
            "Last Access": "2025-03-14 09:00:00",
            "Quiz [Total Pts: 100 Score] |17": [
                *("Needs Grading", "In Progress(71.50)", "Exempt"),
                *frame.Quiz[3:],
            ],
        }
    )
    book, _ = read(blackboard)
    assert book.values.shape == (23, 1) and book.values.iloc[1, 0] == 71.5
    assert book.excused.iloc[:4, 0].tolist() == [True, False, True, False]


@pytest.mark.parametrize("at", [0, 12, 24])
@pytest.mark.parametrize("label", ["Class average", "Section A mean", "Std. Dev.", "平均分", "Max"])
def test_a_labelled_statistic_is_left_out_wherever_it_stands(label, at):
    frame = two_halves()
    book, told = read(with_rows(frame, [label, *frame[MARKS].max()], at=at))
    assert len(book.values) == 24 and label in told


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(10, 40), st.integers(0, 1_000))
def test_statistics_are_known_by_their_values_and_students_are_not(count, seed):
    frame = two_halves(count, seed)
    marks = frame[MARKS]
    closing = [["Keskiarvo", *marks.mean().round(2)], ["Suurin", *marks.max()]]
    assert len(read(with_rows(frame, *closing))[0].values) == count
    students = [["Max", 70, 60, 50], ["Top marks", *marks.max()], ["M", *marks.mean().round()]]
    assert len(read(with_rows(frame, *students))[0].values) == count + 3


@pytest.mark.parametrize("order", ["max min", "min max median", "max mean", "mean rate min"])
def test_closing_statistics_come_in_any_order(order):
    frame = two_halves()
    rows = {name: frame[MARKS].agg(name).round(2) for name in ("max", "min", "median", "mean")}
    rows["rate"] = ["54%", "50%", "50%"]
    closing = [[f"Tieto {at}", *rows[name]] for at, name in enumerate(order.split())]
    assert read(with_rows(frame, *closing))[0].values.index.tolist() == frame.Name.tolist()


def test_a_perfect_student_beside_the_statistics_is_kept():
    frame = with_rows(two_halves(), ["Student 24", 100, 100, 100], ["Student 25", 100, 100, 100])
    closing = [[f"T{at}", *frame[MARKS].agg(name)] for at, name in enumerate(["max", "min"])]
    assert len(read(with_rows(frame, *closing))[0].values) == 26
    dates = ["Palautus", "3.2.2025", "10.2.2025", "17.2.2025"]
    assert len(read(with_rows(frame[::-1], dates, at=0))[0].values) == 26


@pytest.mark.parametrize("order", ["dates", "dates full", "full dates", "mean", "mean full"])
def test_rows_under_the_header_are_known_by_their_values(order):
    frame = two_halves()
    rows = {"dates": ["3 helmi", "10/02/2025", "2025-02-17"], "full": [100] * 3}
    rows["mean"] = frame[MARKS].mean().round(2)
    opening = [[f"Tieto {at}", *rows[name]] for at, name in enumerate(order.split())]
    assert read(with_rows(frame, *opening, at=0))[0].values.index.tolist() == frame.Name.tolist()


def test_marks_out_of_one_number_are_read_and_dates_are_not():
    frame = two_halves()
    written = frame.assign(Quiz=[f"{mark},5 / 100" for mark in frame.Quiz])
    written["Tieto"] = [f"{1 + n}/{1 + n % 3}" for n in range(24)]
    book, _ = read(written)
    assert list(book.values) == MARKS and book.values.Quiz.tolist() == (frame.Quiz + 0.5).tolist()


def test_the_best_and_the_worst_student_are_kept_though_they_have_no_comment():
    frame = two_halves().assign(Comment=[f"Seen on day {n}" for n in range(24)])
    marks = frame[MARKS]
    frame = with_rows(
        with_rows(frame, ["Last", *marks.min(), ""]), ["First", *marks.max(), ""], at=0
    )
    assert len(read(frame)[0].values) == 26


def test_full_marks_in_another_language_are_known_by_their_values():
    frame = two_halves().assign(ID=range(500, 524))
    book, told = read(with_rows(frame, ["Pisteet", "1E2", "1E2", "1E2", None], at=0))
    assert len(book.values) == 24 and "Pisteet" in told


def test_a_student_whose_surname_is_a_label_is_kept():
    frame = two_halves()
    frame.insert(1, "Email", [f"s{n}@example.org" for n in range(24)])
    assert len(read(with_rows(frame, ["Mean", "m@example.org", 60, 60, 60]))[0].values) == 25


@pytest.mark.parametrize(
    "values",
    [
        [f"0{7_700_900_000 + 37 * n**2}" for n in range(24)],
        ["+44 7700 900-123", *(7_700_900_000 + 37 * n**2 for n in range(23))],
        [1_741_942_800_000 + 1_000 * (n // 9) for n in range(24)],
        [2006 + n % 3 for n in range(24)],
        [45_700 + n * 7 % 11 for n in range(24)],
        [45_700.5 + n / 86_400 for n in range(24)],
        list(range(1, 25)),
        [1 + n // 8 for n in range(24)],
        [101 + n * 371 % 800 for n in range(24)],
    ],
    ids=[
        "phone",
        "typed phone",
        "time",
        "year",
        "Excel date",
        "Excel time",
        "row",
        "section",
        "locker",
    ],
)
def test_numbers_that_are_not_marks_are_known_by_their_values(values):
    frame = two_halves().assign(Tieto=values)
    book, told = read(frame)
    assert list(book.values) == MARKS and "Tieto" in told and "`keep`" in told


def test_unusual_marks_and_counts_are_kept():
    frame, random = two_halves(), np.random.default_rng(0)
    extra = {
        "Tieto": frame.Exam * 10_000,
        "Effort": frame.Exam // 20,
        "Quiz 9": random.integers(1, 4, 24),
        "clicks": random.integers(100, 999, 24),
        "Group project": random.integers(1, 4, 24),
    }
    assert list(read(frame.assign(**extra))[0].values) == [*MARKS, *extra]


def test_what_was_left_out_or_read_as_no_mark_can_be_overruled(cli, tmp_path):
    frame = with_rows(two_halves(), ["Total", "ill", "zz", 40]).assign(Section=[1, 2] * 12 + [1])
    frame.to_csv(tmp_path / "grades.csv", index=False)
    kept = ("--keep", "Total", "--keep", "section", "--missing", "ILL", "--excused", "zz")

    assert cli("cluster", tmp_path / "grades.csv", "--out", tmp_path / "out", *kept).status == 0

    last = pd.read_csv(tmp_path / "out/students.csv").iloc[-1]
    assert (last.user_id, last.missing, last.excused) == ("Total", 1, 1)
    assert "Section" in pd.read_csv(tmp_path / "out/centres.csv")
    placed = cli("place", tmp_path / "out", tmp_path / "grades.csv", "--keep", "Total")
    assert "\nTotal," in placed.out
    with pytest.raises(ackrec.InputError, match='Did you mean "Section"'):
        read(frame, keep=["Sectoin"])


@pytest.mark.parametrize("marks", [[None] * 3, [0, 0, 0], [95, "-", "missing"], ["EX"] * 3])
def test_little_work_is_never_in_a_healthy_group(marks):
    frame = with_rows(two_halves(), ["late", *marks])
    frame["Current Score"] = [*frame.Exam[:-1], 95]
    frame["Attendance"] = [*frame.Exam[:-1], 100]

    own = cluster(frame)
    assert own.centres.description.iloc[-1] == "handed in little or nothing"
    assert own.centres.students.tolist() == [12, 12, 1]
    joined = cluster(frame, 2)
    assert joined.centres.students.tolist() == [12, 13]
    assert joined.centres.description.iloc[-1].endswith("; 1 handed in little or nothing")
    assert cluster(frame[:-1]).groups.place(frame[-1:]).cluster.tolist() == [2]


def test_a_newcomer_with_little_work_joins_no_healthy_group():
    frame = two_halves()
    frame[MARKS] = 60 + frame[MARKS] / 3
    newcomers = with_rows(frame[:2], ["late", None, None, None])
    placed = cluster(frame, 2).groups.place(newcomers)
    assert placed.cluster.tolist() == [1, 2, 3] and placed.cluster_3.tolist() == [0, 0, 1]
    np.testing.assert_allclose(placed.filter(like="cluster_").sum(axis=1), 1)


def test_with_no_weak_group_to_join_little_work_takes_one_of_the_clusters():
    frame = two_halves().drop(columns="Quiz")
    frame["Exam"] = 130 - frame.Exam
    assert cluster(with_rows(frame, ["late", None, None]), 2).centres.students.tolist() == [24, 1]


def test_work_marked_for_completion_shows_who_did_none():
    frame = pd.DataFrame({"user_id": list("abcdefg"), "Diary": [10] * 6 + [None]})
    result = cluster(frame.assign(activity=[1, 2, 3, 50, 60, 70, 65]))
    assert result.memberships.cluster.tolist() == [2, 2, 2, 1, 1, 1, 3]


def test_excused_work_follows_the_students_other_marks():
    frame = with_rows(two_halves(), ["strong", 88, "EX", "EX"], ["weak", 42, "EX", "N/A"])
    assert cluster(frame).memberships.cluster.tolist()[-2:] == [1, 2]


def test_work_that_few_have_done_yet_is_not_held_against_the_rest():
    early = {f"Essay {n}": [80, 50 + n, *[None] * 22] for n in range(5)}
    result = cluster(two_halves().assign(**early), 2)
    assert result.memberships.cluster.tolist() == [1, 2] * 12
    assert not result.students.little_work.any()
    assert result.centres["Essay 0 (share missing)"].tolist() == [11 / 12] * 2


def test_a_handful_of_right_answers_is_not_a_high_score_and_a_folder_gives_names():
    right = {f"s{n}": [1] * (36 - n % 2 * 20 - n) for n in range(10)}
    given = {user: (ones + [0] * 40)[:40] for user, ones in right.items()} | {"brief": [1, 1, 1]}
    answers = [(user, f"q{n}", c) for user, row in given.items() for n, c in enumerate(row)]
    tables = {
        "answers": pd.DataFrame(answers, columns=["user_id", "question_id", "correct"]),
        "learners": pd.DataFrame({"user_id": ["brief", "other"], "name": ["007", "Student 2"]}),
    }

    result = cluster(tables)

    brief = result.students.set_index("user_id").loc["brief"]
    assert (brief["name"], brief.little_work, len(result.students)) == ("007", True, 11)
    assert result.centres.description[brief.cluster - 1] == "handed in little or nothing"


@pytest.mark.parametrize("titles", [("Period 1", "Period 2"), ("Class 9A:", "3rd hour", "二班")])
def test_titles_over_parts_of_the_class_are_no_students(titles):
    frame = with_rows(two_halves(), ["Ann Group", None, None, None])
    for at, title in enumerate(titles):
        frame = with_rows(frame, [title, None, None, None], at=9 * at)
    book, notes = read(frame)
    assert len(book.values) == 25 and all(title in notes for title in titles)


def test_a_team_with_no_marks_is_no_title():
    teams = two_halves().assign(Name=[f"Team {n}" for n in range(24)])
    assert len(read(with_rows(teams, ["Team 99", None, None, None]))[0].values) == 25


@pytest.mark.parametrize("heading", ["Quiz ({})", "Quiz [{}]", "Quiz: {}", "Quiz_{}"])
def test_a_series_is_named_without_the_signs_before_its_numbers(heading):
    names = ["Quiz", heading.format(2), heading.format(3)]
    assert describe(np.ones((1, 3)), names) == ["high Quiz marks"]
