"""`doctor`, `history`, `trace` and `bundle` with only a broker between the technician and the store."""

import csv
import io
import json
import tarfile

import pytest

from tests.cli.chain import chain
from tests.support.technician import run


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with chain(tmp_path_factory.mktemp("office"), "store-17", "store-18") as made:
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
def test_a_remote_run_gets_what_is_printed_on_site(office, words):
    office.env["COLUMNS"] = "48"
    on_site, remote = office.store.cli(*words, env=office.env), office.run(*words, *office.one)
    assert (remote.returncode, remote.stdout) == (on_site.returncode, on_site.stdout)
    assert "lock_did_not_release" in remote.stdout or "x" in words


def test_doctor_finds_what_it_finds_on_site(office):
    def codes(text):
        return [(each["level"], each["code"]) for each in json.loads(text)["findings"]]

    assert codes(office.run("doctor", "--json", *office.one).stdout) == codes(
        run(office.store, "doctor", "--json").out
    )


def test_a_bundle_has_the_same_files_and_no_sub(office):
    def unpacked(path):
        with tarfile.open(path) as archive:
            return {each.name: archive.extractfile(each).read().decode() for each in archive}

    assert office.run("bundle").returncode == 0
    remote, _ = map(unpacked, sorted(office.folder.glob("door-gateway-support-store-1[78]-*")))
    run(office.store, "bundle", "--output", office.folder / "on-site.tar.gz")
    assert remote.keys() == unpacked(office.folder / "on-site.tar.gz").keys()
    assert office.jammed["command_id"] in remote["door-gateway-support/history.json"]
    assert "is ready" in remote["door-gateway-support/service.log"]
    assert "booking-7" not in "".join(remote.values())


def test_many_stores_are_asked_and_one_that_is_offline_is_named(office):
    found = office.run("trace", office.jammed["command_id"])
    assert (found.returncode, found.stdout.count("==")) == (0, 2)
    with office.offline("store-18"):
        done = office.run("history", "--csv", "--outcome", "unknown")
    assert [row["gateway"] for row in csv.DictReader(io.StringIO(done.stdout))] == ["store-17"]
    assert done.returncode == 4
    assert "store-18 gave no report" in done.stderr


def test_a_missing_option_is_named(office):
    env, office.env = office.env, {name: value for name, value in office.env.items() if "KEY" not in name}
    try:
        assert "also needs --key" in office.run("doctor", *office.one).stderr
    finally:
        office.env = env
