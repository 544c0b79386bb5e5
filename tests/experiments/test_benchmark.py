"""The benchmark's bookkeeping. Nothing here is timed."""

import re
from importlib.util import find_spec
from pathlib import Path

from experiments.benchmark import processes
from experiments.benchmark.features import FEATURES
from experiments.benchmark.platforms import Platform
from experiments.benchmark.processes import Limits
from experiments.benchmark.races import RACES
from experiments.benchmark.results import DONE, FAILED, NOT_TRIED, Cell, Result, Results
from experiments.benchmark.running import Bench
from experiments.benchmark.tables import tables, write_page
from experiments.result_commands import PAGES, TIMED

ROOT = Path(__file__).parents[2]


def test_a_rerun_reads_each_cells_latest_result(tmp_path):
    cell, latest = Cell("2000", "bpr", "a, b"), Result(DONE, 1.5, 0.25, {"quality": "recall 0.5"})
    results = Results(tmp_path / "results.csv")
    results.record(cell, Result(FAILED))
    results.record(cell, latest)

    assert Results(tmp_path / "results.csv") == {cell: latest}


def test_the_page_gets_growth_and_ratios_and_keeps_its_other_tables(tmp_path):
    results, page = Results(tmp_path / "results.csv"), tmp_path / "page.md"
    results.record(Cell("20000", "train", "command"), Result(DONE, 26, 3))
    results.record(Cell("2000", "train", "command"), Result(DONE, 2, 1))
    for way, seconds in {"`bpr`": 2, "implicit BPR": 8, "implicit ALS": 6}.items():
        results.record(Cell("2000", "bpr", way), Result(DONE, seconds, 1))
    kept = "<!-- benchmark: http -->\n\n| kept |\n"
    page.write_text(f"<!-- benchmark: growth -->\n\n| old |\n\n{kept}\n<!-- benchmark: peers -->\n")

    write_page(page, tables(results))

    text = page.read_text("utf-8")
    assert "| `train` | **13.0×** / 3.0× |" in text
    assert "| `bpr` | 2.0 s (**3.0×**), 1.0 GB |" in text
    assert kept in text and "old" not in text


def test_a_process_that_outgrows_its_limit_is_stopped(tmp_path):
    result = processes.call(tmp_path, "raw_logs:write openedx 20000", Limits(gigabytes=0.001))

    assert result.status == "over 0.001 GB"
    assert not (tmp_path / "openedx").exists()


def test_a_contender_that_was_slow_on_a_tenth_is_not_tried(tmp_path):
    results = Results(tmp_path / "results.csv")
    results.record(Cell("2000", "ease", "RecTools"), Result(DONE, 7, 1))
    bench = Bench(tmp_path, Platform.sample(20_000), results, Limits(60), None)

    assert bench.run(Cell("20000", "ease", "RecTools")).status == NOT_TRIED


def test_features_and_races_have_names_of_their_own():
    assert not FEATURES.keys() & RACES.keys()


def test_every_experiment_that_is_cited_exists():
    pages = [path.read_text("utf-8") for path in (ROOT / "docs").rglob("*.md")]
    cited = set(re.findall(r"\bexperiments\.\w+", " ".join([*pages, str(PAGES | TIMED)])))

    assert cited
    assert [name for name in cited if find_spec(name) is None] == []
