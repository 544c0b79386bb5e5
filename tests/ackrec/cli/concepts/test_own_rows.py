"""The user's own rows are told from the found ones, and kept."""

import shutil

import pandas as pd

import ackrec
from data_pipeline.concepts.teachers_edges import ENDS
from tests.ackrec.cli.concepts.folders import (
    TERMS,
    change,
    ids,
    pairs,
    table,
)


def test_the_users_concepts_are_only_tagged(run, data):
    mine = "Concept ID;Name;Note\r\nc1;Stack;mine\r\nc2;Heaps;\r\n"
    (data / "concepts.csv").write_bytes(mine.encode())
    (data / "video_concepts.csv").write_text("video_id,concept_id,by\nv2,c2,Me\n")
    for _ in range(2):
        said = run("concepts", data, "--top", 1).err

        assert (data / "concepts.csv").read_bytes() == mine.encode()
        tags = ["v2 c2", "v3 c1", "v4 c2", "v1 video:v1", "v5 video:v5"]
        assert pairs(data, "video_concepts") == tags
        assert table(data, "video_concepts")["by"].tolist() == ["Me", "", "", "", ""]
    assert "--top does nothing" in said
    assert "Part E" in ackrec.load(data).names("concept")


def test_a_table_put_in_place_of_the_found_one_is_the_users(run, data):
    run("concepts", data)
    (data / "concepts.csv").write_text("concept_id,name\nc1,Stack\n")
    run("concepts", data)

    assert ids(data) == ["c1"]
    assert pairs(data, "video_concepts")[:2] == ["v2 c1", "v3 c1"]
    assert pairs(data, "prerequisites") == []


def test_changes_by_hand_to_the_written_tables_last(run, data):
    run("concepts", data)
    change(data / "concepts.csv", "heap,heap,", "heap,Priority tree,")
    change(data / "concepts.csv", "pile,pile,\n", "front,Front,\n")
    change(data / "video_concepts.csv", "v2,array\n", "v5,queue\n")
    change(data / "prerequisites.csv", "stack,queue,0.9,Said first.\n", "heap,array,,\n")
    for top in (5, 2, 5):
        run("concepts", data, "--top", top)

    assert table(data, "concepts")["name"].tolist() == ["Front", *TERMS[:3], "Priority tree"]
    tags = set(pairs(data, "video_concepts"))
    assert tags >= {"v5 queue", "v4 heap", "v3 front"} and "v2 array" not in tags
    assert pairs(data, "prerequisites") == ["heap array", "array stack", "queue heap"]


def test_a_table_in_another_format_is_set_aside_whole(run, data):
    own = pd.DataFrame({"prerequisite_id": ["pile"], "concept_id": ["heap"]})
    own.to_parquet(data / "prerequisites.parquet")
    run("concepts", data)

    assert pd.read_parquet(data / "originals/prerequisites.parquet").equals(own)
    assert len(ackrec.load(data).tables["prerequisites"]) == 4


def test_own_rows_may_call_a_concept_by_its_name(data, run):
    (data / "prerequisites.csv").write_text("prerequisite_id,concept_id\nArrays,Pile\nTries,Pile\n")
    for _ in range(2):
        assert "the list lacks (Tries)" in run("concepts", data).err
        edges = table(data, "prerequisites")[list(ENDS)].to_numpy().tolist()
        assert (edges.count(["array", "pile"]), edges.count(["Arrays", "Pile"])) == (1, 0)


def test_a_found_term_gives_way_to_the_users_concept_of_that_name(data, run):
    run("concepts", data)
    with (data / "concepts.csv").open("a") as file:
        file.write("c1,Stacks,\n")
    for _ in range(2):
        run("concepts", data)
        assert {"c1", "stack"} & set(table(data, "concepts")["concept_id"]) == {"c1"}
        assert {"c1", "stack"} & set(table(data, "video_concepts")["concept_id"]) == {"c1"}


def test_the_samples_own_tables_keep_their_rows(run, tmp_path):
    data = tmp_path / "data"
    run("sample", data, "--learners", 5, "--concepts", 30)
    shutil.copytree(data, tmp_path / "before")
    run("concepts", data)

    for name in ("concepts", "video_concepts", "question_concepts", "course_concepts"):
        assert table(data, name).equals(table(tmp_path / "before", name))
    own = pairs(tmp_path / "before", "prerequisites")
    assert pairs(data, "prerequisites")[: len(own)] == own
