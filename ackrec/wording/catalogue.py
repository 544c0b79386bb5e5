"""The catalogue of sentences: those that come with ackrec, and a platform's translations."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ackrec.settings import read_settings
from ackrec.wording.templates import fields_of, filled
from data_pipeline.base.messages import InputError, printable, unknown
from data_pipeline.base.parameters import parameter

Translations = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None
Sentences = dict[str, str]  # templates, by "section.key"

# The section for custom sources, whose English is in the model and not in the catalogue.
SOURCES = "sources"
SOURCE_FIELDS = frozenset({"item", "previous", "course"})
_ENGLISH = "en"
_CODE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{1,8}){0,4}")


@dataclass(frozen=True, eq=False)
class Language:
    """Every sentence, in one language or else in English."""

    code: str
    sentences: Mapping[str, str]

    def say(self, key: str, /, **fields: object) -> str:
        """The sentence "section.key", with its fields filled in."""
        return filled(self.sentences[key], fields)


class Catalogue:
    """The languages on offer. Files are read when it is made, and never after.

    Args:
        translations: A platform's TOML files, which add languages or reword sentences.
    """

    def __init__(self, translations: Translations = None) -> None:
        if isinstance(translations, str | os.PathLike):
            translations = [translations]
        paths = [Path(path) for path in translations or ()]
        # Worded sentences are kept by their `Language`, so those with no translations are shared.
        self._languages = _languages(paths) if paths else _packaged_languages()

    @property
    def codes(self) -> list[str]:
        return sorted(self._languages)

    def language(self, code: str | None) -> Language:
        """The language with a code such as "zh" or "zh-CN". None is English."""
        found = self._find(_ENGLISH if code is None else code)
        if found is None:
            raise InputError(
                f'There are no sentences in the language "{printable(str(code))[:40]}". Choose '
                f"from: {', '.join(self.codes)}; or add it with {parameter('translations')}."
            )
        return found

    def closest(self, code: str | None) -> Language:
        """The language for a learner's locale, or English if there is none."""
        return self._find(code) or self._languages[_ENGLISH]

    def _find(self, code: object) -> Language | None:
        known = [wider for wider in _ever_wider(_normal(code)) if wider in self._languages]
        return self._languages[known[0]] if known else None


def english() -> Language:
    """English, as it comes with ackrec."""
    return Catalogue().language(None)


def _languages(translations: list[Path]) -> dict[str, Language]:
    by_code = {code: dict(sentences) for code, sentences in _packaged().items()}
    for path in translations:
        code, sentences = _read(path)
        _check_against_english(path, sentences)
        by_code.setdefault(code, {}).update(sentences)
    languages = {}
    for code in by_code:
        merged: Sentences = {}
        for wider in [_ENGLISH, *reversed(_ever_wider(code))]:
            merged |= by_code.get(wider, {})
        languages[code] = Language(code, merged)
    return languages


@cache
def _packaged_languages() -> dict[str, Language]:
    return _languages([])


def _normal(code: object) -> str:
    """A code such as "zh_CN.UTF-8" as "zh-cn"; empty if it is no language's code."""
    text = (
        code.strip().lower().replace("_", "-").removesuffix(".utf-8") if type(code) is str else ""
    )
    return text if _CODE.fullmatch(text) else ""


def _ever_wider(code: str) -> list[str]:
    """For "zh-hans-cn": itself, "zh-hans", "zh-cn" and "zh"."""
    first, *rest = code.split("-")
    shortened = ["-".join([first, *rest[:kept]]) for kept in range(len(rest), 0, -1)]
    return [*shortened, *(f"{first}-{part}" for part in rest[1:]), first]


@cache
def _packaged() -> dict[str, Sentences]:
    by_code: dict[str, Sentences] = {}
    for path in sorted((Path(__file__).parent / "sentences").glob("*.toml")):
        code, sentences = _read(path)
        by_code.setdefault(code, {}).update(sentences)
    return by_code


def _read(path: Path) -> tuple[str, Sentences]:
    """A file's language and its sentences. An empty one counts as not yet translated."""
    sections = read_settings(path)
    code = _normal(sections.pop("language", None))
    if not code:
        raise InputError(
            f'{path} does not give its language\'s code. Begin it with a line like language = "fr".'
        )
    sentences = {}
    for section, entries in sections.items():
        if not isinstance(entries, dict):
            raise InputError(f"{path}: {section} is in no section. Put it under one, as [reasons].")
        for key, template in entries.items():
            if not isinstance(template, str):
                raise InputError(f"{path}: {section}.{key} is not text. Put it in quotes.")
            if template.strip():
                sentences[f"{section}.{key}"] = template
    return code, sentences


def _check_against_english(path: Path, sentences: Sentences) -> None:
    """Refuse a sentence that ackrec never says, or a field that it could not fill in."""
    originals = _packaged()[_ENGLISH]
    for key, template in sentences.items():
        section = key.partition(".")[0]
        if section != SOURCES and key not in originals:
            siblings = [other for other in originals if other.startswith(f"{section}.")]
            raise InputError(f"{path}: {unknown('sentence', key, siblings or originals)}")
        allowed = SOURCE_FIELDS if section == SOURCES else fields_of(originals[key])
        try:
            extra = fields_of(template) - allowed
        except ValueError as error:
            raise InputError(f"{path}: {key} {error}.") from error
        if extra:
            fields = ", ".join(f"{{{field}}}" for field in sorted(allowed)) or "no field"
            raise InputError(f"{path}: {key} cannot use {{{min(extra)}}}. It may use {fields}.")
