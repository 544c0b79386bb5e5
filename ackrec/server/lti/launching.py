"""The two steps of a launch: the OpenID Connect login, and the check of the id_token."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from joserfc import jws
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey
from pydantic import ValidationError

from ackrec.live.store import StoreUnavailable
from ackrec.server.lti.claims import LTI_CLAIM, LaunchClaims
from ackrec.server.lti.keys import KeysUnavailable, RemoteKeys, keys_named, pasted_keys
from ackrec.server.lti.settings import LtiPlatform, LtiTool
from ackrec.server.sealing import Sealed, Sealer, seconds_from_now
from ackrec.server.store_access import StoreAccess
from data_pipeline.tables.learner_ids import address_hash, is_address

LOGIN_SECONDS = 600
CLOCK_SKEW_SECONDS = 30
_ALGORITHMS = ("RS256", "RS384", "RS512")
# Platforms may add headers of their own, such as a certificate.
_SIGNATURES = jws.JWSRegistry(algorithms=list(_ALGORITHMS), strict_check_header=False)
_SIGNATURES.max_header_length = 10_000
_MALFORMED = (JoseError, ValueError, TypeError, AttributeError, RecursionError)
_LONGEST_HINT = 4_000
_LONGEST_QUOTE = 200


class LaunchRefused(Exception):
    """Why a login or a launch is refused, for an administrator.

    Attributes:
        cause: A few words that quote nothing of the request, and so can be logged.
        status: The HTTP status.
    """

    def __init__(self, cause: str, detail: str, status: int = 401) -> None:
        super().__init__(f"{cause}. {detail}")
        self.cause, self.status = cause, status


class LoginState(Sealed):
    """What a login promises, which comes back as the launch's `state`."""

    issuer: str
    client_id: str
    nonce: str
    hint_digest: str


@dataclass(frozen=True)
class Launch:
    """A launch that has passed every check, with ids as the platform's import has them."""

    user_id: str
    course_id: str | None
    course_title: str | None
    roles: tuple[str, ...]
    locale: str | None


