"""The store as routes use it: off the event loop, with deadlines, and with group commit."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import anyio.to_thread

from ackrec.live.identities import stored_id
from ackrec.live.records import Event, Exposure, ListItem, Receipt, StoredLearner, now
from ackrec.live.store import Store, StoreUnavailable
from data_pipeline.base.messages import log

T = TypeVar("T")
READ_SECONDS = 1.0
WRITE_SECONDS = 4.0
_SECONDS_PER_EVENT = 0.0005
# Past the database's own wait for a lock, as a write that is given up on may yet be committed.
_EXPOSURE_SECONDS = 20.0
_UPKEEP_SECONDS = 600.0
_TICK_SECONDS = 0.1
_PING_SECONDS = 0.25
_RETENTION_EVERY_SECONDS = 600
_MOST_WAITING_EXPOSURES = 20_000
_EXPOSURES_PER_COMMIT = 200
_EVENTS_PER_COMMIT = 5_000


class StoreAccess:
    """One worker's use of the store.

    Attributes:
        store: The store. Call its methods through `write`.
        holdout: The share of new learners who get the plain syllabus, if a holdout runs.
        model_aliases: Gives the aliases of the model in use.
        is_up: Whether the last read worked.
    """

    def __init__(
        self, store: Store, holdout: float | None = None, keep_days: float | None = None
    ) -> None:
        self.store, self.holdout, self._keep_days = store, holdout, keep_days
        self.model_aliases: Callable[[], Mapping[str, str]] = dict
        self.is_up, self._is_hanging = True, False
        self._copied_aliases: Mapping[str, str] | None = None
        self._exposures: deque[Exposure] = deque(maxlen=_MOST_WAITING_EXPOSURES)
        self._batches: deque[tuple[Sequence[Event], asyncio.Future[Receipt]]] = deque()
        self._committing: asyncio.Task[None] | None = None

    async def learner(self, user_id: str, choices: bool = True) -> StoredLearner:
        """All that the store knows of a learner, or only their id and group if it is down."""
        user_id = self.model_aliases().get(stored_id(user_id), user_id)
        if not self._is_hanging:
            with suppress(StoreUnavailable):
                return await self._read(partial(self.store.learner, user_id, self.holdout, choices))
        user_id, share = stored_id(user_id), self.holdout
        held_out = None if share is None else self.store.identities.draw(user_id) < share
        return StoredLearner(
            user_id, [user_id], held_out=held_out, new_share=share, is_complete=False
        )

    async def write(self, method: Callable[..., T], *arguments: Any, extra_seconds: float = 0) -> T:
        """Call one of the store's methods, or raise StoreUnavailable, which is a 503."""
        if self._is_hanging:
            raise StoreUnavailable("no answer")
        return await self._call(partial(method, *arguments), WRITE_SECONDS + extra_seconds)

    async def add_events(self, events: Sequence[Event]) -> Receipt:
        """Store a batch, in one commit with the others that wait."""
        if not events:
            return Receipt(0, 0, 0)
        future: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self._batches.append((events, future))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_batches())
        return await future

    def record_shown(self, learner: StoredLearner, items: Sequence[ListItem]) -> None:
        """Record an exposure, even with no items, without making the learner wait for it."""
        # The events would stay in memory for as long as the store is down.
        brief = StoredLearner(
            learner.user_id, (), held_out=learner.held_out, new_share=learner.new_share
        )
        self._exposures.append(Exposure(brief, items, now()))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Do the background work for as long as the block lasts, and then close the store."""
        with suppress(StoreUnavailable):
            await self._check_health()
            await self._copy_aliases()
        chores = [
            (self._check_health, _PING_SECONDS),
            (self._save_exposures, _TICK_SECONDS),
            (self._copy_aliases, _TICK_SECONDS),
            (self._delete_old_rows, _RETENTION_EVERY_SECONDS),
        ]
        tasks = [asyncio.create_task(_repeat(*chore)) for chore in chores]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            with suppress(StoreUnavailable):
                await self._save_exposures(extra_seconds=0)
            self.store.close()

    async def _call(self, job: Callable[[], T], seconds: float) -> T:
        try:
            async with asyncio.timeout(seconds):
                # Unlike asyncio's, these threads do not keep the process from ending.
                return await anyio.to_thread.run_sync(job, abandon_on_cancel=True)
        except TimeoutError:
            self.store.database.abandon_connections()
            raise StoreUnavailable("no answer") from None

    async def _read(self, job: Callable[[], T]) -> T:
        started = time.monotonic()
        try:
            result = await self._call(job, READ_SECONDS)
        except StoreUnavailable as error:
            if self.is_up:
                log.error(f"The store is down ({error}). Lists come from the model alone.")
            # A quick failure costs nothing, so only a slow one stops requests from trying.
            self.is_up, self._is_hanging = False, time.monotonic() - started > READ_SECONDS / 2
            raise
        if not self.is_up:
            log.info("The store is back.")
        self.is_up, self._is_hanging = True, False
        return result

    async def _commit_batches(self) -> None:
        while self._batches:
            group, size = [], 0
            while self._batches and size < _EVENTS_PER_COMMIT:
                group.append(self._batches.popleft())
                size += len(group[-1][0])
            try:
                batches, extra = [events for events, _ in group], size * _SECONDS_PER_EVENT
                receipts = await self.write(self.store.add_events, batches, extra_seconds=extra)
            except Exception as error:
                if isinstance(error, StoreUnavailable):  # the rest would only wait to hear the same
                    group += self._batches
                    self._batches.clear()
                for _, future in group:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), receipt in zip(group, receipts, strict=True):
                    if not future.done():
                        future.set_result(receipt)

    async def _check_health(self) -> None:
        await self._read(self.store.ping)

    async def _save_exposures(self, extra_seconds: float = _EXPOSURE_SECONDS) -> None:
        while self._exposures and self.is_up:
            count = min(len(self._exposures), _EXPOSURES_PER_COMMIT)
            exposures = [self._exposures.popleft() for _ in range(count)]
            try:
                await self.write(self.store.record_shown, exposures, extra_seconds=extra_seconds)
            except StoreUnavailable:
                self._exposures.extendleft(reversed(exposures))
                raise

    async def _copy_aliases(self) -> None:
        """Give the store the model's aliases, so that whatever reads the store alone has them."""
        aliases = self.model_aliases()
        if self.is_up and aliases is not self._copied_aliases:
            if aliases != self._copied_aliases:
                await self._call(partial(self.store.use_model_aliases, aliases), _UPKEEP_SECONDS)
            self._copied_aliases = aliases

    async def _delete_old_rows(self) -> None:
        while self._keep_days and await self.write(self.store.delete_older, self._keep_days):
            await asyncio.sleep(_TICK_SECONDS)


async def _repeat(chore: Callable[[], Any], pause: float) -> None:
    while True:
        try:
            await chore()
        except StoreUnavailable:
            await asyncio.sleep(_TICK_SECONDS)
            continue
        except Exception as error:
            log.error(f"{type(error).__name__} in the store's background work.")
        await asyncio.sleep(pause)
