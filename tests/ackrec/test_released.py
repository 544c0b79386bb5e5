"""Files that a release wrote keep giving what they gave. They are never written again."""

from pathlib import Path

import pandas as pd
import pytest

import ackrec

FILES = sorted(Path(__file__).with_name("released").glob("*.ackrec"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_gives_the_same_results(path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    if "mastery" in expected:
        found = ackrec.Tracer.load(path).mastery(list(expected["user_id"].unique()))
    else:
        found = ackrec.Recommender.load(path).recommend(top=2)

    # The tolerance allows for other processors and library versions.
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False, atol=5e-3)
