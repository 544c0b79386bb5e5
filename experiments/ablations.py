"""The ACKRec paper's studies on one data folder, each with its report.

    python -m experiments.ablations DATA [--over STUDY]... [--learners N] [--out results/ablations]

Runs are kept under the output folder, so the script resumes, and the default setting, which is in
every study, is trained once.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import pandas as pd

import ackrec

STUDIES = ("user-paths", "concept-paths", "variants", "factors", "dim", "layers")


def with_some_learners(dataset: ackrec.Dataset, count: int) -> ackrec.Dataset:
    """The data with only a seeded sample of the learners."""
    drawn = np.random.default_rng(0).choice(dataset.ids["learner"], count, replace=False)
    return ackrec.load(
        {
            name: rows[rows["user_id"].isin(drawn)] if "user_id" in rows else rows
            for name, rows in dataset.tables.items()
        }
    )


def summarise(study) -> pd.DataFrame:
    """Two metrics for each setting, and the corrected p of its gap to the best."""
    metrics = study.metrics.set_index(["candidates", "metric", "setting"]).sort_index()
    tests = study.tests.query("candidates == 'full' and metric == 'NDCG@10'").set_index("setting")
    table = {
        "sampled HR@10": metrics.loc[("sampled", "HR@10"), "value"],
        "full NDCG@10": metrics.loc[("full", "NDCG@10"), "value"],
        "p against the best": tests["p_adjusted"],
        "status": metrics.loc[("full", "NDCG@10"), "status"],
    }
    return pd.DataFrame(table).loc[list(study.settings)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--over", action="append", choices=STUDIES)
    parser.add_argument("--model", default="ackrec-paper")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--learners", type=int, help="use only this many, drawn at random")
    parser.add_argument("--trust-undated", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("results/ablations"))
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ackrec").setLevel(logging.INFO)

    out = args.out / args.data.resolve().name / args.model
    data = ackrec.load(args.data)
    if args.learners:
        data = with_some_learners(data, args.learners)
    for over in args.over or STUDIES:
        started, cpu = time.perf_counter(), time.process_time()
        study = ackrec.ablate(
            data,
            over,
            args.model,
            split="last",
            trust_undated=args.trust_undated,
            seeds=args.seeds,
            checkpoints=out / "runs",
        )
        ackrec.write_ablation(study, out / (f"{over}-undated" if args.trust_undated else over))
        print(
            f"\n{over}: {time.perf_counter() - started:.0f} s, "
            f"{time.process_time() - cpu:.0f} s of CPU, "
            f"peak memory {study.costs['peak_bytes'].max() / 1e9:.2f} GB"
        )
        print(summarise(study).round(3).to_string(na_rep=""), flush=True)
        if len(study.paths):
            print(study.paths.round(3).to_string(index=False, na_rep=""), flush=True)


if __name__ == "__main__":
    main()
