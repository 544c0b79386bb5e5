import base64
import hashlib
import hmac
import json
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from joserfc import jwt

from ackrec.server import sealing
from ackrec.server.lti import keys, launching

CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"


@pytest.fixture(scope="module")
def other(moodle, new_site, rsa_keys):
    """A second Moodle, with a pasted key, whose learners have the same numbers."""
    second = type(moodle)(new_site(), rsa_keys[1])
    del second.registration["keyset_url"]
    pem = rsa_keys[1].as_pem(private=False).decode()
    second.registration |= {"public_key": pem, "prefix": "b:", "opaque_login_hint": True}
    return second


@pytest.fixture(scope="module")
def tool(start_tool, moodle, other):
    return start_tool(moodle, other)


@pytest.fixture
def refused(tool, view_of, school):
    def check(form, cause, status=401):
        page = view_of(tool, tool.post("/lti/launch", data=form))
        assert (page.status, page.html.forms) == (status, [])
        assert cause in page.text

    return check


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_login_leads_to_the_registered_address(tool, moodle, method):
    fields = moodle.login_fields("7")
    how = {"params" if method == "GET" else "data": fields}
    reply = tool.request(method, "/lti/login", headers={"origin": moodle.issuer}, **how)
    address, _, query = reply.headers["location"].partition("?")
    asked = dict(parse_qsl(query))
    assert address == moodle.registration["auth_url"]
    assert asked.pop("state")
    assert asked.pop("nonce")
    assert asked == {
        "scope": "openid",
        "response_type": "id_token",
        "response_mode": "form_post",
        "prompt": "none",
        "client_id": "moodle-client",
        "redirect_uri": f"{tool.base_url}/lti/launch",
        "login_hint": "7",
        "lti_message_hint": fields["lti_message_hint"],
    }
    assert "set-cookie" not in reply.headers


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"iss": "https://<b>.example.org"}, 'exactly the issuer "https://<b>.example.org"'),
        ({"client_id": "another"}, "The client is not registered"),
        ({"lti_deployment_id": "4"}, "The deployment is not registered"),
        ({"login_hint": ""}, "The login has no login_hint"),
        ({"lti_message_hint": "x" * 5_000}, "A hint is too long"),
    ],
)
def test_a_bad_login_is_refused(tool, moodle, view_of, changes, cause):
    page = view_of(tool, tool.post("/lti/login", data=moodle.login_fields("7") | changes))
    assert page.status in (400, 401)
    assert cause in page.text


def test_a_launch_opens_its_own_learner_whatever_a_course_author_types(tool, moodle, school):
    typed = {f"{CLAIM}custom": {"user_id": "8", "course_id": "5", "sub": "8"}}
    assert moodle.launch(tool, "7", "4", typed).titles("continue")[0].startswith("Lesson 3")
    assert moodle.launch(tool, "8", "4").titles("continue")[0].startswith("Lesson 6")


def test_learner_7_of_another_platform_is_someone_else(tool, moodle, other, refused):
    page = other.launch(tool, "an opaque hint", "4", {"sub": "7", f"{CLAIM}context": None})
    assert "Welcome" in page.text
    assert "Welcome" not in moodle.launch(tool, "7", "4").text
    refused(moodle.answer(tool, "b:7", "4"), "of another platform")
    forged = moodle.login(tool, "7")
    token = other.sign(moodle.claims(forged, "4"))
    refused({"state": forged["state"], "id_token": token}, "The signature is not the platform's")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"exp": time.time() - 100}, "The launch has expired"),
        ({"exp": None}, "exp: Field required"),
        ({"exp": "NaN"}, "exp: Input should be a finite number"),
        ({"iat": time.time() + 86_400}, "dated in the future"),
        ({"nbf": time.time() + 86_400}, "dated in the future"),
        ({"iss": "https://elsewhere.example.org"}, "from another issuer"),
        ({"aud": "another"}, "for another client"),
        ({"aud": "another", "azp": "moodle-client"}, "for another client"),
        ({"aud": ["moodle-client", "another"]}, "for another client"),
        ({"aud": ["moodle-client", "another"], "azp": "another"}, "for another client"),
        ({f"{CLAIM}deployment_id": "4"}, "The deployment is not registered"),
        ({f"{CLAIM}deployment_id": None}, "deployment_id: Field required"),
        ({"sub": "8"}, "for another learner"),
        ({"sub": None}, "sub: Field required"),
        ({"sub": ["7"]}, "sub: Input should be a valid string"),
        ({f"{CLAIM}context": {"id": "4\0"}}, "context.id"),
        ({"nonce": "mine"}, "answers another login"),
    ],
)
def test_a_wrong_claim_is_refused(tool, moodle, refused, changes, cause):
    refused(moodle.answer(tool, "7", "4", changes), cause)


