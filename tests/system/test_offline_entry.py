"""Entry without the network, with the real process, a real broker and a reader on a pty."""

import base64
import gzip
import hashlib
import itertools
import re
import time
import urllib.request

from gateway.edge.entry.refused_codes import BURST
from tests.support.keypad import KeypadStore
from tests.support.mosquitto import Listener, Mosquitto
from tests.support.programs import free_port
from tests.support.store import GATEWAY_ID, Store
from tests.support.waiting import wait_for

PIN, MISTYPED = "739184620573", "739184620574"


def readable(data):
    """The bytes, and what every run of base64url in them decodes to."""
    runs = re.findall(rb"[\w-]{16,}", data)
    decoded = (run[skip:] for run in runs for skip in range(4))
    return data + b" ".join(base64.urlsafe_b64decode(each[: len(each) // 4 * 4]) for each in decoded)


def test_a_pin_opens_across_a_restart_and_is_written_nowhere(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker) as listener,
        KeypadStore(tmp_path / "store", broker=broker) as store,
    ):
        store.start()
        wait_for(lambda: ": connected" in store.log(), "the subscription")
        listener.publish(f"doors/{GATEWAY_ID}/commands", store.sign_grant("member-7", PIN))
        assert store.read(listener.wait("doors/+/results")[0])["outcome"] == "confirmed"
        store.kill()
        store.start()
        events = [store.present(each) for each in (MISTYPED, PIN, store.issue_pass("p-1"))]
        assert [each["outcome"] for each in events] == ["failed", "confirmed", "confirmed"]
        wait_for(
            lambda: events[-1] in map(store.read, listener.messages("doors/+/events")),
            "the last event's delivery",
        )
        bundle = tmp_path / "bundle.tar.gz"
        assert store.cli("bundle", "--output", bundle).returncode == 0
        reports = [store.command("inspect", None, report=name) for name in ("credentials", "history", "log")]
        places = {
            "state": b"".join(path.read_bytes() for path in store.state_dir.rglob("*") if path.is_file()),
            "log": store.log_file.read_bytes(),
            "broker": " ".join(listener.messages()).encode(),
            "bundle": gzip.decompress(bundle.read_bytes()),
            "reports": repr(reports).encode(),
        }
        code_key = (store.state_dir / "code-key").read_bytes().strip()

    digest = hashlib.sha256(PIN.encode())
    secrets = [PIN.encode(), MISTYPED.encode(), digest.digest()[:8], digest.hexdigest()[:16].encode()]
    for name, data in places.items():
        text = readable(data)
        assert b"member-7" in text, f"the search cannot read the {name}"
        assert not [secret for secret in secrets if secret in text], name
        assert (code_key in text) == (name == "state")


def test_a_store_without_readers_or_schedules_loads_none_of_this(tmp_path):
    with Store(tmp_path) as store:
        store.start({"PYTHONPROFILEIMPORTTIME": "1"})
        assert store.command()["outcome"] == "confirmed"
        assert "enc_key" in store.status()
        store.stop()
        loaded = set(re.findall(r"^import time:.*\| +(\S+)$", store.log(), re.M))
    assert "gateway.edge.entry.offline_entry" in loaded
    ours = (
        r"edge\.entry\.(?!offline_entry)|protocol\.(passes|hours|codes)"
        r"|core\.(credentials|entry_time)|journal\.(grants|uses)"
    )
    assert not [name for name in loaded if re.search(rf"{ours}|joserfc\.jwe", name)]


def test_a_flood_of_noise_and_codes_leaves_few_records_and_the_metrics_know_the_reader(tmp_path):
    with KeypadStore(tmp_path) as store:
        store.tables["metrics"] = {"listen": f"127.0.0.1:{(port := free_port())}"}
        store.start().present(store.issue_pass("first", sub="Ann Lee", door="cellar"))
        forged = store.issue_pass("forged")[:-6]
        for batch in range(100):
            store.reader.send("".join(f"{forged}{batch:03}{n:03}\r\0noise\r" for n in range(10)).encode())
            if batch % 50 == 0:
                assert store.command()["outcome"] == "confirmed"

        def measured(series):
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
                return f"door_gateway_{series}" in reply.read().decode()

        opened = 'presented_total{cause="lock",outcome="confirmed",reader="entrance",via="pass"}'
        ids = (f"p-{number}" for number in itertools.count())
        wait_for(lambda: not store.door.released, "the relock")
        # The port's buffer may still be full, and a person would then show the pass again.
        wait_for(lambda: measured(opened) or store.reader.scan(store.issue_pass(next(ids))) or time.sleep(1))
        assert measured('reader_online{reader="entrance"} 1.0')
        assert sum(each["outcome"] == "failed" for each in store.presented()) <= BURST + 5
        assert "Ann Lee" not in store.log()
