"""Reading and checking models' settings."""

import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError

from data_pipeline.base.messages import InputError, unknown, warn
from data_pipeline.tables.reading.text_files import text_blocks

if TYPE_CHECKING:
    from data_pipeline.graph.network import Network

# Keys are settings, or model names over a section of settings. A path is a TOML file of these.
GivenSettings = Mapping[str, Any] | str | os.PathLike[str] | None


class Settings(BaseModel):
    """The base of every model's settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def for_data(self, network: "Network") -> Self:
        """These settings, with a value for each one that is unset and follows the data."""
        return self


S = TypeVar("S", bound=Settings)
TUNED_HEADER = "# From `ackrec tune`"


class _TunedSection(dict[str, Any]):
    """A section that `tune` wrote. It may be for someone's own model, which is not known here."""


def read_settings(given: GivenSettings) -> dict[str, Any]:
    """The given settings as a dictionary."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"The settings are {given!r}. Give a dictionary, or a TOML file's path.")
    try:
        text = "".join(text_blocks(Path(given)))
        values = tomllib.loads(text)
    except InputError as error:
        # `encoding` is for the data. TOML is Unicode by definition.
        if isinstance(error.__cause__, UnicodeError):
            raise InputError(f"{given} is not text in UTF-8. Save it as UTF-8.") from error
        raise
    except OSError as error:
        raise InputError(f"{given} cannot be read: {error.strerror}. Check the path.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{given} is not TOML: {error}. Write lines like `dim = 64`.") from error
    if text.startswith(TUNED_HEADER):
        values |= {key: _TunedSection(of) for key, of in values.items() if isinstance(of, dict)}
    return values


def named(key: str, value: Any) -> str:
    """A setting and its value, for a message."""
    return f"{key} unset" if value is None else f"{key}={value}"


def as_toml(settings: Mapping[str, Any]) -> str:
    """Settings as `read_settings` takes them. TOML has no null, so an unset one is left out."""
    return tomli_w.dumps(_given(settings)).strip()


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _given(value) if isinstance(value, Mapping) else value
        for key, value in settings.items()
        if value not in (None, {})
    }


def settings_for(
    chosen: Mapping[str, type[S]], given: GivenSettings, models: Collection[str]
) -> dict[str, S]:
    """Settings for each chosen model, out of all `models`.

    A model reads each plain key that it has, and over those its own section.
    """
    values = read_settings(given)
    sections = {key: value for key, value in values.items() if isinstance(value, Mapping)}
    plain = {key: value for key, value in values.items() if key not in sections}
    keys = dict.fromkeys(key for kind in chosen.values() for key in kind.model_fields)
    for name in sorted(sections.keys() - set(models)):
        if not isinstance(sections[name], _TunedSection):
            raise unknown("settings section", name, models)
        warn(f'The tuned settings of "{name}" are not used, since no model here has that name.')
    for key in plain.keys() - keys.keys():
        raise unknown("setting", key, keys)
    return {
        name: checked_settings(
            kind,
            {**{k: plain[k] for k in plain if k in kind.model_fields}, **sections.get(name, {})},
            name,
        )
        for name, kind in chosen.items()
    }


def checked_settings(kind: type[S], values: Mapping[str, Any], model: str) -> S:
    """Validate one model's settings."""
    for key in values.keys() - kind.model_fields.keys():
        raise unknown(f"{model} setting", key, kind.model_fields)
    try:
        return kind(**values)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        where = f" {first['loc'][0]} = {first['input']!r}" if first["loc"] else "s"
        raise InputError(f"The {model} setting{where} cannot be used. {cause}.") from error
