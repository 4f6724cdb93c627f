"""`doctor`, `history`, `trace` and `bundle` with only a broker between the technician and the store."""

import csv
import io
import json
import tarfile

import pytest

from tests.cli.chain import chain
from tests.support.technician import run


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with chain(tmp_path_factory.mktemp("desk"), "store-17", "store-18") as made:
        made.store = store = made.stores["store-17"]
        made.one = "--enrolment", "stores/store-17.json"
        store.door.jam()
        made.jammed = store.command(sub="booking-7")
        store.door.jam(None)
        yield made


@pytest.mark.parametrize(
    "words",
    [
        ("history",),
        ("history", "--csv", "--sub", "booking-7"),
        ("trace", "booking-7"),
        ("trace", "x", "--json"),
    ],
    ids=" ".join,
)
def test_a_desk_gets_what_is_printed_on_site(desk, words):
    desk.env["COLUMNS"] = "48"
    on_site, remote = desk.store.cli(*words, env=desk.env), desk.run(*words, *desk.one)
    assert (remote.returncode, remote.stdout) == (on_site.returncode, on_site.stdout)
    assert "lock_did_not_release" in remote.stdout or "x" in words


def test_doctor_finds_what_it_finds_on_site(desk):
    def codes(text):
        return [(each["level"], each["code"]) for each in json.loads(text)["findings"]]

    assert codes(desk.run("doctor", "--json", *desk.one).stdout) == codes(
        run(desk.store, "doctor", "--json").out
    )


def test_a_bundle_has_the_same_files_and_no_sub(desk):
    def unpacked(path):
        with tarfile.open(path) as archive:
            return {each.name: archive.extractfile(each).read().decode() for each in archive}

    assert desk.run("bundle").returncode == 0
    remote, _ = map(unpacked, sorted(desk.folder.glob("door-gateway-support-store-1[78]-*")))
    run(desk.store, "bundle", "--output", desk.folder / "on-site.tar.gz")
    assert remote.keys() == unpacked(desk.folder / "on-site.tar.gz").keys()
    assert desk.jammed["command_id"] in remote["door-gateway-support/history.json"]
    assert "is ready" in remote["door-gateway-support/service.log"]
    assert "booking-7" not in "".join(remote.values())


def test_many_stores_are_asked_and_one_that_is_offline_is_named(desk):
    found = desk.run("trace", desk.jammed["command_id"])
    assert (found.returncode, found.stdout.count("==")) == (0, 2)
    with desk.offline("store-18"):
        done = desk.run("history", "--csv", "--outcome", "failed")
    assert [row["gateway"] for row in csv.DictReader(io.StringIO(done.stdout))] == ["store-17"]
    assert done.returncode == 4
    assert "store-18 gave no report" in done.stderr


def test_a_missing_option_is_named(desk):
    env, desk.env = desk.env, {name: value for name, value in desk.env.items() if "KEY" not in name}
    try:
        assert "also needs --key" in desk.run("doctor", *desk.one).stderr
    finally:
        desk.env = env
