"""What a study chooses for its user, and whether it says so."""

import pandas as pd

import ackrec
from data_pipeline.base.messages import collected_notes


def report_of(study, folder):
    ackrec.write_evaluation(study, folder)
    return (folder / "report.html").read_text("utf-8")


def test_undated_enrolments_do_not_push_other_courses_to_the_split_last():
    tables = ackrec.sample(120, 60)
    learners = tables["views"][["user_id"]].drop_duplicates()
    tables["enrollments"] = learners.merge(tables["courses"][["course_id"]], how="cross")
    study = ackrec.evaluate(tables, "popularity", other_courses=True)
    assert study.split.kind == "replay"


def test_the_report_counts_a_crawler_apart_from_learners_with_nothing_to_hold_out(tmp_path):
    tables = ackrec.sample(60, 40)
    plain = ackrec.evaluate(tables, "popularity")
    crawl = tables["views"].sample(5_000, replace=True, random_state=0).assign(user_id="crawler")
    tables["views"] = pd.concat([tables["views"], crawl])
    report = report_of(ackrec.evaluate(tables, "popularity"), tmp_path)
    assert "neither learned from nor tested: 1 of them" in report
    assert f"hold out are not tested: {plain.split.skipped_learners} of them" in report


def test_the_report_gives_the_settings_that_followed_the_data(tmp_path):
    study = ackrec.evaluate(ackrec.sample(30, 20), "ackrec", settings={"epochs": 1})
    report = report_of(study, tmp_path)
    assert "steps = 24000" in report
    assert "ackrec.steps" not in report


def test_a_papers_table_warns_of_videos_beside_concepts(platform, tmp_path):
    concepts, videos = (ackrec.evaluate(platform, "markov", by=by) for by in ("concept", "video"))
    ackrec.write_evaluation(videos, tmp_path)
    with collected_notes() as notes:
        ackrec.paper_table({"A": videos, "B": tmp_path})
        ackrec.paper_table({"A": concepts, "B": tmp_path})
    assert notes == [
        "The splits differ: replay for A, replay by video for B. Say so in the caption."
    ]
