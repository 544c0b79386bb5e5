"""Time the solver beside scikit-fuzzy, and the whole command, on OULAD and on a million rows.

python -m experiments.groups_speed DATA/indicators.csv
"""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from skfuzzy import cmeans

from ackrec.clustering.cmeans import Students, solve

GROUPS = 4


def race(table: pd.DataFrame, rounds: int, repeats: int, fuzzifier: float) -> None:
    """The same start and rounds. Our time includes the layout and the final memberships."""
    values = table.drop(columns="user_id")
    values = values.fillna(values.median())
    points = ((values - values.mean()) / values.std()).to_numpy()
    start = np.random.default_rng(0).normal(size=(1, GROUPS, points.shape[1]))
    first, results = Students(points).memberships(start[0], fuzzifier).T, {}

    def ours() -> None:
        students = Students(points)
        [centres] = solve(students, start, fuzzifier, 0, rounds)[1]
        results["ours"] = np.r_[centres.ravel(), students.memberships(centres, fuzzifier).T.ravel()]

    def theirs() -> None:
        centres, memberships, *_ = cmeans(points.T, GROUPS, fuzzifier, 0, rounds, init=first)
        results["theirs"] = np.r_[centres.ravel(), memberships.ravel()]

    own, peer = (min(timeit.repeat(run, number=1, repeat=repeats)) for run in (ours, theirs))
    print(
        f"{len(points):,} rows, m = {fuzzifier}, {rounds} rounds: ackrec {own:.4f} s, "
        f"scikit-fuzzy {peer:.4f} s, {peer / own:.1f}×; "
        f"largest difference {np.abs(results['ours'] - results['theirs']).max():.0e}"
    )


def whole_command(table: pd.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "indicators.csv"
        table.to_csv(source, index=False)
        command = [sys.executable, "-m", "ackrec", "cluster", source, "--out", f"{folder}/out"]
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        seconds = time.perf_counter() - began
    if process.returncode:
        sys.exit(f"ackrec cluster exited with {process.returncode}")
    print(f"{len(table):,} rows, the whole command: {seconds:.1f} s, {peak / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indicators", help="indicators.csv from `ackrec import oulad`")
    everyone = pd.read_csv(parser.parse_args().indicators)
    # Real students drawn again with noise, so that the million are as hard to group as they are.
    random = np.random.default_rng(0)
    million = everyone.sample(1_000_000, replace=True, random_state=random, ignore_index=True)
    million = (million * random.normal(1, 0.05, million.shape)).round(2)
    million["user_id"] = random.permutation(len(million))
    examined = everyone.dropna(subset="mean_exam_score")
    for table, rounds, repeats in ((examined, 100, 5), (everyone, 100, 3), (million, 20, 2)):
        for fuzzifier in (2.0, 1.5):
            race(table, rounds, repeats, fuzzifier)
        whole_command(table)


if __name__ == "__main__":
    main()
