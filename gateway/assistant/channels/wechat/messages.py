"""WeChat's messages as XML, and a reply with its buttons as WeChat shows it. No I/O."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote
from xml.sax.saxutils import escape

from defusedxml import ElementTree

from gateway.assistant.buttons import Button

# WeChat refuses a text of more than 2,048 bytes.
MAX_TEXT_BYTES = 2000
_NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]")


@dataclass(frozen=True, kw_only=True)
class Incoming:
    id: str  # the same for a repeat
    openid: str
    account: str
    written_at: int
    kind: str  # the type of a message, or the name of an event, in lower case
    is_event: bool
    text: str  # or the event's key


def fields_of(xml: bytes) -> dict[str, str]:
    """Raises ValueError."""
    try:
        return {each.tag: each.text or "" for each in ElementTree.fromstring(xml, forbid_dtd=True)}
    except (ElementTree.ParseError, LookupError):  # The second is for an unknown encoding.
        raise ValueError("not XML") from None


def read_message(xml: bytes) -> Incoming:
    """Raises ValueError or KeyError."""
    fields = fields_of(xml)
    is_event, written_at = fields["MsgType"] == "event", int(fields["CreateTime"])
    kind = fields["Event" if is_event else "MsgType"].lower()
    text = fields.get("EventKey" if is_event else "Content", "")
    return Incoming(
        id=f"wechat-{written_at}-{text}" if is_event else f"wechat-{fields['MsgId']}",
        openid=fields["FromUserName"],
        account=fields["ToUserName"],
        written_at=written_at,
        kind=kind,
        is_event=is_event,
        text=unquote(text) if "bizmsgmenuid" in fields else text,
    )


def to_xml(**fields: object) -> str:
    return "<xml>" + "".join(f"<{name}>{_value(value)}</{name}>" for name, value in fields.items()) + "</xml>"


def _value(value: object) -> str:
    if isinstance(value, str) and "]]>" not in value:
        return f"<![CDATA[{value}]]>"
    return escape(str(value))


def link(label: str, url: str) -> str:
    return f'<a href="{url.replace(chr(34), "%22")}">{_inert(label)}</a>'


def texts(reply: str, buttons: Sequence[Button] = (), links: Sequence[str] = ()) -> list[str]:
    """As few texts as hold it all. A button is a link that sends its text as the customer's next message."""
    step = MAX_TEXT_BYTES // 4
    lines = []
    for line in _inert(reply).split("\n"):
        fits = len(line.encode()) <= MAX_TEXT_BYTES
        lines += [line] if fits else [line[start : start + step] for start in range(0, len(line), step)]
    for number, button in enumerate(buttons, 1):
        content = re.sub(r"""[\s"#%&'+<=>?]""", lambda match: quote(match[0]), button.text)
        lines += ["", link(button.label, f"weixin://bizmsgmenu?msgmenucontent={content}&msgmenuid={number}")]
    parts = [""]
    for line in [*lines, *(f"\n{each}" for each in links)]:
        if len(f"{parts[-1]}{line}".encode()) > MAX_TEXT_BYTES:
            parts.append("")
        parts[-1] += f"{line}\n"
    return [part.strip() for part in parts if part.strip()]


def _inert(text: str) -> str:
    """WeChat makes a link of an <a> tag, and has no way to escape one."""
    return _NOT_IN_XML.sub("", text).replace("<", "＜")
