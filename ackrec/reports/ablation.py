"""The report on an ablation."""

import os
from pathlib import Path

import numpy as np

from ackrec.recommending.models.graph_settings import GraphSettings
from ackrec.reports import figures, findings, sections
from ackrec.reports.page import Page
from ackrec.studies.ablation import STUDIES, Ablation
from data_pipeline.base.output import whole_folder
from data_pipeline.base.parameters import check_result

# What each study varies, and how a sentence names one of its settings.
_SUBJECTS = {
    "user-paths": ("learner metapaths", "{}"),
    "concept-paths": ("concept metapaths", "{}"),
    "variants": ("variants", "the variant {}"),
    "factors": ("number of factors", "factors = {}"),
    "dim": ("embedding size", "dim = {}"),
    "layers": ("number of GCN layers", "layers = {}"),
}
_VARIANTS = (
    "h: one graph that ignores node types. c: concatenation in place of attention. s: content "
    "features only. r: context features only. s+r: both, the full model."
)


def write_ablation(ablation: Ablation, folder: str | os.PathLike[str]) -> None:
    """Write an ablation's report, metrics and ranks, as `ackrec ablate` does.

    Args:
        ablation: The result of `ablate`.
        folder: A new or empty folder, or one that an earlier call wrote.
    """
    check_result(ablation, Ablation, "ablate")
    with whole_folder(Path(folder), "ablate", ablation.protocol.input_files) as staged:
        ablation_page(ablation).write(staged, **sections.result_tables(ablation))


def ablation_page(study: Ablation) -> Page:
    subject, order = _subject(study)[0], list(study.run_results)
    page = Page(f"{study.model}: {subject}", finding(study), findings.about(study.protocol))
    sections.summary_table(page, study, order)
    for note in study.protocol.notes:
        page.note(note)
    page.text(_VARIANTS if study.over == "variants" else "")
    page.text(sections.METAPATH_LETTERS if study.is_over_metapaths else "")
    _problems(page, study)
    _plots(page, study)
    _metapaths_section(page, study)
    sections.protocol_section(page, study, [study.base])
    sections.metrics_section(page, study, order)
    sections.tests_section(page, study)
    sections.costs_section(page, study, order)
    options = {"--over": study.over, "--model": study.model, "--value": _custom_values(study)}
    sections.reproduce_section(page, study, "ablate", options, {study.model: study.base})
    if study.is_of_object:
        page.note(f"{study.model} was given from Python, so repeat this with ackrec.ablate.")
    return page


def _subject(study: Ablation) -> tuple[str, str]:
    """What is varied, and the template that names one of its values."""
    if study.over in _SUBJECTS and isinstance(study.base, GraphSettings):
        return _SUBJECTS[study.over]
    return study.over, study.over + " = {}"


def finding(study: Ablation) -> str:
    """State the result in a sentence or two."""
    found = findings.conclusion(study, _subject(study)[1].format)
    found = f"The{found[3:]}" if found.startswith("the ") else found
    if study.problems:
        found += f" {len(study.problems)} of the {len(study.settings)} settings could not be run."
    alone = study.paths.dropna(subset="alone")
    if len(alone) < 2:
        return found
    first, second = alone["metapath"][:2]
    tests = findings.rows_for(study.pairs, study.primary_measure).set_index(["setting", "against"])
    if tests.loc[(first, second), "different"]:
        return f"{found} Alone, {first} is significantly the strongest path."
    if findings.is_ahead(tests)[first, second]:
        return f"{found} Alone, {first} is the strongest path in this run."
    return f"{found} Alone, {first} scores highest, but not significantly above {second}."


def _custom_values(study: Ablation) -> list[str]:
    """List the values tried, or none if they are the study's defaults."""
    names = list(study.settings)
    if study.over not in STUDIES or not isinstance(study.base, GraphSettings):
        return names
    key, paper_values = STUDIES[study.over]
    if paper_values is None:
        metapaths = getattr(study.base, key)
        is_default = len(names) == 2 ** len(metapaths) - 1 and names[-1] == "+".join(metapaths)
    else:
        is_default = names == list(map(str, paper_values))
    return [] if is_default else names


def _problems(page: Page, study: Ablation) -> None:
    """List the settings that have no result, with each cause once."""
    by_cause: dict[tuple[str, str], list[str]] = {}
    for name, (status, cause) in study.problems.items():
        by_cause.setdefault((status, cause), []).append(name)
    if by_cause:
        page.subsection("Without a result")
        page.bullets(
            f"{cause} {status.capitalize()}: {', '.join(names)}."
            for (status, cause), names in by_cause.items()
        )


def _plots(page: Page, study: Ablation) -> None:
    page.section(
        "Accuracy by setting",
        "Lines are 95% intervals. These are test figures: to choose settings for a model that "
        "you will report, use ackrec tune, which sees only validation data.",
    )
    names = list(study.run_results)
    is_sweep, is_long = all(map(str.isdigit, names)), max(map(len, names)) > 20
    for measure in (("sampled", "HR@10"), study.primary_measure):
        shown = findings.estimates(study, measure).loc[names]
        value, low, high = shown[["value", "low", "high"]].to_numpy().T
        label = findings.measure_name(measure)
        height = 2.6 if is_sweep else 0.9 + 0.24 * len(names)
        with page.figure(label[0].upper() + label[1:], height, wide=is_long) as axes:
            if is_sweep:
                # Evenly spaced, since sizes often double and would crowd at the left.
                order, places = np.array(names, int).argsort(), np.arange(len(names))
                axes.plot(places, value[order], marker="o")
                axes.vlines(places, low[order], high[order], color=figures.INK, linewidth=1.2)
                axes.set_xticks(places, np.array(names)[order])
                axes.set(xlabel=_subject(study)[0].capitalize(), ylabel=label)
            else:
                figures.bars(axes, names, value, low, high)
                spaced = [figures.shorten(name.replace("+", " + "), 72) for name in names]
                axes.set_yticks(range(len(names)), spaced)
                axes.set(xlabel=label)


def _metapaths_section(page: Page, study: Ablation) -> None:
    if len(study.paths) > 1:
        page.section(
            "What each path gives",
            "Alone is the model with that path only. Added is the mean change when the path joins "
            "a combination that lacked it.",
        )
        page.table(
            study.paths.rename(columns=str.capitalize),
            f"Metapaths, by {findings.measure_name(study.primary_measure)}",
            {"Added": "+.3f"},
            {"Alone": "max", "Added": "max"},
        )
