"""How often planted groups of unequal size are recovered, by default and by textbook c-means.

python -m experiments.groups_planted
"""

import logging

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

import ackrec

SHAPES = (  # the groups' sizes, and the number of indicators
    ((200, 200, 200), 4),
    ((20, 8, 6), 3),
    ((700, 150, 40), 6),
    ((450, 30), 3),
    ((800, 300, 100, 40, 20), 8),
    ((3000, 20), 4),
)
RUNS = 10
TEXTBOOK = {"fuzzifier": 2, "scaling": "standard"}


def planted(sizes: tuple[int, ...], width: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Round groups whose nearest two centres are 8 standard deviations apart."""
    random = np.random.default_rng([seed, *sizes])
    centres = random.normal(size=(len(sizes), width))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    values = 8 * centres[labels] / pdist(centres).min() + random.normal(size=(len(labels), width))
    return pd.DataFrame(values).add_prefix("x").rename_axis("user_id"), labels


def main() -> None:
    logging.getLogger("ackrec").setLevel(logging.ERROR)
    rows = []
    for sizes, width in SHAPES:
        ways = {
            "default": {},
            "number given": {"clusters": len(sizes)},
            "textbook, number given": {"clusters": len(sizes), "settings": TEXTBOOK},
        }
        found = dict.fromkeys(ways, 0)
        for seed in range(300, 300 + RUNS):
            table, labels = planted(sizes, width, seed)
            for way, options in ways.items():
                groups = ackrec.cluster(table, **options).memberships["cluster"]
                found[way] += adjusted_rand_score(labels, groups) > 0.95
        rows.append({"sizes": sizes, "indicators": width, **found})
    print(f"Runs of {RUNS} with an adjusted Rand index above 0.95")
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
