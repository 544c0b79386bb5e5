"""Print the requirements of `make test-lowest`: each dependency at the floor of its range."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXTRAS = ("serve", "tune", "database", "dtw", "concepts")
# A dependency's own version decides which of these it takes.
LEFT_TO_PIP = {"llvmlite", "psycopg-binary", "pydantic-core", "starlette", "sympy"}
# Not run there, and import-linter needs a later rich.
LINTERS = {"import-linter", "mypy", "ruff"}


def at_floor(requirement: str) -> str:
    """`numpy>=2,<3` as `numpy==2`, with any environment marker kept."""
    pinned, found = re.subn(r"^([^;]+?)>=([^,;]+)[^;]*", r"\1==\2", requirement)
    if not found:
        raise SystemExit(f"{requirement} has no lowest version. Give it one in pyproject.toml.")
    return pinned


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    floors = list(map(at_floor, dict.fromkeys([*project["dependencies"], *extras])))
    # Everything else keeps its pinned version, so that no new release changes the result.
    settled = LEFT_TO_PIP | LINTERS | set(map(name_of, floors))
    pinned = (ROOT / "requirements-dev.txt").read_text().splitlines()
    print(*floors, *(line for line in pinned if name_of(line) not in settled), sep="\n")


if __name__ == "__main__":
    main()
