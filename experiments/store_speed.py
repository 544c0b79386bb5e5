"""How fast a server takes events, and makes lists from them, when its store is large.

    python -m experiments.store_speed MODEL [--store FILE|URL | --postgresql] [--events N]

The store is first filled to N events, 50 to a learner, which a later run with the same `--store`
need not do again. The load is made on the same machine. Put TMPDIR on a real disk.
"""

import argparse
import json
import random
import tempfile
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import numpy as np
import psutil
from sqlalchemy import func, select

import ackrec
from ackrec.live.records import Event, now
from ackrec.live.store import Store
from data_pipeline.tables.store import schema
from experiments.postgres_server import PostgresServer
from experiments.server_process import Client, ServerProcess

_EVENTS_PER_LEARNER, _YEAR = 50, 365 * 86_400 * 10**6
_SITE = "https://lms.example.org"
Request = tuple[str, bytes | None]


def fill(location: str, learners: Sequence[str], videos: Sequence[str]) -> None:
    rng, time_now = random.Random(0), now()
    with Store.open(location) as store:
        with store.database.engine.connect() as connection:
            held = connection.scalar(select(func.count()).select_from(schema.events))
        for start in range(held // _EVENTS_PER_LEARNER, len(learners), 1_000):
            events = [
                Event("view", learner, rng.choice(videos), time_now - rng.randrange(_YEAR))
                for learner in learners[start : start + 1_000]
                for _ in range(_EVENTS_PER_LEARNER)
            ]
            store.add_events([events])


def writes(
    path: str, batches: int, size: int, learners: Sequence[str], videos: Sequence[str]
) -> list[Request]:
    """Batches of new views by random learners."""
    rng = random.Random()

    def view() -> dict[str, object]:
        learner, video, event_id = rng.choice(learners), rng.choice(videos), str(uuid.uuid4())
        when = {"timestamp": datetime.now(UTC).isoformat()}
        if path == "/v1/events":
            return when | {"user_id": learner, "video_id": video, "event_id": event_id}
        return when | {
            "id": event_id,
            "actor": {"account": {"homePage": _SITE, "name": learner}},
            "verb": {"id": "https://w3id.org/xapi/video/verbs/played"},
            "object": {"id": f"{_SITE}/xblock/block-v1:Org+CS+1+type@video+block@{video}"},
        }

    bodies = ([view() for _ in range(size)] for _ in range(batches))
    wrapped = ({"events": rows} if path == "/v1/events" else rows for rows in bodies)
    return [(path, json.dumps(body).encode()) for body in wrapped]


def measure(server: ServerProcess, requests: list[Request], clients: int, size: int) -> str:
    def send(share: list[Request]) -> list[float]:
        seconds = []
        with closing(Client(server.port)) as client:
            for request in share:
                started = time.perf_counter()
                status, body = client.send(*request)
                seconds.append(time.perf_counter() - started)
                if status != 200 or b"store is unavailable" in body:
                    raise RuntimeError(f"{request[0]} got {status}: {body[-300:]!r}")
        return seconds

    def cpu_seconds() -> float:
        process = psutil.Process(server.process.pid)
        return sum(sum(one.cpu_times()[:2]) for one in (process, *process.children()))

    started, cpu = time.perf_counter(), cpu_seconds()
    with ThreadPoolExecutor(clients) as pool:
        seconds = np.concatenate(
            list(pool.map(send, [requests[n::clients] for n in range(clients)]))
        )
    count, (median, p99) = len(requests) * size, 1_000 * np.quantile(seconds, [0.5, 0.99])
    return (
        f"{count / (time.perf_counter() - started):,.0f} a second, p50 {median:.1f} ms, "
        f"p99 {p99:.1f} ms, {1_000 * (cpu_seconds() - cpu) / count:.3f} ms of the server's CPU each"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--store")
    parser.add_argument("--postgresql", action="store_true", help="Start a temporary server.")
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    ids = ackrec.Recommender.load(options.model).dataset.ids
    count, videos = options.events // _EVENTS_PER_LEARNER, ids["video"].tolist()
    known = ids["learner"].tolist()[:count]
    learners = known + [f"new{number}" for number in range(count - len(known))]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        location = options.store or str(folder / "ackrec.db")
        if options.postgresql:
            location = stack.enter_context(PostgresServer.temporary()).url()
        fill(location, learners, videos)
        arguments = options.model, "--store", location, "--workers", options.workers
        server = stack.enter_context(ServerProcess(folder / "server.log", *arguments))
        server.wait_until_serving()
        asked = random.Random(0).choices(known, k=2_000)
        lists = [(f"/v1/learners/{quote(one, safe='')}/recommendations", None) for one in asked]
        print("Lists, 1 client:", measure(server, lists, 1, 1), flush=True)
        for path, batches, size, clients in (
            ("/v1/events", 100, 500, 4),
            ("/v1/events", 300, 100, 16),
            ("/v1/events", 2_000, 1, 16),
            ("/xapi/statements", 200, 100, 16),
            ("/xapi/statements", 1_000, 1, 16),
            ("/xapi/statements", 2_000, 1, 64),
        ):
            figures = measure(server, writes(path, batches, size, learners, videos), clients, size)
            print(f"{path}, {size} a batch, {clients} clients:", figures, flush=True)


if __name__ == "__main__":
    main()
