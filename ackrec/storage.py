"""The one model format: a zip of JSON, safetensors and Parquet, which holds no code."""

import errno
import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

from ackrec.processes import is_first_process
from data_pipeline.base.memory import is_shortage
from data_pipeline.base.messages import InputError
from data_pipeline.base.output import check_file, whole_file
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.schema import KIND_OF_COLUMN, KINDS, TABLES

FORMAT_VERSION = 4
_MANIFEST = "ackrec.json"
_ARRAYS = "arrays.safetensors"
_ARRAY_TYPES = {"BOOL": "?"} | {
    f"{kind.upper()}{8 * size}": f"<{kind}{size}"
    for kind, sizes in (("i", (1, 2, 4, 8)), ("u", (1, 2, 4, 8)), ("f", (2, 4, 8)))
    for size in sizes
}
_BYTES_PER_READ = 1 << 20
# What zipfile, json, numpy and Arrow raise for bytes that are not what they should be.
_MALFORMED = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


class _MissingPart(KeyError):
    pass


class StoredEntries(dict[str, Any]):
    """Entries from a file. Within `opened`, asking for one that is absent reports damage."""

    def __missing__(self, name: str) -> NoReturn:
        raise _MissingPart(name)


def entries_under(prefix: str, entries: dict[str, Any]) -> StoredEntries:
    """The entries whose names start with `prefix`, by the rest of their names."""
    names = [name for name in entries if name.startswith(prefix)]
    return StoredEntries({name.removeprefix(prefix): entries[name] for name in names})


@dataclass(frozen=True)
class Stored:
    """What a model file holds."""

    details: dict[str, Any]  # JSON: the model's name, its settings, how training went
    arrays: dict[str, np.ndarray]
    dataset: Dataset  # id maps, names and learners' histories


def check_model_file(path: Path, kind: str) -> None:
    """Refuse a place to save a model, before it is trained."""
    check_file(path)
    if path.exists() and path.stat().st_size and not holds(path, kind):
        raise InputError(f"{path} exists and is not a {kind}. Remove it, or name another file.")


def holds(path: Path, kind: str) -> bool:
    """Whether a file holds a model of this kind, whole or not."""
    # The manifest comes first and is not compressed, so this works even on a cut-off file.
    with path.open("rb") as file:
        head = file.read(128)
    return _MANIFEST.encode() in head and f'"kind": "{kind}"'.encode() in head


def save(
    path: str | os.PathLike[str], kind: str, stored: Stored, sources: Iterable[Path] = ()
) -> None:
    """Write a model of a `kind` such as "recommender", replacing the old one atomically.

    A new file is no more open than the `sources` that the model was trained on or loaded from.
    """
    path = Path(path)
    check_model_file(path, kind)
    # An old file keeps its mode, and may be the one that the model was loaded from.
    sources = () if path.exists() else sources
    if is_first_process():
        # On a thread, which gets no signals: a ZipFile that one interrupts cannot be closed.
        with whole_file(path, sources) as staged, ThreadPoolExecutor(1) as writer:
            writer.submit(_write, staged, kind, stored).result()


def _write(staged: Path, kind: str, stored: Stored) -> None:
    dataset = stored.dataset
    frames = {f"ids/{name}": pd.DataFrame({"id": ids}) for name, ids in dataset.ids.items()}
    for name, frame in dataset.tables.items():
        indices = {column: dataset.indices(name, column) for column in TABLES[name].ids}
        frames[f"tables/{name}"] = frame.assign(**indices)
    if dataset.aliases:
        frames["aliases"] = pd.DataFrame(dataset.aliases.items(), columns=["alias", "user_id"])
    arrays = {name: np.asarray(array, order="C") for name, array in stored.arrays.items()}
    members = {_ARRAYS: safetensors.numpy.save(arrays)}
    for name, frame in frames.items():
        buffer = io.BytesIO()
        table = pa.Table.from_pandas(frame, preserve_index=False)
        pq.write_table(table.replace_schema_metadata(), buffer)
        members[f"{name}.parquet"] = buffer.getvalue()
    manifest = {
        "format": FORMAT_VERSION,
        "kind": kind,
        "tables": list(dataset.tables),
        "details": stored.details,
        # The zip's own checksums would not show a member that was changed and zipped again.
        "crc32": {name: zlib.crc32(content) for name, content in members.items()},
    }
    with zipfile.ZipFile(staged, "w") as archive:
        # A bare ZipInfo has a fixed date, so that one seed gives one file.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1))
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)


