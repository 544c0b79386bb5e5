"""Files that a release wrote keep giving what they gave. They are never written again."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import ackrec
from ackrec.recommending.models import MODELS
from ackrec.tracing.models import TRACERS
from data_pipeline.graph.targets import TARGETS

RELEASED = Path(__file__).with_name("released")
FILES = sorted(RELEASED.glob("*.ackrec"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_gives_the_same_results(path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    if "mastery" in expected:
        found = ackrec.Tracer.load(path).mastery(list(expected["user_id"].unique()))
        found["mastery"] = found["predicted"]  # the model's own figure
    elif "probability" in expected:
        found = ackrec.Tracer.load(path).predict(RELEASED / "new-questions")
    elif "by" in expected:
        recommend = ackrec.Recommender.load(path).recommend
        lists = [recommend(top=2, **vars(target)).assign(**vars(target)) for target in TARGETS]
        found = pd.concat(lists, ignore_index=True)
    else:
        found = ackrec.Recommender.load(path).recommend(top=2)
        # The lists are promised, and not their wording.
        expected = expected.drop(columns="reason", errors="ignore")

    # The tolerance allows for other processors and library versions. Small tracers give
    # masteries that lie close together, so theirs is tighter.
    tolerance = 5e-3 if "rank" in expected else 1e-4
    pd.testing.assert_frame_equal(
        found[list(expected)], expected, check_dtype=False, atol=tolerance
    )


def test_every_kind_of_model_has_a_released_file():
    stored = set()
    for path in FILES:
        with zipfile.ZipFile(path) as archive:
            stored.add(json.loads(archive.read("ackrec.json"))["details"]["model"])

    assert stored == {*MODELS, *TRACERS}


def test_released_groups_place_students_as_they_did():
    groups = ackrec.Groups.load(RELEASED / "format-1-groups")
    found = groups.place(RELEASED / "format-1-groups-students.csv")

    expected = pd.read_csv(RELEASED / "format-1-groups.csv")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-5)
