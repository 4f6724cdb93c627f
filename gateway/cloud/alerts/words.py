"""The sentences of alerts. Each is a pair: English, then Chinese.

`{door}` is a door as people call it, and `{place}` is a board or a reader.
"""

from typing import NamedTuple

Pair = tuple[str, str]
_NONE = ("", "")


class Sentences(NamedTuple):
    what: Pair
    advice: Pair
    all_clear: Pair = _NONE


_CLOSED = ("{door} is closed again.", "{door}已关上。")
_LOCKED = ("{door} is locked again.", "{door}已重新上锁。")
_CABLE = ("Check its power and its cable.", "请检查电源和线缆。")
_CAMERA = ("Look at the camera, or send somebody.", "请查看监控，或派人到场。")
_CONSOLE = ("See the store's page in the console.", "请在控制台查看该门店。")
_NETWORK = ("Check its power and its internet connection.", "请检查电源和网络。")
_KEYS = ("Give the store this service's public key.", "请让门店信任本服务的公钥。")
_CLOCK = ("Check its network and its clock's battery.", "请检查网络和时钟电池。")
_CARD = ("Check its SD card.", "请检查 SD 卡。")

UNKNOWN = Sentences(
    ("The alarm {name}{place} is active.", "告警 {name}{place} 已触发。"),
    _NONE,
    ("The alarm {name}{place} has ended.", "告警 {name}{place} 已解除。"),
)
ALERTS = {
    "test": Sentences(
        (
            "This is a test. The fleet service can send alerts here.",
            "这是一条测试消息。门店管理服务可以向这里发送告警。",
        ),
        _NONE,
    ),
    "broker": Sentences(
        (
            "The fleet service has lost the MQTT broker. It cannot open doors or hear any store.",
            "门店管理服务与 MQTT 服务器的连接已断开，现在无法开门，也收不到门店的消息。",
        ),
        ("Check the broker and the service's login.", "请检查 MQTT 服务器和本服务的账号。"),
        ("The fleet service is connected to the MQTT broker again.", "门店管理服务已重新连上 MQTT 服务器。"),
    ),
    "offline": Sentences(
        ("The store is offline.", "门店已离线。"),
        _NETWORK,
        ("The store is online again.", "门店已恢复在线。"),
    ),
    "openings_fail": Sentences(
        (
            "{door} failed to open several times in a row, or may have. A customer may be waiting outside.",
            "{door}连续多次未能确认打开，可能有顾客在门外等候。",
        ),
        ("Contact the customer, or send somebody with a key.", "请联系顾客，或派人带钥匙到场。"),
        ("{door} opens again.", "{door}又能正常打开了。"),
    ),
    "help": Sentences(
        ("The customer{place} needs a person.", "顾客{place}需要人工帮助。"),
        ("Contact them, or open the door in the console.", "请联系顾客，或在控制台开门。"),
    ),
    "forced_open": Sentences(("{door} was forced open.", "{door}被强行打开。"), _CAMERA, _CLOSED),
    "held_open": Sentences(
        ("{door} has been open for too long.", "{door}开着的时间过长。"),
        ("Have somebody close it.", "请让人把门关上。"),
        _CLOSED,
    ),
    "relock_failed": Sentences(
        ("{door} did not lock again, so anybody can enter.", "{door}没有重新上锁，任何人都能进入。"),
        ("Have somebody check the lock and its relay.", "请派人检查门锁和继电器。"),
        _LOCKED,
    ),
    "uncommanded_release": Sentences(
        ("{door} is unlocked, but nobody asked for that.", "没有人要求开门，{door}的锁却开了。"),
        _CAMERA,
        _LOCKED,
    ),
    "sensor_fault": Sentences(
        ("A sensor of {door} gives readings that cannot be right.", "{door}的传感器读数异常。"),
        ("Check its wires.", "请检查接线。"),
        ("The sensors of {door} work again.", "{door}的传感器已恢复正常。"),
    ),
    "board_offline": Sentences(
        (
            "The relay board{place} does not answer, so its doors cannot open.",
            "继电器板{place}没有响应，它控制的门无法打开。",
        ),
        _CABLE,
        ("The relay board{place} answers again.", "继电器板{place}已恢复响应。"),
    ),
    "reader_offline": Sentences(
        ("The reader{place} does not answer.", "读头{place}没有响应。"),
        _CABLE,
        ("The reader{place} works again.", "读头{place}已恢复正常。"),
    ),
    "guessing": Sentences(
        (
            "Somebody has tried many wrong codes at the reader{place}.",
            "有人在读头{place}上多次输入错误的密码或刷无效的卡。",
        ),
        _CAMERA,
        ("The wrong codes at the reader{place} have stopped.", "读头{place}上的错误尝试已停止。"),
    ),
    "fire": Sentences(
        ("The fire alarm is active.", "火警已触发。"),
        (
            "Call the fire brigade unless you know that it is false, and check that everybody is out.",
            "除非确认是误报，请立即拨打火警电话，并确认人员已撤离。",
        ),
        ("The fire alarm has ended.", "火警已解除。"),
    ),
    "journal_fault": Sentences(
        (
            "The gateway cannot write to its disk, so it refuses to open doors.",
            "网关无法写入磁盘，因此拒绝开门。",
        ),
        _CARD,
        ("The gateway can write to its disk again.", "网关已能正常写入磁盘。"),
    ),
    "listen_failed": Sentences(
        (
            "The gateway cannot listen for HTTPS. Commands through the broker still work.",
            "网关无法监听 HTTPS。通过 MQTT 发送的指令仍然有效。",
        ),
        ("Free its port, or choose another.", "请释放该端口，或改用其他端口。"),
        ("The gateway listens for HTTPS again.", "网关已恢复监听 HTTPS。"),
    ),
    "code_key_lost": Sentences(
        (
            "PINs and cards may not open, because the store has lost its file code-key.",
            "门店的 code-key 文件已丢失，密码和卡可能无法开门。",
        ),
        ("Put it back, or send them again.", "请放回该文件，或重新下发。"),
        ("The store can check all its PINs and cards again.", "门店已能重新验证所有密码和卡。"),
    ),
    "setting_ignored": Sentences(
        (
            "A remote setting is ignored, because the store's own file no longer allows it.",
            "门店的配置文件不再允许某项远程设置，该设置已被忽略。",
        ),
        ("Save the settings again in the console.", "请在控制台重新保存设置。"),
        ("No remote setting is ignored any more.", "已没有被忽略的远程设置。"),
    ),
    "schedule_ignored": Sentences(
        (
            "The schedule of {door} is ignored, because it was lost or is no longer allowed.",
            "{door}的常开时段已丢失或不再被允许，因此被忽略。",
        ),
        ("Save it again in the console.", "请在控制台重新保存。"),
        ("The schedule of {door} is no longer ignored.", "{door}的常开时段不再被忽略。"),
    ),
    "clock_unknown": Sentences(
        (
            "The gateway does not know the time, so passes, timed codes and schedules may not work.",
            "网关不知道当前时间，通行码、限时密码和常开时段可能无法使用。",
        ),
        _CLOCK,
        ("The gateway knows the time again.", "网关已重新获得时间。"),
    ),
    "differs": Sentences(
        ("The store does not hold what it should.", "门店保存的内容与应有的不一致。"),
        _CONSOLE,
        ("The store holds what it should again.", "门店保存的内容已恢复一致。"),
    ),
    "rolled_back": Sentences(
        (
            "The store has gone back to an older state, as after restoring its card's image.",
            "门店的数据回到了较早的状态，可能是恢复了 SD 卡的旧镜像。",
        ),
        (
            "The service sends again what it lacks. If nobody restored it, check who can reach the gateway.",
            "服务会重新下发缺少的内容。如果没有人做过恢复，请检查谁能接触网关。",
        ),
    ),
    "records_lost": Sentences(
        (
            "The store no longer has some records, so its history has a gap.",
            "门店的部分记录已丢失，历史记录有缺口。",
        ),
        _CARD,
    ),
    "credentials_lost": Sentences(
        (
            "The store has lost PINs or cards whose codes the service does not know, so they no longer open.",
            "门店丢失了一些密码或卡，本服务不知道其内容，因此它们已无法开门。",
        ),
        ("Find them in the console, and issue new ones.", "请在控制台找到它们，并重新发放。"),
    ),
    "not_restored": Sentences(
        (
            "The store has lost a lockdown, a schedule or its settings, and refuses to take them back.",
            "门店丢失了封锁状态、常开时段或设置，并且拒绝恢复。",
        ),
        _CONSOLE,
    ),
    "not_answering": Sentences(
        ("The store is online, but does not carry out commands.", "门店在线，但不执行指令。"),
        _CONSOLE,
        ("The store carries out commands again.", "门店已恢复执行指令。"),
    ),
}

