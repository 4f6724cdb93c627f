import pytest

from tests.client.impostor import MqttImpostor
from tests.support.mosquitto import Mosquitto


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as server:
        yield server


@pytest.fixture
def impostor(broker):
    with MqttImpostor(broker) as gateway:
        yield gateway