@pytest.mark.parametrize(
    "changes",
    [
        {"aud": ["moodle-client"]},
        {"aud": ["moodle-client", "another"], "azp": "moodle-client"},
        {"sub": 7, f"{CLAIM}context": {"id": 4}, f"{CLAIM}deployment_id": 3},
        {f"{CLAIM}context": None, f"{CLAIM}roles": [], f"{CLAIM}launch_presentation": None},
    ],
)
def test_what_lti_allows_is_taken(tool, moodle, changes):
    assert moodle.launch(tool, "7", "4", changes).titles("continue")[0].startswith("Lesson 3")


def test_other_messages_are_explained(tool, moodle, refused):
    deep_link = {f"{CLAIM}message_type": "LtiDeepLinkingRequest"}
    refused(moodle.answer(tool, "7", "4", deep_link), "Turn off deep linking", 400)
    refused({"oauth_consumer_key": "a", "user_id": "7"}, "set to LTI 1.3", 400)
    refused({"error": "access_denied"}, 'It says "access_denied"')


def test_a_token_needs_the_state_of_its_own_login(tool, moodle, refused, monkeypatch):
    mine, theirs = moodle.answer(tool, "7", "4"), moodle.answer(tool, "8", "4")
    refused(mine | {"state": theirs["state"]}, "answers another login")
    refused(mine | {"state": ""}, "not from a login here")
    refused(mine | {"state": mine["state"][:-9]}, "not from a login here")
    monkeypatch.setattr(launching, "LOGIN_SECONDS", -1)
    refused(moodle.answer(tool, "7", "4"), "The login has expired")


def test_a_wrong_signature_is_refused(tool, moodle, rsa_keys, refused):
    def encoded(part):
        raw = part if isinstance(part, bytes) else json.dumps(part).encode()
        return base64.urlsafe_b64encode(raw).decode().rstrip("=")

    asked = moodle.login(tool, "7")
    claims, kid, stranger = moodle.claims(asked, "4"), moodle.key.kid, rsa_keys[1]
    unsigned = f"{encoded({'alg': 'none'})}.{encoded(claims)}."
    body = f"{encoded({'alg': 'HS256', 'kid': kid})}.{encoded(claims)}"
    mac = hmac.digest(moodle.key.as_pem(private=False), body.encode(), hashlib.sha256)
    offered = {"jwk": stranger.as_dict(private=False), "jku": f"{moodle.issuer}/offered"}
    header, _, signature = moodle.sign(claims).split(".")
    for token, cause in {
        unsigned: "not signed with RSA",
        f"{body}.{encoded(mac)}": "not signed with RSA",
        jwt.encode({"alg": "RS256", "kid": kid}, claims, stranger): "The signature is not",
        jwt.encode({"alg": "RS256"} | offered, claims, stranger): "The signature is not",
        f"{header}.{encoded(claims | {'sub': '8'})}.{signature}": "The signature is not",
        f"{encoded(['alg'])}.e30.e30": "is malformed",
        "a.b": "is malformed",
        "é": "is malformed",
    }.items():
        refused({"state": asked["state"], "id_token": token}, cause)
    assert not moodle.site.hits["/offered"]
    # None of these has used the login up.
    good = {"state": asked["state"], "id_token": moodle.sign(claims)}
    assert tool.post("/lti/launch", data=good).status_code == 200


