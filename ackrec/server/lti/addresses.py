"""The web addresses that a registration holds."""

import ipaddress
import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, HttpUrl, TypeAdapter, ValidationError

_URL = TypeAdapter(HttpUrl)
# Narrower than a URL allows, since an origin is written into a Content-Security-Policy.
_HOST = re.compile(r"[\w.-]+|\[[0-9a-f:]+\]", re.ASCII)


def is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def origin_of(address: str) -> str:
    """The scheme, host and port of an address, as a browser writes them."""
    try:
        url = _URL.validate_python(address)
    except ValidationError:
        url = None
    if url is None or not _HOST.fullmatch(url.host or "") or re.search(r"\s", address):
        raise ValueError("should be a whole address, such as https://lms.example.org")
    has_usual_port = url.port == {"http": 80, "https": 443}[url.scheme]
    return f"{url.scheme}://{url.host}" + ("" if has_usual_port else f":{url.port}")


def _secure(address: str) -> str:
    if not origin_of(address).startswith("https:") and not is_loopback(address):
        raise ValueError("should start with https://, or others could read or forge launches")
    return address


Origin = Annotated[str, AfterValidator(origin_of)]
SecureAddress = Annotated[str, AfterValidator(_secure)]
