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
import pyarrow.compute as pc

from data_pipeline.messages import InputError, log
from data_pipeline.schema import MAX_CELL_BYTES

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
_ASCII = bytes(range(1, 128))
# No more than the limit on a line, so only the line that ends a block can be too long.
_BLOCK = 8_000_000
_LOG_BLOCK = 32_000_000
_CACHED = 250_000  # bytes that stay in the processor's cache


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
            block = text.read(_BLOCK).removeprefix("\ufeff")
            while block:
                rest = text.readline(MAX_CELL_BYTES + 1)
                _check_line(len(block) - block.rfind("\n") - 1 + len(rest), path)
                yield block + rest
                block = text.read(_BLOCK)
    except UnicodeError as error:
        raise _not_text(path) from error


def line_blocks(path: Path) -> Iterator[pa.Array]:
    """A log's lines as bytes, so that one damaged line does not spoil the rest."""
    with opened(path) as file:
        while True:
            # Arrow's pool reuses its memory; fresh pages for each block cost more than parsing.
            buffer = pa.allocate_buffer(_LOG_BLOCK + MAX_CELL_BYTES + 2)
            space = memoryview(buffer).cast("B")
            if not (size := file.readinto(space[:_LOG_BLOCK])):
                return
            rest = file.readline(MAX_CELL_BYTES + 2)
            space[size : size + len(rest)] = rest
            lines = split_lines(buffer[: size + len(rest)])
            _check_line(pc.max(pc.binary_length(lines)).as_py(), path)
            yield lines


def split_lines(block: bytes | pa.Buffer) -> pa.Array:
    """The lines of a block, each with its ending, without copying them."""
    data = np.frombuffer(block, np.uint8)
    ends = [
        np.flatnonzero(data[at : at + _CACHED] == ord("\n")) + at + 1
        for at in range(0, len(data), _CACHED)
    ]
    unended = [] if data[-1] == ord("\n") else [len(data)]
    offsets = np.concatenate([[0], *ends, unended]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(block)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _check_line(length: int, path: Path) -> None:
    if length > MAX_CELL_BYTES + 1:
        raise InputError(
            f"{path} has a line of more than {MAX_CELL_BYTES // 1_000_000} MB, which is the "
            "limit. Check that it is the right file and has one record on each line."
        )


def _encoding(path: Path) -> str:
    with opened(path) as file:
        blocks = iter(lambda: file.read(_BLOCK), b"")
        # ASCII reads the same in most encodings, so the evidence starts at the first other byte.
        block = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    start = max(0, len(block) - len(block.lstrip(_ASCII)) - 300)
    end = block.rfind(b"\n") if len(block) == _BLOCK else len(block)
    sample = block[start : end + end % 2]  # cut between characters, in UTF-16 too
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False
    )
    # The ranking is by how natural the text looks, which must not count against valid UTF-8.
    for match in sorted(matches, key=lambda match: match.encoding != "utf_8" or b"\0" in sample):
        if not match.encoding.startswith("utf"):
            log.info(f"{path} is not in UTF-8, and is read as {match.encoding}.")
        return match.encoding
    raise _not_text(path)


def _not_text(path: Path) -> InputError:
    return InputError(
        f"{path} is not text in one encoding (UTF-8, UTF-16, GBK or Windows-1252). "
        "Save it as CSV in UTF-8."
    )
