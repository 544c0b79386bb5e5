"""Sentences with fields, such as "Builds on {item}". A field is a plain name and nothing more."""

from collections.abc import Mapping
from functools import lru_cache
from string import Formatter


@lru_cache(maxsize=4096)
def fields_of(template: str) -> frozenset[str]:
    """The names of a template's fields.

    Raises:
        ValueError: If a brace is unpaired, or a field has an attribute, an index or a format.
    """
    try:
        pieces = [piece[1:] for piece in Formatter().parse(template)]
    except ValueError as error:
        raise ValueError("has an unpaired brace. For a brace itself, write {{ or }}") from error
    names = set()
    for name, format_spec, conversion in pieces:
        if name is None:
            continue
        if not name.isidentifier() or format_spec or conversion:
            raise ValueError("has a field that is not a plain name. Write it like {item}")
        names.add(name)
    return frozenset(names)


def filled(template: str, fields: Mapping[str, object]) -> str:
    """The template with its fields' values, which are never themselves read as templates."""
    return template.format_map({name: fields[name] for name in fields_of(template)})
