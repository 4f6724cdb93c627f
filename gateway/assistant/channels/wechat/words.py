"""What only this channel says."""

from gateway.assistant.text import Language

# By its key, the name of each button of the menu. WeChat allows a name 16 bytes.
MENU = {"open": {"en": "Open the door", "zh": "开门"}, "help": {"en": "Call a person", "zh": "联系人工"}}
# (English, Chinese)
_WORDS = {
    "welcome": (
        "Welcome! Tap the button to open the door, or ask me.",
        "欢迎！点击按钮即可开门，也可以直接问我。",
    ),
    "store": ("You have chosen {store}.", "已选择门店：{store}。"),
    "stranger": ("I do not know this WeChat account yet.", "这个微信号还没有绑定。"),
    "sign_in": ("Sign in", "登录并绑定"),
    "contact": ("For help, contact the store's staff{support}.", "如需帮助，请联系门店工作人员{support}。"),
    "only_text": (
        "I can read only text. Please type your message, or tap a button.",
        "我只能看懂文字。请打字告诉我，或点击下面的按钮。",
    ),
    "waiting": (
        "I am still waiting for the result, and will send it here. If none comes in 20 seconds, tap below.",
        "还在等待结果，稍后会发到这里。如果 20 秒后还没收到，请点击下面的按钮。",
    ),
    "result": ("Show the result", "查看结果"),
    "no_result": ("I have no record of that message.", "没有找到那条消息的记录。"),
    "too_late": (
        "Your message reached me late, so I did nothing. Please send it again.",
        "您的消息延迟太久才送达，所以没有执行。请重新发送。",
    ),
    "no_picture": ("The picture of your pass could not be sent.", "通行码图片发送失败。"),
}


def say(language: Language, key: str, **values: str) -> str:
    return _WORDS[key][0 if language == "en" else 1].format(**values)
