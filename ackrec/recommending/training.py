"""Training a recommender on a platform's tables."""

import os

from ackrec.recommending.fitting import Task, fit_model
from ackrec.recommending.models import DEFAULT_MODEL, MODELS
from ackrec.recommending.recommender import Recommender
from ackrec.recommending.scoring import Scorer
from ackrec.settings import GivenSettings
from ackrec.trained import TrainingJob
from ackrec.training.run import Run
from data_pipeline.graph.network import Activity, build_network
from data_pipeline.graph.targets import TARGETS
from data_pipeline.tables.dataset import Data, load
from data_pipeline.tables.schema import DateOrder


def train(
    data: Data,
    model: str = DEFAULT_MODEL,
    settings: GivenSettings = None,
    seed: int = 0,
    device: str = "auto",
    activity: Activity | None = None,
    dates: DateOrder | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    encoding: str | None = None,
) -> Recommender:
    """Train a recommender on all of the data.

    Args:
        data: A data folder, or DataFrames keyed by table name.
        model: The model's name.
        settings: A dictionary of settings, or a TOML file of them.
        seed: The seed of every random choice.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        activity: Learn from "views" or "clicks" alone.
        dates: The order of day, month and year, where the dates do not show it.
        out: A file to save the model to. Until then, a checkpoint is kept beside it.
        resume: Go on from the checkpoint beside `out`.
        encoding: The encoding of text files that are not Unicode.

    Returns:
        The trained recommender.
    """
    job = TrainingJob(Recommender, model, settings, seed, device, out, resume)
    network = build_network(load(data, dates, encoding, transcripts=False), activity)
    task = Task(network, targets=TARGETS)

    def fit(run: Run) -> Recommender:
        return Recommender(model, Scorer(fit_model(MODELS[model], job.settings, task, run)))

    return job.train(task.network.dataset, fit)
