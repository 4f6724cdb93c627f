"""The real `door-gateway fleet`, as a process."""

import os
import subprocess
from pathlib import Path

import httpx2

from tests.cloud.rig import write_config
from tests.support.forked import Forked
from tests.support.programs import DOOR_GATEWAY, free_port, stop


class FleetProcess:
    def __init__(self, folder, key, fleet, gateways, webhooks=(), alerts=()):
        port = free_port()
        self.url, self.log_file, self.process = f"http://127.0.0.1:{port}", folder / f"fleet-{port}.log", None
        fleet = {**fleet, "listen": f"127.0.0.1:{port}"}
        fleet.setdefault("public_url", self.url)
        self.config = write_config(folder, key, fleet, gateways, webhooks, alerts, f"fleet-{port}.toml")

    def start(self):
        words = "fleet", "--config", self.config
        with self.log_file.open("a") as log, Path(os.devnull).open() as nothing:
            if "PYTEST_CURRENT_TEST" in os.environ:
                self.process = Forked(words, nothing, log, log)
            else:  # A benchmark measures its memory.
                self.process = subprocess.Popen([DOOR_GATEWAY, *words], stdout=log, stderr=log)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return self.log_file.read_text()

    async def healthy(self, http):
        """Whether it serves, and some process hears the broker."""
        assert self.process.poll() is None, self.log()
        try:
            return (await http.get(f"{self.url}/healthz")).json().get("broker")
        except httpx2.TransportError:
            return False

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        stop(self.process)
