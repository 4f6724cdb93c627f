"""A real mosquitto on a free loopback port, and a plain MQTT client to watch it with."""

import getpass
import subprocess
import threading
from pathlib import Path

from paho.mqtt.client import Client, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from tests.support.certificates import Authority
from tests.support.programs import free_port, listening, need, stop
from tests.support.waiting import wait_for


class Mosquitto:
    """
    tls: True, or the `Pair` that it serves. `authority` (made if not given) and `ca_file` go with it.
    passwords: by user name; anonymous clients are then refused.
    client_certificates: demand one from `authority`; its common name is the user name.
    acl: the text of an ACL file.
    admin: the name and the password of the dynamic security plugin's admin, which turns that on.
    settings: more lines for mosquitto.conf. They follow the listener, so they may be its options.
    """

    def __init__(
        self,
        folder,
        *,
        tls=False,
        passwords=None,
        client_certificates=False,
        acl=None,
        websockets=False,
        authority=None,
        port=None,
        admin=None,
        settings=(),
    ):
        self._program = need("mosquitto")
        self._process = None
        self.port = port or free_port()
        self.folder = Path(folder) / f"mosquitto-{self.port}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log_file = self.folder / "log"
        self.websockets = websockets
        self.tls = bool(tls or client_certificates)
        self.authority = authority or (Authority(self.folder) if self.tls else None)
        self.ca_file = self.authority.ca_file if self.tls else None
        self.url = f"{'ws' if websockets else 'mqtt'}{'s' * self.tls}://127.0.0.1:{self.port}"

        # Started by root, mosquitto would become a user who cannot read the test's folder.
        lines = [f"user {getpass.getuser()}", "set_tcp_nodelay true"]
        lines.append(f"allow_anonymous {'false' if passwords or client_certificates or admin else 'true'}")
        if passwords:
            logins = self._write("passwords", "".join(f"{user}:{word}\n" for user, word in passwords.items()))
            subprocess.run([need("mosquitto_passwd"), "-U", logins], check=True, capture_output=True)
            lines.append(f"password_file {logins}")
        if admin:
            self._admin = admin
            plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"))
            lines += [f"plugin {plugin}", f"plugin_opt_config_file {self.forget_logins()}"]
        if acl is not None:
            lines.append(f"acl_file {self._write('acl', acl)}")
        if websockets:
            # mosquitto 2.0 does not start with a WebSocket listener alone.
            lines.append(f"listener {free_port()} 127.0.0.1")
        lines.append(f"listener {self.port} 127.0.0.1")
        if websockets:
            lines += ["protocol websockets", "socket_domain ipv4"]
        if self.tls:
            pair = tls if isinstance(tls, tuple) else self.authority.server()
            lines += [f"cafile {self.ca_file}", f"certfile {pair.cert_file}", f"keyfile {pair.key_file}"]
        if client_certificates:
            lines += ["require_certificate true", "use_identity_as_username true"]
        self._config = self._write("mosquitto.conf", "\n".join([*lines, *settings]) + "\n")

    def forget_logins(self):
        """All but the admin's."""
        (file := self.folder / "logins.json").unlink(missing_ok=True)
        command = [need("mosquitto_ctrl"), "dynsec", "init", file, *self._admin]
        subprocess.run(command, check=True, capture_output=True)
        return file

    def start(self):
        with self.log_file.open("a") as log:
            self._process = subprocess.Popen([self._program, "-c", self._config], stdout=log, stderr=log)
        wait_for(lambda: self._process.poll() is not None or listening(self.port), "mosquitto to listen")
        assert self._process.poll() is None, self.log_file.read_text()
        return self

    def stop(self):
        if self._process:
            stop(self._process)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _write(self, name, text):
        path = self.folder / name
        path.touch(mode=0o600)
        path.write_text(text)
        return path


class Listener:
    """Collects what a `Mosquitto` delivers. Subscribed on entry, and again after a reconnect."""

    def __init__(self, broker, topic="#", *, username=None, password=None, certificate=None, client_id=""):
        self.received = []
        self.subscribed = threading.Event()
        self._answered = set()
        self._port = broker.port
        modern = getattr(broker, "version", "5") == "5"
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id=client_id,
            protocol=MQTTProtocolVersion.MQTTv5 if modern else MQTTProtocolVersion.MQTTv311,
            transport="websockets" if broker.websockets else "tcp",
        )
        if broker.tls:
            client.tls_set(str(broker.ca_file), *map(str, certificate or ()))
        if username:
            client.username_pw_set(username, password)
        client.reconnect_delay_set(0.05, 0.2)
        client.on_connect = lambda *_: client.subscribe(topic, qos=1)
        client.on_subscribe = lambda *_: self.subscribed.set()
        client.on_disconnect = lambda *_: self.subscribed.clear()
        client.on_publish = lambda _client, _data, mid, *_: self._answered.add(mid)
        client.on_message = lambda _client, _data, message: self.received.append(message)

    def messages(self, topic="#"):
        """The payloads so far, as text, on the topics that match a filter."""
        return [each.payload.decode() for each in list(self.received) if topic_matches_sub(topic, each.topic)]

    def wait(self, topic, count=1):
        wait_for(lambda: len(self.messages(topic)) >= count, f"{count} message(s) on {topic}")
        return self.messages(topic)

    def publish(self, topic, payload, *, retain=False, qos=1):
        """Returns once the broker has answered, which may be after a reconnect."""
        sent = self._client.publish(topic, payload, qos=qos, retain=retain)
        wait_for(lambda: sent.mid in self._answered, f"the broker to take a message on {topic}")

    def __enter__(self):
        self._client.connect("127.0.0.1", self._port)
        self._client.loop_start()
        if not self.subscribed.wait(20):
            self.__exit__()
            raise AssertionError("the broker granted no subscription")
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()
