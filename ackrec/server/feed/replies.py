"""The replies to a write that stored nothing."""

from fastapi import Request
from fastapi.responses import Response

from ackrec.server.guard import problem

RETRY_SECONDS = 5


def refusal(status: int, error: object) -> Response:
    return problem(status, f"{error} Nothing was stored.", stored=0)


async def store_unavailable(_: Request, __: Exception) -> Response:
    reply = problem(503, "The store is unavailable. Send this again; a repeat counts once.")
    reply.headers["retry-after"] = str(RETRY_SECONDS)
    return reply
