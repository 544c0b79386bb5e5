"""Erasing learners from a store, down to the bytes of its files."""

from collections.abc import Collection

from sqlalchemy import select

from ackrec.live.store import Store, StoreUnavailable
from data_pipeline.base.messages import InputError
from data_pipeline.tables.learner_ids import resolve_aliases
from data_pipeline.tables.store import schema


class OpenStore:
    """A store to erase learners from.

    Attributes:
        aliases: The user_id of each alias that the store knows.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._database, self.place = store, store.database, store.database.place
        with self._database.explained(), self._database.engine.connect() as connection:
            rows = connection.execute(select(*schema.aliases.c["alias", "user_id"]))
            self.aliases = resolve_aliases(((row.alias, row.user_id) for row in rows), self.place)

    def erase(self, user_ids: Collection[str]) -> set[str]:
        """Delete the learners' rows, bar any later ones, and say who was there."""
        try:
            found = {one for one in sorted(user_ids) if self._store.forget([one])}
        except StoreUnavailable as error:
            raise InputError(f"{self.place} is not available ({error}). Try again.") from None
        self._rewrite()
        return found

    def _rewrite(self) -> None:
        """Deleted rows stay in a database's files until those are written anew."""
        with self._database.explained(), self._database.engine.connect() as connection:
            if not self._database.is_sqlite:
                tables = ", ".join(table.name for table in (*schema.OF_LEARNERS, schema.aliases))
                # The planner's statistics hold the most common ids.
                connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {tables}")
                return
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                raise InputError(
                    f"Another program is reading {self.place}, so its log still holds the deleted "
                    "rows. Run this again once that has ended."
                )
