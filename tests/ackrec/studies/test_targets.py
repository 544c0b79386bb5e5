"""Evaluating lists of videos, and lists of other courses."""

import pandas as pd
import pytest

import ackrec
from ackrec.cli.main import run

KINDS = [("video", False), ("concept", True), ("video", True)]


@pytest.fixture(scope="module")
def tables():
    sample = ackrec.load(ackrec.sample(learners=60, concepts=40))
    names = ("views", "course_videos", "video_concepts", "videos")
    return {name: sample.tables[name].astype({"video_id": "str"}) for name in names}


class Popular:
    def __init__(self, by):
        self.column = f"{by}_id"

    def fit(self, tables):
        met = tables["views"].merge(tables["video_concepts"])
        catalogue = tables[self.column.replace("_id", "s")][self.column]
        learners = met.groupby(self.column)["user_id"].nunique()
        self.learners = learners.reindex(catalogue, fill_value=0)

    def score(self, user_id, history):
        return self.learners


@pytest.mark.parametrize(("by", "other_courses"), KINDS)
def test_a_positive_is_new_and_outside_the_learners_courses_if_asked(tables, by, other_courses):
    split = ackrec.split(tables, by=by, other_courses=other_courses)
    column, teaches = f"{by}_id", split.train["course_videos"].merge(split.train["video_concepts"])
    seen = split.train["views"].merge(teaches, on="video_id")
    own = seen[["user_id", "course_id"]].drop_duplicates().merge(teaches)
    for held_out in (split.positives, split.negatives):
        assert len(held_out)
        assert held_out.merge(seen, on=["user_id", column]).empty
        assert held_out.merge(own, on=["user_id", column]).empty == other_courses


@pytest.mark.parametrize(("by", "other_courses"), KINDS)
def test_an_object_and_a_score_file_rank_as_the_built_in_model_does(tables, by, other_courses):
    options = {"by": by, "other_courses": other_courses}
    split, model = ackrec.split(tables, **options), Popular(by)
    model.fit(split.train)
    scores = split.queries.merge(model.learners.rename("score").reset_index(), how="cross")
    study = ackrec.evaluate(tables, ["popularity", model], scores={"file": scores}, **options)
    ranks = study.ranks.pivot(index=["query_id", f"{by}_id"], columns="model", values="full_rank")
    assert ranks["file"].tolist() == ranks["Popular"].tolist() == ranks["popularity"].tolist()


def test_the_slice_holds_the_positives_that_leave_the_learners_courses(tables, tmp_path):
    study = ackrec.evaluate(tables, ["popularity", "markov"], split="replay")
    asked = ackrec.evaluate(tables, ["popularity", "markov"], split="replay", other_courses=True)
    assert asked.other_courses is None
    assert 0 < len(study.other_courses.ranks) < len(study.ranks)
    pd.testing.assert_frame_equal(study.other_courses.metrics, asked.metrics)
    ackrec.write_evaluation(study, tmp_path / "out")
    assert len(pd.read_csv(tmp_path / "out/other_courses.csv")) == len(asked.metrics)


def test_the_command_reports_videos(tables, tmp_path):
    for name, frame in tables.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    out = tmp_path / "out"
    options = ["--by", "video", "--other-courses"]
    assert run(["evaluate", str(tmp_path), "--out", str(out), "--model", "markov", *options]) == 0
    assert "video_id" in pd.read_csv(out / "ranks.csv")
    assert " ".join(options) in (out / "report.html").read_text()


def test_data_that_cannot_give_such_lists_is_refused(tables):
    with pytest.raises(ackrec.InputError, match="course_videos"):
        ackrec.evaluate({"views": tables["views"]}, "popularity", other_courses=True)
    clicks = tables["views"].rename(columns={"video_id": "concept_id"})
    with pytest.raises(ackrec.InputError, match="needs the table views"):
        ackrec.evaluate({"clicks": clicks}, "popularity", by="video")
