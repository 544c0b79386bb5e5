"""The store: learners' events and choices, and what they were shown."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from operator import itemgetter
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import Connection, Table, bindparam, delete, exc, exists, select, tuple_

from ackrec.live.identities import KEYS, Identities, in_chunks, stored_id
from ackrec.live.records import Event, Exposure, ItemKind, ListItem, Receipt, StoredLearner, now
from data_pipeline.base.messages import InputError
from data_pipeline.tables.store import schema
from data_pipeline.tables.store.database import Database, StoreLocation

P = ParamSpec("P")
T = TypeVar("T")
_DAY = 86_400_000_000
_ROWS_PER_DELETE = 2_000  # so that no writer waits long
_EVENTS = select(*(schema.events.c[name] for name in Event._fields)).where(
    schema.events.c.learner_key.in_(KEYS),
    ~exists().where(schema.voided.c.event_id == schema.events.c.event_id),
)
_DROP_ALIAS = delete(schema.aliases).where(
    schema.aliases.c.alias_key == bindparam("key"), ~schema.aliases.c.from_model
)
_OLDEST_FIRST = {
    table: select(table).where(table.c.learner_key.in_(KEYS)).order_by(table.c.timestamp)
    for table in (schema.goals, schema.dismissed, schema.assignments)
}


class StoreUnavailable(Exception):
    """The database is down, locked, full or too slow. The message holds no id."""


def _operation(
    method: Callable[Concatenate["Store", P], T],
) -> Callable[Concatenate["Store", P], T]:
    """Try again if a pooled connection was dead, and raise failures as StoreUnavailable."""

    @wraps(method)
    def guarded(store: "Store", /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            try:
                return method(store, *args, **kwargs)
            except exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
            return method(store, *args, **kwargs)
        except exc.DataError:  # trying again would not help
            raise InputError("The store cannot hold one of the values.") from None
        except exc.SQLAlchemyError as error:
            raise StoreUnavailable(type(getattr(error, "orig", error)).__name__) from None

    return guarded


class Store:
    """A store in SQLite or PostgreSQL, which any number of threads and processes may share.

    A method takes any of a learner's ids. A write is durable when it returns, and one for a
    forgotten learner is dropped.

    Attributes:
        secret: Random bytes to sign with, the same in every process.
    """

    def __init__(self, database: Database, settings: Mapping[str, str]) -> None:
        """Use a store whose `settings` are known, without connecting yet. Most need `open`."""
        self.database, self.settings = database, dict(settings)
        self.identities = Identities(self.database, bytes.fromhex(settings["salt"]))
        self.secret = bytes.fromhex(settings["secret"])

    @classmethod
    def open(cls, location: StoreLocation | None = None, create: bool = True) -> Self:
        """Open a store, and migrate it if it is older.

        Args:
            location: An SQLite file or a PostgreSQL URL. None makes a store in memory.
            create: Whether to make the store if there is none.
        """
        database = Database(location)
        try:
            database.prepare(create)
            with database.explained(), database.engine.connect() as connection:
                rows = connection.execute(select(schema.settings))
                settings = {row.name: row.value for row in rows}
        except BaseException:
            database.engine.dispose()
            raise
        return cls(database, settings)

    def close(self) -> None:
        self.database.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @_operation
    def ping(self) -> None:
        with self.database.engine.connect() as connection:
            connection.execute(select(schema.settings.c.name)).all()

    @_operation
    def learner(
        self, user_id: str, holdout: float | None = None, choices: bool = True
    ) -> StoredLearner:
        """Read a learner's events, their group under a `holdout` share, and their `choices`."""
        with self.database.engine.connect() as connection:
            ids = self.identities.ids_of(connection, user_id)
            events = list(map(Event._make, self._rows(connection, _EVENTS, ids)))
            found: dict[str, Any] = {}
            if choices:
                goals = self._rows(connection, _OLDEST_FIRST[schema.goals], ids)
                dismissed = self._rows(connection, _OLDEST_FIRST[schema.dismissed], ids)
                found["goals"] = {row.course_id: row.concept_id for row in goals}
                found["dismissed"] = frozenset((row.kind, row.item_id) for row in dismissed)
            if holdout is not None:
                if assigned := self._rows(connection, _OLDEST_FIRST[schema.assignments], ids):
                    found["held_out"] = assigned[0].held_out
                elif not self.identities.forgotten(connection, ids):
                    found["held_out"] = self.identities.draw(ids[0]) < holdout
                    found["new_share"] = holdout
        return StoredLearner(ids[0], ids, events, **found)

    @_operation
    def add_events(self, batches: Sequence[Sequence[Event]]) -> list[Receipt]:
        """Store several batches in one commit, and say what became of each.

        A learner's posted events are the same if they have one `event_id` or, without it, equal
        content. Statements are the same if they are equal throughout.
        """
        if site := next((event.site for batch in batches for event in batch if event.site), None):
            self.identities.note_site(site)
        rows = [[self._event_row(event) for event in batch] for batch in batches]
        unique = {row["event_key"]: row for batch in reversed(rows) for row in reversed(batch)}
        voids = {key: row for key, row in unique.items() if row["kind"] == "void"}
        with self.database.writing() as connection:
            user_ids = (row["user_id"] for row in unique.values())
            forgotten = self.identities.forgotten(connection, user_ids)
            kept = [
                row
                for key, row in unique.items()
                if key not in voids and row["user_id"] not in forgotten
            ]
            new = self._insert_events(connection, kept) | self._insert_voids(connection, voids)

        def outcome(row: dict[str, Any]) -> str:
            if row["event_key"] in new:
                new.remove(row["event_key"])
                return "stored"
            return "forgotten" if row["user_id"] in forgotten else "repeated"

        counts = [Counter(map(outcome, batch)) for batch in rows]
        return [Receipt(*(count[name] for name in Receipt._fields)) for count in counts]

    @_operation
    def add_aliases(self, aliases: Mapping[str, str], replace: bool = False) -> int:
        """Give learners other ids, as {alias: user_id}, and count the new ones.

        If an alias is already another learner's, InputError is raised and none is added. With
        `replace`, what was added for these aliases before is dropped first.
        """
        added = 0
        with self.database.writing(alone=True) as connection:
            for alias in aliases if replace else ():
                key = self.identities.key(self.identities.local_id(connection, alias))
                connection.execute(_DROP_ALIAS, {"key": key})
            for alias, user_id in self._links(connection, aliases).items():
                ids = self.identities.ids_of(connection, alias)
                if user_id in ids:
                    continue
                if ids[0] != alias:
                    raise InputError(f'"{alias}" is already an alias of another learner.')
                connection.execute(schema.aliases.insert(), self._alias_row(alias, user_id, False))
                added += 1
        return added

    @_operation
    def use_model_aliases(self, aliases: Mapping[str, str]) -> None:
        """Replace the aliases that came from a model. They overrule those that were added."""
        table = schema.aliases
        with self.database.engine.connect() as connection:
            rows = connection.execute(select(table.c.alias, table.c.user_id, table.c.from_model))
            held = {row.alias: row for row in rows}
        changed = [
            (alias, user_id)
            for alias, user_id in aliases.items()
            if alias not in held or held[alias].user_id != user_id
        ]
        gone = [alias for alias, row in held.items() if row.from_model and alias not in aliases]
        for chunk in in_chunks(list(map(self.identities.key, gone))):
            with self.database.writing(alone=True) as connection:
                connection.execute(delete(table).where(table.c.alias_key.in_(chunk)))
        for pairs in in_chunks(changed):
            with self.database.writing(alone=True) as connection:
                links = self._links(connection, dict(pairs)).items()
                self._upsert(connection, table, [self._alias_row(*link, True) for link in links])

    @_operation
    def use_nonce(self, nonce: str, seconds: float) -> bool:
        """Whether this is the first use of a nonce, which is remembered for so many seconds."""
        table, key = schema.nonces, self.identities.key("nonce", nonce)
        first = self.database.insert(table).on_conflict_do_nothing().returning(table.c.expires)
        with self.database.writing() as connection:
            connection.execute(delete(table).where(table.c.expires < now()))
            row = {"nonce_key": key, "expires": now() + int(seconds * 1e6)}
            return bool(connection.execute(first, row).all())

    @_operation
    def set_goal(self, user_id: str, course_id: str, concept_id: str | None) -> None:
        """Set the learner's goal in a course. None clears it."""
        values = None if concept_id is None else {"course_id": course_id, "concept_id": concept_id}
        self._set_choice(schema.goals, user_id, "course_key", (course_id,), values)

    @_operation
    def dismiss(self, user_id: str, kind: ItemKind, item_id: str, undo: bool = False) -> None:
        """Mark a video or a concept as "not for me", or take that back."""
        values = None if undo else {"kind": kind, "item_id": item_id}
        self._set_choice(schema.dismissed, user_id, "item_key", (kind, item_id), values)

    @_operation
    def record_shown(self, exposures: Sequence[Exposure]) -> None:
        """Record what learners were shown, and the group of each at their first exposure."""
        assign = self.database.insert(schema.assignments).on_conflict_do_nothing()
        with self.database.writing() as connection:
            user_ids = (exposure.learner.user_id for exposure in exposures)
            forgotten = self.identities.forgotten(connection, user_ids)
            assigned, shown = [], []
            for learner, items, timestamp in exposures:
                if learner.user_id in forgotten or "\0" in learner.user_id:  # no text in PostgreSQL
                    continue
                who = self._who(learner.user_id, timestamp) | {"held_out": learner.held_out}
                shown += [who | item._asdict() for item in items]
                if learner.new_share is not None:
                    assigned.append(who | {"share": learner.new_share})
            if assigned:
                connection.execute(assign, sorted(assigned, key=itemgetter("learner_key")))
            if shown:
                connection.execute(schema.shown.insert(), shown)

    @_operation
    def record_click(self, user_id: str, item: ListItem, held_out: bool | None) -> None:
        """Record that a learner followed an item's link."""
        with self.database.writing() as connection:
            ids = self.identities.ids_of(connection, user_id)
            if not self.identities.forgotten(connection, ids):
                row = self._who(ids[0], now()) | item._asdict() | {"held_out": held_out}
                connection.execute(schema.clicked.insert(), row)

    @_operation
    def delete_older(self, days: float) -> int:
        """Delete some of the events, shown items and clicks that arrived over `days` ago.

        Returns how many. Call it again until that is 0.
        """
        cutoff, deleted = now() - int(days * _DAY), 0
        for column in (
            schema.events.c.received,
            schema.shown.c.timestamp,
            schema.clicked.c.timestamp,
        ):
            key = column.table.primary_key.columns
            old = select(*key).where(column < cutoff).limit(_ROWS_PER_DELETE).correlate(None)
            with self.database.writing() as connection:
                statement = delete(column.table).where(tuple_(*key).in_(old))
                deleted += connection.execute(statement).rowcount
        return deleted

    @_operation
    def forget(self, user_ids: Iterable[str]) -> int:
        """Delete these learners' rows, drop any that come later, and count the deleted ones."""
        with self.database.writing(alone=True) as connection:
            return self._erase(connection, user_ids)

    def _erase(self, connection: Connection, user_ids: Iterable[str]) -> int:
        ids = {one for user_id in user_ids for one in self.identities.ids_of(connection, user_id)}
        return self.identities.erase(connection, ids)

    def _rows(self, connection: Connection, query: Any, ids: Sequence[str]) -> list[Any]:
        """The rows that a query by key gives, less those of other sites' accounts."""
        keys = list(map(self.identities.learner_key, ids))
        rows = connection.execute(query, {"keys": keys}).all()
        held = {row.user_id for row in rows}
        others = {one for one in held if self.identities.local_id(connection, one) not in ids}
        return [row for row in rows if row.user_id not in others] if others else list(rows)

    def _who(self, user_id: str, timestamp: int) -> dict[str, Any]:
        key = self.identities.learner_key(user_id)
        return {"learner_key": key, "user_id": user_id, "timestamp": timestamp}

    def _event_row(self, event: Event) -> dict[str, Any]:
        row, user_id = event._asdict(), stored_id(event.user_id)
        identity: tuple = event[2:]  # statements with one id may differ, and readers pick one
        if event.site == schema.POSTED:
            content = event.item_id, event.timestamp, event.correct
            identity = content if event.event_id is None else (event.event_id,)
        row["event_key"] = self.identities.key(user_id, event.kind, *identity)
        row["learner_key"] = self.identities.learner_key(user_id)
        row["user_id"], row["received"] = user_id, now()
        return row

    def _insert_events(self, connection: Connection, rows: list[dict[str, Any]]) -> set[bytes]:
        if not rows:
            return set()
        # In one order, so that writers of the same events cannot deadlock.
        rows.sort(key=itemgetter("learner_key", "event_key"))
        statement = self.database.insert(schema.events).on_conflict_do_nothing()
        return set(connection.scalars(statement.returning(schema.events.c.event_key), rows))

    def _insert_voids(self, connection: Connection, rows: dict[bytes, dict]) -> set[bytes]:
        if not rows:
            return set()
        keys = {row["item_id"]: key for key, row in rows.items()}
        statement = self.database.insert(schema.voided).on_conflict_do_nothing()
        values = [{"event_id": event_id} for event_id in sorted(keys)]
        new = connection.scalars(statement.returning(schema.voided.c.event_id), values)
        return {keys[event_id] for event_id in new}

    def _links(self, connection: Connection, aliases: Mapping[str, str]) -> dict[str, str]:
        """The aliases as local ids. Whoever one joins to a forgotten learner is erased instead."""
        local = self.identities.local_id
        links = {local(connection, alias): local(connection, one) for alias, one in aliases.items()}
        ids = {*links, *links.values()}
        barred = self.identities.forgotten(connection, ids)
        while (
            joined := {one for pair in links.items() if barred & {*pair} for one in pair} - barred
        ):
            self._erase(connection, joined)
            barred = self.identities.forgotten(connection, ids)
        return {alias: one for alias, one in links.items() if alias != one and alias not in barred}

    def _alias_row(self, alias: str, user_id: str, from_model: bool) -> dict[str, Any]:
        keys = {
            "alias_key": self.identities.key(alias),
            "learner_key": self.identities.key(user_id),
        }
        return keys | {"alias": alias, "user_id": user_id, "from_model": from_model}

    def _set_choice(
        self,
        table: Table,
        user_id: str,
        key_column: str,
        about: tuple[str, ...],
        values: dict[str, str] | None,
    ) -> None:
        """Replace what the learner chose `about` something, under whichever id they chose it."""
        with self.database.writing() as connection:
            ids = self.identities.ids_of(connection, user_id)
            keys = [self.identities.key(one, *about) for one in ids]
            theirs = table.c.learner_key.in_(list(map(self.identities.learner_key, ids)))
            connection.execute(delete(table).where(theirs, table.c[key_column].in_(keys)))
            if values is not None and not self.identities.forgotten(connection, ids):
                row = self._who(ids[0], now()) | values | {key_column: keys[0]}
                self._upsert(connection, table, [row])

    def _upsert(self, connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            insert = self.database.insert(table)
            new = {one.name: insert.excluded[one.name] for one in table.c if not one.primary_key}
            key = list(table.primary_key.columns)
            connection.execute(insert.on_conflict_do_update(index_elements=key, set_=new), rows)
