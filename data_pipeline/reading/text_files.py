"""A text file, compressed or not, as blocks of whole lines."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa

from data_pipeline.messages import InputError
from data_pipeline.schema import MAX_CELL_BYTES

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
# No more than the limit on a line, so only the line that ends a block can be too long.
_BLOCK = 8_000_000


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file's bytes, unpacked if its name ends in .gz."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the name.")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut short or is not a gzip file. Copy it again.") from error


def text_blocks(path: Path) -> Iterator[str]:
    """The file's text in any accepted encoding, with every line ending as a line feed."""
    try:
        encoding = _encoding(path)
        with opened(path) as file, io.TextIOWrapper(file, encoding) as text:
            for number, block in enumerate(_blocks(text, path, "\n")):
                yield block if number else block.removeprefix("\ufeff")
    except UnicodeError as error:
        raise _not_text(path) from error


def byte_blocks(path: Path) -> Iterator[bytes]:
    """A log as it is, so that one damaged line does not spoil the rest."""
    with opened(path) as file:
        yield from _blocks(file, path, b"\n")


def split_lines(block: bytes) -> pa.Array:
    """The lines of a block, each with its ending, without copying them."""
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    offsets = np.r_[0, ends, [] if block.endswith(b"\n") else [len(block)]].astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(block)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _blocks(file: Any, path: Path, newline: Any) -> Iterator[Any]:
    while block := file.read(_BLOCK):
        rest = file.readline(MAX_CELL_BYTES + 1)
        if len(block) - block.rfind(newline) - 1 + len(rest) > MAX_CELL_BYTES + 1:
            raise InputError(
                f"{path} has a line of more than {MAX_CELL_BYTES // 1_000_000} MB, which is the "
                "limit. Check that it is the right file and has one record on each line."
            )
        yield block + rest


def _encoding(path: Path) -> str:
    with opened(path) as file:
        blocks = iter(lambda: file.read(_BLOCK), b"")
        # ASCII reads the same in most encodings, so the evidence is in the first other block.
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    if len(sample) == _BLOCK:
        end = sample.rfind(b"\n")
        sample = sample[: end + end % 2]  # between characters, in UTF-16 too
    match = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise _not_text(path)
    return match.encoding


def _not_text(path: Path) -> InputError:
    return InputError(
        f"{path} is not text in one encoding (UTF-8, UTF-16, GBK or Windows-1252). "
        "Save it as CSV in UTF-8."
    )
