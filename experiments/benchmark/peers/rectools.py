"""RecTools' EASE and SASRec.

SASRec predicts the next video or click, and a concept scores the chance of the items that carry it.
"""

import copy
import math

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer, seed_everything
from pytorch_lightning.callbacks import EarlyStopping
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import EASEModel, SASRecModel
from rectools.models.nn.transformers.utils import leave_one_out_mask
from scipy import sparse

from experiments.benchmark.child import Stopwatch
from experiments.benchmark.exchange import Activity
from experiments.benchmark.races import DIM, EASE_L2, SASREC_EPOCHS, SASREC_LENGTH, TOP

_SASREC = {"n_factors": DIM, "n_blocks": 1, "n_heads": 2, "dropout_rate": 0.3, "lr": 0.003}
_BATCH, _MOST_EPOCHS, _PATIENCE, _ITEMS_SCORED = 64, 200, 3, 1_000


class KeepBest(Callback):
    """Ends training with the weights that had the lowest validation loss."""

    loss, weights = math.inf, None

    def on_validation_end(self, trainer, module) -> None:
        if (loss := float(trainer.callback_metrics["val_loss"])) < self.loss:
            self.loss, self.weights = loss, copy.deepcopy(module.state_dict())

    def on_train_end(self, trainer, module) -> None:
        module.load_state_dict(self.weights)


def ease(stopwatch: Stopwatch) -> dict:
    activity = Activity.load()
    dataset = _dataset(np.column_stack(activity.met.nonzero()))
    model = stopwatch.repeatedly(lambda: EASEModel(EASE_L2).fit(dataset))
    listed = model.recommend(activity.asked, dataset, TOP, True, on_unsupported_targets="ignore")
    return activity.recall(*(listed[name].to_numpy(np.int64) for name in Columns.UserItem))


def sasrec(stopwatch: Stopwatch) -> dict:
    return _timed_sasrec(stopwatch, SASREC_LENGTH, _BATCH, SASREC_EPOCHS)


def converge(stopwatch: Stopwatch, length: str, batch: str) -> dict:
    return _timed_sasrec(stopwatch, int(length), int(batch), None)


def _dataset(pairs: np.ndarray) -> Dataset:
    rows = pd.DataFrame(pairs, columns=Columns.UserItem)
    rows[Columns.Weight], rows[Columns.Datetime] = 1.0, pd.to_datetime(rows.index, unit="s")
    return Dataset.construct(rows)


def _timed_sasrec(stopwatch: Stopwatch, length: int, batch: int, epochs: int | None) -> dict:
    activity = Activity.load()
    _fitted(_dataset(activity.rows[:500]), length, batch, 1)  # loads the libraries
    dataset = _dataset(activity.rows)
    model = stopwatch.once(lambda: _fitted(dataset, length, batch, epochs))
    listed = model.recommend(
        activity.asked, dataset, _ITEMS_SCORED, False, on_unsupported_targets="ignore"
    )
    cells = tuple(listed[name].to_numpy(np.int64) for name in Columns.UserItem)
    shape = activity.met.shape[0], activity.carries.shape[0]
    odds = sparse.csr_matrix((np.exp(listed[Columns.Score].to_numpy(np.float64)), cells), shape)
    scores = (odds[activity.asked] @ activity.carries).toarray()
    scores[activity.met[activity.asked].nonzero()] = -1
    best = np.argpartition(-scores, TOP, axis=1)[:, :TOP]
    return activity.recall(activity.asked.repeat(TOP), best.ravel())


def _fitted(dataset: Dataset, length: int, batch: int, epochs: int | None) -> SASRecModel:
    """Train for some epochs, or else until the validation loss stops falling."""
    seed_everything(0, verbose=False)
    trainer = Trainer(
        accelerator="cpu",
        max_epochs=epochs or _MOST_EPOCHS,
        callbacks=[] if epochs else [KeepBest(), EarlyStopping("val_loss", patience=_PATIENCE)],
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    return SASRecModel(
        **_SASREC,
        session_max_len=length,
        batch_size=batch,
        get_trainer_func=lambda: trainer,
        get_val_mask_func=None if epochs else leave_one_out_mask,
    ).fit(dataset)
