"""Work on several cores, for NumPy, SciPy and compiled code, which release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

# torchrun and batch systems set OMP_NUM_THREADS. Each thread holds a block, hence the cap.
_WANTED = os.environ.get("OMP_NUM_THREADS", "")
THREADS = min(max(int(_WANTED) if _WANTED.isdecimal() else os.cpu_count() or 1, 1), 4)

Given = TypeVar("Given")
Made = TypeVar("Made")


def in_threads(work: Callable[[Given], Made], each: Iterable[Given]) -> list[Made]:
    """`map`, in order. No result may depend on which thread makes it."""
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, each))
