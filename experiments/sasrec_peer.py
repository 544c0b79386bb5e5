"""Training time and quality of ackrec beside RecTools' SASRec, on one `last` split.

    python -m venv PEER && PEER/bin/pip install "rectools[torch]"
    python -m experiments.sasrec_peer DATA PEER/bin/python

The peer gets the same training rows, with videos and clicks as its items. A concept's score is
the probability that the next item carries it, and both models are ranked by the same code. Each
time runs from rows in memory to a fitted model, validation included and imports not.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import ackrec
from ackrec.metrics.ranks import METRICS, metric_values
from ackrec.recommending.fitting import Task, fit_model
from ackrec.recommending.models import DEFAULT_MODEL, model_class
from ackrec.recommending.scoring import Exam, Score, Scorer
from ackrec.training.run import Run
from data_pipeline.network import Network
from data_pipeline.splits import split_network

PEER_SETTINGS = {
    "n_factors": 64,
    "n_blocks": 1,
    "n_heads": 2,
    "dropout_rate": 0.3,
    "session_max_len": 50,
    "batch_size": 32,
    "lr": 0.003,
}
SHOWN = [("sampled", "HR@10"), ("sampled", "NDCG@10"), ("full", "NDCG@10")]

Fitted = tuple[str, int, float, Score]  # name, best epoch, training seconds, scores


def peer_fits(network: Network, python: Path, settings: dict) -> Iterator[Fitted]:
    activity = network.histories.activity
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "rows.npy"), np.column_stack([activity.owner, activity.item]))
        script = Path(__file__).with_name("sasrec_peer_rectools.py")
        subprocess.run([python, "-Wignore", script, folder, json.dumps(settings)], check=True)
        for name in ("stopped", "refitted"):
            with np.load(Path(folder, f"{name}.npz")) as fit:
                odds = np.zeros((network.learners, network.items))
                odds[fit["learner"], fit["item"]] = np.exp(fit["logit"])
                epochs, seconds = int(fit["epochs"]), float(fit["seconds"])
            # Popularity orders what the peer has never seen.
            scores = np.log(odds @ network.carries + 1e-30 * (1 + network.popularity))
            yield f"RecTools, {name}", epochs, seconds, lambda asked, s=scores: s[asked.learner]


def our_fit(network: Network, settings: dict) -> Fitted:
    kind = model_class(DEFAULT_MODEL)
    started = time.perf_counter()
    # A new network, so that nothing derived earlier is reused.
    model = fit_model(
        kind, kind.Settings(**settings), Task(Network(network.dataset)), Run(0, "cpu")
    )
    seconds = time.perf_counter() - started
    name = ", ".join([DEFAULT_MODEL, *(f"{key}={value}" for key, value in settings.items())])
    return name, model.curve.best_epoch, seconds, Scorer(model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("python", type=Path, help="an interpreter that has RecTools")
    parser.add_argument("--peer", type=json.loads, default={}, help="its settings, as JSON")
    parser.add_argument("--epochs", type=int, nargs="*", default=[1, 3], help="short ackrec runs")
    parser.add_argument("--validation", action="store_true", help="only the peer, to tune it")
    given = parser.parse_args()

    held = split_network(ackrec.build_network(given.data))
    held = split_network(held.train) if given.validation else held
    fits = list(peer_fits(held.train, given.python, PEER_SETTINGS | given.peer))
    if not given.validation:
        # Loads the libraries and the compiled kernels, as the peer's imports are not timed either.
        our_fit(ackrec.build_network(ackrec.sample(30, 20)), {"epochs": 1})
        fits += [our_fit(held.train, {"epochs": epochs}) for epochs in given.epochs]
        fits.append(our_fit(held.train, {}))

    exam, rows = Exam(held.train, held.queries, 0), []
    for name, epochs, seconds, score in fits:
        ranks = exam.ranks(score)
        quality = {
            f"{candidates} {metric}": metric_values(ranks, candidates).mean(axis=0)[
                METRICS.index(metric)
            ]
            for candidates, metric in SHOWN
        }
        rows.append({"model": name, "epochs": epochs, "seconds": round(seconds, 1), **quality})
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
