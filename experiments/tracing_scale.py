"""Time and memory of the default tracer on simulated answers, and on ever longer histories.

python -m experiments.tracing_scale [--answers N] [--epochs N]
"""

import argparse
import resource
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import ackrec
from data_pipeline.writing import write_tables

QUESTIONS, CONCEPTS, MEAN_LENGTH = 10_000, 200, 100


def simulate(lengths: np.ndarray, seed: int) -> pd.DataFrame:
    """Rasch learners who work through the questions from a random place, and retry some."""
    difficulty, rng = np.random.default_rng(0).normal(size=QUESTIONS), np.random.default_rng(seed)
    learner = np.repeat(np.arange(len(lengths)), lengths)
    start = rng.integers(QUESTIONS, size=len(lengths))[learner]
    question = (start + np.cumsum(rng.integers(5, size=len(learner)))) % QUESTIONS
    logit = rng.normal(0.5, size=len(lengths))[learner] - difficulty[question]
    seconds = np.cumsum(rng.integers(1, 5, size=len(learner)))
    return pd.DataFrame(
        {
            "user_id": learner,
            "question_id": question,
            "correct": (rng.logistic(size=len(logit)) < logit).astype(np.int8),
            "timestamp": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"),
        }
    )


def timed(label: str, work: Callable[[], object], repeats: int = 1) -> object:
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(repeats):
        result = work()
    wall, cpu = (time.perf_counter() - wall) / repeats, (time.process_time() - cpu) / repeats
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{label}: {wall:.4g} s, {cpu:.4g} s of CPU, peak so far {peak:.2f} GB", flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=10_000_000)
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    lengths = np.random.default_rng(0).geometric(1 / MEAN_LENGTH, arguments.answers // MEAN_LENGTH)
    links = pd.DataFrame({"question_id": range(QUESTIONS)})
    links["concept_id"] = links["question_id"] * CONCEPTS // QUESTIONS
    settings = {"epochs": arguments.epochs} if arguments.epochs else {}
    with tempfile.TemporaryDirectory() as name:
        data, file = Path(name, "data"), Path(name, "tracer")
        write_tables({"answers": simulate(lengths, 1), "question_concepts": links}, data)
        label = f"train on {lengths.sum():,} answers from CSV, and save"
        timed(label, lambda: ackrec.train_tracer(data, settings=settings).save(file))
        tracer = timed("load", lambda: ackrec.Tracer.load(file))
    print(f"{len(tracer.curve.losses)} epochs")
    timed("first mastery", lambda: tracer.mastery("0"))
    timed(f"mastery of {CONCEPTS} concepts, one learner", lambda: tracer.mastery("1"), 50)
    timed("the same, 2,000 learners", lambda: tracer.mastery(range(2000)))
    for length in (10_000, 100_000, 1_000_000):
        history = ackrec.load({"answers": simulate(np.array([length]), 2)})
        tracemalloc.start()
        timed(f"predict one history of {length:,}", lambda h=history: tracer.predict(h))
        print(f"  arrays peaked at {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


if __name__ == "__main__":
    main()
