"""implicit, on the matrix of the concepts that each learner has met."""

from itertools import cycle

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.nearest_neighbours import CosineRecommender
from implicit.recommender_base import RecommenderBase
from scipy import sparse
from threadpoolctl import threadpool_limits

from experiments.benchmark.child import Stopwatch
from experiments.benchmark.exchange import Activity
from experiments.benchmark.races import BPR_EPOCHS, DIM, NEIGHBOURS, TOP

_MODELS = {
    # Its default rate of 0.01 is meant for a hundred epochs.
    "bpr": lambda epochs: BayesianPersonalizedRanking(
        DIM, learning_rate=0.1, iterations=epochs, random_state=0
    ),
    "als": lambda epochs: AlternatingLeastSquares(DIM, iterations=epochs, random_state=0),
    "knn": lambda _: CosineRecommender(NEIGHBOURS),
}


def fit(stopwatch: Stopwatch, name: str) -> dict:
    activity = Activity.load()
    # It has threads of its own, and asks that BLAS has none.
    with threadpool_limits(1, "blas"):
        model = stopwatch.repeatedly(lambda: _fitted(name, activity.met, BPR_EPOCHS))
    met = activity.met[activity.asked].astype(np.float64)
    concepts, _ = model.recommend(activity.asked, met, TOP)
    return activity.recall(activity.asked.repeat(TOP), concepts.ravel())


def lists(stopwatch: Stopwatch) -> None:
    met = Activity.load().met
    model = _fitted("bpr", met, 1)
    with threadpool_limits(1, "blas"):
        stopwatch.repeatedly(lambda: model.recommend(np.arange(met.shape[0]), met, TOP))


def one_list(stopwatch: Stopwatch) -> None:
    activity = Activity.load()
    model, learners = _fitted("bpr", activity.met, 1), cycle(activity.asked)

    def listed() -> pd.DataFrame:
        learner = next(learners)
        concepts, scores = model.recommend(learner, activity.met[learner], TOP)
        return pd.DataFrame({"concept": concepts, "score": scores})

    with threadpool_limits(1, "blas"):
        stopwatch.repeatedly(listed)


def _fitted(name: str, met: sparse.csr_matrix, epochs: int) -> RecommenderBase:
    model = _MODELS[name](epochs)
    model.fit(met, show_progress=False)
    return model
