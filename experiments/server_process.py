"""`ackrec serve` as a process of its own on loopback, and a plain client for it."""

import http.client
import json
import subprocess
import sys
import time
from pathlib import Path

from experiments.postgres_server import free_port

_START_SECONDS = 300


class ServerProcess:
    """A server that keeps its port when it is started again."""

    def __init__(self, log: Path, *arguments: object) -> None:
        self.port, self.log = free_port(), log
        self._command = [sys.executable, "-m", "ackrec", "serve", "--port", str(self.port)]
        self._command += map(str, arguments)
        self.start()

    def start(self) -> None:
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self._command, stderr=log)

    def wait_until_serving(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while "Serving" not in self.log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start: {self.log.read_text()}")
            time.sleep(0.05)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> "ServerProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()


class Client:
    """One connection, which is made again after a failure."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)

    def send(self, path: str, body: object = None) -> tuple[int | None, bytes]:
        """The status and body of the reply. The status is None if there was no whole reply."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        try:
            self._connection.request("GET" if body is None else "POST", path, content, headers)
            reply = self._connection.getresponse()
            return reply.status, reply.read()
        except (OSError, http.client.HTTPException):
            self.close()
            return None, b""

    def close(self) -> None:
        self._connection.close()
