"""Does a tracer gain from a recommender's concept embeddings?

python -m experiments.tracing_reuse [DATA]

Without DATA it uses the sample platform. A fifth of the learners is tested. The recommender
learns from the other learners' views or, with no views, from the concepts that they practised.
In the thinned training data, a third of the concepts keep only a few answers each, as in a course
whose quizzes are new. The recommender still knows those concepts well.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import ackrec
from data_pipeline.tables.schema import TABLES

SMALL = 50  # learners
# A concept or a question with fewer training answers than this is rare.
RARE_CONCEPT, RARE_QUESTION = 30, 5
THINNED_ANSWERS = 10
FEWEST_TESTED = 200  # answers, for an AUC


def of_learners(dataset: ackrec.Dataset, learners: np.ndarray) -> ackrec.Dataset:
    events = [name for name in dataset.tables if TABLES[name].holds_events]
    return dataset.keep({n: np.isin(dataset.indices(n, "user_id"), learners) for n in events})


def with_activity(dataset: ackrec.Dataset) -> ackrec.Dataset:
    if dataset.has("views"):
        return dataset
    answers = dataset.tables["answers"].rename_axis("order").reset_index()
    clicks = answers.merge(dataset.tables["question_concepts"])[["user_id", "concept_id", "order"]]
    return ackrec.load({**dataset.tables, "clicks": clicks})


def thinned(dataset: ackrec.Dataset) -> ackrec.Dataset:
    rng, links = np.random.default_rng(0), dataset.counts("question_concepts")
    of_answers = links[dataset.indices("answers", "question_id")].tocsc()
    kept = np.ones(of_answers.shape[0], bool)
    for concept in rng.permutation(links.shape[1])[: links.shape[1] // 3]:
        kept[rng.permutation(of_answers[:, [concept]].indices)[THINNED_ANSWERS:]] = False
    return dataset.keep({"answers": kept})


def subsets(training: ackrec.Dataset, test: ackrec.Dataset) -> dict[str, np.ndarray]:
    """Which test answers are to a rare question, and which to a question with a rare concept."""
    links, asked = training.counts("question_concepts"), test.indices("answers", "question_id")
    answers = np.bincount(training.indices("answers", "question_id"), minlength=links.shape[0])
    return {
        "all": np.ones(len(asked), bool),
        "rare concepts": (links @ (answers @ links < RARE_CONCEPT) > 0)[asked],
        "rare questions": (answers < RARE_QUESTION)[asked],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    dataset = ackrec.load(arguments.data or ackrec.sample())
    learners = np.random.default_rng(0).permutation(
        np.unique(dataset.indices("answers", "user_id"))
    )
    tested, training = np.split(learners, [len(learners) // 5])
    test, rows = of_learners(dataset, tested), []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "recommender")
        ackrec.train(with_activity(of_learners(dataset, training))).save(file)
        everyone = of_learners(dataset, training)
        parts = {
            f"{SMALL} learners": of_learners(dataset, training[:SMALL]),
            f"{len(training)} learners": everyone,
            f"{len(training)} learners, thinned": thinned(everyone),
        }
        for name, part in parts.items():
            for seed in range(arguments.seeds):
                for start, source in (("random", None), ("recommender", file)):
                    tracer = ackrec.train_tracer(
                        part, settings={"refit": False}, seed=seed, concepts_from=source
                    )
                    found = tracer.predict(test)
                    for subset, chosen in subsets(part, test).items():
                        if chosen.sum() >= FEWEST_TESTED:
                            pair = found["correct"][chosen], found["probability"][chosen]
                            auc = roc_auc_score(*pair)
                            rows.append((name, subset, chosen.sum(), seed, start, auc))
    keys = ["training", "tested", "answers"]
    results = pd.DataFrame(rows, columns=[*keys, "seed", "start", "AUC"])
    runs = results.pivot(index=[*keys, "seed"], columns="start", values="AUC")
    by_subset = runs.assign(gain=runs["recommender"] - runs["random"]).groupby(keys)
    print(by_subset.mean().assign(error=by_subset["gain"].sem()).round(4).to_string())


if __name__ == "__main__":
    main()
