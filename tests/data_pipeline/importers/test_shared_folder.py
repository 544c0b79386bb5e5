"""Several sources in one folder."""

import os
import stat

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ackrec import import_data
from data_pipeline.base.messages import InputError
from data_pipeline.tables.learner_ids import resolve_aliases

MOODLE_HEADER = "Time,User full name,Affected user,Event context,Component,Event name,Description"


def views(*rows):
    """Rows of (learner, video, day of March 2024)."""
    dated = [(user, video, f"2024-03-{day:02}") for user, video, day in rows]
    return pd.DataFrame(dated, columns=["user_id", "video_id", "timestamp"])


def add(rows, out, table="views", **options):
    return import_data("table", rows, out, table=table, append=True, **options)


@pytest.fixture
def moodle_log(write):
    viewed = "The user with id '7' viewed the 'page' activity with course module id '55'."
    return write("moodle.csv", [MOODLE_HEADER, f'"25/03/24, 09:07",-,-,Page: Cells,x,x,{viewed}'])


def test_three_formats_share_a_folder_night_after_night(write, out, tables, edx, moodle_log):
    for day in (1, 2):
        import_data("openedx", write("a.log", [edx.play(7, "v", day)]), out, append=True)
        add(views(("x", "v", day + 10)), out)
        import_data("moodle", moodle_log, out, append=True, prefix="m:")
    assert tables()["views"] == [
        *("7|v|2024-03-01", "7|v|2024-03-02", "x|v|2024-03-11", "x|v|2024-03-12"),
        "m:7|m:55|2024-03-25 09:07:00",
    ]
    assert tables()["videos"] == ["m:55|Page: Cells"]


def test_two_platforms_with_equal_ids_are_pointed_out(write, out, edx, moodle_log, cli):
    import_data("openedx", write("a.log", [edx.play(7, "v", 1)]), out)
    assert "Add --append" in cli("import", "moodle", moodle_log, "--out", out).err
    assert "--prefix moodle:" in cli("import", "moodle", moodle_log, "--out", out, "--append").err


def test_an_import_without_append_replaces_only_its_own_rows(write, out, tables, edx):
    import_data("openedx", write("a.log", [edx.play(7, "old", 1)]), out)
    add(views(("x", "mine", 2)), out)
    import_data("openedx", write("a.log", [edx.play(7, "new", 3)]), out)
    import_data("table", views(("x", "newer", 4)), out, table="views", replace=True)
    assert tables()["views"] == ["7|new|2024-03-03", "x|newer|2024-03-04"]


def test_an_event_from_two_sources_counts_once_under_its_alias(write, out, tables, edx):
    import_data("openedx", write("a.log", [edx.play(7, "v", 1)]), out)
    add(views(("external", "v", 1), ("external", "w", 2)), out)
    assert len(tables()["views"]) == 3
    add(pd.DataFrame({"alias": ["external"], "user_id": [7]}), out, "user_aliases")
    assert list(pd.read_csv(out / "views.csv")["user_id"]) == [7, 7]


def test_a_log_in_minutes_meets_a_feed_in_seconds(out, tables, moodle_log):
    import_data("moodle", moodle_log, out)
    times = ["2024-03-25 09:07:31", "2024-03-25 09:07:55"]
    add(pd.DataFrame({"user_id": 7, "video_id": 55, "timestamp": times}), out)
    assert tables()["views"] == [f"7|55|{time}" for time in times]


def test_the_users_names_win_and_a_replaced_table_stays_theirs(write, out, tables, edx, export):
    log = write("a.log", [edx.play(7, "v1", 1)])
    import_data("openedx", log, out, structure=export)
    add(pd.DataFrame({"concept_id": ["lists"], "name": "Mine"}), out, "concepts")
    tags = pd.DataFrame({"video_id": ["v1"], "concept_id": "lists"})
    import_data("table", tags, out, table="video_concepts", replace=True)
    import_data("openedx", log, out, append=True)
    assert tables()["concepts"] == ["lists|Mine|Week 1", "trees|Trees|Week 1"]
    assert tables()["video_concepts"] == ["v1|lists"]


def test_a_source_with_no_order_leaves_a_syllabus_alone(write, out, tables, edx, export):
    import_data("openedx", write("a.log", [edx.play(7, "v1", 1)]), out, structure=export)
    listed = pd.DataFrame({"course_id": edx.course, "video_id": ["v3", "extra"], "position": 0})
    add(listed, out, "course_videos")
    positions = pd.read_csv(out / "course_videos.csv").set_index("video_id")["position"]
    assert positions.to_dict() == {"v2": 1, "v1": 2, "v3": 3, "draft": 4, "extra": 5}


def test_dated_and_undated_sources_are_not_mixed(write, out, edx):
    import_data("openedx", write("a.log", [edx.play(7, "v", 1)]), out)
    with pytest.raises(InputError, match="cannot be put in one order"):
        add(pd.DataFrame({"user_id": ["x"], "video_id": "v"}), out)


def test_a_learner_qualifies_over_several_nights(out, tables):
    for night in (1, 2, 3):
        add(views(("steady", "a", night), ("steady", "b", night)), out, min_events=5)
        assert (out / "views.csv").exists() == (night == 3)
    assert len(tables()["views"]) == 6


def test_a_table_edited_by_hand_is_added_to_and_keeps_those_held_back(out, tables):
    add(views(("a", "wrong", 1), ("a", "v", 2), ("quiet", "v", 1)), out, min_events=2)
    file = out / "views.csv"
    file.write_text(file.read_text().replace("wrong", "right"))
    add(views(("quiet", "v", 3)), out, min_events=2)
    assert sorted(row.rpartition("|")[0] for row in tables()["views"]) == [
        *("a|right", "a|v", "quiet|v", "quiet|v")
    ]


