"""Files and folders that appear whole or not at all, and never replace a user's own."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from data_pipeline.messages import InputError, first_few
from data_pipeline.schema import TABLE_SUFFIXES, TABLES, VECTORS_FILE

RECEIPT = ".ackrec.json"
_DATA_FILES = {name + suffix for name in TABLES for suffix in TABLE_SUFFIXES} | {VECTORS_FILE}


def check_file(path: Path, inputs: Iterable[Path] = (), is_table: bool = False) -> None:
    """Refuse a place to write, before the work that would fill it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this command. Write to another file.")
    is_misnamed = not is_table and path.name.lower() in _DATA_FILES
    if is_misnamed and (path.exists() or _holds_tables(path.parent)):
        raise InputError(f"{path} has the name of a data table. Write to another file.")
    _check_writable(path)


@contextmanager
def whole_file(path: Path, inputs: Iterable[Path] = (), is_table: bool = False) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` if the block succeeds."""
    check_file(path, inputs, is_table)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_in(path.parent)
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_folder(folder: Path, command: str, adding: bool = False) -> dict[str, str]:
    """Refuse a folder that `command` may not fill; return the digests of its files there.

    A command that is `adding` works among the user's files, and leaves an edited one to them.
    """
    _check_writable(folder / RECEIPT)
    if not folder.exists() or all(map(_is_draft, folder.iterdir())):
        return {}
    try:
        receipt = json.loads((folder / RECEIPT).read_text(encoding="utf-8"))
        writer, recorded = receipt["command"], dict(receipt["files"])
    except (OSError, ValueError, KeyError, TypeError):
        writer, recorded = None, {}
    if writer != command and not (adding and writer is None):
        raise InputError(
            f"{folder} holds files that `ackrec {command}` did not write. "
            "Choose a new or empty folder."
        )
    ours = _digests(folder, recorded)
    edited = [name for name, digest in ours.items() if digest != recorded[name]]
    if edited and not adding:
        raise InputError(
            f"{folder}: {first_few(edited)} changed after `ackrec {command}` wrote it, and would "
            "be lost. Move or rename it, or choose another folder."
        )
    return {name: digest for name, digest in ours.items() if name not in edited}


@contextmanager
def whole_folder(folder: Path, command: str, adding: bool = False) -> Iterator[Path]:
    """Yield a draft folder, whose files replace the last run's if the block succeeds."""
    check_folder(folder, command, adding)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Inside an existing folder, since that may be a mount point with a read-only parent.
    draft = _draft_in(folder if folder.exists() else folder.parent)
    draft.mkdir()
    try:
        yield draft
        _publish(draft, folder, command, adding)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _publish(draft: Path, folder: Path, command: str, adding: bool) -> None:
    written = _digests(draft)
    receipt = json.dumps({"command": command, "files": written}, indent=1)
    (draft / RECEIPT).write_text(receipt, encoding="utf-8")
    if not folder.exists():
        draft.rename(folder)
        return
    earlier = check_folder(folder, command, adding)
    added = [name for name in written if name not in earlier and (folder / name).exists()]
    if added:
        raise InputError(
            f"{folder}: {first_few(added)} was not written by `ackrec {command}`, and would be "
            "lost. Move or rename it, or choose another folder."
        )
    for name in [*written, RECEIPT]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    for name in earlier.keys() - written.keys():
        (folder / name).unlink()


def _digests(folder: Path, only: Iterable[str] | None = None) -> dict[str, str]:
    found = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    digests = {}
    for name in sorted(found if only is None else found.intersection(only)):
        with (folder / name).open("rb") as file:
            digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _holds_tables(folder: Path) -> bool:
    return any((folder / name).exists() for name in _DATA_FILES)


def _check_writable(path: Path) -> None:
    parent = next(parent for parent in path.resolve().parents if parent.exists())
    if not parent.is_dir():
        raise InputError(f"{parent} is a file, not a folder. Choose another place to write.")
    if not os.access(parent, os.W_OK):
        raise InputError(f"{parent} cannot be written to. Choose another place.")


def _draft_in(folder: Path) -> Path:
    return folder / f".ackrec-{uuid.uuid4().hex}.draft"


def _is_draft(path: Path) -> bool:
    return path.name.startswith(".ackrec-") and path.suffix == ".draft"
