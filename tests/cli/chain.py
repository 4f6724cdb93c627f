"""Several real stores on one broker, and a desk from which commands go to all of them."""

import contextlib
import json
import os

from tests.support import forked
from tests.support.mosquitto import Listener, Mosquitto
from tests.support.store import Store
from tests.support.waiting import wait_for


class Chain:
    def __init__(self, folder, broker, listener):
        self.folder, self.broker, self.listener, self.stores = folder, broker, listener, {}
        self.readers = {}
        self.env = {
            **os.environ,
            "DOOR_GATEWAY_URL": broker.url,
            "DOOR_GATEWAY_KEY": "cloud.jwk",
            "DOOR_GATEWAY_ENROLMENT": "stores",
        }

    def run(self, *words, typed=""):
        done = forked.run(*words, typed=typed, cwd=self.folder, env=self.env)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def results(self, *words):
        """The exit code, and each store's result."""
        done = self.run(*words, "--json")
        assert done.stdout, done.stderr
        return done.returncode, {each["gateway"]: each for each in json.loads(done.stdout)}

    def start(self, name):
        self.stores[name].start()
        self._wait_until(name, online=True)

    @contextlib.contextmanager
    def offline(self, name):
        self.stores[name].stop()
        self._wait_until(name, online=False)
        try:
            yield
        finally:
            self.start(name)

    def _wait_until(self, name, *, online):
        def latest():
            return [
                self.stores[name].read(each) for each in self.listener.messages(f"doors/{name}/status")[-1:]
            ]

        wait_for(lambda: [each["online"] for each in latest()] == [online])


@contextlib.contextmanager
def chain(folder, *names):
    with Mosquitto(folder) as broker, Listener(broker) as listener, contextlib.ExitStack() as stack:
        made = Chain(folder, broker, listener)
        (folder / "stores").mkdir()
        for name in names:
            options = {"gateway": {"id": name}, "door": {"max_pulse_s": 10, "continuous_duty": True}}
            store = stack.enter_context(
                Store(folder / name, broker=broker, sensors=("lock_sensor",), **options)
            )
            made.stores[name] = store
            store.tables["gateway"]["trusted_keys"] = folder / names[0] / "cloud.jwks"
            store.tables["boards.main"]["timeout_s"] = 2
            made.readers[name] = store.site.add_reader("entrance", "serial")
            link = store.simulator.serve_reader(made.readers[name], store.folder / "reader")
            store.tables["readers.entrance"] = {
                "driver": "serial",
                "link": link,
                "doors": ["front"],
                "digits": "pin",
            }
            record = {**store.enrolment.to_dict(), "gateway": name, "pass_doors": ["front"]}
            (folder / "stores" / f"{name}.json").write_text(json.dumps(record))
            made.start(name)
        (folder / "cloud.jwk").write_text(made.stores[names[0]].cloud_key_file.read_text())
        yield made
