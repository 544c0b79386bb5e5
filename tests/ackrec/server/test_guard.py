import http.client
import logging
import os
import re
import socket
import subprocess
import sys

import httpx
import pytest

import ackrec
from ackrec.server.guard import MAX_BODY_BYTES
from ackrec.server.running import accepted_hosts
from ackrec.server.service import Service

LIST = "/v1/learners/007/recommendations"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("LOCALHOST", 200),
        ("[::1]:8000", 200),
        ("[::1]", 200),
        ("other.test", 400),
        ("localhost.other.test", 400),
        ("localhost:1@other.test", 400),
    ],
)
def test_the_host_header_must_name_this_server(client, host, status):
    for path in ("/", "/health", LIST):
        assert client.get(path, headers={"host": host}).status_code == status


def test_no_other_origin_is_served(client):
    for headers in ({"origin": "http://other.test"}, {"sec-fetch-site": "same-site"}):
        for method in ("GET", "OPTIONS"):
            reply = client.request(method, LIST, headers=headers)
            assert reply.status_code == 403
            assert "access-control-allow-origin" not in reply.headers
    assert client.get(LIST, headers={"origin": str(client.base_url)}).status_code == 200


def test_a_token_guards_all_but_health_and_the_empty_page(platform, start):
    client = start(platform.model_file, platform.tracer_file, "s3cret")
    paths = client.get("/openapi.json", headers={"authorization": "bearer s3cret"}).json()["paths"]
    guarded = [(method, path) for path in paths.keys() - {"/health"} for method in paths[path]]
    assert len(guarded) == 8
    for method, path in [*guarded, ("get", "/openapi.json"), ("get", "/nowhere")]:
        for given in (b"", b"Bearer", b"Bearer s3cre", b"Basic s3cret", b"Bearer \xff"):
            assert client.request(method, path, headers={"authorization": given}).status_code == 401
    assert client.get("/health").status_code == client.get("/").status_code == 200
    assert client.get(LIST, headers={"authorization": "Bearer s3cret"}).status_code == 200


def test_only_loopback_goes_without_a_token():
    for host in ("127.0.0.1", "::1", "localhost"):
        assert host in accepted_hosts(host, (), None)
    for host, allowed in (("0.0.0.0", ()), ("::", ()), ("", ()), ("localhost", ["lms.test"])):
        with pytest.raises(ackrec.InputError, match="ACKREC_TOKEN"):
            accepted_hosts(host, allowed, None)
    assert accepted_hosts("0.0.0.0", (), "s3cret") is None
    assert "lms.test" in accepted_hosts("0.0.0.0", ["lms.test"], "s3cret")


def test_the_command_refuses_before_it_serves(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ACKREC_TOKEN", " ")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in (
            (["--allow-host", "lms.test"], "ACKREC_TOKEN"),
            (["--port", taken.getsockname()[1]], "another --port"),
            (["--port", 0], "is not a file"),
        ):
            refused = cli("serve", tmp_path / "absent", *arguments)
            assert refused.status == 2
            assert cause in refused.err


def test_an_oversized_body_is_refused_before_it_is_sent(client):
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port)
    connection.request("POST", "/v1/plan", headers={"content-length": str(MAX_BODY_BYTES + 1)})
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize(("extra", "status"), [(0, 200), (1, 413)])
def test_a_body_of_no_stated_length_has_the_same_limit(client, extra, status):
    parts = iter([b"{}", b" " * (MAX_BODY_BYTES - 2 + extra)])
    reply = client.post("/v1/plan", content=parts, headers={"content-type": "application/json"})
    assert reply.status_code == status


def test_a_fault_is_logged_without_its_message(client, monkeypatch, caplog):
    monkeypatch.setattr(Service, "mastery", lambda _, body, *__: {}[body.user_id])
    with caplog.at_level(logging.INFO, "ackrec"):
        assert client.post("/v1/mastery", json={"user_id": "private"}).status_code == 500
    assert "KeyError" in caplog.text
    assert "private" not in caplog.text


def test_the_command_logs_requests_and_no_learner_data(platform):
    files = [platform.model_file, "--tracer", platform.tracer_file]
    command = [sys.executable, "-m", "ackrec", "serve", *files, "--port", "0"]
    environment = os.environ | {"ACKREC_TOKEN": "private-token"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url = next(filter(None, (re.search(r"http://\S+", line) for line in server.stderr)))[0]
            headers = {"authorization": "Bearer private-token"}
            with httpx.Client(
                base_url=url, headers=headers, trust_env=False, timeout=None
            ) as client:
                body = {
                    "user_id": "private",
                    "views": [{"video_id": "private-video"}],
                    "answers": [{"question_id": "private-question", "correct": 1}],
                }
                assert "private-video" in client.post("/v1/plan", json=body).text
                client.get("/v1/learners/private/mastery")
                client.get("/v1/learners/private/plan?goal=private")
                client.get("/explorer/search?kind=learner&text=private")
                client.get("/private")
        finally:
            server.terminate()
        logged = server.stderr.read()
    assert "private" not in logged
    assert "POST /v1/plan 200" in logged
    assert "GET /v1/learners/{user_id}/plan 422" in logged
