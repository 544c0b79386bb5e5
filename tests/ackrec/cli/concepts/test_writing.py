"""What `concepts` reads and writes."""

import pytest

import ackrec
from data_pipeline.concepts import analysis
from tests.ackrec.cli.concepts.folders import (
    TERMS,
    change,
    contents,
    ids,
    pairs,
    table,
)


def test_a_hand_made_folder_gets_its_tables_and_a_second_run_the_same(run, data):
    said = run("concepts", data).err
    first = contents(data)
    run("concepts", data)

    assert all(path.read_bytes() == first[path] for path in data.glob("[a-z]*"))
    assert ids(data) == [*TERMS, "video:v5"]
    assert pairs(data, "video_concepts")[-1] == "v5 video:v5"
    assert pairs(data, "prerequisites") == ["array stack", "stack queue", "queue heap"]
    assert table(data, "question_concepts").empty
    assert "4 of 5 resources" in said and "no tag: 1 resource" in said
    assert "Nothing looks wrong" in run("inspect", data).out


def test_a_later_run_replaces_its_own_rows(run, data):
    run("concepts", data)
    run("concepts", data, "--top", 2)

    assert ids(data) == ["array", "stack", "video:v4", "video:v5"]
    assert set(table(data, "course_concepts")["concept_id"]) == set(ids(data))
    assert pairs(data, "prerequisites") == ["array stack"]


def test_a_file_that_is_edited_during_a_run_is_not_replaced(cli, run, data, terms, monkeypatch):
    def meanwhile(corpus, top):
        change(data / "concepts.csv", "heap,heap", "heap,Mine")
        return terms[:2]

    run("concepts", data)
    monkeypatch.setattr(analysis, "find_terms", meanwhile)

    assert "concepts.csv changed while" in cli("concepts", data).err
    assert "Mine" in (data / "concepts.csv").read_text() and len(ids(data)) == 6


def test_the_tables_can_be_read_with_the_encoding_of_the_rest(run, data):
    (data / "videos.csv").write_text("video_id,name\nv5,课程介绍\n", encoding="gbk")
    for _ in range(2):
        run("concepts", data, "--encoding", "gbk")

    assert "课程介绍" in ackrec.load(data, encoding="gbk").names("concept")


def test_out_leaves_the_data_alone_and_protects_edited_output(cli, run, data, tmp_path):
    before, out = contents(data), tmp_path / "out"
    data.chmod(0o555)
    for _ in range(2):
        run("concepts", data, "--out", out)
    data.chmod(0o755)

    assert contents(data) == before
    assert ids(out) == [*TERMS, "video:v5"] and (out / "concepts.html").exists()
    change(out / "concepts.csv", "heap,heap", "heap,Mine")
    assert "would be lost" in cli("concepts", data, "--out", out).err


def test_a_page_that_is_not_ours_and_a_folder_with_no_text_are_refused(cli, data):
    (data / "concepts.html").write_text("My notes")
    assert "would be lost" in cli("concepts", data).err
    (data / "concepts.html").unlink()
    (data / "transcripts.csv").unlink()
    assert "needs the courses' text" in cli("concepts", data).err
    assert "no: needs transcripts" in cli("inspect", data).out


def test_caption_files_serve_as_transcripts(run, data):
    (data / "captions").mkdir()
    (data / "captions/v5.txt").write_text("Here is a heap.")
    run("concepts", data)

    assert pairs(data, "video_concepts")[-1] == "v5 heap"


def test_a_run_that_is_killed_while_publishing_is_noticed_and_finished(cli, run, data, monkeypatch):
    def cut_short(folder, replaceable=None):
        if replaceable is not None:
            raise OSError("killed")

    with monkeypatch.context() as patched:
        patched.setattr("data_pipeline.base.output._move_in", cut_short)
        assert cli("concepts", data).status == 2

    assert "`ackrec concepts` was killed" in cli("inspect", data).err
    run("concepts", data, "--top", 4)
    assert ids(data) == [*TERMS[:4], "video:v5"]


@pytest.mark.parametrize("elsewhere", [False, True])
def test_top_lasts_until_it_is_given_again(run, data, tmp_path, elsewhere):
    out = tmp_path / "out" if elsewhere else data
    run("concepts", data, "--out", out, "--top", 2)

    assert "Keeping to --top 2" in run("concepts", data, "--out", out).err
    assert ids(out) == ["array", "stack", "video:v4", "video:v5"]
    for options in (["--top", "auto"], []):
        run("concepts", data, "--out", out, *options)
        assert ids(out) == [*TERMS, "video:v5"]


@pytest.mark.parametrize("top", ["0", "many"])
def test_a_top_that_is_no_count_is_refused(cli, data, top):
    outcome = cli("concepts", data, "--top", top)
    assert outcome.status == 2 and "--top" in outcome.err


def test_a_resource_that_is_not_offered_gives_no_concept(run, data):
    (data / "videos.csv").write_text("video_id,offered\nv1,\nv2,true\nv4,false\nv5,false\n")
    said = run("concepts", data).err

    assert "terms in 3 resources" in said and "3 of 3 resources" in said
    assert set(table(data, "video_concepts")["video_id"]) == {"v1", "v2", "v3"}
    assert ids(data) == TERMS
