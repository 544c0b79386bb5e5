"""Filters, and adding to a folder night after night."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ackrec import import_data
from data_pipeline.base.messages import InputError

EVENT = st.tuples(
    st.sampled_from(["play", "check", "join", "leave"]), st.integers(1, 2), st.integers(1, 4)
)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


@settings(max_examples=6)
@given(st.lists(EVENT, min_size=4, max_size=14), st.data())
def test_overlapping_nights_equal_one_import(tmp_path_factory, edx, drawn, data):
    make = {
        "play": lambda user, day: edx.play(user, f"v{day % 2}", day),
        "check": lambda user, day: edx.check(user, "p", day),
        "join": edx.enrol,
        "leave": lambda user, day: edx.enrol(user, day, "deactivated"),
    }
    events = [
        edx.play(3, "v0", 1),
        edx.play(3, "v1", 2),
        *(make[kind](*rest) for kind, *rest in drawn),
    ]
    start, end = sorted(data.draw(st.tuples(*[st.integers(2, len(events))] * 2)))
    folder = tmp_path_factory.mktemp("nights")
    for name, part in (("all", events), ("first", events[:end]), ("second", events[start:])):
        (folder / name).write_text("\n".join(map(json.dumps, part)))
    import_data("openedx", folder / "all", folder / "once", min_events=2)
    for night in ("first", "second"):
        import_data("openedx", folder / night, folder / "nightly", min_events=2, append=True)
    assert files(folder / "nightly") == files(folder / "once")


def test_an_old_log_does_not_enrol_a_learner_who_left(write, out, tables, edx):
    old = write("old.log", [edx.enrol(7, 1), edx.play(7, "v", 1)])
    for log in (old, write("new.log", [edx.enrol(7, 2, "deactivated")]), old):
        import_data("openedx", log, out, append=True)
    assert tables()["enrollments"] == [f"7|{edx.course}|2024-03-01|2024-03-02"]


def test_the_users_tables_and_the_last_export_are_kept(write, out, tables, edx, export):
    import_data("openedx", write("1.log", [edx.play(7, "v1", 1)]), out, structure=export)
    write("data/prerequisites.csv", "prerequisite_id,concept_id\nlists,trees\n")
    write("data/concepts.csv", "concept_id,name\nlists,My lists\n")
    (out / "videos.csv").rename(out / "videos.tsv")
    for day in (2, 3):
        import_data("openedx", write("2.log", [edx.play(7, "v2", day)]), out, append=True)
    found = tables()
    assert len(found["views"]) == len(found["video_concepts"]) == 3
    assert (found["prerequisites"], found["concepts"]) == (["lists|trees"], ["lists|My lists"])
    assert not (out / "videos.csv").exists()


def test_neither_history_nor_edits_are_lost(write, out, edx):
    first, second = (write(f"{day}.log", [edx.play(7, "v", day)]) for day in (1, 2))
    import_data("openedx", first, out, append=True)
    before = files(out)
    with pytest.raises(InputError, match="Add append=True"):
        import_data("openedx", second, out)
    with pytest.raises(InputError, match="not Open edX events"):
        import_data("openedx", write("bad.log", "oops"), out, append=True)
    assert files(out) == before
    edited = write("data/views.csv", "user_id,video_id\nmine,v\n")
    with pytest.raises(InputError, match=r"views\.csv was added or edited"):
        import_data("openedx", second, out, append=True)
    assert "mine" in edited.read_text()
    (out / ".ackrec-journal/0-events.parquet").unlink()
    with pytest.raises(InputError, match="earlier events would be lost"):
        import_data("openedx", second, out, append=True)


@pytest.mark.parametrize("listing", ["\ufeff4242\r\n\r\n5\r\n", "Name;User ID\nAnn;4242\n"])
def test_an_excluded_learner_leaves_earlier_nights_too(write, out, tables, edx, listing):
    log = write("1.log", [edx.play(4242, "v", 1), edx.enrol(4242, 1), edx.play(7, "v", 1)])
    import_data("openedx", log, out)
    import_data("openedx", log, out, append=True, exclude_users=write("staff.csv", listing))
    assert tables()["views"] == ["7|v|2024-03-01"]
    assert set(pd.read_parquet(out / ".ackrec-journal/0-events.parquet")["user_id"]) == {"7"}


def test_filters(write, out, tables, edx):
    late = edx.play(7, "late", 3) | {"time": "2024-03-03T23:59:59"}
    events = [edx.play(7, "v", day) for day in (1, 2, 4)]
    log = write(
        "a.log", [*events, late, edx.play(7, "w", 2, "A/B/C"), edx.play(8, "v", 2), edx.enrol(8, 2)]
    )
    counts = import_data(
        "openedx", log, out, course=edx.course, since="2024-03-02", until="2024-03-03", min_events=2
    )
    assert tables()["views"] == ["7|v|2024-03-02", "7|late|2024-03-03 23:59:59"]
    assert counts[counts["outcome"] == "skipped"].set_index("what")["count"].to_dict() == {
        "outside --course": 1,
        "before --since": 1,
        "after --until": 1,
        "learner has fewer than --min-events": 2,
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["openedex"], 'Did you mean "openedx"'),
        (["riiid", "--since", "2024-01-01"], "--since does not apply to riiid"),
        (["openedx", "--since", "yesterday"], "not one clear time"),
        (["openedx", "--since", "2024-02-01", "--until", "2024-01-01"], "Swap"),
        (["openedx", "--course", "CS"], "It has: course-v1:Org+CS+2024"),
        (["moodle", "--timezone", "Mars"], "Unknown time zone"),
        (["moodle"], "ackrec import openedx"),
    ],
)
def test_bad_options(write, out, edx, cli, arguments, message):
    log = write("a.log", [edx.play(7, "v", 1)])
    outcome = cli("import", arguments[0], log, "--out", out, *arguments[1:])
    assert (outcome.status, out.exists()) == (2, False)
    assert message in outcome.err


def test_the_nightly_recipe_in_the_docs(write, tmp_path, edx, export, cli, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/importing.md").read_text(encoding="utf-8")
    recipe = re.search(r"## Every night.*?```sh\n(.*?)```", page, re.DOTALL)[1].replace("\\\n", "")
    shutil.make_archive(tmp_path / "exports/cs", "gztar", export)
    write("excluded.txt", "0\n")
    monkeypatch.chdir(tmp_path)
    for day, video in enumerate(["v2", "v1"], 1):
        learners = range(30 if day == 1 else 20)
        write(f"logs/tracking.log-{day}", [edx.play(user, video, day) for user in learners])
        for line in recipe.splitlines():
            if line.startswith("ackrec "):
                outcome = cli(*shlex.split(line)[1:])
                assert outcome.status == 0, outcome.err
    lists = pd.read_csv("recommendations.csv")
    assert sorted(lists["user_id"]) == list(range(20, 30))
    assert set(lists["name"]) == {"Trees"}


def test_only_an_export_gives_a_course_an_order(write, out, tables, edx, export):
    def night(*events, **options):
        import_data("openedx", write("night.log", list(events)), out, append=True, **options)
        return [row.replace(edx.course, "ours") for row in tables()["course_videos"]]

    other, rerun = "course-v1:Org+Art+2024", "course-v1:Org+CS+2025"
    night(edx.play(7, "v1", 1), edx.play(7, "b", 1, other))
    found = night(edx.play(7, "v2", 2), edx.play(7, "a", 2, other))
    unordered = [f"{other}|a|0", f"{other}|b|0"]
    assert found == [*unordered, "ours|v1|0", "ours|v2|0"]
    ordered = ["ours|v2|1", "ours|v1|2", "ours|v3|3", "ours|draft|4"]
    assert night(edx.play(7, "v3", 3), structure=export) == [*ordered, *unordered]
    found = night(edx.play(7, "gone", 4), edx.play(8, "v1", 4, rerun), edx.play(8, "new", 4, rerun))
    assert found == [*ordered, *unordered, "ours|gone|5", f"{rerun}|new|0", f"{rerun}|v1|0"]


@pytest.mark.parametrize(("listed", "warns"), [("99", False), ("ann.lee", True)])
def test_a_list_that_matched_once_is_not_doubted_later(write, out, edx, cli, listed, warns):
    options = ("--exclude-users", write("staff.txt", listed), "--append", "--out", out)
    for day, users in enumerate([(7, 99), (7,), (8,)], 1):
        log = write("night.log", [edx.play(user, "v", day) for user in users])
        outcome = cli("import", "openedx", log, *options)
        assert (outcome.status, "Nobody in" in outcome.err) == (0, warns)


def test_nor_is_a_list_doubted_when_a_table_grows(write, out, cli):
    options = ("--exclude-users", write("staff.txt", "99"), "--append", "--out", out)
    for rows in ("7,v\n99,v\n", "8,v\n"):
        source = write("night.csv", "user_id,video_id\n" + rows)
        outcome = cli("import", "table", source, "--as", "views", *options)
        assert (outcome.status, "Nobody in" in outcome.err) == (0, False)


def test_an_event_in_the_far_future_is_not_the_latest(write, out, tables, edx):
    left = edx.enrol(7, 2, "deactivated") | {"time": "9999-12-31T00:00:00"}
    import_data("openedx", write("a.log", [edx.enrol(7, 1), left]), out)
    assert tables()["enrollments"] == [f"7|{edx.course}|2024-03-01"]
