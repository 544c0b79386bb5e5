"""A data set's learners, each under one id, and without the excluded ones."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from data_pipeline.tables.exclusions import Exclusions
from data_pipeline.tables.learner_ids import address_hash, is_address, resolve_aliases

TABLE = "user_aliases"


def hashed_addresses(learners: pd.Index) -> dict[str, str]:
    """The hash of each address that one table has as it is, and another as imports write it."""
    addresses = learners[learners.str.contains("@", regex=False)].tolist()
    if not addresses or not (learners.str.len() == len(address_hash(""))).any():
        return {}
    hashes = {address: address_hash(address) for address in addresses}
    known = set(learners.tolist())
    return {address: hashed for address, hashed in hashes.items() if hashed in known}


def resolve_learners(
    tables: Mapping[str, pd.DataFrame],
    learners: pd.Index,
    hashed: Mapping[str, str],
    excluded: Exclusions,
    place: str,
) -> tuple[dict[str, pd.DataFrame], pd.Index, dict[str, str]]:
    """Apply and drop the table of aliases, which `place` names in messages.

    Each user_id column is a categorical over `learners`. Returns the new tables, the learners,
    and the user_id of each alias, where an alias that is an address is held as its hash.
    """
    resolved = dict(tables)
    pairs = resolved.pop(TABLE, pd.DataFrame(columns=["alias", "user_id"]))
    aliases = resolve_aliases(zip(pairs["alias"], pairs["user_id"], strict=True), place)
    aliases = {address: aliases.get(one, one) for address, one in hashed.items()} | aliases
    codes = {n: rows["user_id"].array.codes for n, rows in resolved.items() if "user_id" in rows}
    is_named = np.zeros(len(learners), bool)
    for column in codes.values():
        is_named[column] = True
    ids = learners.tolist()
    erased = excluded.among(ids, aliases) if excluded else set()
    new_ids = [
        aliases.get(one, one) if named and one not in erased else None
        for one, named in zip(ids, is_named, strict=True)
    ]
    new_codes, kept = pd.factorize(pd.Index(new_ids, dtype="str"), sort=True)
    for name, column in codes.items():
        recoded = new_codes[column]
        rows = resolved[name].assign(user_id=pd.Categorical.from_codes(recoded, kept))
        resolved[name] = rows[recoded >= 0].reset_index(drop=True)
    known = {
        address_hash(alias) if is_address(alias) else alias: user_id
        for alias, user_id in aliases.items()
        if alias not in erased and user_id not in erased
    }
    return resolved, kept, {alias: one for alias, one in known.items() if alias != one}
