"""A platform's ids in their full form, as the ids that the importers write."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

import pyarrow as pa

from data_pipeline.importers import openedx_ids, xapi_ids
from data_pipeline.tables.schema import Kind
from data_pipeline.tables.writing import database

_MAY_BE_FULL = re.compile(r"://|block-v1:|i4x|-v1%3[Aa]|-v1:.* ")
_OPENEDX_KEY = re.compile(r"(?:block|course|ccx)-v1(?::|%3[Aa])")
# A jump_to link, or a page of the courseware. The last block in it is the one shown.
_COURSEWARE = re.compile(r"(https?://.+?)/courses?/[^?#]*?/((?:ccx-)?block-v1:[^/]+|i4x://.+?)/?$")
_MOODLE_PARAMETERS = re.compile(r"(/view\.php\?id=\d+)[&#].*")
_FAMILY = openedx_ids.course_family("coalesce(course_id, regexp_extract(user_id, 'i4x://(.*)', 1))")
_RESOLVED = f"""
    SELECT user_id, site, course_id, {openedx_ids.block_name("item_id")}, {_FAMILY}
    FROM ({xapi_ids.with_platform_ids("events")})"""
# A server is sent the same ids again and again, and a query takes longer than a list.
_MOST_REMEMBERED = 20_000
_remembered: dict[tuple[Kind, str], list[str]] = {}


def short_forms(ids: Iterable[str], kind: Kind) -> dict[str, list[str]]:
    """For each block key or activity URL, the ids that an import may have written for it.

    Which it wrote depends on the other courses and sites in the data, so the most specific is
    first. Ids in no full form are left out.
    """
    full = {one for one in ids if _MAY_BE_FULL.search(one)}
    forms = {one: _remembered.get((kind, one), []) for one in full}
    if new := [one for one in full if not forms[one]]:
        forms |= _resolved(new, kind)
        if len(_remembered) + len(new) > _MOST_REMEMBERED:
            _remembered.clear()
        _remembered.update({(kind, one): forms[one] for one in new[:_MOST_REMEMBERED]})
    return forms


def _plain(one: str, kind: Kind) -> str:
    """An id that was copied from a browser or a query, in the form that xAPI gives it."""
    if not _OPENEDX_KEY.search(one) and "i4x://" not in one:
        return _MOODLE_PARAMETERS.sub(r"\1", one)
    one = unquote(one).replace(" ", "+")  # a key has no space, but a query reads + as one
    shown = _COURSEWARE.match(re.split("[?#]", one)[0])
    return f"{shown[1]}/xblock/{shown[2]}" if shown and kind != "course" else one


def _resolved(full: list[str], kind: Kind) -> dict[str, list[str]]:
    given, absent = pa.array(full, pa.string()), pa.nulls(len(full), pa.string())
    plain = pa.array([_plain(one, kind) for one in full], pa.string())
    course = plain if kind == "course" else absent
    # The query leaves user_id as it is, so that column carries the id that was given.
    events = {"user_id": given, "item_id": plain, "course_id": course, "site": absent}
    with database() as connection:
        connection.register("events", pa.table(events))
        rows = connection.execute(_RESOLVED).fetchall()
    forms = {}
    for one, site, course_id, name, family in rows:
        names = [course_id] if kind == "course" else [name]
        if family and kind != "course":
            names = [f"{family}/html/{name}"] * ("html" in one) + [f"{family}/{name}", name]
        forms[one] = [f"{site}|{name}" for name in names if site] + names
    return forms
