"""Time and peak memory of each feature, on sample platforms a factor of ten apart.

    python -m experiments.benchmark SCRATCH [--learners N]... [--only FEATURE]... [--python]

Each feature runs as a command in a new process, start-up included. With --python it then runs as a
Python call in this process. Later features read what earlier ones left in SCRATCH.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import ackrec

LEARNERS_PER_CONCEPT = 8


def model():
    return ackrec.Recommender.load("model.ackrec")


def tracer():
    return ackrec.Tracer.load("tracer.ackrec")


# Each feature's command and its Python call, both run in the platform's folder.
FEATURES = {
    "inspect": ("inspect data", lambda: ackrec.inspect("data")),
    "train": ("train data --out model.ackrec", lambda: ackrec.train("data")),
    "recommend-one": ("recommend model.ackrec --user newcomer", lambda: model().recommend("new")),
    "recommend-all": ("recommend model.ackrec --out lists.csv", lambda: model().recommend()),
    "evaluate": (
        "evaluate data --out results --model ackrec --model markov --model syllabus",
        lambda: ackrec.evaluate("data", ["ackrec", "markov", "syllabus"]),
    ),
    "train-paper": (
        "train data --out paper.ackrec --model ackrec-paper",
        lambda: ackrec.train("data", "ackrec-paper"),
    ),
    "kt-train": ("kt train data --out tracer.ackrec", lambda: ackrec.train_tracer("data")),
    "kt-predict": ("kt predict tracer.ackrec data --out kt.csv", lambda: tracer().predict("data")),
    "plan-all": ("plan model.ackrec --out plans.csv", lambda: ackrec.plan(model())),
    "cluster": ("cluster data --out groups", lambda: ackrec.cluster("data")),
}


def command(line: str) -> tuple[float, float]:
    """Seconds and peak gigabytes."""
    started = time.perf_counter()
    with Path("log.txt").open("a") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "ackrec", *line.split()], stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`ackrec {line}` failed. See {Path('log.txt').resolve()}.")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--learners", type=int, action="append")
    parser.add_argument("--only", choices=FEATURES, action="append")
    parser.add_argument("--python", action="store_true")
    given = parser.parse_args()

    scratch, features = given.scratch.resolve(), given.only or FEATURES
    folders = {n: scratch / str(n) for n in given.learners or (2_000, 20_000, 200_000)}
    for learners, folder in folders.items():
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        if not Path("data").exists():
            size = f"--learners {learners} --concepts {learners // LEARNERS_PER_CONCEPT}"
            command(f"sample data {size}")
        for feature in features:
            seconds, gigabytes = command(FEATURES[feature][0])
            print(f"{learners:,} {feature}: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)
    # Afterwards, since a child's peak memory counts its parent's.
    for learners, folder in folders.items() if given.python else ():
        os.chdir(folder)
        for feature in features:
            started = time.perf_counter()
            FEATURES[feature][1]()
            seconds = time.perf_counter() - started
            print(f"{learners:,} {feature} in Python: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
