"""How often `impact` finds a planted effect, and how often it claims one that is not there.

    python -m experiments.impact_simulation [--runs 200]

Each run fills a new store as a server would. A learner's number of resources is Poisson with a
log-normal rate, so that a few do most of the studying, and two fifths never come back.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ackrec
from ackrec.live.records import Event, Exposure, ListItem, StoredLearner
from ackrec.live.store import Store

START, HOUR = 1_700_000_000_000_000, 3_600_000_000
STAYING, SPREAD, MEDIAN_RATE = 0.6, 1.0, 4
MEAN_ACTIVITY = STAYING * MEDIAN_RATE * np.exp(SPREAD**2 / 2)
# Learners, the holdout's share, and the factor by which the lists multiply activity.
CASES = [(100, 0.2, 1.0), (1_000, 0.1, 1.0), (1_000, 0.5, 1.0), (2_000, 0.5, 1.3)]


def simulate(path: Path, learners: int, share: float, effect: float, seed: int) -> None:
    """Write a store in which the lists multiply each learner's activity by `effect`."""
    rng = np.random.default_rng(seed)
    held_out = rng.random(learners) < share
    rate = rng.lognormal(np.log(MEDIAN_RATE), SPREAD, learners) * (rng.random(learners) < STAYING)
    counts = rng.poisson(rate * np.where(held_out, 1, effect))
    exposures, events = [], []
    for number, (is_held, count) in enumerate(zip(held_out.tolist(), counts, strict=True)):
        user_id, start = f"u{number}", START + number * HOUR // 10
        learner = StoredLearner(user_id, [user_id], held_out=is_held, new_share=share)
        exposures.append(Exposure(learner, [ListItem("c", "continue", 1, "v0", None)], start))
        for step in range(count):
            time = start + (step + 1) * 7 * HOUR
            if step % 3 == 2:
                events.append(Event("answer", user_id, f"q{step}", time, int(rng.random() < 0.7)))
            else:
                events.append(Event("view", user_id, f"v{step}", time, course_id="c"))
    with Store.open(path) as store:
        store.record_shown(exposures)
        store.add_events([events])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    runs, rows = parser.parse_args().runs, []
    for learners, share, effect in CASES:
        truth = (effect - 1) * MEAN_ACTIVITY
        for seed in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                simulate(Path(folder, "store.db"), learners, share, effect, seed)
                result = ackrec.impact(Path(folder, "store.db"))
            main_outcome = result.metrics.iloc[0]
            claimed = result.verdict in ("better", "worse")
            covered = main_outcome["low"] <= truth <= main_outcome["high"]
            rows.append((learners, share, effect, claimed, covered))
    table = pd.DataFrame(rows, columns=["learners", "share", "effect", "claimed", "covered"])
    print(table.groupby(["learners", "share", "effect"]).mean().to_string())


if __name__ == "__main__":
    main()