@contextmanager
def opened(path: str | os.PathLike[str], kind: str) -> Iterator[Stored]:
    """Read a model, for a block that rebuilds it.

    The file is damaged if it cannot be parsed, or lacks a part that the block asks for. Any other
    error in the block is raised as it is.
    """
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Give the file of a trained {kind}.")
    try:
        stored = _read(Path(path), kind)
    except (*_MALFORMED, OSError) as error:
        # A damaged offset gives EINVAL. Any other error number comes from the system.
        is_system = getattr(error, "errno", None) not in (None, errno.EINVAL)
        if isinstance(error, InputError) or is_system or is_shortage(error):
            raise
        raise _damaged(path, str(error)) from error
    try:
        yield stored
    except _MissingPart as error:
        raise _damaged(path, f"it lacks {error}") from error


def _damaged(path: str | os.PathLike[str], cause: str) -> InputError:
    return InputError(
        f"{path} is damaged or is not an ackrec model ({cause}). Copy or train it again."
    )


def _read(path: Path, kind: str) -> Stored:
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read(_MANIFEST), object_hook=StoredEntries)
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {manifest['format']}, and this ackrec reads up to "
                f"{FORMAT_VERSION}. Upgrade ackrec."
            )
        if manifest["kind"] != kind:
            raise InputError(f"{path} holds a {manifest['kind']}. Give a {kind}.")
        for name, checksum in dict(manifest.get("crc32", {})).items():
            if checksum != archive.getinfo(name).CRC:
                raise _damaged(path, f"{name} was changed")
        arrays = _read_arrays(archive)
        dataset = _read_dataset(archive, manifest["tables"])
    return Stored(manifest["details"], arrays, replace(dataset, files=(path,)))


def _read_arrays(archive: zipfile.ZipFile) -> StoredEntries:
    """Read the safetensors member in pieces.

    The library's reader takes it whole, and holds the interpreter while it copies it. A server
    that is loading a large model would answer nobody for that long.
    """
    arrays, size = StoredEntries(), archive.getinfo(_ARRAYS).file_size
    with archive.open(_ARRAYS) as file:
        header = dict(json.loads(file.read(min(int.from_bytes(file.read(8), "little"), size))))
        header.pop("__metadata__", None)
        first = file.tell()
        for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
            dtype, shape = np.dtype(_ARRAY_TYPES[entry["dtype"]]), list(map(int, entry["shape"]))
            start, length = file.tell() - first, math.prod(shape) * dtype.itemsize
            if entry["data_offsets"] != [start, start + length] or file.tell() + length > size:
                raise ValueError(f"{name} is out of place")
            content = np.empty(length, np.uint8)
            for at in range(0, length, _BYTES_PER_READ):
                piece = content[at : at + _BYTES_PER_READ]
                piece[:] = np.frombuffer(file.read(len(piece)), np.uint8)
            arrays[name] = content.view(dtype).reshape(shape)
        if file.read(1):  # at the end, zipfile also checks the checksum
            raise ValueError(f"{_ARRAYS} goes on after its last array")
    return arrays


def _read_dataset(archive: zipfile.ZipFile, names: list[str]) -> Dataset:
    def frame(name: str) -> pd.DataFrame:
        return pq.ParquetFile(pa.BufferReader(archive.read(f"{name}.parquet"))).read().to_pandas()

    ids = {kind: pd.Index(frame(f"ids/{kind}")["id"], dtype="str").rename(None) for kind in KINDS}
    types = {kind: pd.CategoricalDtype(index) for kind, index in ids.items()}
    # A table that this version does not declare is of no use to its models.
    tables = {name: frame(f"tables/{name}") for name in names if name in TABLES}
    for name, table in tables.items():
        for column in TABLES[name].ids:
            dtype = types[KIND_OF_COLUMN[column]]
            table[column] = pd.Categorical.from_codes(table[column].to_numpy(), dtype=dtype)
    has_aliases = "aliases.parquet" in archive.namelist()
    aliases = dict(frame("aliases").to_numpy().tolist()) if has_aliases else {}
    return Dataset(tables, ids, aliases=aliases)