# For each cause: why, and what to do about it.
CAUSES: dict[str, tuple[Pair, Pair]] = {
    "no_answer": (("The store did not answer.", "门店没有应答。"), _NETWORK),
    "not_connected": (("The store could not be reached.", "无法连接门店。"), _NETWORK),
    "device_unreachable": (("The relay board does not answer.", "继电器板没有响应。"), _CABLE),
    "relay_did_not_switch": (
        ("The relay did not switch.", "继电器没有动作。"),
        ("Check the relay board.", "请检查继电器板。"),
    ),
    "lock_did_not_release": (
        ("The relay switched, but the lock was not seen to release.", "继电器已动作，但未检测到门锁打开。"),
        (
            "It may be jammed: press the door shut and try again, then check the lock's power and wires.",
            "门锁可能卡住：请把门推紧后再试，并检查门锁的电源和接线。",
        ),
    ),
    "readback_lost": (
        ("The relay board stopped answering during the opening.", "开门过程中继电器板失去响应。"),
        _CABLE,
    ),
    "interrupted": (
        ("The gateway stopped during the opening.", "开门过程中网关停止了运行。"),
        ("Check its power supply.", "请检查网关的电源。"),
    ),
    "journal_unavailable": (("The gateway cannot write to its disk.", "网关无法写入磁盘。"), _CARD),
    "journal_lost": (("The gateway has lost its records.", "网关的记录已丢失。"), _CARD),
    "credentials_lost": (("The gateway has lost its PINs and cards.", "网关保存的密码和卡已丢失。"), _CARD),
    "busy": (("The gateway has too many commands waiting.", "网关等待处理的指令过多。"), _CONSOLE),
    "clock_unknown": (("The gateway does not know the time.", "网关不知道当前时间。"), _CLOCK),
    "not_yet_valid": (("The store's clock is behind the service's.", "门店的时钟比服务器慢。"), _CLOCK),
    "not_permitted": (
        ("The service's key may not do this at the store.", "本服务的密钥在该门店没有这项权限。"),
        ("Change the key's rights there.", "请修改该密钥在门店的权限。"),
    ),
    "unknown_door": (
        ("The store's configuration has no such door.", "门店的配置里没有这扇门。"),
        ("Correct it, or enrol the store again.", "请改正配置，或重新登记门店。"),
    ),
    "unknown_key": (("The store does not trust the service's key.", "门店不信任本服务的密钥。"), _KEYS),
    "silent": (
        ("The store does not answer.", "门店没有应答。"),
        ("Check its rights at the broker.", "请检查它在 MQTT 服务器上的权限。"),
    ),
    "journal": (("Its journal fails, or was just lost.", "它的记录无法写入，或刚刚丢失。"), _CARD),
    "lockdown": (("It lacks a lockdown.", "封锁尚未在门店生效。"), _CAMERA),
    "resume": (("A lockdown or a hold has not ended yet.", "封锁或常开尚未解除。"), _CONSOLE),
    "revocations": (
        ("A revoked PIN, card or pass may still open.", "已撤销的密码、卡或通行码可能仍能开门。"),
        _CONSOLE,
    ),
    "grants": (("Some PINs or cards do not open.", "部分密码或卡无法开门。"), _CONSOLE),
    "passes": (("Some passes do not open.", "部分通行码无法开门。"), _CONSOLE),
    "schedules": (("It lacks a schedule.", "常开时段尚未在门店生效。"), _CONSOLE),
    "settings": (("It lacks a setting.", "某项设置尚未在门店生效。"), _CONSOLE),
    "keys": (
        ("It trusts an older set of keys.", "它信任的是旧的一组密钥。"),
        ("Give the service a signed key set.", "请向本服务提交已签名的密钥集。"),
    ),
    "unread": (("What it holds could not be read.", "无法读取它保存的内容。"), _CONSOLE),
}

