"""The formats that can be imported. A new one is a module and an entry in `FORMATS`."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from data_pipeline.base.messages import InputError, unknown
from data_pipeline.base.parameters import parameter

_FILTERS = ("course", "since", "until")


@dataclass(frozen=True)
class Format:
    """An outside format, whose module has `read(job)`.

    A log's `read` adds events. Its module also has `derive(job)`, which makes the tables from all
    the events so far, and may have `normalise(job)`, which rewrites their ids first.
    """

    module: str  # imported on first use; a leading dot means this package
    signature: bytes = b"(?!)"  # a pattern that its files begin with, to suggest the right format
    options: tuple[str, ...] = ()  # the parameters of `import_data` that not every format takes
    is_log: bool = False
    encoding: str | None = None  # of its files, if that is not UTF-8
    export_file: str | None = None  # the file at the top of its platform's course exports

    def load(self) -> ModuleType:
        return import_module(self.module, __package__)


# A source that fits several signatures is taken for the first.
FORMATS = {
    "openedx": Format(
        ".openedx",
        rb'"event_(type|source)"| url_name="',
        (*_FILTERS, "structure", "site"),
        is_log=True,
        export_file="course.xml",
    ),
    "xapi": Format(".xapi", rb'"(actor|verb)"\s*:', _FILTERS, is_log=True),
    "moodle": Format(
        ".moodle",
        rb"The user with id '|<modulename>",
        (*_FILTERS, "timezone", "structure", "site"),
        is_log=True,
        export_file="moodle_backup.xml",
    ),
    "store": Format(
        ".store", rb"\ASQLite format 3\0(?s:.*)ackrec_", ("since", "until"), is_log=True
    ),
    "assistments": Format(".assistments", rb"order_id.*problem_id", encoding="windows-1252"),
    "riiid": Format(".riiid", rb"answered_correctly"),
    "oulad": Format(".oulad", rb"code_presentation", _FILTERS),
    "mooccubex": Format(".mooccubex", rb'"(ccid|seq|resource_id)"', (*_FILTERS, "timezone")),
    "mooccube": Format(".mooccube", rb'"(video_order|course_order|watching_count)"', _FILTERS),
    "sequences": Format(".sequences", rb"\A(\d[\d,]*\r?\n){2}"),
    "table": Format(
        ".table",
        rb"(?i)\A[^{\n]*user.?id",
        (*_FILTERS, "table", "columns", "replace", "query", "split", "overlap"),
    ),
}


def check_options(name: str, options: Iterable[str]) -> None:
    """Refuse an unknown format, or an option that would have no effect on it."""
    if name not in FORMATS:
        raise unknown("format", name, FORMATS)
    for option in options:
        if option not in FORMATS[name].options:
            takers = ", ".join(other for other, it in FORMATS.items() if option in it.options)
            raise InputError(
                f"{parameter(option)} does not apply to {name}, only to: {takers}. Remove it."
            )
