"""How often the paired test calls a model different from itself, which it should seldom do.

    python -m experiments.seed_noise DATA [--model ackrec-paper] [--runs 30] [--set KEY=VALUE]...

The model is trained once for each of the runs. Each of 100 comparisons draws its two sides' seeds
from those, with none on both sides.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import ackrec
from ackrec.cli.options import given_settings
from ackrec.metrics.ranks import CANDIDATES, METRICS, metric_values
from ackrec.metrics.significance import ALPHA, Results, all_pairs

COMPARISONS = 100
FULL_NDCG = CANDIDATES.index("full") * len(METRICS) + METRICS.index("NDCG@10")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="ackrec-paper")
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--set", action="append")
    args = parser.parse_args()

    settings = given_settings(None, args.set)
    study = ackrec.evaluate(args.data, args.model, "last", settings=settings, seeds=args.runs)
    runs = [run for _, run in study.ranks.groupby("seed")]
    learner = pd.factorize(runs[0]["user_id"])[0]
    values = np.stack(
        [np.hstack([metric_values(run, among) for among in CANDIDATES]) for run in runs]
    )
    rng, parts = np.random.default_rng(0), []
    for seeds in (1, 2, 3, 5):
        for _ in range(COMPARISONS):
            drawn = values[rng.choice(len(values), (2, seeds), replace=False)]
            sides = [Results(side.mean(axis=0), side.mean(axis=1), True) for side in drawn]
            tests = all_pairs(dict(zip("ab", sides, strict=True)), learner)
            parts.append(tests.assign(seeds=seeds, low_p=tests["p_adjusted"] < ALPHA))
    tests = pd.concat(parts)
    for name, rows in {"full NDCG@10": tests[tests["measure"] == FULL_NDCG], "all": tests}.items():
        print(name, rows.groupby("seeds")[["low_p", "different"]].mean().round(3), sep="\n")


if __name__ == "__main__":
    main()
