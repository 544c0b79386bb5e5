import json

import pytest
from fastapi.testclient import TestClient
from joserfc.jwk import RSAKey

from ackrec import InputError
from ackrec.server.app import create_app
from ackrec.server.lti.settings import read_tool

URL = 'url = "https://tool.example.org/ackrec/"\n'
KEYS = 'keyset_url = "https://lms.example.org/mod/lti/certs.php"\n'
PLATFORM = f"""[[platform]]
issuer = "https://lms.example.org"
client_id = "abc"
deployment_ids = ["1"]
auth_url = "https://LMS.example.org:443/mod/lti/auth.php"
{KEYS}"""
GOOD = URL + PLATFORM


@pytest.fixture
def read(tmp_path):
    def call(text, encoding="utf-8"):
        (tmp_path / "lti.toml").write_text(text, encoding)
        return read_tool(tmp_path / "lti.toml")

    return call


def test_the_addresses_that_follow_from_the_file(read):
    tool = read(GOOD + 'frame_ancestors = "https://apps.example.org:8443/learning"')
    assert tool.launch_url == "https://tool.example.org/ackrec/lti/launch"
    assert tool.origins == ["https://apps.example.org:8443", "https://lms.example.org"]


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ('["1"]', "1", "utf-8"),
        ('["1"]', "[1]", "utf-16"),
        ("[[platform]]", "[platform]", "utf-8"),
        ('"abc"', '" abc "', "utf-8"),
        ("\n", "\r\n", "utf-8-sig"),
    ],
)
def test_a_file_as_people_type_it(read, old, new, encoding):
    assert read(GOOD.replace(old, new), encoding) == read(GOOD)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "url is missing"),
        (URL, "[[platform]] is missing"),
        (GOOD.replace('"abc"', "abc"), "is not TOML"),
        (PLATFORM + URL, "platform 1: url is in the wrong place"),
        (GOOD.replace("[[platform]]", ""), "issuer is in the wrong place"),
        (GOOD.replace("_ids", "_id"), 'Did you mean "deployment_ids"?'),
        (GOOD.replace('["1"]', "[]"), "platform 1: deployment_ids is empty"),
        (GOOD.replace('"abc"', '""'), "platform 1: client_id is empty"),
        (GOOD.replace('client_id = "abc"', ""), "platform 1: client_id is missing"),
        (GOOD.replace(KEYS, ""), "either keyset_url or public_key"),
        (GOOD.replace(KEYS, 'public_key = "secret"'), "public_key should be the LMS's public"),
        (GOOD.replace(KEYS, KEYS.replace("https", "http")), "keyset_url should start with https"),
        (GOOD.replace("https://tool", "tool"), "url should be a whole address"),
        (GOOD.replace("https://tool", "ftp://tool"), "url should be a whole address"),
        (GOOD.replace("ackrec/", "lti/launch"), "without /lti/"),
        (GOOD + 'frame_ancestors = ["*"]', "frame_ancestors should be a whole address"),
        (GOOD + 'frame_ancestors = ["https://a;script-src"]', "should be a whole address"),
        (GOOD + PLATFORM, 'the client_id "abc" of https://lms.example.org is there twice'),
        (GOOD + PLATFORM.replace("lms.", "other."), "would see the page of learner 7"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(read, text, message):
    with pytest.raises(InputError, match=r"lti\.toml") as refusal:
        read(text)
    assert message in str(refusal.value)


def test_a_pasted_key_in_each_form_but_not_a_private_one(read, rsa_keys):
    def with_key(text):
        return GOOD.replace(KEYS, f"public_key = '''\n  {text}'''")

    key: RSAKey = rsa_keys[0]
    public = key.as_dict(private=False)
    indented = key.as_pem(private=False).decode().replace("\n", "\n  ")
    for text in (indented, json.dumps(public), json.dumps({"keys": [public]})):
        assert read(with_key(text)).platforms[0].public_key
    with pytest.raises(InputError, match="public RSA key") as refusal:
        read(with_key(key.as_pem(private=True).decode()))
    assert "BEGIN" not in str(refusal.value)


def test_a_public_address_needs_the_token_and_is_an_allowed_host(
    cli, tmp_path, school, monkeypatch
):
    monkeypatch.delenv("ACKREC_TOKEN", raising=False)
    (tmp_path / "lti.toml").write_text(GOOD)
    outcome = cli("serve", school.model, "--port", 0, "--lti", tmp_path / "lti.toml")
    assert outcome.status == 2
    assert "needs a token" in outcome.err

    app = create_app(school.model, token="secret", lti=tmp_path / "lti.toml")
    with TestClient(app, base_url="https://tool.example.org") as in_process:
        assert in_process.get("/lti/jwks").json() == {"keys": []}
        assert in_process.get("/v1/learners/7/recommendations").status_code == 401
