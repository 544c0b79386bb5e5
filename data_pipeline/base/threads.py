"""Work on several cores, for NumPy, SciPy and compiled code, which release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

# torchrun and batch systems set OMP_NUM_THREADS. Each thread holds a block, hence the cap.
_WANTED = os.environ.get("OMP_NUM_THREADS", "")
THREADS = min(max(int(_WANTED) if _WANTED.isdecimal() else os.cpu_count() or 1, 1), 4)
_LIMITING = threading.Lock()

Given = TypeVar("Given")
Made = TypeVar("Made")


def in_threads(work: Callable[[Given], Made], each: Iterable[Given]) -> Iterator[Made]:
    """`map`, in order, and never far ahead of its reader. The work sees the caller's context."""
    with ThreadPoolExecutor(THREADS) as pool:
        waiting: deque[Future[Made]] = deque()
        for given in each:
            waiting.append(pool.submit(copy_context().run, work, given))
            if len(waiting) > THREADS:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep NumPy's products to one thread each, where BLAS's own would compete with ours.

    The limit is on the whole process, so only the first of overlapping blocks sets and lifts it.
    """
    if not _LIMITING.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _LIMITING.release()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
