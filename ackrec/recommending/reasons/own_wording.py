"""Reasons in a custom source's own words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from string import Formatter

from ackrec.recommending.models.base import Explanation
from ackrec.wording.catalogue import SOURCES, Language


@dataclass(frozen=True)
class WordedExplanation(Explanation):
    """An explanation from a model that has its own templates for some parts of its scores."""

    wording: Mapping[str, tuple[str, ...]] = field(kw_only=True)


def own_template(
    source: str, wording: tuple[str, ...], known: Collection[str], language: Language
) -> str | None:
    """The first of a source's templates whose fields are all known, a translation leading."""
    translated = language.sentences.get(f"{SOURCES}.{source}")
    for template in wording if translated is None else (translated, *wording):
        # A format may hold a further field, which could reach an attribute.
        if all(
            name is None or (name in known and "{" not in (format_spec or ""))
            for _, name, format_spec, _ in Formatter().parse(template)
        ):
            return template
    return None
