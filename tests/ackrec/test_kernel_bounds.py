"""Compiled code does not check its indices, so every kernel is run once with numba's checks on.

The test runs this file as a program, since numba reads its settings when it is imported.
"""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from numba.core.dispatcher import Dispatcher

import ackrec

ROOT = Path(ackrec.__file__).parents[1]


def test_no_kernel_reads_or_writes_out_of_bounds(tmp_path):
    settings = {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_DIR": str(tmp_path),  # code cached elsewhere has no checks
        "NUMBA_OPT": "0",  # compiles sooner
        "PYTHONPATH": str(ROOT),
    }
    done = subprocess.run(
        [sys.executable, "-P", __file__], env=os.environ | settings, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert "The checks are on." in done.stdout


def awkward_platform():
    """A sample, with a learner who has met everything and, last of each kind, an unlinked node."""
    tables = ackrec.sample(learners=60, concepts=30)
    videos, when = tables["videos"]["video_id"].tolist(), tables["views"]["timestamp"].max()
    question = tables["questions"]["question_id"].iloc[-1]
    added = {
        "views": {
            "user_id": ["all"] * len(videos) + ["one", "blank"],
            "video_id": [*videos, videos[-1], "zz"],
            "timestamp": when,
        },
        "enrollments": {"user_id": ["zz", "one"], "course_id": "zz", "timestamp": when},
        "answers": {"user_id": ["one"], "question_id": question, "correct": 1, "timestamp": when},
        "courses": {"course_id": ["zz"], "name": "Empty"},
        "videos": {"video_id": ["zz"], "name": "Blank"},
        "concepts": {"concept_id": ["zz"], "name": "Untaught"},
    }
    for name, columns in added.items():
        tables[name] = pd.concat([tables[name][list(columns)], pd.DataFrame(columns)])
    # Prerequisites that go round in a circle.
    needs = tables["prerequisites"]
    reverse = needs.tail(1).set_axis(needs.columns[::-1], axis=1)
    return tables | {"prerequisites": pd.concat([needs, reverse])}


def run_everything():
    tables, brief = awkward_platform(), {"epochs": 1}
    strangers = ["stranger", "zz", "blank", "all", "one"]  # the first two have no history

    recommender = ackrec.train(tables, settings=brief | {"candidates": 5})
    bare = ackrec.train({"clicks": tables["clicks"]}, settings=brief)  # no course and no video
    for model in (recommender, bare):
        model.explain(top=100)
        model.recommend(strangers, top=1)
        ackrec.plan(model, strangers)
    recommender.recommend(own_courses=True)
    recommender.recommend(other_courses=True)
    recommender.recommend(by="video")
    recommender.recommend(courses=["zz"])
    ackrec.evaluate(tables, ["popularity"])

    ackrec.evaluate_tracers(tables, ["bkt"])
    for name, settings in (("bkt", {}), ("ackrec-kt", brief)):
        tracer = ackrec.train_tracer(tables, name, settings)
        tracer.predict(tables)
        tracer.mastery()
        tracer.mastery(strangers)
        tracer.mastery_over_time("one")
    ackrec.plan(recommender, tracer=tracer, top=100)
    ackrec.plan(recommender, strangers, tracer, goal=tables["prerequisites"]["concept_id"].iloc[-1])
    ackrec.cluster(tables, clusters=2, tracer=tracer)


def kernels_not_run():
    """The project's kernels that were never compiled. An inlined one is part of its callers."""
    files = [file for name in ("ackrec", "data_pipeline") for file in (ROOT / name).rglob("*.py")]
    for file in files:
        if "njit" not in file.read_text(encoding="utf-8"):
            continue
        module = importlib.import_module(".".join(file.relative_to(ROOT).with_suffix("").parts))
        for name, value in vars(module).items():
            is_kernel = isinstance(value, Dispatcher)
            if is_kernel and not value.signatures and value.targetoptions.get("inline") != "always":
                yield f"{module.__name__}.{name}"


if __name__ == "__main__":
    with pytest.raises(IndexError):
        numba.njit(lambda values: values[1])(np.zeros(2)[:1])
    print("The checks are on.")
    run_everything()
    missed = list(kernels_not_run())
    assert not missed, f"Add calls to run_everything that reach {missed}."
