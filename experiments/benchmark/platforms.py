"""The data that cells run on. Each platform has a folder in SCRATCH, with its tables in `data`."""

from dataclasses import dataclass
from pathlib import Path

SIZES = (2_000, 20_000, 200_000)
LEARNERS_PER_CONCEPT = 8
WARM_UP_LEARNERS = 400


@dataclass(frozen=True)
class Platform:
    name: str
    learners: int = 0  # of a sample platform
    source: Path | None = None  # of a real one

    @classmethod
    def sample(cls, learners: int) -> "Platform":
        return cls(str(learners), learners)

    @classmethod
    def real(cls, folder: Path) -> "Platform":
        return cls(folder.resolve().name, source=folder.resolve())

    def has(self, *tables: str) -> bool:
        """Whether it has any of these tables."""
        if self.source is None:
            return bool(self.learners) or "answers" in tables
        return any(path.stem in tables for path in self.source.iterdir())


TEN_MILLION = Platform("10m-answers")
