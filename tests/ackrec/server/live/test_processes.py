"""Servers as processes of their own: workers, kills, and a database's crash."""

import re

import psutil

from experiments import store_durability
from experiments.server_process import Client, ServerProcess


def test_every_acknowledged_event_is_there_once(school, postgres_server, tmp_path):
    location = postgres_server.new_database()
    counts = store_durability.run(tmp_path, school.model, location, 4_000, 1, postgres_server)
    assert (counts["lost"], counts["doubled"], counts["imported"]) == (0, 0, 4_000)
    assert counts["no reply"] > 0


def test_workers_share_their_counts_and_a_dead_one_is_replaced(school, tmp_path, eventually):
    def metric(name):
        text = Client(server.port).send("/metrics")[1].decode()
        return sum(map(float, re.findall(rf"^{name}.* (\S+)$", text, re.M)))

    def workers():
        children = psutil.Process(server.process.pid).children()
        return [child for child in children if "spawn_main" in "".join(child.cmdline())]

    arguments = school.model, "--store", tmp_path / "ackrec.db", "--workers", 2
    with ServerProcess(tmp_path / "log", *arguments) as server:
        server.wait_until_serving()
        eventually(lambda: metric("ackrec_workers") == 2)
        first, second = workers()
        for day, paused in enumerate((first, second), 1):
            paused.suspend()
            event = {"user_id": "u01", "video_id": "v01", "timestamp": f"2025-01-0{day}"}
            status, _ = Client(server.port).send("/v1/events", {"events": [event]})
            paused.resume()
            assert status == 200
        first.kill()
        eventually(lambda: "Starting another" in server.log.read_text())
        eventually(lambda: metric("ackrec_workers") == 2)
        assert metric("ackrec_events_total") == 2
        running = workers()
    assert len(running) == 2 and not any(worker.is_running() for worker in running)
    assert "Traceback" not in server.log.read_text()