def test_a_removed_table_is_gone_unless_an_export_gave_it(write, out, tables, edx):
    add(views(("old", "v", 1)), out)
    (out / "views.csv").unlink()
    import_data("openedx", write("a.log", [edx.play(7, "v", 2)]), out, append=True)
    (out / "views.csv").unlink()
    add(views(("new", "v", 3)), out)
    assert tables()["views"] == ["7|v|2024-03-02", "new|v|2024-03-03"]


def test_a_hand_made_table_joins_an_import(write, out, tables, edx):
    write("data/views.csv", "User ID;Video ID;Timestamp\nmine;v;2024-03-01\n")
    for day in (2, 3):
        import_data("openedx", write("a.log", [edx.play(7, "v", day)]), out, append=True)
    assert tables()["views"] == ["mine|v|2024-03-01", "7|v|2024-03-02", "7|v|2024-03-03"]


def test_undated_rows_that_may_be_new_are_never_dropped_unasked(out, tables):
    def answers(*questions):
        return pd.DataFrame({"user_id": "a", "question_id": list(questions), "correct": 0})

    for night in (answers("p", "q"), answers("p", "q", "r"), answers("s"), answers("s")):
        add(night, out, "answers")
    assert len(tables()["answers"]) == 4
    with pytest.raises(InputError, match=r'overlap="skip".*overlap="keep"'):
        add(answers("q", "t"), out, "answers")
    add(answers("q", "t"), out, "answers", overlap="skip")
    add(answers("q"), out, "answers", overlap="keep")
    assert [row[2] for row in tables()["answers"]] == list("pqrstq")


def test_marks_join_answers_that_have_none(out, tables):
    rows = {"user_id": ["a"], "question_id": "q"}
    add(pd.DataFrame(rows | {"correct": 1, "order": 1}), out, "answers")
    add(pd.DataFrame(rows | {"correct": 0, "order": 1.5, "credit": 0.25}), out, "answers")
    written = pd.read_csv(out / "answers.csv")
    assert written[["order", "credit"]].to_numpy().tolist() == [[1, 1], [1.5, 0.25]]


@settings(max_examples=5)
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.just("v"), st.integers(1, 3)), min_size=1),
    st.data(),
)
def test_overlapping_days_of_a_table_equal_one_import(tmp_path_factory, rows, data):
    out, days = tmp_path_factory.mktemp("nights"), sorted({day for *_, day in rows})
    extra = data.draw(st.lists(st.sampled_from(days), max_size=2))
    for day in data.draw(st.permutations(days + extra)):
        add(views(*(row for row in rows if row[2] == day)), out)
    written = pd.read_csv(out / "views.csv", parse_dates=["timestamp"])
    assert sorted((user, video, at.day) for user, video, at in written.to_numpy()) == sorted(rows)


def test_files_keep_their_modes_and_new_ones_are_as_private(write, out, edx, moodle_log):
    def modes(tables=(".csv", ".parquet")):
        return {
            stat.S_IMODE(path.stat().st_mode) for path in out.rglob("*") if path.suffix in tables
        }

    before = os.umask(0o022)
    try:
        import_data("openedx", write("a.log", [edx.play(7, "v", 1)]), out)
        assert modes() == {0o644}
        for path in out.glob("*.csv"):
            path.chmod(0o600)
        import_data("openedx", write("a.log", [edx.check(7, "p", 2)]), out, append=True)
        assert modes() == {0o600}
    finally:
        os.umask(before)


def test_aliases_are_followed_to_their_end_or_refused():
    chain = [("a", "b"), ("b", "c"), ("c", "c"), ("d", "a")]
    assert resolve_aliases(chain, "") == {"a": "c", "b": "c", "d": "c"}
    with pytest.raises(InputError, match="lead back"):
        resolve_aliases([*chain, ("c", "d")], "")
    with pytest.raises(InputError, match='alias of both "b" and "x"'):
        resolve_aliases([*chain, ("a", "x")], "")


def test_a_course_with_no_export_still_has_concepts(write, out, tables, edx, export, moodle_log):
    plays = [edx.play(7, "gone", 1), edx.play(7, "art", 2, "course-v1:Org+Art+2024")]
    import_data("moodle", moodle_log, out, prefix="m:")
    import_data("openedx", write("a.log", plays), out, append=True, structure=export)
    found = tables()
    assert [row for row in found["video_concepts"] if "video:" in row] == [
        *("m:55|video:m:55", "art|video:art")
    ]
    assert "video:m:55|Page: Cells|" in found["concepts"]


def test_an_order_that_starts_again_is_refused(out):
    for video, order in (("v", 2), ("w", 1), ("v", 2)):
        add(pd.DataFrame({"user_id": ["a"], "video_id": video, "order": order}), out)
    with pytest.raises(InputError, match='"a" already has other views with the order 1'):
        add(pd.DataFrame({"user_id": ["a"], "video_id": "x", "order": 1}), out)


def test_counts_are_not_appended_to_times(out):
    add(views(("a", "v", 1)), out)
    with pytest.raises(InputError, match="counts in place of times"):
        add(pd.DataFrame({"user_id": "b", "video_id": "v", "timestamp": [5, 6]}), out)


def test_a_later_mark_corrects_an_earlier_one(out, tables):
    answer = {"user_id": ["a"], "question_id": "q", "correct": 0, "timestamp": "2024-03-01"}
    for credit in (0.25, 0.5):
        add(pd.DataFrame(answer | {"credit": credit}), out, "answers")
    assert tables()["answers"] == ["a|q|0|2024-03-01|0.5"]


def test_a_prefix_is_not_added_twice(out):
    with pytest.raises(InputError, match='already begins with "m:"'):
        add(views(("m:7", "m:55", 1)), out, prefix="m:")
