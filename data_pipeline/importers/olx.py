"""An Open edX course export (OLX) as a list of its videos, pages and problems, in order."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from data_pipeline.base.messages import InputError, warn
from data_pipeline.importers import olx_dates, olx_texts, teaching
from data_pipeline.importers.export_files import files_named, files_under, read_xml
from data_pipeline.importers.outlines import OutlineItem, boilerplate
from data_pipeline.tables import captions
from data_pipeline.tables.markup import Element

_KINDS = {"video": "view", "videoalpha": "view", "html": "page", "problem": "answer"}
_LEAVES = {"discussion", "wiki", "textbook"}  # which hold none of those
_DEFAULT_TITLES = ("", "Video", "Text", "Raw HTML", "Blank HTML Page")
_MOST_DEPTH = 30
_MOST_USES = 50  # of one block, since a few pointers to pointers can stand for millions
_MOST_CHARACTERS = 200_000_000  # of one course


@dataclass(frozen=True)
class _Export:
    root: Path
    encoding: str | None
    files: dict[str, Path]  # by their path within the export
    policy: dict[str, dict[str, object]]  # settings by "tag/url_name", which override the XML's
    uses: Counter[tuple[str, str]] = field(default_factory=Counter)
    readings: Counter[Path] = field(default_factory=Counter)

    def may_read(self, path: Path) -> bool:
        """Count one more use of a text's file, and say whether that is within the limit."""
        self.readings[path] += 1
        return self.readings[path] <= _MOST_USES


def read_outlines(export: Path, encoding: str | None) -> list[list[OutlineItem]]:
    """The videos, pages and problems of each course under `export`."""
    found = files_named("course.xml", export)
    # course/course.xml may also be the file of a run that is named "course".
    roots = [path for path in found if path.parent.parent / "course.xml" not in found]
    if not roots:
        raise InputError(
            f"{export.name} has no course.xml. Give the .tar.gz that Studio writes "
            "under Tools > Export, or its unpacked folder."
        )
    return [_course(root, encoding) for root in roots]


def _course(root: Path, encoding: str | None) -> list[OutlineItem]:
    files, pointer = files_under(root.parent), read_xml(root)
    parts = [pointer.get(name, "") for name in ("org", "course", "url_name")]
    if not all(parts):
        raise InputError(f"{root} lacks org, course or url_name. Export the course again.")
    export = _Export(root.parent, encoding, files, _policy(files, parts[2]))
    course = _resolved(pointer, export)
    base = OutlineItem(
        course_id="course-v1:" + "+".join(parts),
        course_name=course.get("display_name", ""),
        kind="",
        item_id="",
        name="",
        course_opens=olx_dates.date(course, "start"),
        course_closes=olx_dates.date(course, "end"),
    )
    placed, characters = [], 0
    for block, parents in _blocks(course, (), export):
        path = (*parents, block)
        inside = {parent.tag: parent for parent in parents}
        subsection = inside.get("sequential", inside.get("chapter", course))
        kind = _KINDS[block.tag]
        title = block.get("display_name", "").strip()
        if title in _DEFAULT_TITLES and "vertical" in inside:
            title = inside["vertical"].get("display_name", title)
        item = replace(base, kind=kind, item_id=block.get("url_name"), name=title)
        if olx_dates.is_set(path[1:], "visible_to_staff_only"):
            if kind == "view":  # so that the staff's own views do not get it recommended
                placed.append((replace(item, offered=False), block))
            continue
        item = replace(
            item,
            text=_text(block, course, export) or (title if kind == "answer" else ""),
            due=olx_dates.due(path) if kind == "answer" else None,
            opens=olx_dates.opens(path),
            closes=olx_dates.closes(path),
            offered=_is_offered(path),
            section=inside["chapter"].get("display_name", "") if "chapter" in inside else "",
            concept_id=subsection.get("url_name") or subsection.get("display_name") or parts[1],
            concept_name=subsection.get("display_name", ""),
        )
        placed.append((item, inside.get("vertical", block)))
        characters += len(item.text)
        if characters > _MOST_CHARACTERS:
            raise InputError(
                f"{root} has more than {_MOST_CHARACTERS:,} characters of text, which is the "
                "limit. Check that it is the right export."
            )
    items = _with_pages_joined(placed)
    for page in (item for item in items if item.kind == "page"):
        page.offered &= not teaching.is_paperwork(page.name, "html")
    published = {item.item_id for item in items}
    drafts = [Path(name).stem for name in files if name.startswith("drafts/video/")]
    return items + [
        replace(base, kind="draft", item_id=name, offered=False)
        for name in drafts
        if name not in published
    ]


