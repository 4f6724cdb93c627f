"""The example configuration of each driver, and the mistakes that are easy to make in it."""

import re
import tomllib

import pytest

from gateway.edge.config import model as config
from gateway.edge.config.model import load_config
from gateway.edge.hardware.board_settings import SerialSettings
from gateway.edge.hardware.boards import DRIVERS, driver_class
from gateway.errors import UserError
from tests.support.programs import ROOT


def uncommented(driver):
    text = (ROOT / "config" / f"{driver}.toml").read_text(encoding="utf-8")
    return re.sub(r"(?m)^# (?=\w+ = )", "", text)


def load(text, folder):
    (folder / "store.toml").write_text(text, encoding="utf-8")
    return load_config(folder / "store.toml")


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_driver_has_an_example_that_loads_and_shows_its_keys(driver, tmp_path):
    as_shipped = load_config(ROOT / "config" / f"{driver}.toml")
    assert type(as_shipped.wiring().drivers()["main"]) is driver_class(driver)
    board = load(uncommented(driver), tmp_path).boards["main"]
    assert board.model_fields_set >= driver_class(driver).keys - SerialSettings.model_fields.keys()
    optional = {"coil_count", "input_count"}
    assert board.model_dump(exclude=optional) == as_shipped.boards["main"].model_dump(exclude=optional)
    assert f"| `{driver}` |" in (ROOT / "docs" / "hardware.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("table", ["gateway", "mqtt", "https", "metrics"])
def test_some_example_shows_each_key(table):
    files = [each for each in (ROOT / "config").glob("*.toml") if "[gateway]" in each.read_text("utf-8")]
    shown = {key for each in files for key in tomllib.loads(uncommented(each.stem)).get(table, ())}
    assert shown == getattr(config, f"{table.title()}Settings").model_fields.keys()


def test_the_main_example_shows_every_key_of_a_board_and_a_door():
    shown = tomllib.loads(uncommented("waveshare"))
    assert shown["doors"]["front"].keys() == config.DoorSettings.model_fields.keys()
    assert shown["boards"]["main"].keys() == driver_class("waveshare").keys


@pytest.mark.parametrize(
    ("driver", "old", "new", "message"),
    [
        ("eletechsup", "pulse_s = 3", "pulse_s = 2.5", "it can time 1 to 255 s in steps of 1 s"),
        ("lc", "pulse_s = 3", "pulse_s = 0.25", "in steps of 0.1 s"),
        ("eletechsup", "relay = 1", "relay = 0", "no relay 0; use 1 to 8"),
        ("eletechsup", 'board = "sensors", input = 1', "input = 1", "has no inputs"),
        ("lcus", '"none"\n', '"yes"\n', "'none', 'text', 'binary' or 'feedback'"),
        ("lcus", '"/dev/', '"tcp://127.0.0.1:502" # ', "needs a serial port's path"),
        ("numato", 'driver = "numato"', 'driver = "numato"\nreadback = "text"', "does not apply"),
        ("gpio", "relay_on_when =", "# relay_on_when =", "relay_on_when: missing; polarity has no default"),
        ("gpio", 'link = "pinctrl-rp1"', 'link = "/dev/gpiochip0"', "must be the GPIO chip's label"),
        ("gpio", "input = 27", "input = 17", 'pin 17 of board "main" drives a relay'),
        ("gpio", "relay = 17", "relay = 40", "use 0 to 27"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(driver, old, new, message, tmp_path):
    with pytest.raises(UserError, match=re.escape(message)):
        load(uncommented(driver).replace(old, new), tmp_path)