class Launcher:
    """Takes logins and launches from the registered platforms."""

    def __init__(self, tool: LtiTool, access: StoreAccess) -> None:
        self.tool, self._access, self._sealer = tool, access, Sealer(access.store.secret)
        urls = (platform.keyset_url for platform in tool.platforms)
        self._remote_keys = {url: RemoteKeys(url) for url in urls if url}

    def login(self, fields: Mapping[str, str]) -> str:
        """The platform's address to send the browser to. Nothing is stored."""
        for name in ("iss", "login_hint"):
            if not fields.get(name):
                raise LaunchRefused(
                    f"The login has no {name}",
                    "Open the tool from the LMS, and check that it is set to LTI 1.3 there.",
                    400,
                )
        hints = {
            name: fields[name] for name in ("login_hint", "lti_message_hint") if name in fields
        }
        if any(len(hint) > _LONGEST_HINT for hint in hints.values()):
            raise LaunchRefused("A hint is too long", f"The limit is {_LONGEST_HINT:,}.", 400)
        platform = self._platform(fields["iss"], fields.get("client_id"))
        if deployment_id := fields.get("lti_deployment_id"):
            _check_deployment(platform, deployment_id)
        state = LoginState(
            expires=seconds_from_now(LOGIN_SECONDS),
            issuer=platform.issuer,
            client_id=platform.client_id,
            nonce=secrets.token_hex(16),
            hint_digest=_digest(fields["login_hint"]),
        )
        request = {
            "scope": "openid",
            "response_type": "id_token",
            "response_mode": "form_post",
            "prompt": "none",
            "client_id": platform.client_id,
            # Never the login's target_link_uri, which anyone can write.
            "redirect_uri": self.tool.launch_url,
            "state": self._sealer.seal(state),
            "nonce": state.nonce,
        }
        separator = "&" if "?" in platform.auth_url else "?"
        return platform.auth_url + separator + urlencode(request | hints)

    async def launch(self, fields: Mapping[str, str]) -> Launch:
        """Check the platform's answer to a login, and use the login up."""
        state = self._login_state(fields)
        platform = self._platform(state.issuer, state.client_id)
        # In a thread, as the platform's keys may have to be fetched.
        payload = await asyncio.to_thread(self._signed_payload, platform, fields["id_token"])
        claims = _read_claims(payload)
        _check_recipient(platform, claims)
        _check_times(claims)
        _check_learner(platform, claims, state)
        _check_message(claims)
        subject = address_hash(claims.sub) if is_address(claims.sub) else claims.sub
        user_id = self._with_prefix(platform, subject)
        course_id = self._with_prefix(platform, claims.context.id) if claims.context else None
        await self._use_up(state)
        title = claims.context.title if claims.context else None
        locale = claims.presentation.locale or claims.locale
        return Launch(user_id, course_id, title, claims.roles, locale)

    async def _use_up(self, state: LoginState) -> None:
        try:
            # Kept past the login's end, in case another worker's clock is behind.
            is_first = await self._access.write(
                self._access.store.use_nonce, state.nonce, 2 * LOGIN_SECONDS
            )
        except StoreUnavailable as error:
            raise LaunchRefused(
                "The store is down", "Without it, a launch cannot be told from a replay.", 503
            ) from error
        if not is_first:
            raise LaunchRefused(
                "The launch was used before", "Each works once, so reloading it is refused too."
            )

    def _platform(self, issuer: str, client_id: str | None) -> LtiPlatform:
        of_issuer = [platform for platform in self.tool.platforms if platform.issuer == issuer]
        if not of_issuer:
            raise LaunchRefused(
                "The issuer is not registered",
                f"No [[platform]] has exactly the issuer {_quoted(issuer)}.",
            )
        if not client_id and len(of_issuer) > 1:
            raise LaunchRefused(
                "The login has no client_id", "Its issuer has several [[platform]] entries.", 400
            )
        for platform in of_issuer:
            if not client_id or platform.client_id == client_id:
                return platform
        raise LaunchRefused(
            "The client is not registered",
            f"No [[platform]] of this issuer has the client_id {_quoted(client_id)}.",
        )

    def _login_state(self, fields: Mapping[str, str]) -> LoginState:
        if "error" in fields:
            said = " ".join(filter(None, [fields["error"], fields.get("error_description")]))
            raise LaunchRefused("The LMS declined the login", f"It says {_quoted(said)}.")
        if not fields.get("id_token"):
            raise LaunchRefused(
                "The launch has no id_token",
                "Open the tool from the LMS, and check that it is set to LTI 1.3 there.",
                400,
            )
        state = self._sealer.open(LoginState, fields.get("state", ""))
        if state is None:
            raise LaunchRefused(
                "The launch's state is not from a login here",
                f"The LMS must start at {self.tool.url}/lti/login, and all servers behind that "
                "address must share one store.",
            )
        if state.has_expired:
            raise LaunchRefused(
                "The login has expired", f"It began over {LOGIN_SECONDS // 60} minutes ago."
            )
        return state

    def _signed_payload(self, platform: LtiPlatform, token: str) -> bytes:
        try:
            message = jws.extract_compact(token.encode(), registry=_SIGNATURES)
            algorithm, key_id = message.headers().get("alg"), message.headers().get("kid")
        except _MALFORMED as error:
            raise LaunchRefused("The id_token is malformed", "It is no signed JWT.") from error
        if algorithm not in _ALGORITHMS:
            raise LaunchRefused(
                "The id_token is not signed with RSA",
                f"Its algorithm is {_quoted(algorithm)}, and LTI requires RS256.",
            )
        # Only the registered keys count, whatever key or address the header offers.
        if not any(_is_signed_by(message, key) for key in self._keys(platform, key_id)):
            source = "keyset_url" if platform.keyset_url else "public_key"
            raise LaunchRefused(
                "The signature is not the platform's",
                f"No key in its {source} made it. Check that setting against the LMS.",
            )
        return message.payload

    def _keys(self, platform: LtiPlatform, key_id: object) -> list[RSAKey]:
        if platform.keyset_url is None:
            return keys_named(pasted_keys(platform.public_key or ""), key_id)
        try:
            return self._remote_keys[platform.keyset_url].named(key_id)
        except KeysUnavailable as error:
            raise LaunchRefused(
                "The platform's keys cannot be fetched",
                f"At its keyset_url, {error}. Check the address, or paste the key as public_key.",
                503,
            ) from error

    def _with_prefix(self, platform: LtiPlatform, given: str) -> str:
        prefixed = platform.prefix + given
        for other in self.tool.platforms:
            is_closer = len(other.prefix) > len(platform.prefix)
            if is_closer and prefixed.startswith(other.prefix):
                raise LaunchRefused(
                    "The launch names a learner or course of another platform",
                    "The id starts with that platform's prefix. Choose prefixes that no id has.",
                )
        return prefixed


