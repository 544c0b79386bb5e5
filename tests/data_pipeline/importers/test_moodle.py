import pytest

from ackrec import import_data
from data_pipeline.base.messages import InputError

HEADER = "Time,User,Affected user,Event context,Component,Event name,Description,Origin,IP"
GERMAN = (
    "Zeit,Name,Betroffen,Ereigniskontext,Komponente,Ereignisname,Beschreibung,Herkunft,IP-Adresse"
)


def row(time, context, deed, user=7):
    description = f"The user with id '{user}' {deed}."
    return f'"{time}",Ann Lee,-,{context},System,Event,{description},web,192.0.2.1'


def view(time, module):
    return row(
        time,
        f"File: Week {module}",
        f"viewed the 'resource' activity with course module id '{module}'",
    )


def change(time, verb, learner, course=3):
    deed = f"{verb} the user with id '{learner}' in the course with id '{course}'"
    return row(time, "Course: Java", deed, user=2)


NEWEST_FIRST = [
    view("6/03/22, 09:07", 1),
    view("6/03/22, 09:07", 1),
    view("6/03/22, 09:07", 2),
    row("5/03/22, 10:00", "Course: Java", "viewed the course with id '3'"),
    change("5/03/22, 09:00", "enrolled", 7),
    change("5/03/22, 09:00", "unenrolled", 7),
    change("5/03/22, 09:00", "unenrolled", 8),
    change("5/03/22, 09:00", "enrolled", 8),
    change("4/03/22, 09:00", "updated the enrolment for", 9),
]


@pytest.mark.parametrize("header", ["\ufeff" + HEADER, GERMAN])
def test_a_course_report(write, out, tables, header):
    import_data("moodle", write("logs.csv", [header, *NEWEST_FIRST]), out, timezone="Europe/Berlin")
    assert tables() == {
        "views": [f"7|{module}|2022-03-06 08:07:00" for module in (2, 1, 1)],
        "enrollments": [
            "7|3|2022-03-05 08:00:00|NaT",
            "8|3|2022-03-05 08:00:00|2022-03-05 08:00:00",
        ],
        "courses": ["3|Java"],
        "videos": ["1|File: Week 1", "2|File: Week 2"],
        "course_videos": ["3|1|0", "3|2|0"],
    }


def test_identical_rows_stay_two_events_when_downloads_overlap(write, out, tables):
    for rows in (NEWEST_FIRST[1:], NEWEST_FIRST[:4], NEWEST_FIRST[:3]):
        import_data("moodle", write("logs.csv", [HEADER, *rows]), out, append=True)
    assert [row[:3] for row in tables()["views"]] == ["7|2", "7|1", "7|1"]


def test_a_site_report_tells_courses_apart(write, out, tables):
    time = "13/03/22, 09:00"
    rows = [
        f"{name},{line}"
        for name, n in (("Java", 1), ("Art", 2))
        for line in (view(time, n), change(time, "enrolled", 7, n))
    ]
    import_data("moodle", write("logs.csv", ["Course," + HEADER, *rows]), out, course="2")
    assert tables()["views"] == ["7|2|2022-03-13 09:00:00"]


@pytest.mark.parametrize(
    ("time", "message"), [("03/05/22, 09:07", "dates="), ("5 Mar, 09:07", "year")]
)
def test_unclear_times_are_refused(write, out, time, message):
    with pytest.raises(InputError, match=message):
        import_data("moodle", write("logs.csv", [HEADER, view(time, 1)]), out)


def test_a_restored_course_is_the_new_one(write, out, tables):
    restored = "restored old course with id '2' to a new course with id '3'"
    rows = [view("6/03/22, 09:07", 1), row("5/03/22, 09:07", "Course: Java", restored)]
    import_data("moodle", write("logs.csv", [HEADER, *rows]), out)
    assert tables()["course_videos"] == ["3|1|0"]


def test_an_unknown_month_is_refused_and_not_skipped(write, out):
    rows = [view(f"5 {month} 2023, 09:07", 1) for month in ("Mai", "April", "Lenzing")]
    with pytest.raises(InputError, match=r"row 4.*Lenzing"):
        import_data("moodle", write("logs.csv", [GERMAN, *rows]), out)


def test_a_short_log_that_may_be_year_first_is_not_read_as_years_apart(write, out):
    log = write("a.csv", [HEADER, view("26/12/15, 10:05", 1), view("26/12/14, 10:04", 2)])
    with pytest.raises(InputError, match="year-first"):
        import_data("moodle", log, out)
