"""A platform's public keys: pasted into the settings, or fetched from its key set URL."""

import json
import math
import threading
import time
from collections.abc import Sequence

import httpx
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from ackrec.server.lti.addresses import is_loopback

FRESH_SECONDS = 3_600
# While the LMS cannot be reached, its last keys serve for this long.
USABLE_SECONDS = 86_400
# Anyone can send a token with an unknown key id, so fetches are at least this far apart.
RETRY_SECONDS = 10
_TIMEOUT_SECONDS = 5
_MAX_BYTES = 1_000_000
_MALFORMED = (JoseError, ValueError, TypeError, KeyError, AttributeError, RecursionError)


class KeysUnavailable(Exception):
    """The key set could not be fetched. The message says why."""


def pasted_keys(text: str) -> list[RSAKey]:
    """The RSA keys in a PEM, a JWK or a JWK set."""
    try:
        if text.startswith("{"):
            keys = _json_keys(text)
        else:
            keys = [RSAKey.import_key("\n".join(map(str.strip, text.splitlines())))]
    except _MALFORMED:
        keys = []
    if not keys or any(key.is_private for key in keys):
        raise ValueError("should be the LMS's public RSA key, as PEM or as the JSON of its key set")
    return keys


def keys_named(keys: Sequence[RSAKey], key_id: object) -> list[RSAKey]:
    """The keys that may have signed a token with this `kid`. A PEM has no id."""
    return [key for key in keys if key_id is None or key.kid in (None, key_id)]


class RemoteKeys:
    """The keys at one address, cached. Calls may block, and may come from several threads."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._keys: list[RSAKey] = []
        self._fetched = self._tried = -math.inf
        self._failure: str | None = None
        self._fetching = threading.Lock()

    def named(self, key_id: object) -> list[RSAKey]:
        """The keys with this id. An unknown id is a sign that the platform has a new key."""
        if not self._has_fresh(key_id):
            with self._fetching:
                if time.monotonic() - self._tried >= RETRY_SECONDS:
                    self._refresh()
        is_usable = time.monotonic() - self._fetched < USABLE_SECONDS
        keys = keys_named(self._keys, key_id) if is_usable else []
        if not keys and self._failure:
            raise KeysUnavailable(self._failure)
        return keys

    def _has_fresh(self, key_id: object) -> bool:
        is_fresh = time.monotonic() - self._fetched < FRESH_SECONDS
        return is_fresh and bool(keys_named(self._keys, key_id))

    def _refresh(self) -> None:
        try:
            self._keys = _json_keys(self._download())
            self._fetched, self._failure = time.monotonic(), None
        except KeysUnavailable as error:
            self._failure = str(error)
        except httpx.HTTPError as error:
            self._failure = f"the request failed ({type(error).__name__}: {error})"
        except _MALFORMED:
            self._failure = "the reply is not a key set in JSON"
        self._tried = time.monotonic()

    def _download(self) -> bytes:
        body, deadline = bytearray(), time.monotonic() + _TIMEOUT_SECONDS
        with httpx.stream(
            "GET",
            self.url,
            timeout=_TIMEOUT_SECONDS,
            follow_redirects=False,
            trust_env=not is_loopback(self.url),
        ) as reply:
            if reply.status_code != 200:
                hint = ", and redirects are not followed" if reply.is_redirect else ""
                raise KeysUnavailable(f"the reply has the status {reply.status_code}{hint}")
            for chunk in reply.iter_bytes():
                body += chunk
                if len(body) > _MAX_BYTES or time.monotonic() > deadline:
                    raise KeysUnavailable("the reply is too long or too slow")
        return bytes(body)


def _json_keys(text: str | bytes) -> list[RSAKey]:
    given = json.loads(text)
    listed = [given] if "kty" in given else given["keys"]
    return [RSAKey.import_key(key) for key in listed if key["kty"] == "RSA"]
