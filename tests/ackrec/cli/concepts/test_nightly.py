"""Runs of `concepts` between imports."""

import json

import pytest

import ackrec
from tests.ackrec.cli.concepts.folders import (
    TERMS,
    TEXTS,
    change,
    contents,
    ids,
    pairs,
    table,
)

COURSE = "course-v1:Org+CS+2024"


@pytest.fixture
def night(run, tmp_path, terms):
    """Import one night's views, with an export that has a subsection for each video."""
    export = tmp_path / "course"
    for folder in ("course", "static"):
        (export / folder).mkdir(parents=True)
    (export / "course.xml").write_text('<course url_name="2024" org="Org" course="CS"/>')

    def call(texts, *options):
        units = "".join(
            f'<sequential url_name="s-{one}" display_name="Week {one}"><vertical>'
            f'<video url_name="{one}" display_name="Part {one}" sub="{one}"/>'
            "</vertical></sequential>"
            for one in texts
        )
        (export / "course/2024.xml").write_text(f"<course><chapter>{units}</chapter></course>")
        events = []
        for day, (video, text) in enumerate(texts.items(), 1):
            cues = {"start": [0], "end": [900], "text": [text]}
            (export / f"static/subs_{video}.srt.sjson").write_text(json.dumps(cues))
            events += [
                {
                    "event_type": "play_video",
                    "time": f"2024-03-{day:02}T00:00:00+00:00",
                    "context": {"user_id": user, "course_id": COURSE},
                    "event": json.dumps({"id": video}),
                }
                for user in range(day, 7)
            ]
        log, data = tmp_path / "tracking.log", tmp_path / "data"
        log.write_text("\n".join(map(json.dumps, events)))
        return data, run("import", "openedx", log, "--structure", export, "--out", data, *options)

    return call


@pytest.mark.parametrize("options", [["--append"], []])
def test_subsections_are_replaced_and_a_nightly_import_undoes_nothing(run, night, options):
    data, _ = night(TEXTS)
    journal, manifest = contents(data / ".ackrec-journal"), (data / ".ackrec.json").read_text()
    run("concepts", data)

    assert ids(data) == TERMS == sorted(table(data, "course_concepts").concept_id, key=TERMS.index)
    assert contents(data / ".ackrec-journal") == journal
    now = json.loads((data / ".ackrec.json").read_text())
    assert all(now[key] == value for key, value in json.loads(manifest).items())
    tags = pairs(data, "video_concepts")
    _, outcome = night(TEXTS | {"v5": "One more heap."}, *options)
    assert ids(data) == TERMS and pairs(data, "video_concepts") == tags
    assert "stands for a concept of its own" in outcome.err and "is yours" not in outcome.err
    assert "Part v5" in set(ackrec.train(data, "popularity").recommend("1")["name"])
    run("concepts", data)
    assert ids(data) == TERMS and pairs(data, "video_concepts") == [*tags, "v5 heap"]


def test_a_subsection_that_the_user_renamed_stays_with_its_videos(run, night):
    data, _ = night(TEXTS)
    change(data / "concepts.csv", "Week v1", "Basics")
    for _ in range(2):
        run("concepts", data)

        assert ids(data) == ["s-v1", *TERMS]
        assert pairs(data, "video_concepts")[:2] == ["v1 s-v1", "v1 array"]


@pytest.mark.parametrize("option", ["--append", "--replace"])
def test_concepts_from_import_table_are_the_users(run, night, tmp_path, option):
    data, _ = night(TEXTS, "--append")
    (tmp_path / "mine.csv").write_text("concept_id,name\nc1,Stack\nc2,Queue\nc3,Array\n")
    run("import", "table", tmp_path / "mine.csv", "--as", "concepts", option, "--out", data)
    for _ in range(2):
        run("concepts", data)
        night(TEXTS, "--append")

        assert ids(data) == ["c1", "c2", "c3"]
        assert set(table(data, "video_concepts")["concept_id"]) == {"c1", "c2", "c3"}


def test_rows_that_are_imported_after_a_run_are_the_users(run, night, tmp_path):
    data, _ = night(TEXTS, "--append")
    run("concepts", data)
    for name, text in {
        "concepts": "concept_id,name\nc1,Front\n",
        "prerequisites": "prerequisite_id,concept_id\nqueue,array\n",
    }.items():
        (tmp_path / "mine.csv").write_text(text)
        run("import", "table", tmp_path / "mine.csv", "--as", name, "--append", "--out", data)
    run("concepts", data, "--top", 3)
    night(TEXTS, "--append")

    assert ids(data) == ["c1", *TERMS[:3]]
    assert pairs(data, "prerequisites") == ["queue array", "array stack"]
