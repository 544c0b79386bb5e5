"""Answering the requests that wait as one batch, which costs little more than one of them."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Generic, TypeVar

RequestT = TypeVar("RequestT")
ReplyT = TypeVar("ReplyT")
_LARGEST_BATCH = 64
_TURNS = 3  # of the event loop: to send a reply, to read the next request, and to route it
# Set for a request that has a thread to itself, where it is then answered.
has_own_thread = ContextVar("has_own_thread", default=False)


class Batcher(Generic[RequestT, ReplyT]):
    """Answers on one thread. A batch is what came during the last, so none waits to fill."""

    def __init__(self, answer: Callable[[list[RequestT]], Sequence[ReplyT | Exception]]) -> None:
        self._answer = answer
        self._waiting: list[tuple[RequestT, asyncio.Future[ReplyT]]] = []
        self._draining: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "ackrec-answers")

    async def __call__(self, request: RequestT) -> ReplyT:
        if has_own_thread.get():
            [answer] = self._answer([request])
            if isinstance(answer, Exception):
                raise answer
            return answer
        future: asyncio.Future[ReplyT] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            await self._gather()
            batch, self._waiting = self._waiting[:_LARGEST_BATCH], self._waiting[_LARGEST_BATCH:]
            answers = await loop.run_in_executor(self._thread, self._try, [a for a, _ in batch])
            for (_, future), answer in zip(batch, answers, strict=True):
                if future.cancelled():
                    continue
                if isinstance(answer, Exception):
                    future.set_exception(answer)
                else:
                    future.set_result(answer)

    async def _gather(self) -> None:
        """Let the event loop finish what it has at hand, for as long as that brings requests.

        The thread and the loop share one interpreter, so starting sooner would gain nothing.
        """
        count = 0
        while count < (count := len(self._waiting)) < _LARGEST_BATCH:
            for _ in range(_TURNS):
                await asyncio.sleep(0)

    def _try(self, batch: list[RequestT]) -> Sequence[ReplyT | Exception]:
        try:
            return self._answer(batch)
        except Exception as error:
            if len(batch) == 1:
                return [error]
            return [self._try([request])[0] for request in batch]
