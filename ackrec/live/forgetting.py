"""Erasing learners from a data folder, a store and model files."""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

import pandas as pd

from ackrec.live.model_erasing import StoredModel
from data_pipeline.base.extras import require_extra
from data_pipeline.base.messages import InputError, first_few, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.importers.erasing import folder_ids
from data_pipeline.importers.forgetting import locked_folder
from data_pipeline.tables.dataset import Ids, id_index
from data_pipeline.tables.exclusions import Exclusions

FilePath = str | os.PathLike[str]


class Holder(Protocol):
    """A place that holds learners."""

    place: str

    @property
    def aliases(self) -> Mapping[str, str]: ...

    def erase(self, user_ids: Collection[str]) -> set[str]:
        """Erase the learners, and return the ids under which any were there."""


def forget(
    users: Ids,
    data: FilePath | None = None,
    store: FilePath | None = None,
    models: FilePath | Iterable[FilePath] = (),
    encoding: str | None = None,
) -> pd.DataFrame:
    """Erase learners for good, under all of their ids.

    The folder and the store remember a hash of each id, and drop any rows that come later.

    Args:
        users: The learners' ids. Any one of a learner's aliases will do.
        data: A data folder.
        store: A server's store, as a file or a URL.
        models: Files of recommenders and tracers.
        encoding: The encoding of the folder's text files that are not Unicode.

    Returns:
        A row for each place and given id: place, user_id, and whether they were `found` there.
    """
    listed = [one for one in id_index(users) if one]
    files = [models] if isinstance(models, str | os.PathLike) else list(models)
    if not listed or not (data or store or files):
        raise InputError(
            f"Name a learner, and where to erase them: {parameter('data')}, {parameter('store')} "
            f"or {parameter('models')}."
        )
    stored_models = [StoredModel(Path(file)) for file in dict.fromkeys(files)]
    # Everything is opened before anything is erased, and the folder comes last. So after a
    # failure, a second run still finds the aliases there.
    holders: list[Holder] = [*stored_models]
    with ExitStack() as opened:
        if store:
            holders.append(_open_store(opened, store))
        folder = opened.enter_context(locked_folder(Path(data), encoding)) if data else None
        holders += filter(None, [folder])
        ids_of = {one: _with_aliases(one, holders) for one in listed}
        every_id = set().union(*ids_of.values())
        for model in stored_models:
            model.check(every_id)
        found = [(holder.place, holder.erase(every_id)) for holder in holders]
    rows = [
        (place, one, bool(_excluding(ids_of[one]).among(ids, {})))
        for place, ids in found
        for one in listed
    ]
    result = pd.DataFrame(rows, columns=["place", "user_id", "found"])
    if absent := sorted(set(listed) - set(result.loc[result["found"], "user_id"])):
        warn(f"Found nowhere: {first_few(absent)}. Check the id, unless it was erased before.")
    if folder is not None and folder.problems:
        raise InputError(" ".join([*folder.problems, "Everything else is erased."]))
    return result


def _open_store(opened: ExitStack, location: FilePath) -> Holder:
    require_extra("serve", "Erasing from a store", "sqlalchemy")
    from ackrec.live.store import Store
    from ackrec.live.store_erasing import OpenStore

    return OpenStore(opened.enter_context(Store.open(location, create=False)))


def _with_aliases(user_id: str, holders: list[Holder]) -> set[str]:
    """All of a learner's ids. One place may know the link to an id that only another holds."""
    ids: set[str] = set()
    more = {user_id, *folder_ids([user_id], "")}
    while more - ids:
        ids |= more
        excluded = _excluding(ids)
        more = set().union(*(excluded.among([], holder.aliases) for holder in holders))
    return ids


def _excluding(user_ids: Iterable[str]) -> Exclusions:
    excluded = Exclusions()
    excluded.add(user_ids)
    return excluded
