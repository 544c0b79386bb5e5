"""Compare the clustering methods over seeds on OULAD's students.

python -m experiments.groups_methods DATA/indicators.csv [--seeds 10] [--clusters N] [--paper]
"""

import argparse
import logging

import pandas as pd

import ackrec

C_MEANS = ["attention-fcm", "fcm++", "fcm", "pso-fcm"]


def compare(students: pd.DataFrame, options: argparse.Namespace) -> None:
    settings = {"starts": 1, "scaling": "min-max"} if options.paper else {}
    clusters = options.clusters or len(ackrec.cluster(students, settings=settings).centres)
    runs = pd.concat(
        ackrec.cluster(
            students, clusters, options.methods, settings=settings, seed=seed
        ).metrics.assign(seed=seed)
        for seed in range(options.seeds)
    )
    summary = runs.groupby(["method", "metric"], sort=False)["value"].agg(["mean", "std"])
    cells = summary.apply(lambda row: f"{row['mean']:.5g} ± {row['std']:.2g}", axis=1)
    costs = runs[runs["metric"] == "J"].pivot(index="seed", columns="method", values="value")
    best = costs[costs.columns.intersection(C_MEANS)].min(axis=None)
    table = cells.unstack(sort=False)
    table["worst J over the best"] = (costs.max() / best - 1).map("{:.4%}".format)
    print(f"\n{len(students):,} students, {clusters} groups\n{table.to_string()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indicators", help="indicators.csv from `ackrec import oulad`")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--clusters", type=int, help="otherwise chosen by the silhouette")
    parser.add_argument("--methods", nargs="+", default=["all"])
    parser.add_argument("--paper", action="store_true", help="one start, and min-max scaling")
    options = parser.parse_args()
    logging.getLogger("ackrec").setLevel(logging.ERROR)
    everyone = pd.read_csv(options.indicators, dtype={"user_id": str})
    for students in (everyone.dropna(subset="mean_exam_score"), everyone):
        compare(students, options)


if __name__ == "__main__":
    main()
