"""One training epoch of `akt` against pykt-toolkit's AKT, at the same size on the same answers.

pip install --no-deps --target PEER pykt-toolkit==0.0.38
python -m experiments.tracing_akt_speed DATA PEER [--learners N]
"""

import argparse
import importlib.util
import time
from pathlib import Path

import numpy as np
import torch

from ackrec.tracing.models.akt import AKTSettings
from ackrec.tracing.tracer import fit_tracer, tracing_data
from ackrec.training.run import Run
from data_pipeline.dataset import Dataset

PEER_BATCH = 24  # windows, as in the AKT paper


def our_epoch(dataset: Dataset, precision: str) -> float:
    """Seconds for one more epoch, which leaves out preparation as the peer's figure does."""
    nothing = dataset.keep({"answers": np.zeros(len(dataset.tables["answers"]), bool)})
    seconds = []
    for epochs in (1, 1, 3):  # the first warms up
        started = time.perf_counter()
        fit_tracer(dataset, "akt", AKTSettings(epochs=epochs, precision=precision), Run(), nothing)
        seconds.append(time.perf_counter() - started)
    return (seconds[2] - seconds[1]) / 2


def peer_epoch(dataset: Dataset, peer: Path) -> tuple[float, float]:
    """Seconds, and the share of padding. It gets one row per answer, not one per concept."""
    # The file alone, as the package imports much that a model does not need.
    spec = importlib.util.spec_from_file_location("peer_akt", peer / "pykt/models/akt.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    ours = AKTSettings()
    sizes = dataset.size("concept"), dataset.size("question"), ours.dim, 1, ours.dropout
    model = module.AKT(
        *sizes, d_ff=ours.feed_forward, final_fc_dim=ours.head, num_attn_heads=ours.heads
    )
    question, learner = (dataset.indices("answers", name) for name in ("question_id", "user_id"))
    concept = dataset.counts("question_concepts").argmax(axis=1)[question]
    correct = dataset.tables["answers"]["correct"].to_numpy()
    rows = torch.tensor(np.column_stack([concept, correct, question, np.ones_like(correct)])).long()
    pieces = [piece for u in np.unique(learner) for piece in rows[learner == u].split(ours.window)]
    windows = torch.nn.utils.rnn.pad_sequence(pieces, batch_first=True)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)

    def step(batch: torch.Tensor) -> None:
        concept, correct, question, real = batch.unbind(-1)
        chance, penalty = model(concept, correct, question)
        loss = torch.nn.functional.binary_cross_entropy(chance[real > 0], correct[real > 0].float())
        optimizer.zero_grad()
        (loss + penalty).backward()
        optimizer.step()

    step(windows[:PEER_BATCH])
    started = time.perf_counter()
    for batch in windows.split(PEER_BATCH):
        step(batch)
    return time.perf_counter() - started, 1 - windows[..., 3].float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--learners", type=int, default=400)
    arguments = parser.parse_args()
    dataset = tracing_data(arguments.data)
    chosen = np.random.default_rng(0).permutation(dataset.size("learner"))[: arguments.learners]
    dataset = dataset.keep({"answers": np.isin(dataset.indices("answers", "user_id"), chosen)})
    theirs, padding = peer_epoch(dataset, arguments.peer)
    print(f"{len(dataset.tables['answers']):,} answers, {torch.get_num_threads()} threads")
    print(f"pykt-toolkit: {theirs:.1f} s, {padding:.0%} padding")
    for precision in ("auto", "float32"):
        seconds = our_epoch(dataset, precision)
        print(f"akt, precision {precision}: {seconds:.2f} s, {theirs / seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
