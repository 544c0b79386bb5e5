"""Our importers and our loader. Both check every row, and an import writes the data folder."""

import ackrec
from experiments.benchmark.child import Stopwatch


def source(stopwatch: Stopwatch, form: str) -> None:
    stopwatch.warmed(lambda: ackrec.import_data(form, form, f"{form}-data"))


def folder(stopwatch: Stopwatch) -> None:
    stopwatch.warmed(lambda: ackrec.load("data"))
