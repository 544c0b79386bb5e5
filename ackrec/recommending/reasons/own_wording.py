"""Reasons in a custom source's own words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Formatter

from ackrec.recommending.models.base import Explanation
from ackrec.wording.catalogue import SOURCE_FIELDS, SOURCES, Language


@dataclass(frozen=True)
class WordedExplanation(Explanation):
    """An explanation from a model that has its own templates for some parts of its scores."""

    wording: Mapping[str, tuple[str, ...]] = field(kw_only=True)


@dataclass(frozen=True)
class OwnTemplate:
    """A custom source's template, with the names of its fields."""

    text: str
    fields: frozenset[str]


def own_templates(source: str, wording: tuple[str, ...], language: Language) -> list[OwnTemplate]:
    """A source's templates in the order to try them, led by its translation if there is one."""
    translated = language.sentences.get(f"{SOURCES}.{source}")
    templates = []
    for text in wording if translated is None else (translated, *wording):
        formats = [piece[1:3] for piece in Formatter().parse(text) if piece[1] is not None]
        fields = frozenset(str(name) for name, _ in formats)
        # These come from a model file, and a field inside a format could reach an attribute.
        if fields <= SOURCE_FIELDS and not any("{" in (spec or "") for _, spec in formats):
            templates.append(OwnTemplate(text, fields))
    return templates
