"""When a course, a section or a module of a Moodle backup is open."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from math import inf
from typing import Any, NamedTuple

from data_pipeline.base.messages import warn
from data_pipeline.importers.moodle_questions import field
from data_pipeline.tables.markup import Element

# The fields in which a type of module has dates of its own.
_OWN_DATES = {
    "quiz": ("timeopen", "timeclose"),
    "scorm": ("timeopen", "timeclose"),
    "lesson": ("available", "deadline"),
    "assign": ("allowsubmissionsfromdate", "cutoffdate"),
}
_LAST_SECOND = 253_402_300_799  # of the year 9999


class OpenPeriod(NamedTuple):
    """From and until, in Unix seconds."""

    start: float = -inf
    end: float = inf

    def dates(self) -> dict[str, datetime | None]:
        return {"opens": _time(self.start), "closes": _time(self.end)}


def overlap(periods: Iterable[OpenPeriod]) -> OpenPeriod:
    """The time that all the periods share."""
    starts, ends = zip(OpenPeriod(), *periods, strict=True)
    return OpenPeriod(max(starts), min(ends))


def between(element: Element, start: str, end: str) -> OpenPeriod:
    """The period that two fields give. Moodle writes 0 for no date."""
    first, last = (field(element, name) for name in (start, end))
    return OpenPeriod(_seconds(first) or -inf, _seconds(last) or inf)


def of_activity(activity: Element) -> OpenPeriod:
    fields = _OWN_DATES.get(activity.tag)
    return between(activity, *fields) if fields else OpenPeriod()


def restricted_to(settings: Element) -> OpenPeriod:
    """The period outside which "Restrict access" keeps every learner out."""
    text = field(settings, "availability") or field(settings, "availabilityjson")
    try:
        return _allowed(json.loads(text), is_negated=False) if text else OpenPeriod()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        warn(f"The access restrictions of {settings.tag} {settings.get('id')} cannot be read.")
        return OpenPeriod()


def _allowed(condition: dict[str, Any], is_negated: bool) -> OpenPeriod:
    """A condition other than a date may hold at any time."""
    if condition.get("type") == "date":
        is_from = (condition["d"] == ">=") != is_negated
        seconds = float(condition["t"])
        return OpenPeriod(start=seconds) if is_from else OpenPeriod(end=seconds)
    if "op" not in condition or not condition["c"]:
        return OpenPeriod()
    is_negated ^= condition["op"].startswith("!")
    periods = [_allowed(child, is_negated) for child in condition["c"]]
    if condition["op"].endswith("&") != is_negated:
        return overlap(periods)
    starts, ends = zip(*periods, strict=True)
    return OpenPeriod(min(starts), max(ends))


def _seconds(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) <= 12 else 0


def _time(seconds: float) -> datetime | None:
    if not 0 < seconds <= _LAST_SECOND:
        return None
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
