"""What a gradebook's column headings say about their columns."""

import re
from collections import Counter
from collections.abc import Iterable

_ID = re.compile(
    r"(?i)(^|[\W_])id([\W_]|$)|^(user|student|orgdefined)[\W_]*(id|no\.?|number)$|^unnamed: \d+$"
    r"|^(no\.?|nr\.?|#|index|row|学号|序号|\(\d+\))$"
)
_DETAIL = re.compile(
    r"(?i)^((lab|tutorial|tutor|class|study|home|school|birth|seat|roll) )?"
    r"(section|group|class|period|room|seat|team|cohort|year|semester|term|age|gender|sex|campus"
    r"|grade level|year group|attempt|gruppe|klasse|kurs|grupo|groupe|classe|班级|年级|年龄)"
    r"( (no\.?|number|code))?$"
    r"|\b(phone|telephone|postcode|zip|postal code|date of birth|denominator)( (no|number|code))?$"
)
_MARK = re.compile(
    r"(?i)(?<![a-z])(quiz|test|exam|midterm|final|homework|hw|assignment|essay|project|lab|task"
    r"|score|mark|grade|point|pts|participation|presentation|q|question|week|xp|note|nota|punkte"
    r"|klausur|aufgabe)(s|zes)?(?![a-z])|%|/\s*\d|成绩|分|作业|测验"
)
_COUNT = re.compile(
    r"(?i)\b(done|answered|submitted|days|views|clicks|posts|logins|absences|lates|tardies)$"
)
_CONDUCT = re.compile(r"(?i)\b(activity|attendance|minutes|hours|seconds|time spent)\b")
_LAPSE = re.compile(r"(?i)\b(absences?|absent|lates?|tardies|missed|penalt(y|ies))\b|缺勤")
_TOTAL = re.compile(
    r"(?i)\b(totals?|subtotal|overall|average|avg|gesamt|(current|final) (score|points|grade))\b"
    r"|^(grade(/[\d.,]+)?|mastery)$|总分|总评"
)
# What Canvas, Moodle, Blackboard and Brightspace add to the name that the teacher gave.
_ADDITIONS = re.compile(
    r" \(\d{3,}\)$| \((Real|Percentage)\)$| ?\[Total Pts:.*$|( Points Grade)? <\w+ MaxPoints.*$"
)


def label(name: str) -> str:
    """A heading as the teacher wrote it."""
    return " ".join(_ADDITIONS.sub("", name).replace("_", " ").split()) or name


def labels(names: Iterable[str], width: int | None = None) -> list[str]:
    """Each heading's `label`, cut to `width`; or the whole heading where two would read alike."""
    short = {name: label(name) for name in names}
    if width is not None:
        short = {
            n: t if len(t) <= width else t[: width - 1].rstrip() + "…" for n, t in short.items()
        }
    uses = Counter(short.values())
    return [text if uses[text] == 1 else name for name, text in short.items()]


def names_an_id(name: str) -> bool:
    return bool(_ID.search(name))


def names_a_detail(name: str) -> bool:
    """Whether it is a fact about the student, such as their section or phone number."""
    return bool(_DETAIL.search(label(name)))


def names_a_measure(name: str) -> bool:
    """Whether it is plainly a mark or a count of what the student did."""
    return bool(_MARK.search(name)) or names_conduct(name) or names_a_total(name)


def names_a_count(name: str) -> bool:
    return bool(_COUNT.search(label(name)))


def names_conduct(name: str) -> bool:
    """Whether it measures taking part, which a student can do without handing anything in."""
    text = label(name)
    is_numbered_work = re.search(r"(?i)activity\W*\d", text)
    is_conduct = _CONDUCT.search(text) and not is_numbered_work
    return bool(is_conduct) or names_a_count(name) or names_a_lapse(name)


def names_a_lapse(name: str) -> bool:
    """Whether it counts something of which none is best, such as absences."""
    return bool(_LAPSE.search(label(name)))


def names_a_total(name: str) -> bool:
    """Whether it sums up other work, and so is filled for a student who handed in little."""
    return bool(_TOTAL.search(label(name)))
