"""The process of one cell.

    python -m experiments.benchmark.child MODULE:FUNCTION LIMIT [ARGUMENT]...

The function gets a stopwatch and the arguments. What it returns goes to REPORT with its seconds.
"""

import gc
import json
import signal
import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TypeVar

REPORT = "report.json"
_ENOUGH_SECONDS, _MOST_SECONDS_TO_REDO = 1.0, 5.0

Result = TypeVar("Result")


class Stopwatch:
    """Times the part of a cell that counts. Past `limit` seconds, the alarm ends the process."""

    def __init__(self, limit: int = 0) -> None:
        self.limit, self.laps = limit, []

    def once(self, work: Callable[[], Result]) -> Result:
        signal.alarm(self.limit)
        started = time.perf_counter()
        result = work()
        self.laps.append(time.perf_counter() - started)
        signal.alarm(0)
        return result

    def warmed(self, work: Callable[[], object]) -> None:
        """Time short work a second time, when it has loaded its libraries and kernels."""
        self.once(work)
        if self.laps[0] < _MOST_SECONDS_TO_REDO:
            self.laps.clear()
            gc.collect()
            self.once(work)

    def repeatedly(self, work: Callable[[], Result]) -> Result:
        """Repeat short work, so that the median leaves out its first, cold run."""
        while True:
            result = self.once(work)
            if sum(self.laps) >= _ENOUGH_SECONDS:
                return result
            del result


def main() -> None:
    target, limit, *arguments = sys.argv[1:]
    module, function = target.split(":")
    stopwatch = Stopwatch(int(limit))
    cell = getattr(import_module(f"experiments.benchmark.{module}"), function)
    report = cell(stopwatch, *arguments) or {}
    if stopwatch.laps:
        report["seconds"] = statistics.median(stopwatch.laps)
    Path(REPORT).write_text(json.dumps(report))


if __name__ == "__main__":
    main()
