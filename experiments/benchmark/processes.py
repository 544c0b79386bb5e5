"""One measured process, held to a time and a memory limit.

A child's peak memory starts from its parent's, so nothing that the parent imports may be heavy.
"""

import json
import os
import re
import shlex
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from experiments.benchmark.child import REPORT
from experiments.benchmark.results import DONE, FAILED, Result

LOG = "log.txt"
_ROOT = Path(__file__).parents[2]
_SECONDS_BETWEEN_READINGS = 0.05
_SHARE_OF_FREE_MEMORY = 0.9
_REFUSAL = re.compile(rb"MemoryError|can't allocate memory|GB of memory")  # numpy's, torch's, ours


@dataclass(frozen=True)
class Limits:
    seconds: int = 0  # of the timed part; 0 is no limit
    gigabytes: float = float("inf")


UNLIMITED = Limits()


def command(folder: Path, arguments: list[str]) -> Result:
    """`ackrec` with these arguments, from the start of the process to its end."""
    return _measure(folder, [sys.executable, "-m", "ackrec", *arguments], UNLIMITED)


def call(
    folder: Path, line: str, limits: Limits = UNLIMITED, python: str = sys.executable
) -> Result:
    """`line` is MODULE:FUNCTION and its arguments. The seconds are those of its stopwatch."""
    target, *arguments = line.split()
    words = [python, "-m", "experiments.benchmark.child", target, str(limits.seconds), *arguments]
    result = _measure(folder, words, limits)
    if result.status != DONE:
        return result
    details = json.loads((folder / REPORT).read_text())
    return Result(DONE, details.pop("seconds", result.seconds), result.gigabytes, details)


def _measure(folder: Path, words: list[str], limits: Limits) -> Result:
    most = min(limits.gigabytes, _SHARE_OF_FREE_MEMORY * psutil.virtual_memory().available / 1e9)
    ended, outgrown = threading.Event(), threading.Event()
    with (folder / LOG).open("a") as log:
        print(f"\n$ {shlex.join(words)}", file=log, flush=True)
        started = time.perf_counter()
        environment = os.environ | {"PYTHONPATH": str(_ROOT)}
        process = psutil.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log)

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while not ended.wait(_SECONDS_BETWEEN_READINGS):
                if process.memory_info().rss > most * 1e9:
                    outgrown.set()
                    process.kill()

    threading.Thread(target=watch, daemon=True).start()
    _, status, usage = os.wait4(process.pid, 0)
    seconds, code = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
    ended.set()
    if code == 0:
        return Result(DONE, seconds, usage.ru_maxrss * 1024 / 1e9)
    if code == -signal.SIGALRM:
        return Result(f"over {limits.seconds} s")
    if outgrown.is_set():
        return Result(f"over {most:.3g} GB")
    last_words = (folder / LOG).read_bytes().splitlines()[-1]
    return Result("does not fit in memory" if _REFUSAL.search(last_words) else FAILED)
