"""The sentences of alerts, in English and Chinese."""

from dataclasses import dataclass
from datetime import UTC, datetime

from gateway.cloud.config import Language


@dataclass(frozen=True, kw_only=True)
class Alert:
    """`active` is false for an all-clear. `place` is a door, a board or a reader."""

    name: str
    active: bool
    at: float
    gateway: str = ""
    store_name: str | None = None
    place: str = ""


# For each name: the alert, and the all-clear.
_ENGLISH = {
    "test": ("This is a test. The fleet service can send alerts here.", ""),
    "broker": (
        "The fleet service has lost the MQTT broker. It cannot open doors or hear any store.",
        "The fleet service is connected to the MQTT broker again.",
    ),
    "offline": (
        "The store is offline. Check its power and its internet connection.",
        "The store is online again.",
    ),
    "openings_fail": (
        "The door{place} failed to open several times in a row. A customer may be waiting outside.",
        "The door{place} opens again.",
    ),
    "forced_open": ("The door{place} was forced open.", "The door{place} is closed again."),
    "held_open": ("The door{place} has been open for too long.", "The door{place} is closed again."),
    "relock_failed": (
        "The door{place} did not lock again after an opening.",
        "The door{place} is locked again.",
    ),
    "uncommanded_release": (
        "The lock of the door{place} is released, but nobody asked for that.",
        "The door{place} is locked again.",
    ),
    "sensor_fault": (
        "A sensor of the door{place} gives readings that cannot be right. Check its wires.",
        "The sensors of the door{place} work again.",
    ),
    "board_offline": (
        "The relay board{place} does not answer, so its doors cannot open. Check its power and its cable.",
        "The relay board{place} answers again.",
    ),
    "reader_offline": (
        "The reader{place} does not answer. Check its power and its cable.",
        "The reader{place} works again.",
    ),
    "guessing": (
        "Somebody has tried many wrong codes at the reader{place}.",
        "The wrong codes at the reader{place} have stopped.",
    ),
    "fire": ("The fire alarm is active.", "The fire alarm has ended."),
    "journal_fault": (
        "The gateway cannot write to its disk, so it refuses to open doors. Check its SD card.",
        "The gateway can write to its disk again.",
    ),
    "listen_failed": (
        "The gateway cannot listen for HTTPS. Commands through the broker still work.",
        "The gateway listens for HTTPS again.",
    ),
    "code_key_lost": (
        "PINs and cards may not open, because the store has lost its file code-key. Put it back, or send "
        "them again.",
        "The store can check all its PINs and cards again.",
    ),
    "setting_ignored": (
        "A remote setting is ignored, because the store's own file no longer allows it.",
        "No remote setting is ignored any more.",
    ),
    "schedule_ignored": (
        "The schedule of the door{place} is ignored, because it was lost or is no longer allowed.",
        "The schedule of the door{place} is no longer ignored.",
    ),
    "clock_unknown": (
        "The gateway does not know the time, so passes, timed codes and schedules may not work. "
        "Check its network and its clock's battery.",
        "The gateway knows the time again.",
    ),
    "": ("The alarm {name}{place} is active.", "The alarm {name}{place} has ended."),
}
_CHINESE = {
    "test": ("这是一条测试消息。门店管理服务可以向这里发送告警。", ""),
    "broker": (
        "门店管理服务与 MQTT 服务器的连接已断开，现在无法开门，也收不到门店的消息。",
        "门店管理服务已重新连上 MQTT 服务器。",
    ),
    "offline": ("门店已离线。请检查电源和网络。", "门店已恢复在线。"),
    "openings_fail": ("门{place}连续多次没能打开，可能有顾客在门外等候。", "门{place}又能正常打开了。"),
    "forced_open": ("门{place}被强行打开。", "门{place}已关上。"),
    "held_open": ("门{place}开着的时间过长。", "门{place}已关上。"),
    "relock_failed": ("门{place}打开后没有重新上锁。", "门{place}已重新上锁。"),
    "uncommanded_release": ("没有人要求开门，门{place}的锁却开了。", "门{place}已重新上锁。"),
    "sensor_fault": ("门{place}的传感器读数异常。请检查接线。", "门{place}的传感器已恢复正常。"),
    "board_offline": (
        "继电器板{place}没有响应，它控制的门无法打开。请检查电源和线缆。",
        "继电器板{place}已恢复响应。",
    ),
    "reader_offline": ("读头{place}没有响应。请检查电源和线缆。", "读头{place}已恢复正常。"),
    "guessing": ("有人在读头{place}上多次输入错误的密码或刷无效的卡。", "读头{place}上的错误尝试已停止。"),
    "fire": ("火警已触发。", "火警已解除。"),
    "journal_fault": ("网关无法写入磁盘，因此拒绝开门。请检查 SD 卡。", "网关已能正常写入磁盘。"),
    "listen_failed": ("网关无法监听 HTTPS。通过 MQTT 发送的指令仍然有效。", "网关已恢复监听 HTTPS。"),
    "code_key_lost": (
        "门店的 code-key 文件已丢失，密码和卡可能无法开门。请放回该文件，或重新下发。",
        "门店已能重新验证所有密码和卡。",
    ),
    "setting_ignored": ("门店的配置文件不再允许某项远程设置，该设置已被忽略。", "已没有被忽略的远程设置。"),
    "schedule_ignored": (
        "门{place}的常开时段已丢失或不再被允许，因此被忽略。",
        "门{place}的常开时段不再被忽略。",
    ),
    "clock_unknown": (
        "网关不知道当前时间，通行码、限时密码和常开时段可能无法使用。请检查网络和时钟电池。",
        "网关已重新获得时间。",
    ),
    "": ("告警 {name}{place} 已触发。", "告警 {name}{place} 已解除。"),
}
_SENTENCES = {"en": _ENGLISH, "zh": _CHINESE}
_PLACE = {"en": ' "{}"', "zh": "“{}”"}
_TITLES = {
    "en": ("Alert", "All clear", "{} alerts and all-clears"),
    "zh": ("告警", "已恢复", "{} 条告警和恢复通知"),
}
_COLON = {"en": ": ", "zh": "："}


def title(alerts: list[Alert], language: Language) -> str:
    raised, cleared, several = _TITLES[language]
    if len(alerts) > 1:
        return several.format(len(alerts))
    return _COLON[language].join(filter(None, (raised if alerts[0].active else cleared, _store(alerts[0]))))


def line(alert: Alert, language: Language) -> str:
    """The time is in the server's time zone, which the variable TZ sets."""
    sentences = _SENTENCES[language]
    raised, cleared = sentences.get(alert.name, sentences[""])
    place = _PLACE[language].format(alert.place) if alert.place else ""
    sentence = (raised if alert.active else cleared).format(name=alert.name, place=place)
    when = datetime.fromtimestamp(alert.at, UTC).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
    return f"{_COLON[language].join(filter(None, (_store(alert), sentence)))} ({when})"


def _store(alert: Alert) -> str:
    return f"{alert.store_name} ({alert.gateway})" if alert.store_name else alert.gateway
