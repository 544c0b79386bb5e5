"""Lists by video and of other courses: the default model beside the baselines.

    python -m experiments.list_targets FOLDER [--row N]... [--seeds 1] [--oulad DATA]

FOLDER holds the data folders mooccube-cs and mooper. DATA is all of OULAD, imported. Each baseline
runs with the settings that validate best for the row's kind of list.
"""

import argparse
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import ackrec
from ackrec.metrics.ranks import METRICS, metric_values
from ackrec.recommending.fitting import Task, fit_model
from ackrec.recommending.models import MODELS
from ackrec.recommending.scoring import EvaluationSet, Scorer
from ackrec.training.run import Run
from data_pipeline.graph.splits import Split, split_network
from data_pipeline.graph.targets import Target

MOST_VALIDATION_QUERIES, MOST_OULAD_QUERIES = 2_000, 10_000
GRIDS = {
    "markov": [
        {"window": window, "decay": decay, "memory": memory, "popularity": popularity}
        for (window, decay), memory, popularity in product(
            [(1, 0.3), (5, 0.3), (5, 0.8)], [0.0, 0.3, 0.6], [1e-4, 0.01]
        )
    ],
    "syllabus": [{"popularity": popularity} for popularity in (0.0, 1e-4, 0.03)],
    "ease": [{"l2": l2} for l2 in (50, 200, 2_000)],
    "popularity": [{}],
}


@dataclass(frozen=True)
class Row:
    data: str
    target: Target
    split: str = "last"
    cutoff: str | None = None

    @property
    def baselines(self) -> list[str]:
        if self.target.other_courses:
            return ["markov", "ease", "popularity"]
        if self.data == "oulad":  # whose courses have no order
            return ["markov", "popularity"]
        return ["markov", "syllabus", "popularity"]


ROWS = [
    Row("mooccube-cs", Target("video")),
    Row("mooccube-cs", Target("video"), "replay", "2019-01-01"),
    Row("mooper", Target("video")),
    Row("oulad", Target("video"), "replay", "2015-02-01"),
    Row("mooccube-cs", Target("concept", other_courses=True)),
    Row("mooper", Target("concept", other_courses=True)),
    Row("mooccube-cs", Target("video", other_courses=True)),
    Row("mooper", Target("video", other_courses=True)),
]


def sampled(split: Split, most: int) -> EvaluationSet:
    return EvaluationSet(split.train, split.queries.sample(most), 0)


def full_ndcg(name: str, settings: dict, row: Row, queries: EvaluationSet) -> float:
    """Fit a model on the network of `queries`, and give its full NDCG@10 on them."""
    kind, task = MODELS[name], Task(queries.network, row.split, targets=(row.target,))
    scorer = Scorer(fit_model(kind, kind.Settings(**settings), task, Run(label=name)))
    ranks = queries.ranks(partial(scorer, target=row.target))
    return float(metric_values(ranks, "full")[:, METRICS.index("NDCG@10")].mean())


def validated_settings(row: Row, held: Split) -> dict[str, dict]:
    """Each baseline's best settings, on the same split made again inside the training rows."""
    inner = split_network(held.train, row.split, target=row.target)
    queries = sampled(inner, MOST_VALIDATION_QUERIES)
    return {
        name: max(GRIDS[name], key=lambda settings: full_ndcg(name, settings, row, queries))
        for name in row.baselines
    }


def report(row: Row, folder: Path, seeds: int) -> None:
    data = ackrec.load(folder)
    held = split_network(ackrec.build_network(data), row.split, row.cutoff, target=row.target)
    print(f"\n{row}: {len(held.queries):,} queries", flush=True)
    settings = validated_settings(row, held)
    print(settings, flush=True)
    if row.data == "oulad":
        # A small sample is enough, and needs no slice of other courses.
        queries = sampled(held, MOST_OULAD_QUERIES)
        for name, chosen in (settings | {"ackrec": {}}).items():
            print(f"| `{name}` | {full_ndcg(name, chosen, row, queries):.3f} |", flush=True)
        return
    studies = {"": (["ackrec", *row.baselines], settings)}
    if row.target.other_courses and row.target.by == "concept":
        studies[" without `network`"] = ["ackrec"], {"without": "network"}
    for label, (models, chosen) in studies.items():
        study = ackrec.evaluate(
            data,
            models,
            row.split,
            row.cutoff,
            settings=chosen,
            seeds=seeds,
            max_queries=0,
            **vars(row.target),
        )
        for cell in study.metrics.query(
            "candidates == 'full' and metric == 'NDCG@10'"
        ).itertuples():
            figure = f"{cell.value:.3f} ({cell.low:.3f}-{cell.high:.3f})"
            print(f"| `{cell.model}`{label} | {figure} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--row", action="append", type=int, choices=range(len(ROWS)))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--oulad", type=Path)
    given = parser.parse_args()

    for row in (ROWS[number] for number in given.row or range(len(ROWS))):
        folder = given.oulad if row.data == "oulad" else given.folder / row.data
        if folder is not None:
            report(row, folder, given.seeds)


if __name__ == "__main__":
    main()
