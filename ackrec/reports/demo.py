"""The demo: evaluating, training and recommending on the sample platform."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ackrec.classroom.class_report import class_report
from ackrec.planning.planner import Planner
from ackrec.recommending.recommender import Recommender
from ackrec.recommending.training import train
from ackrec.reports.class_files import write_class_files
from ackrec.reports.concepts import write_concepts
from ackrec.reports.evaluation import evaluation_page
from ackrec.reports.sections import result_tables
from ackrec.studies.evaluation import Evaluation, evaluate
from ackrec.studies.runs import example_queries
from ackrec.tracing.tracer import Tracer
from ackrec.tracing.training import train_tracer
from ackrec.wording import english
from data_pipeline import synthetic
from data_pipeline.base.extras import require_extra
from data_pipeline.base.messages import InputError, log, warn, without_repeats
from data_pipeline.base.output import whole_folder
from data_pipeline.concepts.finding import require_text_tools
from data_pipeline.tables.dataset import load
from data_pipeline.tables.writing import write_tables

MODEL_FILE, TRACER_FILE = "model.ackrec", "tracer.ackrec"
TEXT_FOLDER, LEARNER_FILE = "from-text", "learner.html"
CLASS_FOLDER = "class"
# Enough to show mastery and plans, in a few seconds.
_TRACER_SETTINGS = {"epochs": 3}
_TEXT_LIST_LENGTH = 5
_SYNTHETIC_NOTE = (
    "This platform is made up, so its figures say nothing of accuracy on real learners."
)


@dataclass(frozen=True)
class Demo:
    """The results of `demo`."""

    evaluation: Evaluation
    recommendations: pd.DataFrame  # one learner's list
    from_text: pd.DataFrame | None  # theirs with concepts found in the text, given that extra


def demo(out: str | os.PathLike[str] = "ackrec-demo", seed: int = 0, device: str = "auto") -> Demo:
    """Make sample data, evaluate models on it, and train a recommender and a tracer.

    Then do without the sample's concepts: find them in its transcripts, and recommend those.

    Args:
        out: The folder for the data, the models, the lists, the reports and one learner's page.
        seed: The random seed of the models.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Returns:
        The evaluation, and one learner's recommendations from each of the two sets of concepts.
    """
    with whole_folder(Path(out), "demo") as staged, without_repeats():
        log.info("Making a sample platform.")
        write_tables(synthetic.sample(), staged / "data")
        dataset = load(staged / "data", transcripts=False)
        log.info("Comparing models on the latest activity.")
        evaluation = evaluate(dataset, seed=seed, device=device)
        evaluation.protocol.folder = str(Path(out) / "data")
        log.info("Training on all the data.")
        recommender = train(dataset, seed=seed, device=device)
        recommender.save(staged / MODEL_FILE)
        log.info("Learning from the quiz answers.")
        tracer = train_tracer(dataset, settings=_TRACER_SETTINGS, seed=seed, device=device)
        tracer.save(staged / TRACER_FILE)
        lists = recommender.recommend()
        page = evaluation_page(evaluation)
        page.finding = f"{_SYNTHETIC_NOTE} {page.finding}"
        page.write(staged, **result_tables(evaluation), recommendations=lists)
        protocol = evaluation.protocol
        user = protocol.ids["learner"][protocol.queries.learner[example_queries(protocol)[1]]]
        _write_learner_page(staged / LEARNER_FILE, recommender, tracer, user)
        _write_class_report(staged / CLASS_FOLDER, staged / "data", dataset.tables["enrollments"])
        from_text = _from_text(staged / TEXT_FOLDER, user, seed, device)
    evaluation.notes.append(_SYNTHETIC_NOTE)
    return Demo(evaluation, lists[lists["user_id"] == user].reset_index(drop=True), from_text)


def _write_class_report(folder: Path, data: Path, enrollments: pd.DataFrame) -> None:
    """Report on the largest course, at the time when half of its learners had joined."""
    course_id = enrollments["course_id"].mode()[0]
    as_of = enrollments.loc[enrollments["course_id"] == course_id, "timestamp"].median()
    folder.mkdir()
    write_class_files(class_report(data, course_id, as_of), folder)


def _write_learner_page(path: Path, recommender: Recommender, tracer: Tracer, user: str) -> None:
    """Save the page that a server would show to the learner."""
    try:
        require_extra("serve", "The learner's page", "sqlalchemy")
    except InputError as missing:
        warn(f"The demo leaves out the learner's page. {missing}")
        return
    from ackrec.live.records import StoredLearner
    from ackrec.reports.learner_page import learner_page
    from ackrec.reports.suggestions import Suggester

    planner, language = Planner(recommender, tracer), english()
    suggester = Suggester(planner, tracer, recommender.schedule(), None, language)
    suggestions = suggester.suggestions(StoredLearner(user, [user]))
    path.write_text(learner_page(suggestions, language, remarks=["saved_copy"]), "utf-8")


def _from_text(folder: Path, user: str, seed: int, device: str) -> pd.DataFrame | None:
    """Go from transcripts to a learner's list, as a platform with no concepts would."""
    try:
        require_text_tools("pygraphviz")
    except InputError as missing:
        warn(f"The demo leaves out concepts from text. {missing}")
        return None
    log.info("Starting again with no concepts, and finding them in the transcripts.")
    write_tables(synthetic.sample(untagged=True), folder)
    write_concepts(folder)
    return train(folder, seed=seed, device=device).recommend(user, top=_TEXT_LIST_LENGTH)
