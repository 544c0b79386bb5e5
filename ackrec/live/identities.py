"""Who is who in the store: the keys of ids, aliases, and the learners who were forgotten."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import BindParameter, Connection, bindparam, delete, or_, select

from data_pipeline.tables.learner_ids import address_hash, is_address
from data_pipeline.tables.store import schema
from data_pipeline.tables.store.database import Database

T = TypeVar("T")
_MOST_PARAMETERS = 5_000
KEYS: BindParameter[Any] = bindparam("keys", expanding=True)
_ALIASES = select(schema.aliases.c.alias, schema.aliases.c.user_id).where(
    or_(schema.aliases.c.alias_key.in_(KEYS), schema.aliases.c.learner_key.in_(KEYS))
)
_FORGOTTEN = select(schema.forgotten).where(schema.forgotten.c.id_key.in_(KEYS))
_HOME_SITE = select(schema.settings.c.value).where(schema.settings.c.name == "home_site")


def in_chunks(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Few enough at a time to be the parameters of one statement."""
    for start in range(0, len(values), _MOST_PARAMETERS):
        yield values[start : start + _MOST_PARAMETERS]


def stored_id(user_id: str) -> str:
    """An id as imports write it: an e-mail address becomes its hash."""
    return address_hash(user_id) if is_address(user_id) else user_id


def account_parts(user_id: str) -> tuple[str | None, str]:
    """The site's address and the name in an xAPI account, `SITE|NAME`. Other ids have no site."""
    site, bar, name = user_id.partition("|")
    return (site_address(site), name) if bar and "://" in site else (None, user_id)


def site_address(site: str) -> str:
    """What stays the same when a site moves from http to https."""
    return site.rpartition("://")[2].lower()


class Identities:
    """The rules for ids in one store.

    As in `import xapi`, the accounts of the first LMS to send statements go by their bare names.
    """

    def __init__(self, database: Database, salt: bytes) -> None:
        self._database, self._salt = database, salt
        self._home_site: str | None = None

    def key(self, *parts: object) -> bytes:
        """A hash of the parts that only this store can compute."""
        text = "\0".join(map(str, parts)).encode(errors="surrogatepass")
        return hashlib.blake2b(text, digest_size=16, key=self._salt).digest()

    def learner_key(self, user_id: str) -> bytes:
        """What rows are found by. Accounts of one name share it, so compare `local_id` too."""
        return self.key(account_parts(user_id)[1])

    def draw(self, user_id: str) -> float:
        """The learner's fixed random number, from 0 to below 1."""
        return int.from_bytes(self.key("holdout", user_id)[:6]) / 2**48

    def local_id(self, connection: Connection, user_id: str) -> str:
        """The one form of an id that may be an address or an account."""
        site, name = account_parts(user_id)
        if site is not None and self._home_site is None:
            self._home_site = connection.scalar(_HOME_SITE)
        return stored_id(name if site in (None, self._home_site) else user_id)

    def note_site(self, site: str) -> None:
        """Record the site as the home site, unless there is one."""
        if self._home_site is None:
            first = self._database.insert(schema.settings).on_conflict_do_nothing()
            with self._database.writing() as connection:
                connection.execute(first, {"name": "home_site", "value": site_address(site)})
                home_site = connection.scalar(_HOME_SITE)
            self._home_site = home_site

    def ids_of(self, connection: Connection, user_id: str) -> list[str]:
        """All of a learner's ids, with the one that the aliases lead to first."""
        ids, links = {self.local_id(connection, user_id)}, {}
        unseen = set(ids)
        while unseen:
            rows = connection.execute(_ALIASES, {"keys": list(map(self.key, unseen))})
            links.update({row.alias: row.user_id for row in rows})
            unseen = {*links, *links.values()} - ids
            ids |= unseen
        return sorted(ids, key=lambda one: (one in links, one))

    def forgotten(self, connection: Connection, user_ids: Iterable[str]) -> set[str]:
        """Those of the ids that belong to forgotten learners."""
        if connection.scalar(select(schema.forgotten).limit(1)) is None:
            return set()
        keys = {one: set(map(self.key, self._meanings(connection, one))) for one in set(user_ids)}
        found: set[bytes] = set()
        for chunk in in_chunks(list(set().union(*keys.values()))):
            found.update(connection.scalars(_FORGOTTEN, {"keys": chunk}))
        return {one for one in keys if keys[one] & found}

    def erase(self, connection: Connection, ids: Collection[str]) -> int:
        """Delete the rows of these local ids, bar the ids for good, and count the rows."""
        bar = self._database.insert(schema.forgotten).on_conflict_do_nothing()
        deleted = 0
        for chunk in in_chunks(list(ids)):
            keys = list(map(self.key, chunk))
            connection.execute(bar, [{"id_key": key} for key in keys])
            links = delete(schema.aliases).where(schema.aliases.c.alias_key.in_(keys))
            deleted += connection.execute(links).rowcount
            for table in schema.OF_LEARNERS:
                has_key = table.c.learner_key.in_(list(map(self.learner_key, chunk)))
                held = connection.scalars(select(table.c.user_id).distinct().where(has_key)).all()
                theirs = table.c.user_id.in_(self.forgotten(connection, held))
                deleted += connection.execute(delete(table).where(has_key, theirs)).rowcount
        return deleted

    def _meanings(self, connection: Connection, user_id: str) -> set[str]:
        """Until a site is known as the home site, any account may turn out to be one of its."""
        local = self.local_id(connection, user_id)
        return {local} if self._home_site else {local, account_parts(local)[1]}
