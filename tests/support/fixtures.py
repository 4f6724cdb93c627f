"""Fixtures that the tests of several packages use. `tests/conftest.py` loads them."""

import contextlib

import pytest

from gateway.edge.doctor import board_reader, doctor
from tests.support.store import Store


@pytest.fixture
def make_store(tmp_path):
    with contextlib.ExitStack() as stores:

        def make(folder="store", **options):
            options["door"] = {"pulse_s": 0.3, **options.get("door", {})}
            return stores.enter_context(Store(tmp_path / folder, **options))

        yield make


@pytest.fixture(autouse=True)
def quick_doctor(monkeypatch):
    monkeypatch.setattr(doctor, "_SHORT_WATCH_S", 0.01)
    monkeypatch.setattr(doctor, "_LONG_WATCH_S", 0.2)
    monkeypatch.setattr(board_reader, "_RESTART_S", 0)
    monkeypatch.delenv("COLUMNS", raising=False)
