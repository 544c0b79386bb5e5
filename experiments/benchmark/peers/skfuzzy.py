"""scikit-fuzzy's c-means, from the same start."""

from skfuzzy import cmeans

from experiments.benchmark import exchange
from experiments.benchmark.child import Stopwatch
from experiments.benchmark.races import FUZZIFIER, GROUPS, ROUNDS


def rounds(stopwatch: Stopwatch) -> dict:
    points, start = exchange.points_and_start()
    first = exchange.squared_distances(points, start).T ** (-1 / (FUZZIFIER - 1))
    first /= first.sum(axis=0)
    centres, memberships, *_ = stopwatch.repeatedly(
        lambda: cmeans(points.T, GROUPS, FUZZIFIER, 0, ROUNDS, init=first)
    )
    return exchange.objective(points, centres, memberships.T)
