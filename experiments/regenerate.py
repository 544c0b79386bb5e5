"""Measure every figure in the docs again, and list those that the docs give otherwise.

    python -m experiments.regenerate FOLDER [--page NAME]... [--jobs 2] [--peers PYTHON]

FOLDER holds the public sets that docs/results/README.md names. Each command that succeeds leaves
a log, and a later run does only those that have none. The comparisons with other libraries need
the interpreter that docs/results/speed.md sets up, and those of concepts need yake and keybert.
"""

import argparse
import hashlib
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from filelock import FileLock

from experiments.result_commands import INPUTS, PAGES, TIMED

RESULTS = Path(__file__).parents[1] / "docs" / "results"
# The number of threads can move a result, as a seed does.
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
_DECIMAL = re.compile(r"\d+\.\d+")


def log_path(out: Path, line: str) -> Path:
    name = re.sub(r"\W+", "-", line)[:60]
    return out / "logs" / f"{name}-{hashlib.sha256(line.encode()).hexdigest()[:8]}.log"


def run(line: str, out: Path, places: dict[str, str], environment: dict[str, str]) -> bool:
    """Run a command unless it has a log, and say whether it has one now."""
    log = log_path(out, line)
    with FileLock(log.with_suffix(".lock")):
        if log.exists():
            return True
        command, started = line.format(**places), time.perf_counter()
        with (unfinished := log.with_suffix(".unfinished")).open("w") as output:
            print(f"$ python -m {command}", file=output, flush=True)
            code = subprocess.call(
                [sys.executable, "-m", *shlex.split(command)],
                stdout=output,
                stderr=output,
                env=os.environ | environment,
            )
        if code == 0:
            unfinished.rename(log)
    outcome = f"failed, see {unfinished}" if code else f"{time.perf_counter() - started:.0f} s"
    print(f"python -m {command}: {outcome}", flush=True)
    return code == 0


def unmatched_rows(page: str, logs: Iterable[str]) -> list[str]:
    """The rows of a page's tables with a decimal figure that no log holds, even once rounded."""
    measured = {float(figure) for log in logs for figure in _DECIMAL.findall(log)}

    def is_measured(figure: str) -> bool:
        half_a_digit = 0.5001 * 10 ** -len(figure.partition(".")[2])
        return any(abs(float(figure) - value) <= half_a_digit for value in measured)

    rows = (line for line in page.splitlines() if line.startswith("|"))
    return [row for row in rows if not all(map(is_measured, _DECIMAL.findall(row)))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--page", choices=[*PAGES, *TIMED], action="append")
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--jobs", type=int, default=2, help="untimed commands to run at once")
    parser.add_argument("--peers", help="an interpreter with benchmark/requirements.txt")
    given = parser.parse_args()

    places = {"data": shlex.quote(str(given.data)), "out": shlex.quote(str(given.out))}
    places["peers"] = shlex.join(["--peers", given.peers]) if given.peers else ""
    (given.out / "logs").mkdir(parents=True, exist_ok=True)
    pages = given.page or [*PAGES, *TIMED]
    untimed = [line for page in pages for line in PAGES.get(page, [])]
    timed = [line for page in pages for line in TIMED.get(page, [])]
    inputs = [
        line for folder, line in INPUTS.items() if any(folder in use for use in untimed + timed)
    ]
    succeeded = []
    for lines, jobs, environment in (
        (inputs, 1, {}),
        (untimed, given.jobs, ONE_THREAD),
        (timed, 1, {}),
    ):
        with ThreadPoolExecutor(jobs) as pool:
            step = partial(run, out=given.out, places=places, environment=environment)
            succeeded += pool.map(step, lines)

    for page in (page for page in pages if page in PAGES):
        logs = [log_path(given.out, line) for line in PAGES[page]]
        texts = [log.read_text("utf-8") for log in logs if log.exists()]
        for row in unmatched_rows((RESULTS / f"{page}.md").read_text("utf-8"), texts):
            print(f"{page}.md has a figure that no log has: {row}")
    sys.exit(not all(succeeded))


if __name__ == "__main__":
    main()