def test_a_launch_works_once_over_all_workers(tool, moodle, start_tool, refused):
    workers = [tool, start_tool(moodle, store=tool.store)] * 4
    form = moodle.answer(tool, "7", "4")
    with ThreadPoolExecutor(len(workers)) as pool:
        replies = pool.map(lambda worker: worker.post("/lti/launch", data=form), workers)
    assert sorted(reply.status_code for reply in replies) == [200] + [401] * 7
    refused(form, "used before")
    assert workers[1].post("/lti/launch", data=moodle.answer(tool, "7", "4")).status_code == 200


def test_no_log_holds_an_id_or_a_token(tool, moodle, caplog):
    caplog.set_level(logging.DEBUG, "ackrec")
    form = moodle.answer(tool, "secret-learner", "secret-course")
    for _ in range(2):
        tool.post("/lti/launch", data=form)
    page = moodle.launch(tool, "secret-learner", "4").post(search="secret-text")
    tool.get(page.links("continue")[0])
    logged = "\n".join(record.getMessage() for record in caplog.records if record.name == "ackrec")
    assert "The launch was used before" in logged
    for secret in ("secret-", form["id_token"][:20], form["state"][:6]):
        assert secret not in logged


class TestRemoteKeys:
    @pytest.fixture
    def lms(self, moodle, new_site, rsa_keys):
        return type(moodle)(new_site(), rsa_keys[0])

    @pytest.fixture
    def wait(self, monkeypatch):
        """`wait(seconds)` moves the cache's clock on."""

        class Clock:
            now = 0

            def monotonic(self):
                return self.now

        monkeypatch.setattr(keys, "time", clock := Clock())
        return lambda seconds: setattr(clock, "now", clock.now + seconds)

    def test_a_new_key_is_fetched_at_a_bounded_rate(self, lms, rsa_keys, wait):
        remote = keys.RemoteKeys(url := lms.registration["keyset_url"])
        assert remote.named("key-0")
        lms.key = rsa_keys[1]
        assert not any(remote.named(f"key-{number}") for number in range(1, 50))
        wait(keys.RETRY_SECONDS)
        assert remote.named("key-0")
        assert lms.site.hits[urlsplit(url).path] == 1
        assert remote.named("key-1")
        assert not remote.named("key-0")
        assert lms.site.hits[urlsplit(url).path] == 2

    def test_a_withdrawn_key_ends_and_an_outage_is_bridged(self, lms, rsa_keys, wait):
        remote = keys.RemoteKeys(lms.registration["keyset_url"])
        assert remote.named("key-0")
        lms.key = rsa_keys[1]
        wait(keys.FRESH_SECONDS)
        assert not remote.named("key-0")
        lms.site.routes["/mod/lti/certs.php"] = lambda _: (500, {}, "")
        wait(keys.FRESH_SECONDS)
        assert remote.named("key-1")
        wait(keys.USABLE_SECONDS)
        with pytest.raises(keys.KeysUnavailable, match="status 500"):
            remote.named("key-1")

    @pytest.mark.parametrize(
        ("reply", "cause"),
        [
            ((302, {"location": "/mod/lti/certs.php"}, ""), "redirects are not followed"),
            ("<html>Log in</html>", "not a key set"),
            ('{"keys": [{"kty": "RSA"}]}', "not a key set"),
            (" " * 1_000_001, "too long"),
        ],
        ids=["redirect", "page", "broken key", "long"],
    )
    def test_a_bad_reply_is_named(self, moodle, reply, cause):
        moodle.site.routes["/bad"] = lambda _: reply
        with pytest.raises(keys.KeysUnavailable, match=cause):
            keys.RemoteKeys(f"{moodle.issuer}/bad").named("key-0")


class Note(sealing.Sealed):
    text: str


class OtherNote(Note):
    pass


@given(st.text(), st.data())
def test_a_sealed_value_opens_only_unchanged_and_as_its_own_kind(text, data):
    sealer, note = sealing.Sealer(b"one"), Note(expires=5, text=text)
    token = sealer.seal(note)
    assert sealer.open(Note, token) == note
    assert sealer.open(OtherNote, token) is None
    assert sealing.Sealer(b"two").open(Note, token) is None
    # The last character has bits that base64 does not use.
    at = data.draw(st.integers(0, len(token) - 2))
    changed = token[:at] + ("A" if token[at] != "A" else "B") + token[at + 1 :]
    assert sealer.open(Note, changed) is None
    assert sealer.open(Note, text) is None
