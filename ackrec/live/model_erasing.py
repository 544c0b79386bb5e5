"""Erasing learners from the file of a recommender or a tracer."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ackrec import storage
from ackrec.recommending.models import MODELS
from data_pipeline.base.messages import InputError
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.exclusions import Exclusions

_ACTIVITY = ("views", "clicks", "answers")


class StoredModel:
    """A model's file, read so as to be written again without some learners.

    Attributes:
        aliases: The user_id of each alias that the model knows.
    """

    def __init__(self, path: Path) -> None:
        self._path, self.place = path, str(path)
        self._kind = "tracer" if path.is_file() and storage.holds(path, "tracer") else "recommender"
        self._learner_arrays: tuple[str, ...] = ()
        with storage.opened(path, self._kind) as stored:
            self._stored, self.aliases = stored, dict(stored.dataset.aliases)
            if self._kind == "recommender":
                self._learner_arrays = MODELS[stored.details["model"]].learner_arrays

    def check(self, user_ids: Collection[str]) -> None:
        """Refuse to leave a model with no learner's activity, since it would not open."""
        rest = self._without(self._held(user_ids))
        if not any(map(rest.has, _ACTIVITY)):
            raise InputError(f"{self._path} holds no other learner. Delete the file instead.")

    def erase(self, user_ids: Collection[str]) -> set[str]:
        """Replace the file, unless it holds none of the learners, and say who was there."""
        if held := self._held(user_ids):
            is_kept = ~self._stored.dataset.ids["learner"].isin(held)
            arrays = {
                name: array[is_kept] if name.startswith(self._learner_arrays) else array
                for name, array in self._stored.arrays.items()
            }
            stored = replace(self._stored, arrays=arrays, dataset=self._without(held))
            storage.save(self._path, self._kind, stored)
        return held

    def _held(self, user_ids: Collection[str]) -> set[str]:
        excluded = Exclusions()
        excluded.add(user_ids)
        return excluded.among(self._stored.dataset.ids["learner"], self.aliases)

    def _without(self, user_ids: set[str]) -> Dataset:
        dataset = self._stored.dataset
        kept = dataset.ids["learner"][~dataset.ids["learner"].isin(user_ids)]
        tables = dict(dataset.tables)
        for name, rows in dataset.tables.items():
            if "user_id" in rows:
                rest = rows[~rows["user_id"].isin(user_ids)].reset_index(drop=True)
                tables[name] = rest.assign(user_id=rest["user_id"].cat.set_categories(kept))
        aliases = {alias: one for alias, one in self.aliases.items() if one not in user_ids}
        return replace(
            dataset, tables=tables, ids={**dataset.ids, "learner": kept}, aliases=aliases
        )
