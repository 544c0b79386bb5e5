"""ASSISTments, Riiid and OULAD."""

import pytest

from ackrec import import_data
from data_pipeline.base.messages import InputError


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-8-sig", "utf-16"])
def test_assistments_keeps_one_answer_per_order_id(tmp_path, out, tables, encoding):
    rows = [
        "order_id,user_id,problem_id,original,correct,skill_id,skill_name",
        "100,7,501,1,0,1,Fractions",
        "99,7,502,1,1,1_13,Décimales",
        "100,7,501,1,0,2,Périmètre",
        "101,7,503,0,1,,",
    ]
    (tmp_path / "skills.csv").write_bytes("\n".join(rows).encode(encoding))
    import_data("assistments", tmp_path / "skills.csv", out)
    assert tables() == {
        "answers": ["7|502|1|99", "7|501|0|100", "7|503|1|101"],
        "concepts": ["1|Fractions", "13|", "2|Périmètre"],
        "question_concepts": ["501|1", "501|2", "502|1", "502|13"],
    }


def test_assistments_obeys_a_stated_encoding(tmp_path, out, tables):
    text = "order_id,user_id,problem_id,correct,skill_id,skill_name\n1,7,5,1,2,Дроби\n"
    (tmp_path / "skills.csv").write_bytes(text.encode("windows-1251"))
    import_data("assistments", tmp_path / "skills.csv", out, encoding="windows-1251")
    assert tables()["concepts"] == ["2|Дроби"]


@pytest.mark.parametrize(
    ("header", "skill"),
    [
        ("user_id,order_id,problem_id,correct,skill_id", ",70"),
        ("user_id,problem_log_id,problem_id,correct,skill_id", ",70"),
        ("user_id,log_id,sequence_id,correct", ""),
    ],
)
def test_a_partial_assistments_score_is_credit(write, out, tables, header, skill):
    rows = [row + skill for row in ("50,1,70,0.0", "50,2,70,1.0", "51,3,70,0.75", "51,4,70,7")]
    counts = import_data("assistments", write("log.csv", [header, *rows]), out)
    assert tables()["answers"] == ["50|70|0|1|0.0", "50|70|1|2|1.0", "51|70|0|3|0.75"]
    assert tables()["question_concepts"] == ["70|70"]
    assert "log.csv, line 5" in set(counts["first_at"])


def test_riiid(write, out, tables):
    header = "row_id,timestamp,user_id,content_id,content_type_id,answered_correctly"
    write("riiid/train.csv", [header, "0,0,7,42,0,1", "1,0,7,43,0,0", "2,61000,7,42,1,-1"])
    write("riiid/questions.csv", ["question_id,tags", "42,8 73", "43,"])
    import_data("riiid", write("riiid/lectures.csv", ["lecture_id,tag", "42,73"]).parent, out)
    assert tables() == {
        "views": ["7|42|61000"],
        "answers": ["7|42|1|0", "7|43|0|0"],
        "concepts": ["8", "73"],
        "videos": ["42"],
        "questions": ["42", "43"],
        "video_concepts": ["42|73"],
        "question_concepts": ["42|8", "42|73"],
    }


@pytest.fixture
def oulad(write, tmp_path):
    course = "code_module,code_presentation"
    files = {
        "assessments": [
            f"{course},id_assessment,assessment_type,date",
            "A,2013J,1,TMA,19",
            "A,2013J,2,Exam,",
            "A,2014B,3,CMA,2",
        ],
        "studentRegistration": [
            f"{course},id_student,date_registration",
            "A,2013J,7,-30",
            "A,2014B,8,?",
        ],
        "studentAssessment": [
            "id_assessment,id_student,date_submitted,is_banked,score",
            *("3,7,1,0,39", "1,7,18,0,40", "2,7,30,0,80", "1,8,-1,1,90", "3,8,5,0,"),
        ],
        "studentVle": [
            f"{course},id_student,id_site,date,sum_click",
            "A,2013J,7,900,-3,4",
            '"A","2013J",7,900,-3,2',
        ],
    }
    for name, rows in files.items():
        write(f"oulad/{name}.csv", rows)
    return tmp_path / "oulad"


