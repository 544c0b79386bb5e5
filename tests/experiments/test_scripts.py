"""The experiments reach into the package's internals, so a rename there can break them."""

import re
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import ackrec
from data_pipeline.tables.writing import write_tables
from experiments import baseline_search

ROOT = Path(__file__).parents[2]
MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in (ROOT / "experiments").rglob("*.py")
    if path.stem != "__init__"
)


@pytest.mark.parametrize("module", MODULES)
def test_every_module_imports(module):
    try:
        import_module(module)
    except ModuleNotFoundError as error:
        is_ours = error.name.partition(".")[0] in ("ackrec", "data_pipeline", "experiments")
        if is_ours or ".peers." not in module:
            raise
        pytest.skip(f"The peer {error.name} is not installed.")


@pytest.mark.parametrize("shared", ["exchange", "races"])
def test_the_names_that_races_take_from_a_shared_module_exist(shared):
    """Found in the text, since a peer's side of a race cannot be imported without the peer."""
    code = "".join(path.read_text("utf-8") for path in ROOT.glob("experiments/benchmark/*/*.py"))
    used = set(re.findall(rf"\b{shared}\.(\w+)", code))

    assert used
    assert used - set(dir(import_module(f"experiments.benchmark.{shared}"))) == set()


def test_the_baseline_search_finds_what_tune_finds(tmp_path, monkeypatch, caplog):
    pytest.importorskip("optuna")
    caplog.set_level("INFO", "ackrec")  # restores the level that the script sets
    data, out = tmp_path / "data", tmp_path / "best.toml"
    write_tables(ackrec.sample(learners=60, concepts=40), data)
    monkeypatch.setattr(sys, "argv", ["search", str(data), "--out", str(out), "--model", "ease"])

    baseline_search.main()

    assert tomllib.loads(out.read_text()) == ackrec.tune(data, "ease", split="last").settings
