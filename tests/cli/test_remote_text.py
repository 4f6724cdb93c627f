import dataclasses

import pytest

from gateway.cli.remote.text import describe_message, describe_result, summarise_result
from gateway.client.messages import read_result, read_status

IN_2020 = 1_593_561_600


def line(online=True, doors=None, **judged):
    claims = {"iss": "store-17", "iat": IN_2020, "online": online, "doors": doors}
    return describe_message(dataclasses.replace(read_status(claims, b"", retained=True), **judged))


@pytest.mark.parametrize("alarmed", [1, 200])
def test_status_of_many_doors_is_one_short_line(alarmed):
    door = {"lock": "locked", "contact": "closed", "mode": "normal"}
    doors = {f"locker-{n}": {**door, "alarms": ["forced_open"] * (n < alarmed)} for n in range(200)}
    text = line(doors=doors, as_of=IN_2020)
    assert f"online; 200 doors: 200 locked; ALARMS at {alarmed}: locker-0 forced_open" in text
    assert len(text) <= 200


def test_will_never_shows_the_time_of_the_connect():
    assert line(online=False).endswith("store-17 offline, since an unknown time")
    assert not line(online=False).startswith("2020")


def test_old_or_undated_status_is_not_shown_as_online():
    assert "offline: it has sent no status since 2020-" in line(online=False, stale=True, as_of=IN_2020)
    assert line().endswith("last reported online, at an unknown time")


def test_confirmation_is_shown_with_the_alarms_that_cast_doubt_on_it():
    claims = {"iss": "store-17", "action": "open", "outcome": "confirmed", "evidence": "relay"}
    result = read_result({**claims, "alarms": ["uncommanded_release"]}, b"")
    assert result.alarms == ("uncommanded_release",)
    for text in (describe_result(result)[0], summarise_result(result), describe_message(result)):
        assert "ALARMS: uncommanded_release, so the door may have stayed shut" in text
    assert "ALARMS" not in describe_result(read_result(claims, b""))[0]
