"""The edits file is obeyed on every run."""

import pytest

from data_pipeline.concepts import analysis
from tests.ackrec.cli.concepts.folders import (
    TERMS,
    change,
    contents,
    edit,
    ids,
    pairs,
    table,
)


def test_edits_are_obeyed_by_both_commands_and_can_be_undone(run, data, tmp_path):
    run("concepts", data)
    plain = table(data, "concepts")
    edit(
        data,
        "Arrays,rename to,Vector",
        "pile,merge into,stack",
        "queue,Drop",
        "head of line,add,front",
        "vector,needs,heap",
        "stack,does not need,Vector",
    )
    run("prerequisites", data, "--out", tmp_path / "edges.csv")
    for _ in range(2):
        run("concepts", data)

    named = table(data, "concepts")[["name", "aliases"]].to_numpy().tolist()[:4]
    assert named == [
        ["Vector", "array"],
        ["stack", "pile"],
        ["heap", ""],
        ["head of line", "front"],
    ]
    assert ids(data)[0] == "array" and f"v3 {ids(data)[3]}" in pairs(data, "video_concepts")
    assert pairs(data, "prerequisites") == pairs(tmp_path, "edges") == ["heap array", "stack heap"]
    assert table(data, "prerequisites")["confidence"].tolist() == ["", "0.9"]
    (data / "concept_edits.csv").unlink()
    run("concepts", data)
    assert table(data, "concepts").equals(plain)


def test_edits_are_read_as_a_spreadsheet_saves_them(run, data):
    lines = "Concept\tAction\tOther\r\n Piles \tDROP\t\r\n\t\t\r\n"
    (data / "Concept edits.tsv").write_text(lines, encoding="utf-16")
    run("concepts", data)

    assert ids(data) == [*TERMS[:4], "video:v5"]
    assert "Nothing looks wrong" in run("inspect", data).out


def test_the_users_rows_come_back_when_an_edit_is_removed(run, data):
    (data / "concepts.csv").write_text("concept_id,name\nc1,Stack\nc2,Heap\nc3,Queue\n")
    (data / "video_concepts.csv").write_text("video_id,concept_id\nv1,c2\nv5,c3\n")
    edit(data, "Heap,merge into,c1", "Queue,drop")
    for _ in range(2):
        run("concepts", data)
        assert ids(data) == ["c1"] and pairs(data, "video_concepts")[0] == "v1 c1"
    edit(data)
    run("concepts", data)

    assert ids(data) == ["c1", "c2", "c3"]
    assert pairs(data, "video_concepts")[:2] == ["v1 c2", "v5 c3"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("heap,dorp,", 'Did you mean "drop"?'),
        ("drop,heap,", "The concept comes first"),
        ("heep,drop,", 'Did you mean "heap"?'),
        ("heap,rename to,", "lacks its new name"),
        ("heap,needs,Heap", "cannot need itself"),
        ("queue,needs,array", "Remove one of them"),
        (",drop,", "the concept is empty"),
    ],
)
def test_a_bad_edit_is_refused_with_its_row(cli, data, line, message):
    edit(data, "array,needs,queue", "", line)
    before, outcome = contents(data), cli("concepts", data)

    assert outcome.status == 2 and contents(data) == before
    assert "concept_edits.csv, row 4: " in outcome.err and message in outcome.err


def test_an_id_outlasts_a_new_name_and_an_edit_outlasts_its_text(run, data, terms):
    run("concepts", data)
    edit(data, "pile,drop")
    terms.loc[3] = ["binary-heap", "binary heap", "heap", 0.5]
    change(data / "transcripts.csv", "We call it a pile too.", "")
    run("concepts", data, "--top", 4)

    assert table(data, "concepts").loc[3].tolist() == ["heap", "binary heap", "heap"]


def test_the_tagger_gets_the_scores_of_found_terms(data):
    edit(data, "front,add")
    concepts = analysis.Analysis(data, 2, None, None, None).concepts

    assert concepts["score"].fillna(-1).tolist() == [0.5, 0.5, -1]


def test_a_stand_in_can_be_merged_but_not_dropped(data, run):
    run("concepts", data)
    edits = data / "concept_edits.csv"
    edits.write_text("concept,action,other\nvideo:v5,drop,\n")
    assert "cannot be dropped" in run("concepts", data).err
    edits.write_text("concept,action,other\nvideo:v5,merge into,heap\n")
    for _ in range(2):
        run("concepts", data)
        assert list(table(data, "video_concepts").query("video_id == 'v5'")["concept_id"]) == [
            "heap"
        ]
        assert "video:v5" not in (data / "concepts.csv").read_text()


def test_a_misnamed_edits_file_is_pointed_out_and_a_title_stays_text(data, run):
    (data / "concept_edits.csv.csv").write_text("concept,action,other\n")
    (data / "videos.csv").write_text("video_id,name\nv5,=1+1\n")
    for _ in range(2):
        assert "concept_edits.csv.csv is not read" in run("concepts", data).err
        assert table(data, "concepts")["name"].iloc[-1] == "'=1+1"
