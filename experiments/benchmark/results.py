"""The CSV file of finished cells."""

import csv
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

DONE, FAILED, NOT_TRIED = "done", "failed", "not tried"
_COLUMNS = ("platform", "subject", "way", "status", "seconds", "gigabytes", "details")


class Cell(NamedTuple):
    platform: str
    subject: str  # a feature or a race
    way: str  # an interface or a contender


@dataclass(frozen=True)
class Result:
    status: str  # one of the three above, or the limit that was passed
    seconds: float = 0.0
    gigabytes: float = 0.0
    details: dict = field(default_factory=dict)


class Results(dict[Cell, Result]):
    """The latest row of each cell."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            self._append(_COLUMNS)
        with path.open(newline="", encoding="utf-8") as file:
            for *cell, status, seconds, gigabytes, details in list(csv.reader(file))[1:]:
                figures = float(seconds), float(gigabytes), json.loads(details)
                self[Cell(*cell)] = Result(status, *figures)

    def record(self, cell: Cell, result: Result) -> None:
        self[cell] = result
        figures = f"{result.seconds:.5g}", f"{result.gigabytes:.3f}", json.dumps(result.details)
        self._append((*cell, result.status, *figures))

    def _append(self, row: tuple) -> None:
        with self.path.open("a", newline="", encoding="utf-8") as file:
            csv.writer(file).writerow(row)
