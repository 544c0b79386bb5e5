"""When the blocks of an Open edX course are released, fall due and are hidden.

Each function takes a block's path: the course, the blocks within it, and last the block itself.
"""

from collections.abc import Sequence
from datetime import datetime

import pandas as pd

from data_pipeline.base.messages import warn
from data_pipeline.tables.markup import Element


def is_set(path: Sequence[Element], setting: str) -> bool:
    """Whether a setting is true of the block or of one that holds it."""
    return any(block.get(setting, "").strip('"').lower() == "true" for block in path)


def opens(path: Sequence[Element]) -> datetime | None:
    """The latest release date below the course. A self-paced course releases all at its start."""
    if is_set(path[:1], "self_paced"):
        return None
    return max(filter(None, (date(block, "start") for block in path[1:])), default=None)


def closes(path: Sequence[Element]) -> datetime | None:
    return due(path) if is_set(path, "hide_after_due") else None


def due(path: Sequence[Element]) -> datetime | None:
    """The block's due date, or the nearest above it. A self-paced course has none."""
    setters = [block for block in path if "due" in block.attrib]
    return date(setters[-1], "due") if setters and not is_set(path[:1], "self_paced") else None


def date(block: Element, setting: str) -> datetime | None:
    """A block's own date, in UTC."""
    text = block.get(setting, "").strip('"')  # older exports quote it
    if text in ("", "null"):
        return None
    time = pd.to_datetime(text, utc=True, errors="coerce")
    if pd.isna(time):
        warn(
            f'{block.tag} {block.get("url_name")} has the {setting} "{text}", which is not a date.'
        )
        del block.attrib[setting]  # so that it is said once
        return None
    return time.tz_localize(None).to_pydatetime()
