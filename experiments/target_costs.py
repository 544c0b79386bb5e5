"""What each of the default model's rankers adds to the time and memory of one training.

python -m experiments.target_costs (DATA | --learners N)
"""

import argparse
import resource
import time
from collections.abc import Callable
from pathlib import Path

import ackrec
from ackrec.recommending.models.default.video_rankers import VideoRanker
from experiments.benchmark.platforms import LEARNERS_PER_CONCEPT, WARM_UP_LEARNERS


def show(stage: str, started: float) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    seconds = time.process_time() - started
    print(f"{stage}: {seconds:.1f} s of CPU so far, peak {peak:.2f} GiB", flush=True)


def reporting(fit: Callable, started: float) -> Callable:
    def fit_and_show(ranker: VideoRanker, fit_context: object) -> None:
        show(f"before {ranker.label}", started)
        fit(ranker, fit_context)

    return fit_and_show


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--learners", type=int, default=2_000)
    given = parser.parse_args()

    # Compiles and imports, which are no part of the cost.
    ackrec.train(ackrec.sample(WARM_UP_LEARNERS), settings={"epochs": 1})
    concepts = given.learners // LEARNERS_PER_CONCEPT
    data = ackrec.load(given.data or ackrec.sample(given.learners, concepts))
    started = time.process_time()
    VideoRanker.fit = reporting(VideoRanker.fit, started)
    show(repr(ackrec.train(data)), started)


if __name__ == "__main__":
    main()
