"""Latency and throughput of `ackrec serve` on loopback, with the load made on the same machine.

python -m experiments.serve_load DATA [--model MODEL]

A posted history is a stored learner's views, up to the last 50, sent with no user_id.
"""

import argparse
import asyncio
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import numpy as np

import ackrec

CLIENTS, ROWS_POSTED = 16, 50


def message(path: str, body: dict | None = None) -> bytes:
    content = b"" if body is None else json.dumps(body).encode()
    return (
        f"{'POST' if content else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
    ).encode() + content


def workloads(data: Path) -> dict[str, list[bytes]]:
    views = ackrec.load(data).tables["views"].astype("str").groupby("user_id").tail(ROWS_POSTED)
    histories = {
        user: {"views": rows.drop(columns="user_id").to_dict("records")}
        for user, rows in itertools.islice(views.groupby("user_id"), 1_000)
    }
    loads = {}
    for route in ("recommendations", "plan"):
        paths = (f"/v1/learners/{quote(user, safe='')}/{route}" for user in histories)
        loads[f"{route}, stored"] = list(map(message, paths))
        loads[f"{route}, posted"] = [message(f"/v1/{route}", body) for body in histories.values()]
    return loads


async def client(port: int, requests: Iterator[bytes]) -> list[tuple[float, bool, dict]]:
    """Each request's seconds, success and reply. A bare client leaves the cores to the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    results = []
    for request in requests:
        started = time.perf_counter()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        reply = json.loads(await reader.readexactly(int(re.search(rb"length: (\d+)", head)[1])))
        is_good = head.startswith(b"HTTP/1.1 200") and "items" in reply
        results.append((time.perf_counter() - started, is_good, {} if is_good else reply))
    writer.close()
    return results


async def measure(name: str, port: int, requests: Iterator[bytes], clients: int) -> None:
    started = time.perf_counter()
    results = await asyncio.gather(*(client(port, requests) for _ in range(clients)))
    took = time.perf_counter() - started
    seconds, good, _ = zip(*itertools.chain(*results), strict=True)
    p50, p99 = 1_000 * np.percentile(seconds, [50, 99])
    print(
        f"{name:24} {clients:2} clients, {len(seconds):,} requests: {len(seconds) / took:5.0f}/s, "
        f"p50 {p50:.1f} ms, p99 {p99:.1f} ms, {good.count(False)} errors",
        flush=True,
    )


def swapping(requests: list[bytes], count: int, model: Path) -> Iterator[bytes]:
    """After a tenth of the requests, put a file with another digest in the model's place."""
    draft = Path(shutil.copy(model, model.with_suffix(".new")))
    with zipfile.ZipFile(draft, "a") as archive:
        archive.comment = str(time.time()).encode()
    for sent, request in zip(range(count), itertools.cycle(requests)):
        if sent == count // 10:
            draft.replace(model)
        yield request


async def model_in_use(port: int) -> str:
    return (await client(port, iter([message("/health")])))[0][2]["model"]


async def run(port: int, model: Path, loads: dict[str, list[bytes]], count: int) -> None:
    for name, requests in loads.items():
        await measure(name, port, itertools.islice(itertools.cycle(requests), count), 1)
    for name, requests in loads.items():
        before = await model_in_use(port)
        await measure(name, port, swapping(requests, 4 * count, model), CLIENTS)
        print(f"  swapped during the run: {await model_in_use(port) != before}")


@contextmanager
def server(model: Path) -> Iterator[int]:
    log = model.with_suffix(".log")
    command = [sys.executable, "-m", "ackrec", "serve", str(model), "--port", "0"]
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
        try:
            while not (ready := re.search(r"Serving http://.*:(\d+)/", log.read_text())):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            yield int(ready[1])
        finally:
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="trained on DATA; else one is trained now")
    parser.add_argument("--requests", type=int, default=1_000, help="for one client; 4× for 16")
    arguments = parser.parse_args()
    loads = workloads(arguments.data)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.ackrec"
        if arguments.model:
            shutil.copy(arguments.model, model)
        else:
            ackrec.train(arguments.data).save(model)
        with server(model) as port:
            asyncio.run(run(port, model, loads, arguments.requests))


if __name__ == "__main__":
    main()
