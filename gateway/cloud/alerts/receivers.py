"""Handing one message to a receiver of alerts, and learning whether it was taken."""

import asyncio
import itertools
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import requests
from apprise import Apprise, NotifyFormat, NotifyType

from gateway.cloud.alerts import text
from gateway.cloud.alerts.outbox import receiver_id
from gateway.cloud.alerts.text import Alert
from gateway.cloud.config import AlertSettings, Config
from gateway.common.files import read_secret
from gateway.errors import UserError

# A group's robot takes 20 messages a minute, and DingTalk then blocks it for ten minutes.
ROBOT_GAP_S = 3.1
_ROBOTS = ("DingTalk", "WeCom Bot")
# Services count bytes. ntfy takes 4,096, but only 8,000 as JSON, whose escapes can triple them.
_MOST_BYTES, _NTFY_BYTES = 16_000, 2500


class AlertReceiver:
    """Raises UserError, which never quotes the URL: most hold a secret."""

    def __init__(self, settings: AlertSettings, number: int, public_url: str | None) -> None:
        url = (read_secret(settings.url_file) if settings.url_file else settings.url or "").strip()
        self.id, self.stores = receiver_id(f"alert-{settings.language}", url), settings.stores
        self.place, self._language, self._public_url = f"alerts.{number}", settings.language, public_url
        self._apprise = Apprise()
        if not self._apprise.add(url):
            raise UserError(
                f"{settings.url_file or self.place}: not a URL that Apprise can use, such as "
                '"json://alerts.example.com/doors"; `apprise --details` lists the forms'
            )
        # One entry may hold several URLs.
        self._services: list[Any] = list(self._apprise)
        self.robots = {each.url_identifier for each in self._services if each.service_name in _ROBOTS}
        self.gap_s = 0.0
        self._most_bytes = min(
            _NTFY_BYTES if each.service_name == "ntfy" else min(int(each.body_maxlen), _MOST_BYTES)
            for each in self._services
        )
        # Apprise blocks, and a receiver that hangs must not take a thread that others need.
        self._thread = ThreadPoolExecutor(1, "alerts")

    def how_many_fit(self, alerts: Sequence[Alert]) -> int:
        """In one message, from the first on. It is at least one."""
        room = self._most_bytes - len(text.title(alerts, self._language).encode()) - 2
        sizes = itertools.accumulate(len(self._line(alert).encode()) + 1 for alert in alerts)
        return max(1, sum(size <= room for size in sizes))

    async def send(self, alerts: Sequence[Alert]) -> str | None:
        """Returns why the message was not taken, or None if it was."""
        title, body = text.title(alerts, self._language), "\n".join(map(self._line, alerts))
        kind = NotifyType.FAILURE if any(alert.active for alert in alerts) else NotifyType.SUCCESS

        def send() -> str | None:
            refusals = [
                _to_robot(each, f"{title}\n{body}")
                if each.service_name in _ROBOTS
                else _by_apprise(each, title, body, kind)
                for each in self._services
            ]
            return "; ".join(filter(None, refusals)) or None

        return await asyncio.get_running_loop().run_in_executor(self._thread, send)

    def _line(self, alert: Alert) -> str:
        return text.line(alert, self._language, self._public_url)


def alert_receivers(config: Config) -> list[AlertReceiver]:
    """Raises UserError."""
    found = [
        AlertReceiver(each, number, config.fleet.public_url) for number, each in enumerate(config.alerts)
    ]
    for receiver in found:  # Entries for two languages may share one robot, and so its rate.
        receiver.gap_s = ROBOT_GAP_S * sum(bool(receiver.robots & other.robots) for other in found)
    return found


def _by_apprise(service: Any, title: str, body: str, kind: NotifyType) -> str | None:
    apprise = Apprise(service)
    with apprise.notify(body, title, kind, NotifyFormat.TEXT, log_level=logging.WARNING) as result:
        # The result of a URL with `optional=yes` is a success, whatever became of its attempts.
        if any(attempt for each in result for attempt in each):
            return None
        return " ".join(entry.message for entry in result.logs()) or "it gave no reason"


def _to_robot(robot: Any, content: str) -> str | None:
    """DingTalk and WeCom refuse with status 200 and an `errcode`, which Apprise does not read."""
    message: dict[str, Any] = {"msgtype": "text", "text": {"content": content}}
    if robot.service_name == "DingTalk":
        url = robot.notify_url.format(token=robot.token)
        message["at"] = {"atMobiles": robot.targets, "isAtAll": False}
        if robot.secret:  # The signature is escaped already.
            url += "&timestamp={}&sign={}".format(*robot.get_signature())
    else:
        url = robot.api_url
    try:
        reply = requests.post(
            url, json=message, verify=robot.verify_certificate, timeout=robot.request_timeout
        )
        if reply.status_code != 200:
            return f"{robot.service_name} answered with status {reply.status_code}"
        answer = reply.json()
        if answer["errcode"] in (0, "0"):
            return None
        return f"{robot.service_name} answered errcode {answer['errcode']}: {answer.get('errmsg')!r:.200}"
    except (requests.JSONDecodeError, KeyError, TypeError):
        return f"the answer has no errcode, so it is not from {robot.service_name}"
    except requests.RequestException as error:  # Its text would quote the URL.
        return f"{robot.service_name} could not be reached ({type(error).__name__})"
