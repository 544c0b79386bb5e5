"""Links, flags, the dates of courses, and the tables that only teachers' reports read."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest

import ackrec
from data_pipeline.base.messages import InputError
from data_pipeline.tables.dataset import load
from data_pipeline.tables.writing import write_result

VIEWS = "user_id,video_id,timestamp\n1,a,2024-03-01\n1,b,2024-03-02\n2,a,2024-03-03\n"


def read(name, text):
    frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    return load({name: frame}).tables[name]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *((day, "2024-03-31 23:59:59.999999") for day in ("2024-03-31", "31.3.2024", "20240331")),
        ("31 March 2024", "2024-03-31 23:59:59.999999"),
        ("45382", "2024-03-31 23:59:59.999999"),
        ("2024-03-31 00:00", "2024-03-31 00:00:00"),
        ("2024-03-31T02:00:00+02:00", "2024-03-31 00:00:00"),
        ("1711843200", "2024-03-31 00:00:00"),
        ("73050", "2099-12-31 23:59:59.999999"),
        ("2099", "2099-12-31 23:59:59.999999"),
        *((day, "9999-12-31 23:59:59.999999") for day in ("9999-12-31", "31/12/9999", "9999")),
        *((nothing, "NaT") for nothing in ("0", "0000-00-00 00:00:00", "1970-01-01")),
    ],
)
def test_a_day_alone_closes_at_its_end(written, expected):
    courses = read("courses", f"course_id,closes\na,{written}\nb,\n")
    assert list(map(str, courses["closes"])) == [expected, "NaT"]
    again = load({"courses": courses}).tables["courses"]
    assert again.dropna(axis=1, how="all").equals(courses.dropna(axis=1, how="all"))


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_a_typed_day_closes_at_its_end(tmp_path, suffix):
    courses = pd.DataFrame({"course_id": ["a"], "closes": [datetime.date(2099, 3, 31)]})
    save = courses.to_excel if suffix == ".xlsx" else courses.to_parquet
    save(tmp_path / f"courses{suffix}", index=False)
    assert str(load(tmp_path).tables["courses"]["closes"][0]) == "2099-03-31 23:59:59.999999"


def test_one_column_settles_the_order_of_anothers_dates():
    courses = read("courses", "course_id,opens,closes\na,01/02/2024,30/06/2024\n")
    assert str(courses["opens"][0]) == "2024-02-01 00:00:00"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (
            "courses",
            "course_id,opens,closes\na,2024-03-01,2024-03-01\nb,2024-03-02,2024-03-01",
            r'row 2: closes "2024-03-01" is before',
        ),
        ("videos", "video_id,url\na,javascript:alert(1)", "row 1.*not an http or https"),
        ("course_videos", "course_id,video_id,url\nk,a,//example.org", "not an http or https"),
        ("videos", "video_id,offered\na,maybe", "neither true nor false"),
        ("enrollments", "user_id,course_id,left\n1,k,1\n2,k,0", "row 1.*not a date"),
        ("outcomes", "user_id,course_id,passed\n1,k,1\n2,k,", "row 2: passed is empty"),
    ],
)
def test_bad_cells_are_refused_with_their_row(name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(name, text)


@pytest.mark.parametrize("words", ["1 0", "1.0 0.0", "Pass FAIL", "TRUE false", "WAHR FALSCH"])
def test_outcomes_as_people_type_them(words):
    yes, no = words.split()
    rows = read("outcomes", f"user_id,course_id,passed,timestamp\n1,k,{yes},2024-03-01\n2,k,{no},")
    assert rows["passed"].tolist() == [True, False]
    assert rows["timestamp"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    "files",
    [
        {"learners.csv": "id,age\n1,30\n", "outcomes.csv": "goal\nSort a list\n"},
        {"learners.csv": "user_id,course_id,risk,reason\n1,k,0.5,quiet\n9,k,0.9,quiet\n"},
        {"learners.csv": "user_id,name\n9,Student 9\n"},
        {"outcomes.csv": "user_id,course_id,passed\n9,k,1\n"},
    ],
)
def test_class_tables_and_their_namesakes_do_not_reach_a_model(tmp_path, files):
    (tmp_path / "views.csv").write_text(VIEWS)
    alone = load(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for data in (tmp_path, load(tmp_path)):
        for_training = load(data, transcripts=False)
        assert for_training.fingerprint() == alone.fingerprint()
        assert all(ids.equals(alone.ids[kind]) for kind, ids in for_training.ids.items())


def test_a_faulty_class_table_stops_only_what_reads_it(tmp_path):
    (tmp_path / "views.csv").write_text(VIEWS)
    (tmp_path / "outcomes.csv").write_text("user_id,course_id,passed\n1,k,maybe\n")
    assert load(tmp_path, transcripts=False).size("learner") == 2
    found = ackrec.inspect(tmp_path).set_index(["section", "item"])["value"]
    assert found["commands", "train, recommend, plan, serve"] == "usable"
    assert "neither true nor false" in found["unreadable", "outcomes.csv"]


def test_names_and_outcomes_follow_aliases(tmp_path):
    (tmp_path / "views.csv").write_text(VIEWS)
    (tmp_path / "user_aliases.csv").write_text("alias,user_id\nx,2\n")
    (tmp_path / "learners.csv").write_text("user_id,name\nx,Student 2\n")
    (tmp_path / "outcomes.csv").write_text("user_id,course_id,passed\nx,k,1\n")
    dataset = load(tmp_path, transcripts=False, class_tables=True)
    assert dataset.names("learner").tolist() == ["1", "Student 2"]
    assert dataset.tables["outcomes"]["user_id"].tolist() == ["2"]


def test_a_withdrawal_from_a_time_on_can_be_forgotten():
    left = ["2024-03-01", "2024-03-02", ""]
    dataset = load(
        {"enrollments": pd.DataFrame({"user_id": [1, 2, 3], "course_id": 1, "left": left})}
    )
    cut = np.full(3, np.datetime64("2024-03-02", "us")).view(np.int64)
    known = dataset.without_withdrawals_from(cut).tables["enrollments"]["left"]
    assert known.notna().tolist() == [True, False, False]


def test_a_result_may_be_named_learners_but_not_in_a_data_folder(tmp_path):
    result = pd.DataFrame({"user_id": [1]})
    for _ in range(2):
        write_result(result, tmp_path / "learners.csv")
    (tmp_path / "views.csv").write_text(VIEWS)
    with pytest.raises(InputError, match="name of a data table"):
        write_result(result, tmp_path / "learners.csv")
