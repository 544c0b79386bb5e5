"""pykt-toolkit's AKT and DKT, in a plain training loop.

The toolkit pads every window to the full length. Here a batch ends with its longest window.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from pykt.models.akt import AKT
from pykt.models.dkt import DKT
from torch import Tensor

from experiments.benchmark import exchange, races
from experiments.benchmark.child import Stopwatch

_AKT_BATCH, _DKT_BATCH = 24, 64  # windows

# From concept, correct and question, each (windows, answers): the chances, and a penalty.
Forward = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor | float]]


def akt(stopwatch: Stopwatch) -> dict:
    answers, size = exchange.answers(races.AKT_ANSWERS), races.AKT
    torch.manual_seed(0)
    model = AKT(
        *(int(answers[name].max()) + 1 for name in ("concept_id", "question_id")),
        d_model=size["dim"],
        n_blocks=1,
        dropout=size["dropout"],
        d_ff=size["feed_forward"],
        final_fc_dim=size["head"],
        num_attn_heads=size["heads"],
    )
    return _epoch(stopwatch, answers, model, model, _AKT_BATCH, size["learning_rate"])


def dkt(stopwatch: Stopwatch) -> dict:
    answers, size = exchange.answers(), races.DKT
    torch.manual_seed(0)
    model = DKT(int(answers["concept_id"].max()) + 1, size["dim"], size["dropout"])

    def forward(concept: Tensor, correct: Tensor, _: Tensor) -> tuple[Tensor, float]:
        chances = model(concept, correct)[:, :-1].gather(2, concept[:, 1:, None])[..., 0]
        # It predicts no first answer.
        return torch.nn.functional.pad(chances, (1, 0), value=0.5), 0.0

    return _epoch(stopwatch, answers, model, forward, _DKT_BATCH, size["learning_rate"])


def _batches(answers: pd.DataFrame, size: int) -> list[Tensor]:
    """Each (windows, answers, 4): concept, correct, question, and whether the cell is real."""
    rows = answers[["concept_id", "correct", "question_id"]].assign(real=1).to_numpy(np.int64)
    learners = torch.tensor(rows).split(answers.groupby("user_id").size().tolist())
    windows = [window for own in learners for window in own.split(races.WINDOW)]
    return [
        torch.nn.utils.rnn.pad_sequence([windows[at] for at in batch], batch_first=True)
        for batch in torch.randperm(len(windows)).split(size)
    ]


def _epoch(
    stopwatch: Stopwatch,
    answers: pd.DataFrame,
    model: torch.nn.Module,
    forward: Forward,
    size: int,
    rate: float,
) -> dict:
    optimizer = torch.optim.Adam(model.parameters(), rate)

    def predicted(batch: Tensor) -> tuple[Tensor, Tensor, Tensor | float]:
        concept, correct, question, real = batch.unbind(-1)
        chance, penalty = forward(concept, correct, question)
        return correct[real > 0].float(), chance[real > 0], penalty

    def train() -> None:
        for batch in batches:
            correct, chance, penalty = predicted(batch)
            optimizer.zero_grad()
            (torch.nn.functional.binary_cross_entropy(chance, correct) + penalty).backward()
            optimizer.step()

    batches = _batches(answers[~answers["is_tested"]], size)
    predicted(batches[0])[1].sum().backward()  # loads the kernels
    stopwatch.once(train)
    model.eval()
    with torch.no_grad():
        tested = [predicted(batch)[:2] for batch in _batches(answers[answers["is_tested"]], size)]
    return exchange.auc(*(torch.cat(column).numpy() for column in zip(*tested, strict=True)))
