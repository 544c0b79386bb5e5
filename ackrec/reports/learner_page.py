"""The learner's page as HTML. It has forms and links, and no script."""

import base64
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
from babel import Locale, UnknownLocaleError

from ackrec.reports.suggestions import LearnerSuggestions, Suggestion
from ackrec.wording import Language

LONGEST_SEARCH = 100
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ackrec.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


@dataclass(frozen=True)
class PageControls:
    """What makes the page's buttons and links work on a server."""

    action: str  # where forms are posted
    session: str  # the token that they carry
    link: Callable[[Suggestion], str]
    class_report: str | None = None  # where a teacher posts to get back to it


@dataclass(frozen=True)
class PageNotice:
    """The outcome of what the learner just did."""

    text: str
    undo: str | None = None  # the key of a suggestion that they have just dismissed
    is_of_goal: bool = False  # it then stands beside the goal, and not at the top


@dataclass(frozen=True)
class GoalSearch:
    text: str
    matches: Mapping[str, str]  # concepts' names, by id


def learner_page(
    suggestions: LearnerSuggestions,
    language: Language,
    controls: PageControls | None = None,
    notice: PageNotice | None = None,
    search: GoalSearch | None = None,
    remarks: Sequence[str] = (),
) -> str:
    """The page. Without `controls` it is a picture of one, whose buttons are disabled.

    `remarks` are keys of the catalogue's section [page], for sentences above the lists.
    """
    return _rendered(
        "learner.html",
        language,
        heading=language.say("page.heading"),
        page=suggestions,
        controls=controls,
        notice=notice,
        search=search,
        remarks=remarks or ["new_learner"] * suggestions.is_new,
        # Where nothing has a link, saying so of each entry would only be noise.
        has_links=any(entry.url for entry in suggestions.entries),
        longest_search=LONGEST_SEARCH,
    )


def message_page(language: Language, key: str, detail: str = "") -> str:
    """A page with the sentence `key` alone, and perhaps an English note for an administrator."""
    heading, text = language.say(f"page.{key}_heading"), language.say(f"page.{key}")
    return _rendered("learner_message.html", language, heading=heading, text=text, detail=detail)


@cache
def style_hash() -> str:
    """The pages' one style element, as a Content-Security-Policy names it."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(_style().encode()).digest()).decode()}'"


@cache
def _style() -> str:
    names = "theme.css", "learner.css"
    return "\n".join(_TEMPLATES.get_template(name).render() for name in names)


@cache
def _direction(code: str) -> str:
    try:
        return Locale(code.partition("-")[0]).text_direction
    except UnknownLocaleError:
        return "ltr"


def _rendered(template: str, language: Language, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(
        say=lambda key, **fields: language.say(f"page.{key}", **fields),
        language=language.code,
        direction=_direction(language.code),
        style=_style(),
        **values,
    )
