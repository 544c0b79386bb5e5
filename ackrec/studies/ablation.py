"""The ACKRec paper's studies: one setting varied, and the rest held."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from ackrec.recommending.models import DEFAULT_MODEL
from ackrec.recommending.models.base import Model, Unsupported
from ackrec.recommending.models.graph_settings import GraphSettings
from ackrec.settings import GivenSettings, Settings, checked_settings
from ackrec.studies import MAX_QUERIES
from ackrec.studies.checkpoints import Checkpoints
from ackrec.studies.comparison import MEASURES, Comparison
from ackrec.studies.custom_models import ModelObject, ModelSpec, kind_of, name_of, settings_of
from ackrec.studies.failures import describe_error, status_of
from ackrec.studies.protocol import EvaluationProtocol
from ackrec.studies.runs import RunResult, plan_runs, run_model, total_seconds
from ackrec.training.run import Run
from data_pipeline.base.messages import InputError, log, unknown, warn, without_repeats
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.network import Activity
from data_pipeline.graph.splits import Cutoff
from data_pipeline.graph.targets import By, Target
from data_pipeline.tables.dataset import Data
from data_pipeline.tables.schema import DateOrder

# Each study's setting and the paper's values for it; None is every combination of metapaths.
STUDIES: dict[str, tuple[str, tuple[Any, ...] | None]] = {
    "user-paths": ("user_paths", None),
    "concept-paths": ("concept_paths", None),
    "variants": ("variant", ("h", "c", "s", "r", "s+r")),
    "factors": ("factors", (10, 20, 30, 40)),
    "dim": ("dim", (20, 50, 100, 150, 200)),
    "layers": ("layers", (1, 2, 3, 4)),
}
_MOST_METAPATHS = 6  # 63 combinations


@dataclass(frozen=True, repr=False)
class Ablation(Comparison):
    """The results of `ablate`. Its tables name each setting in the column `setting`."""

    label: ClassVar[str] = "setting"
    model: str
    over: str
    base: Settings
    settings: Mapping[str, Settings]  # all that were asked for, in order
    problems: Mapping[str, tuple[str, str]]  # "unsupported" or "failed", and why
    is_of_object: bool = False  # which no command can name

    @property
    def is_over_metapaths(self) -> bool:
        return _is_over_metapaths(self.over, self.base)

    @property
    def failures(self) -> dict[str, str]:
        """The settings that failed, and why. One that the data cannot support is not among them."""
        return {name: why for name, (status, why) in self.problems.items() if status == "failed"}

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Each setting's metrics, as in an evaluation, with a `status` and a `note`.

        A setting whose status is not `ok` has no numbers, and its note says why.
        """
        rows = [
            (self.model, name, *measure, *self.problems.get(name, ("ok", None)))
            for name in self.settings
            for measure in MEASURES
        ]
        keys = ["model", "setting", "candidates", "metric"]
        planned = pd.DataFrame(rows, columns=[*keys, "status", "note"], dtype="str")
        merged = planned.merge(self._per_name(self._summary), how="left")
        return merged[[*keys, "value", "low", "high", "status", "note"]]

    @cached_property
    def paths(self) -> pd.DataFrame:
        """What each metapath contributes. Empty unless the study is over metapaths.

        `alone` is the primary measure with that `metapath` only, and `added` is the mean change
        when it joins a combination that lacked it.
        """
        key = setting_of(self.over)
        scores = {
            frozenset(getattr(self.settings[name], key)): score
            for name, score in (self.primary_values.items() if self.is_over_metapaths else ())
        }
        rows = []
        for metapath in dict.fromkeys(one for subset in scores for one in sorted(subset)):
            gains = [
                scores[subset | {metapath}] - score
                for subset, score in scores.items()
                if metapath not in subset and subset | {metapath} in scores
            ]
            rows.append((metapath, scores.get(frozenset([metapath])), pd.Series(gains).mean()))
        table = pd.DataFrame(rows, columns=["metapath", "alone", "added"])
        table = table.astype({"alone": float, "added": float})
        return table.sort_values("alone", ascending=False, kind="stable", ignore_index=True)


