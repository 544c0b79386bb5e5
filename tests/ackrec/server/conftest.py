import socket
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import uvicorn

import ackrec
from ackrec.server import store_access
from ackrec.server.app import create_app

ODD_IDS = {"u01": "a/b", "u02": "c+d e", "u03": "学生%2F?#", "u04": "007", "u05": "x/plan"}
MARKUP = ' <img src=x onerror="alert(1)">'


@pytest.fixture(autouse=True)
def patient_store(monkeypatch):
    """A pause of the test's own process must not count as an outage of the store."""
    monkeypatch.setattr(store_access, "READ_SECONDS", 60)
    monkeypatch.setattr(store_access, "WRITE_SECONDS", 60)


@pytest.fixture(scope="session")
def platform(tmp_path_factory):
    """A small sample with awkward ids and markup in every name, and models trained on it."""
    tables = ackrec.sample(learners=40, concepts=40)
    for name, frame in tables.items():
        if "name" in frame:
            frame["name"] += MARKUP
        tables[name] = frame.replace(ODD_IDS | {"v01": "视频/1+ 2"})
    folder = tmp_path_factory.mktemp("platform")
    made = SimpleNamespace(tables=tables, users=list(ODD_IDS.values()), markup=MARKUP)
    made.model, made.tracer = ackrec.train(tables, "markov"), ackrec.train_tracer(tables, "bkt")
    made.model_file, made.tracer_file = folder / "model", folder / "tracer"
    made.model.save(made.model_file)
    made.tracer.save(made.tracer_file)
    return made


@pytest.fixture(scope="module")
def start():
    """`start(model, tracer, token)` serves on loopback from a thread, and gives a client."""
    with ExitStack() as stack:

        def start_(*arguments):
            listener = socket.create_server(("127.0.0.1", 0))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            config = uvicorn.Config(create_app(*arguments), log_config=None, access_log=False)
            server = uvicorn.Server(config)
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            return stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=None))

        yield start_


@pytest.fixture(scope="module")
def client(platform, start):
    return start(platform.model_file, platform.tracer_file)