def _is_signed_by(message: jws.CompactSignature, key: RSAKey) -> bool:
    try:
        return jws.validate_compact(message, key, registry=_SIGNATURES)
    except _MALFORMED:
        return False


def _read_claims(payload: bytes) -> LaunchClaims:
    try:
        return LaunchClaims.model_validate_json(payload)
    except ValidationError as error:
        fault = error.errors()[0]
        claim = ".".join(map(str, fault["loc"])).removeprefix(LTI_CLAIM) or "payload"
        raise LaunchRefused(
            "A claim is missing or malformed", f"{claim}: {fault['msg']}."
        ) from error


def _check_recipient(platform: LtiPlatform, claims: LaunchClaims) -> None:
    if claims.iss != platform.issuer:
        raise LaunchRefused(
            "The launch is from another issuer",
            f"It names {_quoted(claims.iss)}, and its login {_quoted(platform.issuer)}.",
        )
    # With several audiences, `azp` must say which of them the token was made for.
    party = claims.azp or ", ".join(claims.aud)
    if platform.client_id not in claims.aud or party != platform.client_id:
        raise LaunchRefused(
            "The launch is for another client",
            f"Its aud or azp is not the client_id {_quoted(platform.client_id)}.",
        )
    _check_deployment(platform, claims.deployment_id)


def _check_deployment(platform: LtiPlatform, deployment_id: str) -> None:
    if deployment_id not in platform.deployment_ids:
        raise LaunchRefused(
            "The deployment is not registered",
            f"{_quoted(deployment_id)} is not among the platform's deployment_ids.",
        )


def _check_times(claims: LaunchClaims) -> None:
    now, remedy = time.time(), "If this recurs, check the clocks of both servers."
    if claims.exp <= now - CLOCK_SKEW_SECONDS:
        raise LaunchRefused("The launch has expired", remedy)
    if max(claims.iat, claims.nbf) > now + CLOCK_SKEW_SECONDS:
        raise LaunchRefused("The launch is dated in the future", remedy)


def _check_learner(platform: LtiPlatform, claims: LaunchClaims, state: LoginState) -> None:
    if claims.nonce != state.nonce:
        raise LaunchRefused("The launch answers another login", "Its nonce is not its state's.")
    if not platform.opaque_login_hint and _digest(claims.sub) != state.hint_digest:
        raise LaunchRefused(
            "The launch is for another learner than the login",
            "Moodle and Open edX send one id as login_hint and as sub. For an LMS that does not, "
            "set opaque_login_hint = true.",
        )


def _check_message(claims: LaunchClaims) -> None:
    if (claims.message_type, claims.version) != ("LtiResourceLinkRequest", "1.3.0"):
        raise LaunchRefused(
            "The message is not an LTI 1.3 resource link",
            f"It is {_quoted(claims.message_type)} of version {_quoted(claims.version)}. "
            "Turn off deep linking for this tool.",
            400,
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _quoted(value: object) -> str:
    text = str(value)[:_LONGEST_QUOTE].encode(errors="replace").decode()
    return f'"{text}"'