def ablate(
    data: Data,
    over: str,
    model: ModelSpec = DEFAULT_MODEL,
    split: str | None = None,
    cutoff: Cutoff = None,
    trust_undated: bool = False,
    settings: GivenSettings = None,
    seed: int = 0,
    device: str = "auto",
    activity: Activity | None = None,
    dates: DateOrder | None = None,
    seeds: int = 1,
    values: Iterable[Any] | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    by: By = "concept",
    other_courses: bool = False,
    max_queries: int = MAX_QUERIES,
) -> Ablation:
    """Train one model with each value of one setting, and compare the results.

    The arguments that are not listed are those of `evaluate`.

    Args:
        over: The study: user-paths, concept-paths, variants, factors, dim or layers; or the name
            of any of the model's settings.
        model: A model's name, or an object with `fit` and `score`.
        values: The values to try, in place of the paper's or those of the model's `search_space`.
        checkpoints: A folder that keeps each finished run, so that a later call resumes.

    Returns:
        The tables of an evaluation by setting, and `paths` for a study of metapaths.
    """
    model_name, kind = name_of(model), kind_of(model)
    base = settings_of({model_name: kind}, settings)[model_name]
    over = _checked_study(str(over), base, model_name)
    if values is not None and (isinstance(values, str) or not isinstance(values, Iterable)):
        values = [values]
    if isinstance(kind, ModelObject) and checkpoints is not None:
        raise InputError(
            f"A stored run cannot tell whether {model_name} has changed since. Leave "
            f"{parameter('checkpoints')} out."
        )
    if values is None and not (over in STUDIES and isinstance(base, GraphSettings)):
        values = kind.search_space.get(setting_of(over), STUDIES.get(over, ("", ()))[1] or ())
    planned, first = _study_settings(over, base, values, model_name), Run(seed, device)
    run_results: dict[str, list[RunResult]] = {}
    problems: dict[str, tuple[str, str]] = {}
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
        runs = plan_runs(protocol, len(planned), first, seeds)
        if isinstance(kind, ModelObject):
            runs = kind.runs_of(runs)
        folder = None if checkpoints is None else Path(checkpoints)
        store = Checkpoints(folder, protocol, model_name)
        for number, (name, varied) in enumerate(planned.items(), 1):
            reused = store.reused
            try:
                if isinstance(kind, ModelObject):
                    run_once = partial(kind.run, protocol, varied)
                else:
                    _check_metapaths(kind, varied, over, protocol, first)
                    run_once = partial(run_model, protocol, kind, varied, name)
                run_results[name] = [store.load_or_run(varied, run, run_once) for run in runs]
            except Exception as error:
                problems[name] = status_of(error), describe_error(error)
                warn(f"{number}/{len(planned)} {name}: {'. '.join(problems[name])}")
            else:
                is_reused = store.reused == reused + len(runs)
                took = "done earlier" if is_reused else f"{total_seconds(run_results[name]):.1f} s"
                log.info(f"{number}/{len(planned)} {name}: {took}")
    if not run_results:
        name, (_, cause) = next(iter(problems.items()))
        raise InputError(f"No setting of the study {over} could be run. For {name}: {cause}")
    is_of_object = isinstance(kind, ModelObject)
    return Ablation(
        protocol, runs, run_results, model_name, over, base, planned, problems, is_of_object
    )


def setting_of(over: str) -> str:
    """The setting that a study varies."""
    return STUDIES[over][0] if over in STUDIES else over


def _is_over_metapaths(over: str, base: Settings) -> bool:
    return isinstance(base, GraphSettings) and over in STUDIES and STUDIES[over][1] is None


def _checked_study(over: str, base: Settings, model: str) -> str:
    """The study's name. A setting that the paper studies may stand for its study."""
    keys = list(type(base).model_fields)
    studies = {key: study for study, (key, _) in STUDIES.items() if key in keys}
    if setting_of(over) in keys:
        return studies.get(over, over) if isinstance(base, GraphSettings) else setting_of(over)
    if over in STUDIES:
        own = f", or vary one of its own: {', '.join(keys)}" if keys else ""
        raise InputError(
            f"{model} has no setting {setting_of(over)}. Use ackrec or ackrec-paper{own}."
        )
    raise unknown("study", over, [studies.get(key, key) for key in keys])


def _study_settings(
    over: str, base: Settings, values: Iterable[Any] | None, model: str
) -> dict[str, Settings]:
    """The study's settings by name, all checked before any is trained."""
    key, is_over_metapaths = setting_of(over), _is_over_metapaths(over, base)
    if is_over_metapaths and getattr(base, "variant", None) == "h":
        raise InputError(f"The variant h ignores node types. Use another to study {over}.")
    if values is None and is_over_metapaths:
        given = getattr(base, key)
        if len(given) > _MOST_METAPATHS:
            raise InputError(
                f"{len(given)} metapaths make {2 ** len(given) - 1:,} combinations. Give up to "
                f"{_MOST_METAPATHS}, or name the combinations with {parameter('values')}."
            )
        values = [some for size in range(len(given)) for some in combinations(given, size + 1)]
    named: dict[str, Settings] = {}
    for value in (STUDIES[over][1] or ()) if values is None else values:
        # A combination may be given as it is named: U-K-U+U-C-U.
        if is_over_metapaths and isinstance(value, str):
            value = value.replace("+", ",")
        varied = checked_settings(
            type(base), base.model_dump(exclude_unset=True) | {key: value}, model
        )
        checked = getattr(varied, key)
        # A combination is one setting in whichever order it is given.
        if is_over_metapaths and any(set(checked) == set(getattr(o, key)) for o in named.values()):
            continue
        named["+".join(checked) if is_over_metapaths else str(checked)] = varied
    if not named:
        raise InputError(
            f"There is no value to try for {key}. Give some with {parameter('values')}."
        )
    return named


def _check_metapaths(
    model_type: type[Model],
    settings: Settings,
    over: str,
    protocol: EvaluationProtocol,
    run: Run,
) -> None:
    """Refuse a metapath that the data lacks, which the model would silently skip."""
    key = setting_of(over)
    for metapath in getattr(settings, key) if _is_over_metapaths(over, settings) else ():
        if cause := protocol.lacking(metapath):
            raise Unsupported(f"The training data has no {metapath}: {cause}.")
        model_type(settings.model_copy(update={key: (metapath,)}), protocol.train, run).check()
