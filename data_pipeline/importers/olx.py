"""An Open edX course export (OLX) as a list of its videos and problems, in syllabus order."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from data_pipeline.messages import InputError, log

TABLE = """CREATE TABLE outline (
    course_id VARCHAR, old_course_id VARCHAR, course_name VARCHAR,
    section VARCHAR, concept_id VARCHAR, concept_name VARCHAR,
    kind VARCHAR, item_id VARCHAR, name VARCHAR, text VARCHAR, position BIGINT
)"""
_KINDS = {"video": "view", "videoalpha": "view", "problem": "answer"}
# Leaves whose files are large or not XML, and that hold no video or problem.
_LEAVES = {"html", "discussion", "wiki", "textbook"}
# What a learner does not see before answering.
_HIDDEN = re.compile(r"solution|script|style|answer|additional_answer|\w*hint\w*")
_MOST_DEPTH = 30


def read_outline(export: Path) -> list[dict[str, object]]:
    """One row of `TABLE` for each video and problem of each course under `export`."""
    found = [export] if export.name == "course.xml" else sorted(export.rglob("course.xml"))
    # course/course.xml may also be the file of a run that is named "course".
    roots = [path for path in found if path.parent.parent / "course.xml" not in found]
    if not roots:
        raise InputError(
            f"{export.name} has no course.xml. Give --structure the .tar.gz that Studio writes "
            "under Tools > Export, or its unpacked folder."
        )
    return [row for root in roots for row in _course(root)]


def _course(root: Path) -> Iterator[dict[str, object]]:
    files = {path.relative_to(root.parent).as_posix(): path for path in root.parent.rglob("*.xml")}
    pointer = _parse(root)
    parts = [pointer.get(name, "") for name in ("org", "course", "url_name")]
    if not all(parts):
        raise InputError(f"{root} lacks org, course or url_name. Export the course again.")
    course = _resolved(pointer, files)
    positions: Counter[str] = Counter()
    for block, parents in _blocks(course, (), files):
        inside = {parent.tag: parent for parent in parents}
        subsection = inside.get("sequential", inside.get("chapter", course))
        kind = _KINDS[block.tag]
        positions[kind] += 1
        title = block.get("display_name", "")
        if title in ("", "Video") and "vertical" in inside:  # Studio's default says nothing
            title = inside["vertical"].get("display_name", title)
        yield {
            "course_id": "course-v1:" + "+".join(parts),
            "old_course_id": "/".join(parts),
            "course_name": course.get("display_name", ""),
            "section": inside["chapter"].get("display_name", "") if "chapter" in inside else "",
            "concept_id": subsection.get("url_name") or subsection.get("display_name") or parts[1],
            "concept_name": subsection.get("display_name", ""),
            "kind": kind,
            "item_id": block.get("url_name"),
            "name": title,
            "text": (_wording(block) or title) if kind == "answer" else None,
            "position": positions[kind],
        }


def _blocks(
    element: Element, parents: tuple[Element, ...], files: dict[str, Path]
) -> Iterator[tuple[Element, tuple[Element, ...]]]:
    if len(parents) > _MOST_DEPTH:
        raise InputError(
            f'The course export nests {element.tag} "{element.get("url_name")}" inside itself. '
            "Export the course again."
        )
    for child in element:
        if child.tag in _LEAVES:
            continue
        child = _resolved(child, files)
        if child.get("visible_to_staff_only", "").lower() == "true":
            continue
        if child.tag not in _KINDS:
            yield from _blocks(child, (*parents, element), files)
        elif child.get("url_name"):
            yield child, (*parents, element)


def _resolved(element: Element, files: dict[str, Path]) -> Element:
    """The block that a pointer names. A block may also be written in place."""
    name = element.get("url_name", "")
    relative = f"{element.tag}/{name.replace(':', '/')}.xml"
    if len(element) or not name:
        return element
    if relative not in files:
        if (
            element.tag in ("course", "chapter", "sequential", "vertical")
            and "display_name" not in element.attrib
        ):
            log.warning(f"The course export lacks {relative}, so what that holds is left out.")
        return element
    block = _parse(files[relative])
    block.attrib.update(element.attrib)
    return block


def _parse(path: Path) -> Element:
    try:
        return ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid XML ({error}). Export the course again.") from error


def _wording(problem: Element) -> str:
    words = []
    pending: list[Element | str] = [problem]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            words.append(part)
        elif not _HIDDEN.fullmatch(part.tag):
            gap = (
                "" if part.tag in ("b", "i", "em", "strong", "sub", "sup", "code", "span") else " "
            )
            inner = [piece for child in part for piece in (child, child.tail or "")]
            pending.extend(reversed([gap, part.text or "", *inner, gap]))
    return " ".join("".join(words).split())
