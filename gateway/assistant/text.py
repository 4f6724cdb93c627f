"""Text from customers and models, made safe to store and fit to match against patterns."""

import re
import unicodedata
from typing import Any, Literal

Language = Literal["zh", "en"]
HAN = "\u3400-\u9fff"

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# Only the traditional characters that the patterns use.
_FOLD = str.maketrans(
    "開門幫請煩鎖關別嗎麼這號碼機電話謝說們進來沒個讓給點時後會兒幾現對確認預約訂試為樣經過剛調燈櫃趕緊無暫須題問帶鑰勞駕啟間館嘍囉該遠錯著’‘",
    "开门帮请烦锁关别吗么这号码机电话谢说们进来没个让给点时后会儿几现对确认预约订试为样经过刚调灯柜赶紧无暂须题问带钥劳驾启间馆喽啰该远错着''",
)


def storable(value: Any) -> Any:
    """JSON data without NUL or lone surrogates, which databases and HTTP bodies cannot carry."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {storable(key): storable(each) for key, each in value.items()}
    return [storable(each) for each in value] if isinstance(value, list) else value


def fold(text: str) -> str:
    """Lower case, half width, simplified, and without invisible characters."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(_FOLD)
    return "".join(character for character in text if unicodedata.category(character) != "Cf")


def language_of(text: str, otherwise: Language) -> Language:
    """A bare number or "ok" belongs to no language, so the conversation keeps the one it had."""
    text = fold(text)
    if re.search(f"[{HAN}]", text):
        return "zh"
    return "en" if set(re.findall("[a-z]+", text)) - {"ok", "tel", "wifi"} else otherwise


def any_of(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"
