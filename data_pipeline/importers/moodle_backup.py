"""A Moodle course backup (.mbz) as a list of its modules and questions, in the course's order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from data_pipeline.base.messages import InputError, warn
from data_pipeline.importers import moodle_dates, sites, teaching
from data_pipeline.importers.export_files import files_named, files_under, read_xml
from data_pipeline.importers.moodle_dates import OpenPeriod
from data_pipeline.importers.moodle_questions import QuestionBank, field
from data_pipeline.importers.outlines import OutlineItem, boilerplate
from data_pipeline.tables import markup
from data_pipeline.tables.markup import Element

_MANIFEST = "moodle_backup.xml"
# The fields that teachers write. Posts, submissions, wiki pages and attempts are never read.
_TEXT_FIELDS = ("intro", "content", "activity", "instructauthors")
_LESSON_JUMPS = ("21", "30", "31")  # the types of page that only steer a learner on
_HTML_FORMAT = "1"  # in the other formats, an empty line ends a paragraph
_SHORTEST_READING = 400  # characters of a label that is a resource of its own
_LONGEST_NOTICE = 1_000  # characters of a page that is there only for its link
_ALWAYS = OpenPeriod()


@dataclass
class _Part:
    """A module, or the summary of a section."""

    item_id: str
    name: str
    text: str
    type: str
    quiz: Element | None = None
    period: OpenPeriod = _ALWAYS
    is_paperwork: bool = False
    is_hidden: bool = False

    @property
    def is_label(self) -> bool:
        """Whether it is shown on the course's page, and so has no views."""
        return self.type in ("label", "section")


def read_outlines(backup: Path) -> list[list[OutlineItem]]:
    """The modules and the quiz questions of each course backup under `backup`."""
    manifests = files_named(_MANIFEST, backup)
    if not manifests:
        raise InputError(
            f"{backup.name} has no {_MANIFEST}. Give the .mbz that Moodle writes under "
            "Course reuse > Backup, or its unpacked folder."
        )
    return [list(_course(manifest)) for manifest in manifests]


def read_completions(backup: Path) -> pa.Table:
    """The `pass` events that a backup with user data records."""
    rows = [
        {
            "kind": "pass",
            "user_id": field(completion, "userid"),
            "item_id": field(completion, "course"),
            "course_id": field(completion, "course"),
            "timestamp": _number(completion, "timecompleted"),
        }
        for manifest in files_named(_MANIFEST, backup)
        if (path := files_under(manifest.parent).get("completion.xml"))
        for completion in read_xml(path).findall("course_completions")
        if _number(completion, "timecompleted")
    ]
    texts = dict.fromkeys(("kind", "user_id", "item_id", "course_id"), pa.string())
    return pa.Table.from_pylist(rows, pa.schema(texts | {"timestamp": pa.timestamp("s")}))


def _course(path: Path) -> Iterator[OutlineItem]:
    files, manifest = files_under(path.parent), read_xml(path)
    course_id = field(manifest, "information/original_course_id")
    if not course_id:
        raise InputError(f"{path} lacks original_course_id. Back the course up again.")
    course = course_id, _title(manifest, "information/original_course_fullname")
    settings = read_xml(files["course/course.xml"]) if "course/course.xml" in files else manifest
    if is_hidden := field(settings, "visible") == "0":
        warn(f"The course {course_id} is hidden from students, so none of it is offered.")
    running = moodle_dates.between(settings, "startdate", "enddate")
    if running == _ALWAYS:
        prefix = "information/original_course_"
        running = moodle_dates.between(manifest, f"{prefix}startdate", f"{prefix}enddate")
    shared: dict[str, Any] = {f"course_{name}": date for name, date in running.dates().items()}
    shared["site"] = sites.address(field(manifest, "information/original_wwwroot"))
    sections = _sections(manifest, files)
    repeated = boilerplate(part.text for parts in sections for part in parts if part.is_label)
    bank = QuestionBank(files.get("questions.xml"))
    for parts in sections:
        kept = [part for part in parts if not (part.is_label and part.text in repeated)]
        for part in _with_labels_joined(kept):
            kind = "page" if part.is_label else "view"
            dates = part.period.dates()
            as_its_part: dict[str, Any] = shared | {
                "offered": not (is_hidden or part.is_hidden or part.is_paperwork),
                "opens": dates["opens"],
                "closes": dates["closes"],
            }
            yield OutlineItem(
                *course,
                kind,
                part.item_id,
                part.name or course[1],
                part.text,
                type=part.type,
                **as_its_part,
            )
            if part.quiz is not None:
                for question_id, text in bank.asked_in(part.quiz).items():
                    yield OutlineItem(
                        *course, "answer", question_id, "", text, dates["closes"], **as_its_part
                    )


