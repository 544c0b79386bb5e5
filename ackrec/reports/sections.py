"""The sections that the reports on models and on settings have in common."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from ackrec.metrics.lists import LIST_METRICS
from ackrec.metrics.ranks import CANDIDATES, SAMPLED_NEGATIVES
from ackrec.metrics.significance import LEARNERS_ONLY
from ackrec.recommending.models.graph_settings import GraphSettings
from ackrec.reports.commands import command_line, overrides
from ackrec.reports.findings import (
    ONE_SEED,
    SUMMARY_MEASURES,
    against_best,
    estimates,
    listed,
    measure_name,
    primary_tests,
    rows_for,
)
from ackrec.reports.page import Page
from ackrec.reports.tables import interval, p_text
from ackrec.settings import Settings
from ackrec.studies.comparison import Comparison, Measure
from ackrec.studies.protocol import too_few_negatives_note
from data_pipeline.base.messages import counted
from data_pipeline.graph.outliers import outliers
from data_pipeline.tables.schema import TABLES

_SPLITS = {
    "last": "Each learner's last step is held out, and the models train on the rows before it.",
    "period": "The models train on the rows before the cutoff. Every {by} that a learner first "
    "meets from then on is held out, and is ranked from their history at the cutoff.",
    "replay": "The models train on the rows before the cutoff. Every step from then on is held "
    "out, and is ranked from the learner's history up to that step.",
}
METAPATH_LETTERS = (
    "In a metapath, U is a learner, K a concept, C a course, V a video and T a teacher. So U-C-U "
    "joins learners who share a course."
)
OUTSIDE = (
    "A learner's own courses are those that they had enrolled in or watched. Whatever those teach "
    "is neither a positive nor a candidate."
)
# Nine metrics with intervals do not fit across a printed page.
_METRIC_GROUPS = {
    "hit rates": ("HR@1", "HR@5", "HR@10", "HR@20"),
    "NDCG, MRR and AUC": ("NDCG@5", "NDCG@10", "NDCG@20", "MRR", "AUC"),
}


def summary_table(page: Page, study: Comparison, order: Sequence[str]) -> None:
    where = " of other courses" * study.protocol.target.other_courses
    # The deciding measure comes first, where a phone shows it.
    measures = dict.fromkeys([study.primary_measure, *SUMMARY_MEASURES])
    columns = {f"{among.capitalize()} {metric}": (among, metric) for among, metric in measures}
    table = _with_intervals(study, columns, order)
    if len(order) > 1:
        table["Against the best"] = against_best(study)[list(order)].to_numpy()
    page.table(
        table,
        f"Accuracy on held-out {study.protocol.by}s{where}, with 95% intervals",
        best=dict.fromkeys(columns, "max"),
    )
    page.text(
        "Choose a model by the full figures. Quote the sampled ones beside the ACKRec paper's, and "
        "the list ones beside those of other libraries, on the same split."
    )


def protocol_section(page: Page, study: Comparison, settings: Iterable[Settings]) -> None:
    protocol, split, by = study.protocol, study.split, study.protocol.by
    page.section(
        "Data and protocol",
        f"A step is a moment at which a learner who has met some {by} meets new ones, and each "
        f"new {by} is a positive. {_SPLITS[split.kind].format(by=by)} Early stopping uses the "
        "same split again inside the training rows.",
        *([OUTSIDE] if protocol.target.other_courses else []),
        f"Sampled figures rank each positive among {SAMPLED_NEGATIVES} random {by}s that the "
        "learner has not met, the same for every model. Full figures rank it among all of them, "
        "as a platform would. Where scores tie, each metric is its mean over their orders.",
    )
    whole, train = protocol.whole.dataset, protocol.train.dataset
    network = protocol.whole
    sizes = {
        "Learners with activity": np.count_nonzero(network.histories.activity.lengths),
        "Concepts": network.concepts,
        "Videos": network.videos,
        "Courses": network.courses,
    }
    page.facts(
        {name: size for name, size in sizes.items() if size}
        | ({"Cutoff (UTC)": str(split.cutoff)} if split.cutoff else {})
        | {"Queries": len(split.queries), "Positives": split.queries.positives.nnz}
        | {"Runs": _runs(study)}
    )
    events = [name for name in whole.tables if TABLES[name].holds_events]
    rows = [(name, len(whole.tables[name]), len(train.tables.get(name, ()))) for name in events]
    page.table(pd.DataFrame(rows, columns=["Table", "Rows", "Before the cut"]), "What learners did")
    omissions = [
        f"The table {name} is left out: with no time to cut at, it could give the answers away."
        for name in split.left_out
    ]
    if set_aside := int(outliers(whole).sum()):
        omissions.append(
            "Accounts with far more activity than the rest, such as crawlers, are neither learned "
            f"from nor tested: {set_aside:,} of them."
        )
    if skipped := split.skipped_learners - set_aside:
        omissions.append(f"Learners with nothing to hold out are not tested: {skipped:,} of them.")
    used = [s.user_paths + s.concept_paths for s in settings if isinstance(s, GraphSettings)]
    for metapath in dict.fromkeys(chain.from_iterable(used)):
        if cause := protocol.lacking(metapath):
            omissions.append(f"The training data has no {metapath}: {cause}.")
    omissions += filter(None, [too_few_negatives_note(protocol.test_set)])
    page.subsection("What was left out", "" if omissions else "Nothing.")
    page.bullets(omissions)
    page.text(METAPATH_LETTERS if any(map(protocol.lacking, chain.from_iterable(used))) else "")
    uncut = [name for name in events if train.has(name) and not protocol.whole.shares_clock(name)]
    if uncut:
        page.note(
            f"--trust-undated kept {listed(uncut)} whole. Rows from after the cut may flatter the "
            "models that read them."
        )


def _runs(study: Comparison) -> str:
    seeds = [str(run.seed) for run in study.runs]
    return f"{len(seeds)}, with random seed{'s' if len(seeds) > 1 else ''} {listed(seeds)}"


def metrics_section(page: Page, study: Comparison, order: Sequence[str]) -> None:
    page.section(
        "All metrics",
        "Each is a mean over positives, with a 95% bootstrap interval over learners. Intervals "
        "that overlap can still hide a real difference, which the paired tests find.",
        "List figures judge each query's whole list, in which its positives compete, and are means "
        "over queries. Full figures rank each positive on its own.",
    )
    for group, metrics in _METRIC_GROUPS.items():
        for among in CANDIDATES:
            table = _with_intervals(study, {metric: (among, metric) for metric in metrics}, order)
            caption = f"{among.capitalize()} ranking: {group}"
            page.table(table, caption, best=dict.fromkeys(metrics, "max"))
    for names in (("Recall", "Precision"), ("NDCG", "MAP")):
        metrics = tuple(metric for metric in LIST_METRICS if metric.startswith(names))
        table = _with_intervals(study, {metric: ("list", metric) for metric in metrics}, order)
        page.table(table, f"Whole lists: {listed(names)}", best=dict.fromkeys(metrics, "max"))


def tests_section(page: Page, study: Comparison) -> None:
    count, name = len(study.best_first), measure_name(study.primary_measure)
    if count > 1:
        page.section(
            "Which differences are real",
            f"Each {study.label} is paired with the best, positive by positive. The test allows "
            "for the variation between learners, and between the seeds that were run. Holm's "
            f"correction covers {counted(count * (count - 1) // 2, 'pair')}, since any could have "
            "been the best.",
        )
        tests = primary_tests(study)
        bounds = tests[["difference", "low", "high"]].itertuples(index=False)
        table = {
            study.label.capitalize(): tests.index,
            "Difference": [interval(gap, low, high, "+.3f") for gap, low, high in bounds],
            "p": tests["p"].map(p_text),
            "Corrected p": tests["p_adjusted"].map(p_text),
            "Verdict": against_best(study)[tests.index],
        }
        page.table(pd.DataFrame(table), f"Difference from {study.best_first[0]} in {name}")
        if (tests["covers"] == LEARNERS_ONLY).any():
            page.note(f"{ONE_SEED} Use --seeds 5 before you say that one {study.label} is better.")
    if _has_seeds(study):
        values = rows_for(study.seeds, study.primary_measure).groupby(study.label)["value"]
        spread = values.agg(Runs="size", Mean="mean", SD="std", Lowest="min", Highest="max")
        table = spread.loc[study.best_first].reset_index(names=study.label.capitalize())
        page.table(table, f"Variation between seeds in {name}", {"SD": ".4f"})


def costs_section(page: Page, study: Comparison, order: Sequence[str]) -> None:
    costs = study.costs.groupby(study.label).agg(
        {"fit_seconds": "mean", "score_seconds": "mean", "peak_bytes": "max"}
    )
    costs = costs.loc[list(order)].dropna().assign(peak_bytes=lambda c: c["peak_bytes"] / 1e6)
    if len(costs):
        page.section(
            "Time and memory",
            "Wall time for one seed. Training includes validation, and the first to train also "
            "prepares what the rest share. Memory is the peak of the whole process, libraries and "
            "data included.",
        )
        formats = {"Training (s)": ",.1f", "Scoring (s)": ",.2f", "Memory (MB)": ",.0f"}
        table = costs.set_axis(list(formats), axis="columns")
        page.table(table.reset_index(names=study.label.capitalize()), "Cost of a run", formats)


def reproduce_section(
    page: Page,
    study: Comparison,
    command: str,
    options: Mapping[str, object],
    settings: Mapping[str, Settings],
) -> None:
    """Add the command that repeats the study. `options` are those particular to `command`."""
    first, seeds = study.runs[0], len(study.runs)
    shared = {
        "--seed": first.seed,
        "--seeds": seeds > 1 and seeds,
        "--device": first.device != "auto" and first.device,
        "--set": overrides(settings),
    }
    given = {"--out": "DIR", **options, **study.protocol.command_options, **shared}
    protocol = study.protocol
    used = {name: each.for_data(protocol.train) for name, each in settings.items()}
    page.reproduce(command_line(command, protocol.folder, given), used, protocol.fingerprint)


def result_tables(study: Comparison) -> dict[str, pd.DataFrame]:
    """Return the tables that are written beside a report, by name."""
    tables = {"metrics": study.metrics, "tests": study.tests, "ranks": study.ranks}
    return tables | ({"seeds": study.seeds} if _has_seeds(study) else {})


def _has_seeds(study: Comparison) -> bool:
    """Whether several seeds were asked for, or a file of scores brought them."""
    return max(len(study.runs), *map(len, study.run_results.values())) > 1


def _with_intervals(
    study: Comparison, columns: Mapping[str, Measure], order: Sequence[str]
) -> pd.DataFrame:
    table = {study.label.capitalize(): list(order)}
    for header, measure in columns.items():
        figures = estimates(study, measure).loc[list(order), ["value", "low", "high"]]
        table[header] = [interval(*row) for row in figures.itertuples(index=False)]
    return pd.DataFrame(table)
