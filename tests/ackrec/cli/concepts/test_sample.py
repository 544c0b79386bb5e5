"""The real rankers, on the sample platform."""

import ackrec
from tests.ackrec.cli.concepts.folders import (
    contents,
)


def test_a_second_run_on_text_and_answers_writes_the_same_tables(run, tmp_path):
    data = tmp_path / "data"
    run("sample", data, "--learners", 60, "--concepts", 30, "--untagged")
    run("concepts", data)
    first = contents(data)
    run("concepts", data)

    assert all(path.read_bytes() == first[path] for path in data.glob("[a-z]*"))


def test_the_samples_topics_are_found_in_its_text_and_recommended():
    tables = ackrec.sample(learners=30, untagged=True)
    found = ackrec.find_concepts(tables)
    model = ackrec.train(tables | found, "markov")

    topics = set(ackrec.sample(learners=1)["concepts"]["name"].str.lower())
    assert len(topics & set(found["concepts"]["name"].str.lower())) > len(topics) / 2
    assert set(model.recommend("u01")["concept_id"]) <= set(found["concepts"]["concept_id"])
    assert "transcripts" not in model.dataset.tables
    assert "transcripts" not in ackrec.split(tables).train


def test_training_does_not_read_the_transcripts(run, tmp_path):
    data = tmp_path / "data"
    run("sample", data, "--learners", 20, "--concepts", 20)
    (data / "transcripts.csv").write_text("not a table of transcripts")

    run("train", data, "--model", "popularity", "--out", tmp_path / "model")
    run("split", data, "--out", tmp_path / "split")
    assert not (tmp_path / "split/train/transcripts.csv").exists()
