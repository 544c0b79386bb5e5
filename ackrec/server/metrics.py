"""Counts and times for Prometheus. No label holds anything that a request chose."""

import os
from collections.abc import Mapping
from functools import partial

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)
from starlette.responses import Response

# Set for workers, which then keep their values in that folder's files.
FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_METHODS = ("GET", "HEAD", "POST", "PUT")
_BUCKET_SECONDS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "ackrec_requests",
            "Requests answered.",
            ["route", "method", "status"],
            registry=registry,
        )
        self._seconds = Histogram(
            "ackrec_request_seconds",
            "The time from a request's headers to its reply.",
            ["route"],
            buckets=_BUCKET_SECONDS,
            registry=registry,
        )
        self._events = Counter(
            "ackrec_events", "Events acknowledged.", ["source", "outcome"], registry=registry
        )
        gauge = partial(Gauge, registry=registry, multiprocess_mode="livemax")
        self._workers = gauge("ackrec_workers", "Workers serving.", multiprocess_mode="livesum")
        self._model_stale = gauge("ackrec_model_stale", "1 if a newer file could not be loaded.")
        self._store_down = gauge("ackrec_store_down", "1 if a worker cannot read the store.")

    def count_request(self, route: str, method: str, status: int | None, seconds: float) -> None:
        self._requests.labels(route, method if method in _METHODS else "other", status or "-").inc()
        self._seconds.labels(route).observe(seconds)

    def count_events(self, source: str, counts: Mapping[str, int]) -> None:
        for outcome, count in counts.items():
            self._events.labels(source, outcome).inc(count)

    def set_state(self, model_stale: bool, store_down: bool) -> None:
        self._workers.set(1)
        self._model_stale.set(model_stale)
        self._store_down.set(store_down)

    def reply(self) -> Response:
        """The values, added up over the workers."""
        registry = self._registry
        if FOLDER_VARIABLE in os.environ:
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
