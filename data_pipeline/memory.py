"""Refusing work that will not fit in memory."""

import psutil

from data_pipeline.messages import InputError


def require_memory(needed_bytes: float, job: str, remedy: str) -> None:
    """Stop before a job whose estimated need is more than the memory that is free."""
    free = psutil.virtual_memory().available
    if needed_bytes > free:
        raise InputError(
            f"{job} needs about {needed_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB "
            f"is free. {remedy}"
        )
