"""RecTools' SASRec, for `sasrec_peer`. It runs in the peer's environment, without ackrec.

    PEER_PYTHON experiments/sasrec_peer_rectools.py FOLDER SETTINGS_JSON

It reads FOLDER/rows.npy (learner, item; in time order) and writes FOLDER/NAME.npz for two fits:
one stopped early on each learner's last row, and one on all the rows for that many epochs.
"""

import copy
import json
import math
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer, seed_everything
from pytorch_lightning.callbacks import EarlyStopping
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.transformers.utils import leave_one_out_mask

_MOST_EPOCHS = 200
_PATIENCE = 3


class KeepBest(Callback):
    """Ends training with the weights that had the lowest validation loss."""

    loss, epochs, weights = math.inf, 0, None

    def on_validation_end(self, trainer, module) -> None:
        if (loss := float(trainer.callback_metrics["val_loss"])) < self.loss:
            self.loss, self.epochs = loss, trainer.current_epoch + 1
            self.weights = copy.deepcopy(module.state_dict())

    def on_train_end(self, trainer, module) -> None:
        module.load_state_dict(self.weights)


def fit(dataset: Dataset, settings: dict, epochs: int | None) -> tuple[SASRecModel, int]:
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
    model = SASRecModel(
        **settings,
        get_trainer_func=lambda: trainer,
        get_val_mask_func=None if epochs else leave_one_out_mask,
    ).fit(dataset)
    kept = (callback for callback in model.fit_trainer.callbacks if isinstance(callback, KeepBest))
    return model, epochs or next(kept).epochs


def main() -> None:
    folder, settings = Path(sys.argv[1]), json.loads(sys.argv[2])
    rows = pd.DataFrame(np.load(folder / "rows.npy"), columns=Columns.UserItem)
    rows[Columns.Weight], rows[Columns.Datetime] = 1.0, pd.to_datetime(rows.index, unit="s")
    dataset, epochs, seconds = Dataset.construct(rows), None, 0.0
    for name in ("stopped", "refitted"):
        started = time.perf_counter()
        model, epochs = fit(dataset, settings, epochs)
        seconds += time.perf_counter() - started
        listed = model.recommend(
            rows[Columns.User].unique(),
            dataset,
            k=dataset.item_id_map.size,
            filter_viewed=False,
            on_unsupported_targets="ignore",
        )
        np.savez(
            folder / f"{name}.npz",
            learner=listed[Columns.User].to_numpy(np.int64),
            item=listed[Columns.Item].to_numpy(np.int64),
            logit=listed[Columns.Score].to_numpy(np.float64),
            epochs=epochs,
            seconds=seconds,
        )


if __name__ == "__main__":
    main()
