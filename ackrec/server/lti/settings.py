"""Reading lti.toml: the tool's own address, and the platforms that may launch it."""

import os
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from ackrec.server.lti.addresses import Origin, SecureAddress, origin_of
from ackrec.server.lti.keys import pasted_keys
from ackrec.settings import Settings, read_settings
from data_pipeline.base.messages import InputError, unknown

T = TypeVar("T")
OneOrMore = Annotated[
    tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]
_Text = Annotated[str, Field(min_length=1)]


class _Section(Settings):
    # Deployment ids are numbers in both Moodle and Open edX, and get typed without quotes.
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class LtiPlatform(_Section):
    """One registration of the tool in an LMS."""

    issuer: _Text
    client_id: _Text
    deployment_ids: Annotated[OneOrMore[_Text], Field(min_length=1)]
    auth_url: SecureAddress
    keyset_url: SecureAddress | None = None
    public_key: str | None = None
    frame_ancestors: OneOrMore[Origin] = ()
    prefix: str = ""
    opaque_login_hint: bool = False

    @field_validator("public_key")
    @classmethod
    def _is_a_key(cls, text: str) -> str:
        pasted_keys(text)
        return text

    @model_validator(mode="after")
    def _has_one_source_of_keys(self) -> Self:
        if (self.keyset_url is None) == (self.public_key is None):
            raise ValueError("give either keyset_url or public_key")
        return self

    @property
    def origins(self) -> list[str]:
        """The sites that may show the page in a frame."""
        return [origin_of(self.auth_url), *self.frame_ancestors]


class LtiTool(_Section):
    """This server as an LTI tool."""

    url: SecureAddress
    platforms: Annotated[OneOrMore[LtiPlatform], Field(alias="platform", min_length=1)]

    @field_validator("url")
    @classmethod
    def _is_the_root(cls, url: str) -> str:
        url = url.rstrip("/")
        if "?" in url or "#" in url or url.endswith(("/lti/launch", "/lti/login")):
            raise ValueError("should be the server's address, without /lti/... or a query")
        return url

    @model_validator(mode="after")
    def _keeps_platforms_apart(self) -> Self:
        registered, issuer_of_prefix = set(), dict[str, str]()
        for platform in self.platforms:
            issuer = platform.issuer
            if (issuer, platform.client_id) in registered:
                raise ValueError(
                    f'the client_id "{platform.client_id}" of {issuer} is there twice. '
                    "List all its deployment_ids in one [[platform]]"
                )
            registered.add((issuer, platform.client_id))
            if (other := issuer_of_prefix.setdefault(platform.prefix, issuer)) != issuer:
                raise ValueError(
                    f"learner 7 of {issuer} would see the page of learner 7 of {other}. Give "
                    'one of them the prefix that its data was imported with, as in prefix = "b:"'
                )
        return self

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def launch_url(self) -> str:
        return f"{self.url}/lti/launch"

    @property
    def origins(self) -> list[str]:
        """The sites of all platforms that may show the page in a frame."""
        return sorted({origin for platform in self.platforms for origin in platform.origins})


def read_tool(path: str | os.PathLike[str]) -> LtiTool:
    """Read and check an lti.toml. Nothing is fetched."""
    try:
        values = read_settings(path)
    except InputError as error:
        if isinstance(cause := error.__cause__, tomllib.TOMLDecodeError):
            raise InputError(
                f"{path} is not TOML: {cause}. Put each text in quotes, and start each platform "
                "with the line [[platform]]."
            ) from error
        raise
    try:
        return LtiTool(**values)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the better hint.
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(_worded(str(path), first)) from error


def _worded(file: str, fault: Mapping[str, Any]) -> str:
    place, keys, location = file, ["url", "platform"], fault["loc"]
    if len(location) > 1 and location[0] == "platform":
        place, keys = f"{file}, platform {location[1] + 1}", list(LtiPlatform.model_fields)
        location = location[2:]
    key = location[0] if location else None
    if fault["type"] == "extra_forbidden":
        if key == "url" or key in LtiPlatform.model_fields:
            side = "above the first" if key == "url" else "under a line"
            return f"{place}: {key} is in the wrong place. Put it {side} [[platform]]."
        return f"{place}: {unknown('key', str(key), keys)}"
    if fault["type"] == "missing":
        missing = "[[platform]]" if key == "platform" else key
        return f"{place}: {missing} is missing. Add it; docs/lti.md says where to find the values."
    cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    if fault["type"] in ("too_short", "string_too_short"):
        cause = "is empty. Fill it in"
    return f"{place}: {key} {cause}." if key else f"{place}: {cause}."
