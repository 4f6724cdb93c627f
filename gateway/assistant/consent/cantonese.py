"""Cantonese words about the door, turned into the Mandarin that `phrases` knows."""

import re

# In simplified characters. A longer phrase stands before the shorter ones in it.
_MANDARIN = {
    "唔该晒": "谢谢",
    "唔该": "麻烦",
    "唔好意思": "不好意思",
    "唔好": "不要",
    "唔使": "不用",
    "唔洗": "不用",
    "得唔得": "行不行",
    "入唔到去": "进不去",
    "入唔到": "进不去",
    "开唔到门": "打不开",
    "开唔到": "打不开",
    "系咪": "是不是",
    "咪开": "别开",
    "咗未": "了没",
    "咗": "了",
    "唔": "不",
    "冇": "没",
    "喺": "在",
    "入去": "进去",
    "入嚟": "进来",
    "帮手": "帮忙",
    "道门": "门",
    "度门": "门",
    "俾": "给",
    "畀": "给",
    "吓": "下",
    "嘅": "的",
    "而家": "现在",
    "依家": "现在",
    "快啲": "快点",
    "点样": "怎么",
    "点解": "为什么",
    "几时": "什么时候",
    "边个": "谁",
    "听日": "明天",
    "听朝": "明早",
    "一阵": "待会",
    "阵间": "待会",
    "迟啲": "晚点",
    "闩": "关",
    "佢话": "他说",
    "喇": "啦",
    "吖": "呀",
}
_WORD = re.compile("|".join(_MANDARIN))


def as_mandarin(folded: str) -> str:
    return _WORD.sub(lambda word: _MANDARIN[word[0]], folded)