def _sections(manifest: Element, files: dict[str, Path]) -> list[list[_Part]]:
    """The parts of each section. A subsection's modules stand where it does."""
    listed = manifest.findall("information/contents/activities/activity")
    unplaced = {field(entry, "moduleid"): entry for entry in listed}
    entries = manifest.findall("information/contents/sections/section")
    paths = dict.fromkeys(files.get(f"{field(one, 'directory')}/section.xml") for one in entries)
    sections = sorted(map(read_xml, filter(None, paths)), key=lambda one: _number(one, "number"))
    nested = {field(s, "itemid"): s for s in sections if field(s, "component") == "mod_subsection"}

    def parts_of(section: Element) -> list[_Part]:
        name = _title(section, "name")
        parts = [_Part(f"section:{section.get('id')}", name, _text(section, "summary"), "section")]
        for module_id in field(section, "sequence").split(","):
            parts += module_parts(module_id)
        return _restricted(parts, section)

    def module_parts(module_id: str) -> list[_Part]:
        entry = unplaced.pop(module_id, None)
        if entry is None or (activity := _activity(entry, files)) is None:
            return []
        if activity.tag != "subsection":
            parts = [_module(module_id, activity)]
        else:
            inner = nested.pop(activity.get("id"), None)
            parts = [] if inner is None else parts_of(inner)
        settings = files.get(f"{field(entry, 'directory')}/module.xml")
        return _restricted(parts, read_xml(settings)) if settings else parts

    placed = [parts_of(section) for section in sections if not field(section, "component")]
    lost = {one for section in nested.values() for one in field(section, "sequence").split(",")}
    # A backup of single activities has no sections.
    rest = [part for one in list(unplaced) if one not in lost for part in module_parts(one)]
    return [*placed, rest]


def _restricted(parts: list[_Part], settings: Element) -> list[_Part]:
    """The parts within a section or module, under its dates. Of a hidden one, only titles stay."""
    if field(settings, "visible") == "0":
        modules = [part for part in parts if not part.is_label]
        return [replace(part, text="", quiz=None, is_hidden=True) for part in modules]
    period = moodle_dates.restricted_to(settings)
    return [replace(part, period=moodle_dates.overlap([part.period, period])) for part in parts]


def _activity(entry: Element, files: dict[str, Path]) -> Element | None:
    folder, kind = field(entry, "directory"), field(entry, "modulename")
    if kind == "qbank":
        return None
    if (content := files.get(f"{folder}/{kind}.xml")) is None:
        warn(f"The backup lacks {folder}/{kind}.xml, so that module is left out.")
        return None
    return next(iter(read_xml(content)), None)


def _is_paperwork(activity: Element) -> bool:
    """Whether a module is the announcements, or only leads to a survey elsewhere."""
    if activity.tag == "forum":
        return field(activity, "type") == "news"
    is_short = activity.tag == "page" and len(_text(activity, "content")) < _LONGEST_NOTICE
    address = field(activity, "content" if is_short else "externalurl")
    return bool(teaching.SURVEY_SERVICE.search(address))


def _module(module_id: str, activity: Element) -> _Part:
    texts = [_text(activity, name) for name in _TEXT_FIELDS]
    for element, heading, body in _pages(activity):
        texts += [_title(element, heading), _text(element, body)]
    text = "\n".join(filter(None, texts))
    is_label = activity.tag == "label"
    # Moodle names a label by cutting its text short.
    name = text.partition("\n")[0][:100] if is_label else _title(activity, "name")
    quiz = activity if activity.tag == "quiz" else None
    period = moodle_dates.of_activity(activity)
    return _Part(module_id, name, text, activity.tag, quiz, period, _is_paperwork(activity))


def _pages(activity: Element) -> list[tuple[Element, str, str]]:
    """The pages of a book, lesson or glossary, with the names of their heading and their body."""
    if activity.tag == "book":
        chapters = activity.xpath("chapters/chapter[not(hidden = 1)]")
        chapters.sort(key=lambda chapter: _number(chapter, "pagenum"))
        return [(chapter, "title", "content") for chapter in chapters]
    if activity.tag == "lesson":
        pages = [page for page in _linked(activity) if field(page, "qtype") not in _LESSON_JUMPS]
        return [(page, "title", "contents") for page in pages]
    if activity.tag == "glossary":  # the other entries are learners' work
        entries = activity.xpath("entries/entry[not(teacherentry = 0 or approved = 0)]")
        return [(entry, "concept", "definition") for entry in entries]
    return []


def _linked(lesson: Element) -> list[Element]:
    """A lesson's pages, each after the one that it names as previous."""
    pages = lesson.findall("pages/page")
    following = {field(page, "prevpageid"): page for page in pages}
    ordered, previous = [], "0"
    while previous in following:
        ordered.append(following.pop(previous))
        previous = ordered[-1].get("id")
    return list(dict.fromkeys([*ordered, *pages]))


def _with_labels_joined(parts: list[_Part]) -> list[_Part]:
    """A section's resources. A summary or short label joins the next one, or else the last."""
    resources: list[_Part] = []
    waiting: list[str] = []
    for part in parts:
        is_summary = part.item_id.startswith("section:")
        if part.is_hidden:
            resources.append(part)
        elif part.is_label and (is_summary or len(part.text) < _SHORTEST_READING):
            waiting.append(part.text)
        else:
            part.text = "\n".join([*waiting, part.text]).strip()
            resources.append(part)
            waiting = []
    if waiting:
        shown = [part for part in resources if not part.is_hidden]
        if not shown:  # nothing to join, so the first of them stands for all
            shown, waiting = [part for part in parts if part.is_label][:1], waiting[1:]
            resources += shown
        shown[-1].text = "\n".join([shown[-1].text, *waiting]).strip()
    return resources


def _text(element: Element, name: str) -> str:
    content = field(element, name)
    if field(element, f"{name}format") not in ("", _HTML_FORMAT):
        content = content.replace("\n\n", "<p>")
    return markup.html_text(content)


def _title(element: Element, name: str) -> str:
    return markup.html_line(field(element, name))


def _number(element: Element, name: str) -> int:
    text = field(element, name)
    return int(text) if text.isdecimal() and len(text) <= 10 else 0
