"""Searching the operator's Markdown files, in Chinese and English, with SQLite's FTS5 and jieba."""

import html
import itertools
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import rjieba
from markdown_it import MarkdownIt
from markdown_it.token import Token

from gateway.assistant.consent import phrases
from gateway.assistant.text import HAN, fold, language_of
from gateway.common.files import read_text
from gateway.errors import UserError

MAX_PASSAGE_CHARS = 600
MAX_QUERY_TERMS = 64
# Front matter and comments, which the operator does not expect a customer to see.
_NOT_SHOWN = re.compile(r"\A---\n\w[\w-]*:.*?\n---$|<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE)
# Chinese headings are often typed with no space after the #, or with a full-width one.
_TIGHT_HEADING = re.compile(rf"^(#{{1,6}})(?:\u3000|(?=[{HAN}]))", re.MULTILINE)
_STOP_WORD = re.compile(
    "a|an|the|is|are|am|was|be|do|does|did|can|could|may|will|would|should|i|me|my|we|you|your|it|its|s|t|m"
    "|to|of|in|on|at|for|and|or|not|no|there|here|this|that|what|which|how|where|when|why|who|have|has|any"
    "|about|please|tell|with|if|get|so|from|by|allowed|allow|hi|hello|thanks?|ok|okay|yes|good"
    "|请问|可不可以|可以?|不?能|能不能|没?有|有没有|是不是|什么|怎么样?|如何|多少|你们|我们|这[里儿]|一下"
    "|[你您]好|谢谢|在?哪[里儿]?|好的|提供|允许|[吗呢吧啊的了是我你在要想个不好]"
)
# These fit almost any rule, so they count only in a question that has no other words.
_WEAK_WORD = re.compile(
    "rules?|policy|house|store|shop|study|room|seats?|book|booking|time|hours?|day|bring|take|use|need|want"
    "|like|free|near|nearby|available|know"
    "|规[则定]|政策|店[里内]|门店|自习室?|座位|预[约订]|时间|小时|免费|附近|需要|知道|[一带用]"
)
# Common questions whose words are not those of the rule that answers them.
_SYNONYMS = (
    (phrases.HOURS, ("opening hours", "open", "营业", "开门", "开放")),
    (
        re.compile(r"how much|\b(?:price|cost|fee)s?\b|多少钱|价格|价钱|收费|费用"),
        ("price", "cost", "fee", "价格", "收费", "费用"),
    ),
    (re.compile(r"wifi|\binternet\b|无线网络?|上网"), ("wifi", "internet", "无线", "网络")),
)


@dataclass(frozen=True)
class Passage:
    source: str
    text: str


class Rules:
    def __init__(self, folder: Path | None) -> None:
        self._passages: list[Passage] = []
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        self._index.execute(
            "CREATE VIRTUAL TABLE rules USING fts5(heading, body, tokenize='porter unicode61')"
        )
        if folder is None:
            return
        files = [
            path
            for path in sorted(folder.rglob("*"))
            if path.suffix.lower() in (".md", ".markdown")
            and not any(part.startswith(".") for part in path.relative_to(folder).parts)
            and path.is_file()
        ]
        if not files:
            raise UserError(f"{folder}: no Markdown (.md) files here; add the house rules or drop rules_dir")
        for path in files:
            name = path.relative_to(folder).as_posix()
            for headings, text in _passages(read_text(path)):
                self._index.execute(
                    "INSERT INTO rules(rowid, heading, body) VALUES (?, ?, ?)",
                    (len(self._passages), _indexed(" ".join(headings)), _indexed(text)),
                )
                self._passages.append(Passage(" › ".join([name, *headings]), text))

    def search(self, question: str, limit: int = 3) -> list[Passage]:
        """Passages that have at least half of the question's words, or one of them in a heading."""
        words = _words(question)[:MAX_QUERY_TERMS]
        hits = Counter(row for forms in words for row in self._matching(forms))
        anything = [form for forms in words for form in forms]
        # A single character is part of too many words to settle it.
        in_heading = set(self._matching([form for form in anything if len(form) > 1], "heading"))
        rows = [row for row in self._matching(anything) if 2 * hits[row] >= len(words) or row in in_heading]
        rows = sorted(rows, key=lambda row: -hits[row])[:limit]
        chinese = language_of(question, "en") == "zh"
        found = [self._passages[row] for row in rows]
        return sorted(found, key=lambda passage: _mostly_chinese(passage.text) != chinese)

    def close(self) -> None:
        self._index.close()

    def _matching(self, forms: Sequence[str], column: str = "{heading body}") -> list[int]:
        """The passages with any of these, the best first by BM25."""
        if not forms:
            return []
        query = " OR ".join(f'{column}: "{_indexed(form)}"' for form in forms)
        ranked = "SELECT rowid FROM rules WHERE rules MATCH ? ORDER BY bm25(rules, 3, 1)"
        return [row for (row,) in self._index.execute(ranked, (query,))]


def _mostly_chinese(text: str) -> bool:
    return len(re.findall(f"[{HAN}]", text)) > len(re.findall("[A-Za-z]+", text))


def _words(question: str) -> list[tuple[str, ...]]:
    """For each word of the question that carries meaning, the forms in which a rule may have it."""
    text = fold(question).replace("wi-fi", "wifi")
    strong: list[Sequence[str]] = []
    weak: list[Sequence[str]] = []
    for pattern, synonyms in _SYNONYMS:
        text, count = pattern.subn(" ", text)
        strong += [synonyms] * bool(count)
    for run in re.findall(rf"[{HAN}]+|[^\W_{HAN}]+", text):
        for word in rjieba.cut(run) if re.match(f"[{HAN}]", run) else [run]:
            if not _STOP_WORD.fullmatch(word):
                word = re.sub("^[有能](?=.$)", "", word)  # 有水 is about 水
                # 停车位 should find 停车 too.
                parts = rjieba.cut_for_search(word) if re.match(f"[{HAN}]", word) else [word]
                (weak if _WEAK_WORD.fullmatch(word) else strong).append(parts)
    return list(dict.fromkeys(map(tuple, strong or weak)))


def _indexed(text: str) -> str:
    """Chinese is indexed by character and searched by phrase, so a word is found however it was cut."""
    return re.sub(f"([{HAN}])", r" \1 ", fold(text).replace("wi-fi", "wifi"))


def _passages(markdown: str) -> Iterator[tuple[list[str], str]]:
    """The headings above each passage, and its plain text. Long text is split between blocks."""
    markdown = _TIGHT_HEADING.sub(r"\1 ", _NOT_SHOWN.sub("", markdown.replace("\r\n", "\n")))
    tokens = MarkdownIt().parse(markdown)
    # The file's one title is left off its sections, or its words would match them all.
    title = "h1" if sum((token.type, token.tag) == ("heading_open", "h1") for token in tokens) == 1 else ""
    headings: dict[str, str] = {}
    text, bullet = "", ""
    for before, token in itertools.pairwise([Token("", "", 0), *tokens]):
        if token.type == "list_item_open":
            bullet = f"{token.info}. " if token.info else "- "
        if not (words := _plain(token)):
            continue
        is_heading = before.type == "heading_open"
        if text and (is_heading or len(text) + len(words) > MAX_PASSAGE_CHARS):
            yield list(headings.values()), text
            text = ""
        if is_heading:
            headings = {tag: each for tag, each in headings.items() if title < tag < before.tag}
            headings[before.tag] = words
        else:
            text, bullet = f"{text}\n{bullet}{words}".strip(), ""
    if text:
        yield list(headings.values()), text


def _plain(token: Token) -> str:
    """Replies are plain text, so markup goes, and a link keeps its address."""
    if token.type == "html_block":
        return html.unescape(" ".join(re.sub("<[^>]*>", " ", token.content).split()))
    if token.type != "inline":
        return token.content.strip()
    text, address = "", ""
    for child in token.children or ():
        if child.type == "link_open":
            address = str(child.attrs["href"])
        elif child.type == "link_close":
            text += "" if text.endswith(address) else f" ({address})"
        elif child.type.endswith("break") or child.content.startswith("<br"):
            text += "\n"
        elif child.type != "html_inline":
            text += child.content
    return text.strip()
