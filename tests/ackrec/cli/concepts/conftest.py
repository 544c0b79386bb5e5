"""Simple rules stand in for the rankers, so that the right tables can be written down."""

import pandas as pd
import pytest

from data_pipeline.concepts import analysis
from tests.ackrec.cli.concepts.folders import (
    TERMS,
    TEXTS,
)


@pytest.fixture
def terms(monkeypatch):
    """The terms that are found. Each mention is a tag, and each concept needs the one before."""
    found = pd.DataFrame({"concept_id": TERMS, "name": TERMS, "aliases": "", "score": 0.5})

    def tags(corpus, concepts, mentions):
        return mentions[["document", "concept"]].drop_duplicates().assign(weight=1.0)

    def edges(dataset, corpus, concepts, mentions, tags):
        ids = [one for one in TERMS[:4] if one in set(concepts["concept_id"])]
        pairs = {"prerequisite_id": ids[:-1], "concept_id": ids[1:]}
        return pd.DataFrame(pairs, dtype="str").assign(confidence=0.9, evidence="Said first.")

    monkeypatch.setattr(analysis, "find_terms", lambda corpus, top: found[:top])
    monkeypatch.setattr(analysis, "tag_videos", tags)
    monkeypatch.setattr(analysis, "infer_prerequisites", edges)
    return found


@pytest.fixture
def data(tmp_path, terms):
    folder, videos = tmp_path / "data", [*TEXTS, "v5"]
    folder.mkdir()
    for name, columns in {
        "transcripts": {"video_id": list(TEXTS), "text": list(TEXTS.values())},
        "videos": {"video_id": videos, "name": [f"Part {one}" for one in "ABCDE"]},
        "course_videos": {"course_id": "k", "video_id": videos, "position": range(5)},
    }.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture
def run(cli):
    def call(*arguments):
        outcome = cli(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome

    return call
