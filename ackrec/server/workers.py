"""Several processes that serve one socket, and the one that keeps them running."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from prometheus_client import multiprocess

from ackrec.server.connections import SHUTDOWN_SECONDS
from ackrec.server.metrics import FOLDER_VARIABLE
from data_pipeline.base.messages import InputError, log

# Serves until it is stopped, and calls its argument once it has loaded.
Work = Callable[[Callable[[], None]], None]
_STOP_SECONDS = SHUTDOWN_SECONDS + 7
_RETRY_SECONDS = 2


@dataclass
class _Worker:
    process: BaseProcess
    # Gives None once the worker has loaded, or else the reason that it could not.
    report: Connection


def supervise(work: Work, count: int, on_ready: Callable[[], None]) -> None:
    """Run `count` workers until this process is stopped, and replace any that dies."""
    workers: list[_Worker] = []
    with _metrics_folder() as folder, _stopping_on_sigterm():
        try:
            workers += (_start(work) for _ in range(count))
            for worker in workers:
                if (fault := _fault_at_start(worker)) is not None:
                    raise InputError(fault)
            on_ready()
            while True:
                ended = wait([worker.process.sentinel for worker in workers])
                for place, worker in enumerate(workers):
                    if worker.process.sentinel in ended:
                        _bury(worker, folder)
                        workers[place] = _start(work)
        finally:
            _stop(workers)


def _start(work: Work) -> _Worker:
    # A forked process would inherit the locks of torch's and DuckDB's threads.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    with theirs:
        process = context.Process(target=_run, args=(work, theirs), name="ackrec-worker")
        process.start()
    return _Worker(process, ours)


def _fault_at_start(worker: _Worker) -> str | None:
    try:
        return worker.report.recv()
    except EOFError:
        worker.process.join()
        return f"A worker ended while it was loading (status {worker.process.exitcode})."


def _bury(worker: _Worker, folder: str) -> None:
    worker.process.join()
    multiprocess.mark_process_dead(worker.process.pid, folder)
    with worker.report, suppress(EOFError):
        if worker.report.poll() and (fault := worker.report.recv()) is not None:
            log.error(fault)
            time.sleep(_RETRY_SECONDS)
    log.error(f"A worker ended (status {worker.process.exitcode}). Starting another.")


def _stop(workers: list[_Worker]) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    try:
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
    finally:
        for worker in workers:
            worker.process.kill()


def _run(work: Work, report: Connection) -> None:
    """The life of a worker."""
    threading.Thread(target=_end_with_parent, name="ackrec-parent", daemon=True).start()
    try:
        work(lambda: report.send(None))
    except (InputError, OSError) as error:
        report.send(str(error))
        sys.exit(2)
    except KeyboardInterrupt:
        pass


def _end_with_parent() -> None:
    """Left behind by a parent that was killed, a worker would hold the port for ever."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def _metrics_folder() -> Iterator[str]:
    before = os.environ.get(FOLDER_VARIABLE)
    with tempfile.TemporaryDirectory(prefix="ackrec-metrics-") as folder:
        os.environ[FOLDER_VARIABLE] = folder
        try:
            yield folder
        finally:
            del os.environ[FOLDER_VARIABLE]
            if before is not None:
                os.environ[FOLDER_VARIABLE] = before


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
