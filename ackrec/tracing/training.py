"""Training a knowledge tracer on a platform's tables."""

import os
import zlib
from dataclasses import replace

import numpy as np

from ackrec.settings import GivenSettings
from ackrec.tracing.fitting import fit_model
from ackrec.tracing.histories import AnswerHistories, answer_events
from ackrec.tracing.models import DEFAULT_MODEL, TRACERS
from ackrec.tracing.models.base import TracerSettings
from ackrec.tracing.pretrained_concepts import ConceptSource, concept_vectors
from ackrec.tracing.tracer import Tracer
from ackrec.tracing.views import has_views, view_events, with_views
from ackrec.trained import TrainingJob
from ackrec.training.run import Run, size_remedy
from data_pipeline.base.memory import memory_guard
from data_pipeline.base.messages import counted
from data_pipeline.tables.dataset import Data, Dataset, load
from data_pipeline.tables.schema import DateOrder

_STORED_TABLES = ("answers", "concepts", "question_concepts")


def tracing_data(
    data: Data, dates: DateOrder | None = None, encoding: str | None = None
) -> Dataset:
    """The checked tables, with a concept for each question if no table gives them any."""
    dataset = load(data, dates, encoding, transcripts=False)
    dataset.require("answers", purpose="Knowledge tracing")
    return dataset.with_own_concepts("question")


def fit_tracer(
    dataset: Dataset,
    name: str,
    settings: TracerSettings,
    run: Run,
    validation: Dataset | None = None,
    concepts: np.ndarray | None = None,
) -> Tracer:
    """Train on `tracing_data`. `validation` has the same ids, and other learners' answers."""

    reads_views = settings.reads_views() and has_views(dataset)

    def histories(part: Dataset) -> AnswerHistories:
        answers = AnswerHistories.in_order(answer_events(part), part.size("learner"))[0]
        if reads_views:
            return with_views(answers, view_events(part), part.counts("video_concepts"))
        return answers

    settings = settings if concepts is None else settings.reusing_concepts()
    held_out = None if validation is None else histories(validation)
    kind, training = TRACERS[name], histories(dataset)
    job = f"{run.label} on {counted(len(training), 'answer')}"
    with memory_guard(job, size_remedy(settings), [len(training)]):
        calibrated, curve = fit_model(kind, settings, dataset, training, held_out, run, concepts)
    stored = (*_STORED_TABLES, "video_concepts") if reads_views else _STORED_TABLES
    tables = {table: dataset.tables[table] for table in stored if table in dataset.tables}
    if reads_views:
        tables["views"] = dataset.tables["views"][["user_id", "video_id", "timestamp"]]
    return Tracer(name, settings, curve, replace(dataset, tables=tables), calibrated)


def train_tracer(
    data: Data,
    model: str = DEFAULT_MODEL,
    settings: GivenSettings = None,
    seed: int = 0,
    device: str = "auto",
    concepts_from: ConceptSource | None = None,
    dates: DateOrder | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    encoding: str | None = None,
) -> Tracer:
    """Train a knowledge tracer on all of the answers.

    Args:
        data: A data folder, or DataFrames keyed by table name.
        model: The tracer's name.
        settings: A dictionary of settings, or a TOML file of them.
        seed: The seed of every random choice.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        concepts_from: A recommender's file, whose concept embeddings the tracer starts from.
        dates: The order of day, month and year, where the dates do not show it.
        out: A file to save the tracer to. Until then, a checkpoint is kept beside it.
        resume: Go on from the checkpoint beside `out`.
        encoding: The encoding of text files that are not Unicode.

    Returns:
        The trained tracer.
    """
    job = TrainingJob(Tracer, model, settings, seed, device, out, resume)
    dataset = tracing_data(data, dates, encoding)
    concepts = concept_vectors(concepts_from, dataset)
    return job.train(
        dataset,
        lambda run: fit_tracer(dataset, model, job.settings, run, None, concepts),
        concepts=None if concepts is None else zlib.crc32(concepts.tobytes()),
    )
