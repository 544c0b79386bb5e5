"""Keeping large requests off the event loop and out of the batches that others wait for."""

import asyncio
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ackrec.server.batching import has_own_thread

# A body above each size has a thread, so a request waits only for others of about its size.
_LARGE_BYTES = (20_000, 300_000)


class LargeBodies:
    """ASGI middleware, inside `Guard`, which hands on a body as one message.

    FastAPI parses and validates on the event loop, so a large request gets a loop of its own.
    """

    def __init__(self, app: ASGIApp, exempt: tuple[str, ...] = ()) -> None:
        """The paths that begin with one of `exempt` see to their own bodies."""
        self.app, self._exempt = app, exempt
        self._threads = [ThreadPoolExecutor(1, "ackrec-large") for _ in _LARGE_BYTES]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith(self._exempt):
            return await self.app(scope, receive, send)
        request, reply = await receive(), list[Message]()

        async def replay() -> Message:
            return request

        async def keep(message: Message) -> None:
            reply.append(message)

        async def answer_alone() -> None:
            has_own_thread.set(True)
            await self.app(scope, replay, keep)

        sizes_passed = bisect_left(_LARGE_BYTES, len(request["body"]))
        if not sizes_passed:
            return await self.app(scope, replay, send)
        thread = self._threads[sizes_passed - 1]
        await asyncio.wrap_future(thread.submit(lambda: asyncio.run(answer_alone())))
        for message in reply:
            await send(message)