def _is_offered(path: tuple[Element, ...]) -> bool:
    """Whether a block is in the course's outline, and is not a survey or part of one."""
    block = path[-1]
    # A page's own title is judged later.
    titled = {"html": path[1:-1], "problem": path[1:]}.get(block.tag, [block])
    return not olx_dates.is_set(path[1:], "hide_from_toc") and not any(
        teaching.is_paperwork(one.get("display_name", ""), block.tag) for one in titled
    )


def _text(block: Element, course: Element, export: _Export) -> str:
    if block.tag == "problem":
        return olx_texts.problem_wording(block)
    if block.tag == "html":
        path = olx_texts.page_file(block, export.files)
        if path and not export.may_read(path):
            return ""
        return olx_texts.page_text(block, path, export.encoding)
    paths = olx_texts.caption_files(block, export.files, course.get("language", "en").strip('"'))
    span = olx_texts.played_span(block)
    return captions.first_readable(
        filter(export.may_read, paths), export.encoding, export.root, span
    )


def _with_pages_joined(placed: list[tuple[OutlineItem, Element]]) -> list[OutlineItem]:
    """The items of the units, with each unit's html blocks as the one page that a learner sees."""
    repeated = boilerplate(item.text for item, _ in placed if item.kind == "page")
    items = []
    pages: dict[Element, list[OutlineItem]] = {}
    for item, unit in placed:
        if item.kind != "page":
            items.append(item)
        elif item.text not in repeated:
            if unit not in pages:
                items.append(item)
            pages.setdefault(unit, []).append(item)
    for unit, (first, *others) in pages.items():
        if others:
            first.name = unit.get("display_name", first.name)
            first.text = "\n".join(block.text for block in (first, *others))
    return items


def _blocks(
    element: Element, parents: tuple[Element, ...], export: _Export
) -> Iterator[tuple[Element, tuple[Element, ...]]]:
    if len(parents) > _MOST_DEPTH:
        raise InputError(
            f'The course export nests {element.tag} "{element.get("url_name")}" inside itself. '
            "Export the course again."
        )
    for child in element:
        if child.tag in _LEAVES:
            continue
        if name := child.get("url_name"):
            export.uses[child.tag, name] += 1
            if export.uses[child.tag, name] > _MOST_USES:
                if child.tag == "html":  # a footer, say
                    continue
                raise InputError(
                    f'The course export uses {child.tag} "{name}" more than {_MOST_USES} times, '
                    "which is the limit. Export the course again."
                )
        try:
            child = _resolved(child, export)
        except InputError as error:
            if child.tag != "html":
                raise
            warn(f"A page is skipped. {str(error).replace(str(export.root), export.root.name)}")
            continue
        if child.tag not in _KINDS:
            yield from _blocks(child, (*parents, element), export)
        elif child.get("url_name"):
            yield child, (*parents, element)


def _policy(files: dict[str, Path], run: str) -> dict[str, dict[str, object]]:
    path = files.get(f"policies/{run}/policy.json") or files.get(f"policies/{run}.json")
    if path is None:
        return {}
    try:
        policy = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Export the course again.") from error
    if not isinstance(policy, dict) or not all(isinstance(it, dict) for it in policy.values()):
        raise InputError(f"{path} does not list settings by block. Export the course again.")
    return policy


def _resolved(element: Element, export: _Export) -> Element:
    """The block that an element stands for, with the settings that the policy gives it."""
    block = _pointed_to(element, export.files)
    for name, value in export.policy.get(f"{element.tag}/{element.get('url_name')}", {}).items():
        with suppress(ValueError):  # a name or value that XML cannot hold
            block.set(name, value if isinstance(value, str) else json.dumps(value))
    if block.get("display_name") == "null":
        del block.attrib["display_name"]
    return block


def _pointed_to(element: Element, files: dict[str, Path]) -> Element:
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
            warn(f"The course export lacks {relative}, so what that holds is left out.")
        return element
    block = read_xml(files[relative])
    block.attrib.update(element.attrib)
    return block
