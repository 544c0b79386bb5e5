import socket
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest
import uvicorn

import ackrec
from ackrec.server.app import create_app


@pytest.fixture(scope="session")
def school(tmp_path_factory):
    """A sample in which u01 has an alias, and a model and a tracer trained on it."""
    tables = ackrec.sample(learners=40, concepts=40)
    tables["user_aliases"] = pd.DataFrame({"alias": ["external"], "user_id": ["u01"]})
    folder = tmp_path_factory.mktemp("school")
    made = SimpleNamespace(tables=tables, model=folder / "model", tracer=folder / "tracer")
    ackrec.train(tables, "markov").save(made.model)
    ackrec.train_tracer(tables, "bkt").save(made.tracer)
    return made


@pytest.fixture
def live(school, tmp_path):
    """`live(**options)` serves the school with a store until the test ends, and gives a client."""
    with ExitStack() as stack:

        def start(**options):
            defaults = {"model": school.model, "store": tmp_path / "ackrec.db"}
            listener = socket.create_server(("127.0.0.1", 0))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            app = create_app(**defaults | options)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            client = httpx.Client(base_url=url, trust_env=False, timeout=None, verify=False)
            return stack.enter_context(client)

        yield start


@pytest.fixture
def eventually():
    """`eventually(condition)` waits for background work, and gives the condition's value."""

    def wait(condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return value

    return wait
