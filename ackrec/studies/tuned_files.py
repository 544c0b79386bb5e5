"""The settings file that `ackrec tune` writes, with a section per model tuned."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from ackrec.settings import TUNED_HEADER, as_toml
from data_pipeline.base.messages import InputError
from data_pipeline.base.output import check_file, whole_file


def read_sections(path: Path) -> list[str]:
    """Read the sections of an earlier search, refusing a file that the user wrote or edited."""
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: settings are written as TOML. End the name with .toml.")
    check_file(path)
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    header, _, body = text.partition("\n\n")
    if text and header != _header(body):
        raise InputError(
            f"{path} holds settings that `ackrec tune` did not write, which would be lost. "
            "Write to another file."
        )
    return body.strip().split("\n\n") if body else []


def write_section(path: Path, model: str, settings: Mapping[str, Any], comment: str) -> None:
    title = tomli_w.dumps({model: {}}).strip()  # an object's name may need quotes
    others = [text for text in read_sections(path) if not text.startswith(title)]
    body = "\n\n".join([*others, f"{title}\n# {comment}\n{as_toml(settings)}"]) + "\n"
    with whole_file(path) as staged:
        staged.write_text(f"{_header(body)}\n\n{body}", encoding="utf-8")


def _header(body: str) -> str:
    digest = hashlib.sha256(body.encode()).hexdigest()[:12]
    return f"{TUNED_HEADER}, for --config. Once edited, it is never overwritten. {digest}"