def test_oulad(oulad, out, tables):
    import_data("oulad", oulad, out)
    found = tables()
    assert found["answers"] == [
        "7|1|1|2013-10-19|0.4",
        "7|2|1|2013-10-31|0.8",
        "7|3|0|2014-02-02|0.39",
    ]
    assert (out / "course_questions.csv").read_text().splitlines() == [
        "course_id,question_id,due",
        "A-2013J,1,2013-10-20 00:00:00",
        "A-2013J,2,",
        "A-2014B,3,2014-02-03 00:00:00",
    ]
    assert found["views"] == ["7|900|2013-09-28"]
    assert found["enrollments"] == ["7|A-2013J|2013-09-01", "8|A-2014B|2014-02-01"]
    assert (out / "indicators.csv").read_text().splitlines() == [
        "user_id,assignments_done,mean_assignment_score,mean_exam_score,activity",
        "7,2,39.5,80.0,6",
        "8,0,,,0",
    ]


@pytest.fixture
def oulad_results(oulad, write):
    course = "code_module,code_presentation"
    write("oulad/courses.csv", [f"{course},module_presentation_length", "A,2013J,30"])
    days = {7: "", 8: "10", 9: "", 10: "", 11: "5"}
    results = {7: "Distinction", 8: "Withdrawn", 9: "Withdrawn", 10: "Pass", 11: "Fail"}
    write(
        "oulad/studentRegistration.csv",
        [f"{course},id_student,date_registration,date_unregistration"]
        + [f"A,2013J,{student},0,{day}" for student, day in days.items()],
    )
    write(
        "oulad/studentInfo.csv",
        [f"{course},id_student,final_result"]
        + [f"A,2013J,{student},{result}" for student, result in results.items()],
    )
    return oulad


def test_oulad_outcomes_are_dated_when_they_became_known(oulad_results, out, caplog):
    with caplog.at_level("INFO"):
        import_data("oulad", oulad_results, out)
    assert (out / "outcomes.csv").read_text().splitlines()[1:] == [
        "7,A-2013J,true,2013-10-31 23:59:59",
        "8,A-2013J,false,2013-10-11 00:00:00",
        "9,A-2013J,false,2013-10-31 23:59:59",
        "10,A-2013J,true,2013-10-31 23:59:59",
        "11,A-2013J,false,2013-10-31 23:59:59",
    ]
    assert "A-2013J,A 2013J,2013-10-01 00:00:00,2013-10-31 23:59:59" in (
        (out / "courses.csv").read_text()
    )
    assert "8,A-2013J,2013-10-01 00:00:00,2013-10-11" in (out / "enrollments.csv").read_text()
    assert "--as-of 2013-10-30" in caplog.text


def test_an_import_until_a_day_knows_no_later_withdrawal_or_result(oulad_results, out):
    import_data("oulad", oulad_results, out, until="2013-10-08")
    rows = (out / "enrollments.csv").read_text().splitlines()[1:]
    assert [row.split(",")[0] for row in rows if not row.endswith(",")] == ["11"]
    assert not (out / "outcomes.csv").exists()


def test_oulad_indicators_follow_the_filters(oulad, out):
    import_data("oulad", oulad, out, course="A-2014B", min_events=1)
    assert (out / "indicators.csv").read_text().splitlines()[1:] == ["7,1,39.0,,0"]


def test_an_oulad_score_past_the_full_mark_is_refused(oulad, out):
    with (oulad / "studentAssessment.csv").open("a") as file:
        file.write("1,9,3,0,650\n")
    with pytest.raises(InputError, match=r"studentAssessment.csv, row 7.*from 0 to 100"):
        import_data("oulad", oulad, out)


def test_oulad_sites_have_no_order(oulad, out, tables):
    header = "id_site,code_module,code_presentation,activity_type\n"
    (oulad / "vle.csv").write_text(header + "2,AAA,2013J,page\n1,AAA,2013J,quiz\n")
    import_data("oulad", oulad, out)
    assert {row.split("|")[2] for row in tables()["course_videos"]} == {"0"}
