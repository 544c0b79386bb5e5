"""Training models on one side of a split and ranking the positives of the other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from ackrec.recommending.models import DEFAULT_MODEL, MODELS
from ackrec.settings import GivenSettings, Settings
from ackrec.studies import MAX_QUERIES
from ackrec.studies.comparison import Comparison
from ackrec.studies.custom_models import ModelObject, ModelSpec, name_of, settings_of
from ackrec.studies.failures import failure_note, try_each
from ackrec.studies.protocol import EvaluationProtocol
from ackrec.studies.runs import RunResult, plan_runs, run_model, run_seeds, total_seconds
from ackrec.studies.score_files import ScoreFile, Scores
from ackrec.training.run import Run
from data_pipeline.base.messages import InputError, log, warn, without_repeats
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.network import Activity
from data_pipeline.graph.splits import Cutoff
from data_pipeline.graph.targets import By, Target
from data_pipeline.tables.dataset import Data
from data_pipeline.tables.schema import DateOrder

QUICK_BASELINES = ("popularity", "ease", "markov", "syllabus")

ModelSpecs = ModelSpec | Iterable[ModelSpec] | Mapping[str, ModelSpec]


@dataclass(frozen=True, repr=False)
class Evaluation(Comparison):
    """The results of `evaluate`. Its tables name each model in the column `model`."""

    settings: Mapping[str, Settings]  # of the built-in models
    score_files: Mapping[str, str]  # where each set of outside scores came from
    notes: list[str]  # what a reader of the figures should know
    failures: Mapping[str, str]  # the models that have no results, and why
    input_files: tuple[Path, ...]  # the data's files and the score files
    leaving: EvaluationProtocol | None = None

    @cached_property
    def other_courses(self) -> Comparison | None:
        """The built-in models' lists of other courses, on the positives that lie in those.

        It is None if there is no such positive, or if the whole study is of other courses.
        """
        run_results = {
            name: [result.leaving for result in results if result.leaving]
            for name, results in self.run_results.items()
            if results[0].leaving
        }
        if self.leaving is None or not run_results:
            return None
        return Comparison(self.leaving, self.runs, run_results)


def evaluate(
    data: Data,
    models: ModelSpecs | None = None,
    split: str | None = None,
    cutoff: Cutoff = None,
    trust_undated: bool = False,
    settings: GivenSettings = None,
    seed: int = 0,
    device: str = "auto",
    activity: Activity | None = None,
    dates: DateOrder | None = None,
    seeds: int = 1,
    scores: Mapping[str, Scores] | None = None,
    encoding: str | None = None,
    by: By = "concept",
    other_courses: bool = False,
    max_queries: int = MAX_QUERIES,
) -> Evaluation:
    """Train models, and compare them on held-out steps.

    Args:
        data: A folder of tables, a dict of DataFrames, or a `Dataset`.
        models: Names of models, and objects with `fit` and `score`; a dict gives them names. By
            default, ackrec and the quick baselines that the data supports.
        split: What is held out: "last", "period" or "replay". By default "replay", or "last" if
            the timestamps are missing or do not allow it.
        cutoff: The time at which "period" and "replay" cut; by default, before the last fifth.
        trust_undated: Whether to keep tables that have no time to cut at.
        settings: A dict or a TOML file of settings, which may have a section per model.
        seed: The first random seed.
        device: "auto", "cpu", "cuda" or "cuda:N".
        activity: Use only "views" or "clicks", where they share no clock.
        dates: How to read a date such as 01/02/2024.
        seeds: How many seeds to train each model with.
        scores: By name, files or DataFrames of other code's scores for the queries of `split`.
        encoding: The encoding of text files that are not Unicode.
        by: What is ranked and held out: "concept" or "video".
        other_courses: Rank and hold out only what lies outside each learner's own courses.
        max_queries: Past this many queries, test a fixed random sample of them; 0 tests all.

    Returns:
        The metrics, paired tests and ranks. A model whose training fails is listed in
        `failures`, and the others go on.
    """
    baselines = QUICK_BASELINES if models is None else ()
    scores = {} if scores is None else scores
    specs = _by_name([DEFAULT_MODEL, *baselines] if models is None else models, scores)
    built_in = {name: spec for name, spec in specs.items() if isinstance(spec, str)}
    objects = {n: ModelObject(spec, n) for n, spec in specs.items() if n not in built_in}
    classes = {spec: MODELS[spec] for spec in built_in.values()}
    if shared := sorted(objects.keys() & classes.keys()):
        raise InputError(f'Two models are named "{shared[0]}". Give each a name of its own.')
    chosen = settings_of({**classes, **objects}, settings)
    of_objects = {name: chosen.pop(name) for name in objects}
    first, notes = Run(seed, device), []
    with without_repeats():
        protocol = EvaluationProtocol(
            data,
            split,
            cutoff,
            trust_undated,
            activity,
            dates,
            encoding,
            Target(by, other_courses),
            max_queries,
        )
        runs = plan_runs(protocol, len(specs), first, seeds)
        for name in list(chosen):
            try:
                MODELS[name](chosen[name], protocol.train, first).check()
            except InputError as error:
                if name not in baselines:
                    raise
                notes.append(f"The baseline {name} is left out. {error}")
                del chosen[name], built_in[name]
        files = {name: ScoreFile(protocol, name, given, encoding) for name, given in scores.items()}
        notes += [note for file in files.values() for note in file.notes]
        for note in notes:
            warn(note)

        run_results = {name: file.run_results() for name, file in files.items()}
        # Custom models go first, so that a fault in one costs no training.
        for name, model in objects.items():
            results = [model.run(protocol, of_objects[name], run) for run in model.runs_of(runs)]
            run_results[name] = _logged(name, results)
        leaving = protocol.leaving() if built_in else None

        def trained(name: str) -> list[RunResult]:
            model_type, values = MODELS[built_in[name]], chosen[built_in[name]]
            run_once = partial(run_model, protocol, model_type, values, name, leaving=leaving)
            return _logged(name, run_seeds(run_once, runs))

        failures = try_each(list(built_in), trained, run_results)
    notes = [*protocol.notes, *notes, *(failure_note(*failure) for failure in failures.items())]
    ordered = {name: run_results[name] for name in (*specs, *files) if name in run_results}
    input_files = (
        *protocol.input_files,
        *(path for file in files.values() for path in file.input_files),
    )
    places = {name: file.place for name, file in files.items()}
    return Evaluation(
        protocol, runs, ordered, chosen, places, notes, failures, input_files, leaving
    )


def _logged(name: str, run_results: list[RunResult]) -> list[RunResult]:
    log.info(f"{name}: {total_seconds(run_results):.1f} s")
    return run_results


def _by_name(models: ModelSpecs, scores: Mapping[str, Scores]) -> dict[str, ModelSpec]:
    if not isinstance(scores, Mapping):
        raise InputError(f"Name the scores, as in {parameter('scores', {'mine': 'FILE'})}.")
    if isinstance(models, Mapping):
        named = [(str(name), model) for name, model in models.items()]
    else:
        is_one = isinstance(models, str) or not isinstance(models, Iterable)
        listed: list = [models] if is_one else list(models)  # type: ignore[arg-type]
        named = [(name_of(one), one) for one in listed]
    specs: dict[str, ModelSpec] = {}
    for name, model in named:
        earlier = specs.setdefault(name, model)
        is_repeat = earlier is model or (isinstance(model, str) and earlier == model)
        if not is_repeat or name in scores:
            raise InputError(f'Two models are named "{name}". Give each a name of its own.')
    if not specs and not scores:
        raise InputError("There is nothing to evaluate. Name a model.")
    return specs