# An all-clear with one of these causes says this instead.
ENDINGS: dict[str, Pair] = {
    "power": (
        "The store is online again. It had lost power, or its gateway was reset.",
        "门店已恢复在线。此前是停电，或网关被强制重启。",
    ),
    "network": (
        "The store is online again. It had power all the time, but no network connection to the broker.",
        "门店已恢复在线。此前是网络中断，供电一直正常。",
    ),
    "crash": (
        "The store is online again. The gateway's program had crashed.",
        "门店已恢复在线。此前网关程序意外退出。",
    ),
    "restart": (
        "The store is online again. Its gateway had been shut down in the normal way.",
        "门店已恢复在线。此前网关被正常关闭。",
    ),
    "first_start": (
        "The store is online again. Its gateway is new, or was wiped.",
        "门店已恢复在线。网关是新换的，或数据已被清空。",
    ),
    "no_readback": (
        "{door} takes commands again. It has no sensor to confirm an opening.",
        "{door}已恢复执行指令。它没有可以确认开门的传感器。",
    ),
}

HELP_CAUSES = {
    "help_danger": ("They may be in danger.", "顾客可能有危险。"),
    "help_door": ("They say that the door will not open.", "顾客说门打不开。"),
}
TRIED = (
    "Attempts to open in the last hour: {count}. The last, for {door} at {at}, {outcome}.",
    "过去一小时尝试开门 {count} 次。最近一次是 {at} 开{door}，{outcome}。",
)
OUTCOMES = {
    "confirmed": ("was confirmed", "已确认开锁"),
    "failed": ("failed", "开门失败"),
    "unknown": ("has an unknown outcome", "结果未知"),
}
NOT_TRIED = (
    "They have made no attempt to open from a phone in the last hour.",
    "过去一小时没有用手机尝试开门。",
)
WROTE = ("They wrote: “{}”.", "顾客留言：“{}”。")

A_DOOR = ("a door", "有一扇门")
DOOR = ('the door "{}"', "门“{}”")
NAMED_DOOR = ('the door "{}"', "“{}”")
# For a door that was given no name.
USUAL_DOORS = {
    "front": "前门",
    "back": "后门",
    "rear": "后门",
    "side": "侧门",
    "main": "正门",
    "lobby": "大厅门",
}
PLACE = (' "{}"', "“{}”")
PLACE_AT_DOOR = (' "{}" at {}', "“{}”（{}）")
OTHER_CAUSE = ("Cause: {}.", "原因：{}。")
DETAILS = ("Details: {}.", "详情：{}。")
REMINDER = ("Nobody has acknowledged this yet.", "仍无人确认此告警。")
ENDED = ("It has ended since.", "该情况现已结束。")
ALERT, ALL_CLEAR = ("Alert", "告警"), ("All clear", "已恢复")
SEVERAL = ("{} alerts and all-clears", "{} 条告警和恢复通知")
COLON, SPACE = (": ", "："), (" ", "")
