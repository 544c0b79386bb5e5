"""Counts and times for Prometheus. No label holds anything that a request chose."""

import os
from collections.abc import Mapping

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
        self._gauges = {
            name: Gauge(f"ackrec_{name}", meaning, registry=registry, multiprocess_mode=mode)
            for name, meaning, mode in (
                ("workers", "Workers that are serving.", "livesum"),
                ("model_stale", "1 if a newer model or tracer could not be loaded.", "livemax"),
                ("store_down", "1 if a worker cannot read the store.", "livemax"),
            )
        }

    def count_request(self, route: str, method: str, status: int | None, seconds: float) -> None:
        self._requests.labels(route, method if method in _METHODS else "other", status or "-").inc()
        self._seconds.labels(route).observe(seconds)

    def count_events(self, source: str, counts: Mapping[str, int]) -> None:
        for outcome, count in counts.items():
            self._events.labels(source, outcome).inc(count)

    def set_state(self, model_stale: bool, store_down: bool) -> None:
        state = {"workers": 1, "model_stale": model_stale, "store_down": store_down}
        for name, value in state.items():
            self._gauges[name].set(value)

    def reply(self) -> Response:
        """The values, added up over the workers."""
        registry = self._registry
        if FOLDER_VARIABLE in os.environ:
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
