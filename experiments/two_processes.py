"""Validation quality of a training in two processes against one, over several seeds.

python -m experiments.two_processes DATA [--tracer] [--seeds 4] [--processes 1 2]
"""

import argparse
import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

import ackrec

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]


def train_each_seed(data: Path, is_tracer: bool, seeds: int) -> None:
    """A recommender's score is full-ranking NDCG, and a tracer's is minus its log loss."""
    dataset = ackrec.load(data)
    for seed in range(seeds):
        if is_tracer:
            curve = ackrec.train_tracer(dataset, settings={"refit": False}, seed=seed).curve
        else:
            curve = ackrec.train(dataset, seed=seed).model.curve
        if os.environ["RANK"] == "0":
            best = curve.best_epoch
            print(os.environ["WORLD_SIZE"], seed, curve.scores[best - 1], best, sep=",")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tracer", action="store_true")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()
    if "RANK" in os.environ:
        train_each_seed(args.data, args.tracer, args.seeds)
        return
    printed = "processes,seed,score,best_epoch\n"
    for count in args.processes:
        command = [*TORCHRUN, f"--nproc-per-node={count}", "-m", __spec__.name, *sys.argv[1:]]
        printed += subprocess.check_output(command, text=True)
    runs = pd.read_csv(io.StringIO(printed))
    print(runs.pivot(index="seed", columns="processes").round(4))
    print(runs.groupby("processes")["score"].agg(["mean", "std"]).round(4))


if __name__ == "__main__":
    main()
