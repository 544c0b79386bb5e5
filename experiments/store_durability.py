"""Whether every acknowledged event is in the store once, through kills and a database's crash.

    python -m experiments.store_durability [--events N] [--database sqlite|postgresql]

Two servers share the store. A client sends a batch until a server acknowledges it, and sends one
batch in ten once more. Each fault strikes while a part of the events is under way.
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import pandas as pd
from sqlalchemy import select

import ackrec
from ackrec.live.store import Store
from data_pipeline.tables.store import schema
from experiments.postgres_server import PostgresServer
from experiments.server_process import Client, ServerProcess

CLIENTS = 16
_BATCH, _LEARNERS, _START = 50, 997, 1_700_000_000
_PATIENCE_SECONDS = 600


def run(
    folder: Path,
    model: Path,
    location: str,
    events: int,
    kills: int,
    postgres: PostgresServer | None = None,
) -> dict[str, int]:
    """Send the events, and count what the clients met and what the store and an import hold."""
    batches = [
        [_event(number) for number in range(start, min(start + _BATCH, events))]
        for start in range(0, events, _BATCH)
    ]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(ServerProcess(folder / f"{name}.log", model, "--store", location))
            for name in ("first", "second")
        ]
        for server in servers:
            server.wait_until_serving()
        # Every other kill takes both servers. For SQLite, that is the database's own crash.
        faults = [_killing(servers[: 1 + kill % 2]) for kill in range(kills)]
        if postgres is not None:
            faults.insert(len(faults) // 2, _crashing(postgres))
        replies = _send_all(batches, [server.port for server in servers], faults)
        for server in servers:
            server.kill()
    return replies | _audit(location, folder / "data", events)


def _event(number: int) -> dict[str, object]:
    """Its timestamp tells it from all others. Half of the events have an id."""
    row = {"user_id": f"u{number % _LEARNERS}", "video_id": "v01", "timestamp": _START + number}
    return row | {"event_id": f"e{number}"} if number % 2 else row


def _killing(servers: Sequence[ServerProcess]) -> Callable[[], None]:
    def fault() -> None:
        for server in servers:
            server.kill()
        for server in servers:
            server.start()
        for server in servers:
            server.wait_until_serving()

    return fault


def _crashing(postgres: PostgresServer) -> Callable[[], None]:
    def fault() -> None:
        postgres.crash()
        postgres.start()

    return fault


def _send_all(
    batches: list[list[dict]], ports: list[int], faults: list[Callable[[], None]]
) -> dict[str, int]:
    replies: Counter[str] = Counter()
    abandoned = threading.Event()
    with ThreadPoolExecutor(CLIENTS) as clients:
        try:
            for part, fault in enumerate(faults):
                numbers = range(part, len(batches), len(faults))
                sending = [clients.submit(_send, batches[n], n, ports, abandoned) for n in numbers]
                list(islice(as_completed(sending), len(sending) // 3))
                fault()
                for one in sending:
                    replies += one.result()
        finally:
            abandoned.set()
    return dict(replies)


def _send(batch: list[dict], seed: int, ports: list[int], abandoned: threading.Event) -> Counter:
    rng, replies = random.Random(seed), Counter[str]()
    wanted, deadline = 1 + (rng.random() < 0.1), time.monotonic() + _PATIENCE_SECONDS
    while replies["acknowledged"] < wanted and not abandoned.is_set():
        client = Client(rng.choice(ports))
        status, body = client.send("/v1/events", {"events": batch})
        client.close()
        if status not in (200, 503, None) or time.monotonic() > deadline:
            raise RuntimeError(f"A batch got {status}: {body!r}")
        replies[{200: "acknowledged", 503: "unavailable", None: "no reply"}[status]] += 1
        if status != 200:
            time.sleep(0.1)
    return replies


def _audit(location: str, data: Path, events: int) -> dict[str, int]:
    with Store.open(location) as store, store.database.engine.connect() as connection:
        held = Counter(
            time // 10**6 for time in connection.scalars(select(schema.events.c.timestamp))
        )
    ackrec.import_data("store", location, data, append=True)
    sent = Counter(range(_START, _START + events))
    return {
        "events": events,
        "lost": (sent - held).total(),
        "doubled": (held - sent).total(),
        "imported": len(pd.read_csv(data / "views.csv")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--kills", type=int, default=4)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], action="append")
    options = parser.parse_args()
    for database in options.database or ["sqlite", "postgresql"]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            ackrec.train(ackrec.sample(learners=40), "popularity").save(folder / "model")
            postgres = None
            if database == "postgresql":
                postgres = stack.enter_context(PostgresServer.temporary())
            location = postgres.url() if postgres else str(folder / "ackrec.db")
            counts = run(
                folder, folder / "model", location, options.events, options.kills, postgres
            )
        print(database, counts, flush=True)


if __name__ == "__main__":
    main()
