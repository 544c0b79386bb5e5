"""Values that a browser carries for the server, and can neither read nor change.

They take the place of cookies, which browsers withhold from a frame of another site. Any worker
that has the store's secret can open them.
"""

import base64
import hmac
import time
from typing import TypeVar

from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel, ConfigDict, ValidationError


class Sealed(BaseModel):
    """The base of what can be sealed. A token of one subclass never opens as another."""

    model_config = ConfigDict(frozen=True)

    expires: int  # in seconds since 1970

    @property
    def has_expired(self) -> bool:
        return time.time() >= self.expires


SealedT = TypeVar("SealedT", bound=Sealed)


def seconds_from_now(seconds: int) -> int:
    return int(time.time()) + seconds


class Sealer:
    """Encrypts and signs values, with a key for each class."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def seal(self, value: Sealed) -> str:
        """A token that is safe in a URL."""
        plain = value.model_dump_json(exclude_defaults=True).encode()
        return self._cipher(type(value)).encrypt(plain).decode().rstrip("=")

    def open(self, kind: type[SealedT], token: str) -> SealedT | None:
        """The value in a token, expired or not. None if the token was not made by `seal`."""
        padded = token.encode(errors="replace") + b"=" * (-len(token) % 4)
        try:
            return kind.model_validate_json(self._cipher(kind).decrypt(padded))
        except (InvalidToken, ValidationError):
            return None

    def _cipher(self, kind: type[Sealed]) -> Fernet:
        key = hmac.digest(self._secret, f"sealed {kind.__name__}".encode(), "sha256")
        return Fernet(base64.urlsafe_b64encode(key))
