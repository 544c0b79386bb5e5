"""What every request passes first: who may ask, how much they may send, and the log line."""

import asyncio
import base64
import hmac
import time
import traceback
from collections.abc import Callable, Collection
from datetime import UTC, datetime

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from data_pipeline.base.messages import log

MAX_BODY_BYTES = 5_000_000
CLIENT_SECONDS = 15  # to send headers, to send a body, and to read a reply
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_PUBLIC = ("/", "/health")
XAPI_PATHS, XAPI_VERSION = "/xapi/", "1.0.3"
# These check signed values of their own, and an LMS's pages post to them.
_LEARNER_PATHS = ("/lti/", "/learner/")
_ALWAYS_SENT = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_OTHER_HOST = (
    "The Host header does not name this server. To call it by that name, add the name to its "
    "allowed hosts when you start it."
)
_OTHER_SITE = "The Origin is another site. Call from your own server instead."
_TOO_LARGE = f"The body is over the limit of {MAX_BODY_BYTES // 10**6} MB. Send only new activity."


def problem(status: int, detail: str, **more: object) -> JSONResponse:
    """An error reply."""
    # A detail may quote half of a surrogate pair, which UTF-8 cannot hold.
    content = {"detail": detail.encode(errors="replace").decode(), **more}
    return JSONResponse(content, status, {"www-authenticate": "Bearer"} if status == 401 else None)


def host_name(host: str) -> str:
    """A Host header less its port."""
    name, _, port = host.rpartition(":")
    has_port = port.isdigit() and (":" not in name or name.endswith("]"))
    return (name if has_port else host).removeprefix("[").removesuffix("]").lower()


class Guard:
    """ASGI middleware. `hosts` of None allows any Host header."""

    def __init__(
        self,
        app: ASGIApp,
        token: str | None,
        hosts: Collection[str] | None,
        xapi_token: str | None = None,
        has_learner_routes: bool = False,
        count_request: Callable[[str, str, int | None, float], None] = lambda *_: None,
    ) -> None:
        self.app, self.token, self.xapi_token = app, token, xapi_token
        self._learner_paths = _LEARNER_PATHS if has_learner_routes else ()
        self._count_request = count_request
        self.hosts = None if hosts is None else set(map(host_name, hosts))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), None

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_ALWAYS_SENT]
                if scope["path"].startswith(XAPI_PATHS):
                    message["headers"].append((b"x-experience-api-version", XAPI_VERSION.encode()))
            await send(message)

        try:
            await self._serve(scope, receive, sending)
        except Exception as error:
            # Where the fault arose, and not its message, which may quote the request.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error(f"{type(error).__name__} at:\n{frames}")
            if status is None:
                await problem(500, "The server failed. Its log says where.")(
                    scope, receive, sending
                )
        # The route's pattern: the path and the query hold ids.
        route = getattr(scope.get("route"), "path_format", "-")
        now, took = datetime.now(UTC), 1000 * (time.perf_counter() - started)
        self._count_request(route, scope["method"], status, took / 1000)
        log.info(
            f"{now:%Y-%m-%dT%H:%M:%SZ} {scope['method']} {route} {status or '-'} {took:.1f} ms"
        )

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := self._refusal(scope):
            return await refusal(scope, receive, send)
        body, has_more = bytearray(), True
        deadline = asyncio.get_running_loop().time() + CLIENT_SECONDS
        while has_more:
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                late = problem(408, f"The body did not arrive within {CLIENT_SECONDS} seconds.")
                late.headers["connection"] = "close"
                return await late(scope, receive, send)
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                return await problem(413, _TOO_LARGE)(scope, receive, send)
        unread = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # A page elsewhere can point its own name at this address, but cannot hide that name.
        if self.hosts is not None and host_name(host) not in self.hosts:
            return problem(400, _OTHER_HOST)
        if scope["path"] in _PUBLIC and scope["method"] in ("GET", "HEAD"):
            return None
        if not scope["path"].startswith(self._learner_paths):
            if _is_cross_origin(headers, host):
                return problem(403, _OTHER_SITE)
            if refusal := self._unauthorised(scope["path"], headers.get("authorization", "")):
                return refusal
        if float(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return problem(413, _TOO_LARGE)
        return None

    def _unauthorised(self, path: str, authorization: str) -> JSONResponse | None:
        scheme, _, given = authorization.partition(" ")
        scheme, secret = scheme.lower(), given.encode("latin-1").strip()
        if path.rstrip("/") == "/xapi/about":  # xAPI asks that it be open
            return None
        if path.startswith(XAPI_PATHS) and self.xapi_token is not None:
            if scheme == "basic":
                scheme, secret = "bearer", _basic_password(secret)
            if scheme == "bearer" and hmac.compare_digest(secret, self.xapi_token.encode()):
                return None
            refusal = problem(401, "Send the xAPI token, as a Basic password or a Bearer token.")
            refusal.headers["www-authenticate"] = 'Basic realm="xAPI", Bearer'
            return refusal
        if self.token is None:
            return None
        if scheme == "bearer" and hmac.compare_digest(secret, self.token.encode()):
            return None
        return problem(401, 'Send the header "Authorization: Bearer" with the token.')


def _basic_password(credentials: bytes) -> bytes:
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


def _is_cross_origin(headers: Headers, host: str) -> bool:
    # The browser's own word holds even behind a proxy that rewrites the Host header.
    if (site := headers.get("sec-fetch-site")) is not None:
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2].lower() != host.lower()
