"""Starting the server, safely by default."""

import gc
import ipaddress
import logging
import os
import socket
import sys
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from ackrec.server.connections import SHUTDOWN_SECONDS, TimedProtocol
from ackrec.server.guard import LOOPBACK_NAMES
from ackrec.server.live_options import check_live_options, checked_tool
from ackrec.wording import Translations
from data_pipeline.base.messages import InputError, log
from data_pipeline.base.parameters import parameter
from data_pipeline.tables.schema import DateOrder

TOKEN_VARIABLE = "ACKREC_TOKEN"
XAPI_TOKEN_VARIABLE = "ACKREC_XAPI_TOKEN"
MOST_WORKERS = 64


def serve(
    model: str | os.PathLike[str],
    tracer: str | os.PathLike[str] | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    allowed_hosts: Collection[str] = (),
    catalogue: str | os.PathLike[str] | None = None,
    translations: Translations = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    store: str | os.PathLike[str] | None = None,
    lti: str | os.PathLike[str] | None = None,
    holdout: float | None = None,
    workers: int = 1,
    keep_days: float | None = None,
) -> None:
    """Serve lists, plans and mastery over HTTP until the process is stopped.

    Args:
        model: A recommender's file. A retrained one is picked up without a restart.
        tracer: A tracer's file, for mastery.
        host: The address to listen on. Any but loopback needs a token in ACKREC_TOKEN.
        port: The port to listen on. 0 picks a free one.
        allowed_hosts: Further names that a Host header may give. They need the token too.
        catalogue: A data folder whose names, links, dates and `offered` replace the model's. A
            change to it is picked up without a restart.
        translations: TOML files that add languages for the reasons, or reword sentences.
        dates: How to read a date such as 01/02/2024 in the catalogue.
        encoding: The encoding of catalogue files that are not Unicode.
        store: An SQLite file, which is made if it is absent, or a PostgreSQL URL. An LMS sends
            statements to it with the token in ACKREC_XAPI_TOKEN.
        lti: A TOML file of the LMSs that may launch the learner's page.
        holdout: The share of new learners who get the plain syllabus, from 0 to 1.
        workers: How many processes serve. With several, a script must make this call under
            `if __name__ == "__main__"`.
        keep_days: Delete events, and the record of what was shown, so many days after they came.
    """
    token, xapi_token = _token(TOKEN_VARIABLE), _token(XAPI_TOKEN_VARIABLE)
    check_live_options(store, holdout, keep_days, token, xapi_token)
    checked_tool(lti, token)
    _check_workers(workers, lti is not None and store is None)
    hosts = accepted_hosts(host, allowed_hosts, token)
    options = {
        "model": model,
        "tracer": tracer,
        "token": token,
        "hosts": hosts,
        "catalogue": catalogue,
        "translations": translations,
        "dates": dates,
        "encoding": encoding,
        "store": store,
        "lti": lti,
        "holdout": holdout,
        "keep_days": keep_days,
        "xapi_token": xapi_token,
    }
    with _listener(host, port) as listener:
        shown = f"[{host}]" if ":" in host else host
        address = f"http://{shown}:{listener.getsockname()[1]}/"
        announce = partial(log.info, f"Serving {address} (Ctrl+C stops it).")
        if workers == 1:
            return _run(listener, options, announce)
        from ackrec.live.store import Store
        from ackrec.server.workers import supervise

        settings = None
        if store is not None:
            with Store.open(store) as opened:
                settings = opened.settings
        work = partial(_run_worker, listener, options, settings, log.getEffectiveLevel())
        supervise(work, workers, announce)


def _run(listener: socket.socket, options: dict[str, Any], on_ready: Callable[[], None]) -> None:
    from ackrec.server.app import create_app

    app = create_app(**options)
    _favour_latency()
    on_ready()
    uvicorn.Server(server_config(app)).run([listener])


def _run_worker(
    listener: socket.socket,
    options: dict[str, Any],
    store_settings: dict[str, str] | None,
    log_level: int,
    on_ready: Callable[[], None],
) -> None:
    from ackrec.live.store import Store
    from data_pipeline.tables.store.database import Database

    if not log.hasHandlers():
        log.addHandler(logging.StreamHandler())
    log.setLevel(log_level)
    if store_settings is not None:  # so that a worker can start while the database is down
        options = options | {"store": Store(Database(options["store"]), store_settings)}
    _run(listener, options, on_ready)


def _token(variable: str) -> str | None:
    token = os.environ.get(variable, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{variable} cannot be sent in a header. Use printable ASCII only.")
    return token or None


def _check_workers(workers: int, has_store_in_memory: bool) -> None:
    if not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"{parameter('workers', workers)} is not from 1 to {MOST_WORKERS}.")
    if workers > 1 and has_store_in_memory:
        raise InputError(
            f"With {parameter('lti')}, workers must share a store. Add "
            f"{parameter('store', 'ackrec.db')}."
        )


def server_config(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=TimedProtocol,
        ws="none",
        # Connections are dropped a second earlier, so this cancels only work that outlasts them.
        timeout_graceful_shutdown=SHUTDOWN_SECONDS + 1,
        # uvicorn's own access log would hold paths, and so learners' ids.
        access_log=False,
        log_level="warning",
        server_header=False,
    )


def accepted_hosts(host: str, allowed: Collection[str], token: str | None) -> list[str] | None:
    """The names that a Host header may give, or None for any. Refuses an unsafe start."""
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = host.lower() == "localhost"
    if token is None and (allowed or not is_loopback):
        option = parameter("allowed_hosts") if is_loopback else parameter("host", host)
        raise InputError(
            f"{option} lets other machines read learners' data, so it needs a token. Set "
            f"{TOKEN_VARIABLE} to a long random text, such as `openssl rand -hex 32` prints."
        )
    # A load balancer calls by addresses unknown here; there the token is the guard.
    return [*LOOPBACK_NAMES, host, *allowed] if is_loopback or allowed else None


def _listener(host: str, port: int) -> socket.socket:
    """Bound before the models load, so that a port in use is found at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            f"Give another {parameter('port')} or {parameter('host')}."
        ) from error
    # Otherwise a reply's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _favour_latency() -> None:
    # Small batches gain nothing from more threads, and a copy of the server per core does.
    threadpool_limits(1)
    os.environ["OMP_NUM_THREADS"] = "1"  # for torch, if only a later model needs it
    if (torch := sys.modules.get("torch")) is not None:
        torch.set_num_threads(1)
    # A full collection would walk every imported module while requests wait.
    gc.collect()
    gc.freeze()
    # How long a large request may keep the interpreter from the others.
    sys.setswitchinterval(0.001)
