"""The same list for everyone: concepts by the number of learners who met them."""

import numpy as np

from ackrec.recommending.models.base import FitContext, Model
from data_pipeline.graph.histories import Histories


class Popularity(Model):
    reason = "popularity"
    ranks_videos = True

    def fit(self, fit_context: FitContext) -> None:
        self.learned["learners"] = self.network.popularity.astype(np.float32)

    def score(self, histories: Histories) -> np.ndarray:
        return np.tile(self.learned["learners"], (len(histories), 1))
