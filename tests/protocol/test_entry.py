"""Passes, hours and codes, as values."""

import zoneinfo
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import pytest
from joserfc.jwk import ECKey

from gateway.protocol import tokens
from gateway.protocol.codes import Undecryptable, check_code, decrypt_code, encrypt_code, make_pin
from gateway.protocol.commands import verify_command
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.hours import Hours
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Kind
from gateway.protocol.passes import pass_claims, read_pass, verify_pass

KEY = PrivateKey.generate("cloud", actions=["pass", "open"])
TRUSTED = {"cloud": KEY.public()}
NOW, DAY = 1_800_000_000, 86400
PASS = {"credential": "p-1", "gateway": "store", "door": "front", "issued_at": NOW, "valid_from": NOW}


def hours(start="22:00", end="06:00", days=("mon",), zone="Asia/Shanghai", **more):
    return {"time_zone": zone, "weekly": [{"days": list(days), "from": start, "to": end}], **more}


def at(text, zone="Asia/Shanghai"):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()


def test_a_pass_is_no_command_and_a_command_no_pass():
    claims = pass_claims(**PASS, valid_until=NOW + 31 * DAY, uses=2)
    token = tokens.sign(Kind.PASS, claims, KEY).encode()
    assert read_pass(verify_pass(token, "store", TRUSTED)[0]).uses == 2
    with pytest.raises(tokens.TokenRejected, match="typ"):
        verify_command(token, "store", TRUSTED)
    with pytest.raises(tokens.TokenRejected, match="typ"):
        verify_pass(tokens.sign(Kind.COMMAND, claims, KEY).encode(), "store", TRUSTED)
    with pytest.raises(tokens.TokenRejected, match="another gateway"):
        verify_pass(token, "other", TRUSTED)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"valid_until": NOW + 31 * DAY + 1}, "31 days"),
        ({"valid_from": NOW + 366 * DAY, "valid_until": NOW + 366 * DAY + 1}, "366 days"),
        ({"valid_until": NOW}, "after it starts"),
        ({"valid_until": NOW * 1000}, "milliseconds"),
        ({"valid_until": float("nan")}, "seconds since 1970"),
        ({"uses": 0}, "uses"),
        ({"uses": True}, "uses"),
        ({"credential": "a b"}, "id"),
        ({"door": "front\nside"}, "door"),
        ({"door": ""}, "door"),
    ],
)
def test_a_pass_beyond_its_limits_is_not_made(change, words):
    with pytest.raises(ValueError, match=words):
        pass_claims(**{**PASS, "valid_until": NOW + 60, **change})


def test_a_window_belongs_to_the_day_on_which_it_starts():
    night = Hours.from_claim(hours(closed=["2027-02-08", "2027-02-02"]))
    times = ["01 21:59:59", "01 22:00", "02 05:59:59", "02 06:00", "01 03:00", "08 23:00", "09 03:00"]
    assert [time for time in times if night.contains(at(f"2027-02-{time}"))] == ["01 22:00", "02 05:59:59"]
    assert night.remaining_s(at("2027-02-02 05:58:30"), 600) == 90
    assert Hours.from_claim(night.to_claim()) == night


@pytest.mark.parametrize(("day", "length_h"), [("2027-03-27", 7), ("2027-10-30", 9), ("2027-06-05", 8)])
def test_hours_follow_the_wall_clock_across_daylight_saving(day, length_h):
    night = Hours.from_claim(hours(days=["sat"], zone="Europe/Berlin"))
    assert night.remaining_s(at(f"{day} 22:00", "Europe/Berlin"), DAY) == length_h * 3600


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        ([], "an object"),
        (hours(zone="Beijing"), "Asia/Shanghai"),
        (hours(zone="../etc/passwd"), "not known"),
        (hours(zone="Asia"), "not known"),
        (hours(zone="a/" * 1500 + "b"), "not known"),
        (hours(zone="Asia/__init__/x"), "not known"),
        (hours(days=["monday"]), "mon, tue"),
        (hours("9am"), r"weekly\[0\].from"),
        (hours("06:00"), "whole day"),
        (hours(closed=["2027-02-30"]), "dates"),
        (hours(close=["2027-02-06"]), "not 'close'"),
        ({"time_zone": "UTC", "weekly": []}, "at least one"),
    ],
)
def test_bad_hours_name_the_place(claim, words):
    with pytest.raises(ValueError, match=words):
        Hours.from_claim(claim)


def test_codes_are_taken_as_people_type_them():
    assert check_code("pin", " 0012 \uff13\uff14\n") == "001234"
    assert check_code("card", "0004711") == "4711"
    assert len(check_code("pin", make_pin())) == 8
    for kind, text in [("pin", "12345"), ("pin", "1" * 13), ("pin", 123456), ("card", "AB12"), ("qr", "1")]:
        with pytest.raises(ValueError, match="must"):
            check_code(kind, text)


@pytest.mark.parametrize("text", ["66,20417", " 066, 20417\r\n", "66\uff0c20417", "0004345793\t"])
def test_a_card_may_be_given_as_its_facility_and_number(text):
    assert check_code("card", text) == "4345793"


@pytest.mark.parametrize(
    "text",
    ["066 20417", "17\t6100203", "17\n6100203", "17,6100203", "256,1", "4,345,793", "20,417"],
)
def test_digits_that_may_be_two_numbers_are_never_joined_into_a_card(text):
    with pytest.raises(ValueError, match="as in 66,"):
        check_code("card", text)


def test_a_pasted_row_is_no_pin():
    with pytest.raises(ValueError, match="nothing else"):
        check_code("pin", "17\t610020")


def test_only_the_gateway_can_read_a_code():
    ours, other = ECKey.generate_key("P-256"), ECKey.generate_key("P-256")
    code = encrypt_code("00123456", ours.as_dict(private=False))
    assert decrypt_code(code, ours) == "00123456"
    for text, key in [(code, other), ("00123456", ours), ("e30....", ours)]:
        with pytest.raises(Undecryptable):
            decrypt_code(text, key)


def test_pass_doors_are_left_out_of_a_record_that_has_none():
    plain = Enrolment(gateway="store", doors=("front",), keys=TRUSTED).to_dict()
    assert "pass_doors" not in plain
    assert Enrolment.from_dict({**plain, "pass_doors": ["front"]}).to_dict()["pass_doors"] == ["front"]


def test_every_time_zone_of_the_system_is_accepted():
    for zone in available_timezones() - {"localtime"}:
        assert Hours.from_claim(hours(zone=zone)).time_zone.key == zone


@pytest.mark.parametrize("name", ["Asia/Calcutta", "Europe/Kiev", "America/Buenos_Aires"])
def test_the_names_that_chrome_gives_need_nothing_from_the_system(name):
    zoneinfo.reset_tzpath([])
    ZoneInfo.clear_cache(only_keys=[name])
    try:
        assert Hours.from_claim(hours(zone=name)).time_zone.key == name
    finally:
        zoneinfo.reset_tzpath()
