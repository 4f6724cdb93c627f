import json
import sys

import pytest

from gateway.cli import main
from tests.cloud.rig import new_key, write_config


@pytest.fixture
def fleet(tmp_path, monkeypatch, capsys):
    config = write_config(tmp_path, new_key(), {}, {"url": "mqtt://127.0.0.1:1"})

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["door-gateway", "fleet", *words, "--config", str(config)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return stopped.value.code, (out + err).strip()

    return run


def test_a_user_is_added_changed_and_withdrawn(fleet):
    code, password = fleet("add-user", "Mei", "--role", "admin")
    assert (code, len(password)) == (0, 19)
    assert fleet("add-user", "mei", "--role", "admin") == (1, "a user is named 'mei'; choose another name")
    assert fleet("set-role", "mei", "--role", "viewer")[0] == 0
    assert [(each["name"], each["role"]) for each in json.loads(fleet("list-users", "--json")[1])] == [
        ("mei", "viewer")
    ]
    code, renewed = fleet("reset-password", "mei")
    assert (code, len(renewed), renewed != password) == (0, 19, True)
    assert fleet("list-users")[1].split()[1:] == ["viewer", "mei"]
    assert fleet("withdraw-user", "mei")[0] == 0
    assert fleet("reset-password", "mei") == (1, "there is no user 'mei'")
