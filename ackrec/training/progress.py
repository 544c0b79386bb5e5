"""Progress bars on standard error, shown only to a person at a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ackrec.processes import is_first_process


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that takes the amount done and a few words of status."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal and is_first_process()),
    ) as bar:
        task = bar.add_task(label, total=total, status="")
        yield lambda done, status: bar.update(task, completed=done, status=status)
