"""Searching the operator's Markdown files, in Chinese and English, with SQLite's FTS5."""

import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from gateway.assistant.text import HAN, fold
from gateway.errors import UserError
from gateway.files import read_text

MAX_PASSAGE_CHARS = 600
MAX_QUERY_TERMS = 64
_STOP_WORDS = re.compile(
    r"(?<![a-z])(?:a|an|the|is|are|am|was|be|do|does|did|can|could|may|will|would|should|i|me|my|we|you|your|it"
    r"|its|s|t|m|to|of|in|on|at|for|and|or|not|no|there|here|this|that|what|which|how|where|when|why|who|have"
    r"|has|any|about|please|tell|with|if|get|so|from|by|allowed|hi|hello|thanks?)(?![a-z])"
    "|请问|可不可以|可以|能不能|有没有|是不是|什么|怎么样?|如何|多少|你们|我们|这里|店里|一下|你好|谢谢|[吗呢吧啊的了是有能我你在]"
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
            and not path.name.startswith(".")
            and path.is_file()
        ]
        if not files:
            raise UserError(f"{folder}: no Markdown (.md) files here; add the house rules or drop rules_dir")
        for path in files:
            name = path.relative_to(folder).as_posix()
            for heading, text in _passages(read_text(path)):
                self._index.execute(
                    "INSERT INTO rules(rowid, heading, body) VALUES (?, ?, ?)",
                    (len(self._passages), _indexed(heading), _indexed(text)),
                )
                self._passages.append(Passage(f"{name} › {heading}" if heading else name, text))

    def search(self, question: str, limit: int = 3) -> list[Passage]:
        """Best first, by BM25."""
        terms = list(dict.fromkeys(_terms(_STOP_WORDS.sub(" ", fold(question)))))[:MAX_QUERY_TERMS]
        if not terms:
            return []
        rows = self._index.execute(
            "SELECT rowid FROM rules WHERE rules MATCH ? ORDER BY bm25(rules, 3, 1) LIMIT ?",
            (" OR ".join(f'"{term}"' for term in terms), limit),
        )
        return [self._passages[row] for (row,) in rows]

    def close(self) -> None:
        self._index.close()


def _terms(folded: str) -> Iterator[str]:
    """Chinese has no spaces, so it is cut into overlapping pairs of characters."""
    for run in re.findall(rf"[{HAN}]+|[^\W_{HAN}]+", folded.replace("wi-fi", "wifi")):
        if re.match(f"[{HAN}]{{2}}", run):
            yield from (run[start : start + 2] for start in range(len(run) - 1))
        else:
            yield run


def _indexed(text: str) -> str:
    # Single characters too, for a question that comes down to one, such as 有水吗.
    return " ".join([*_terms(fold(text)), *re.findall(f"[{HAN}]", fold(text))])


def _passages(markdown: str) -> Iterator[tuple[str, str]]:
    """The text under each heading, split between blocks where it is long."""
    heading, text, before = "", "", ""
    for token in MarkdownIt().parse(markdown):
        if token.type in ("inline", "fence", "code_block"):
            is_heading = before == "heading_open"
            if text and (is_heading or len(text) + len(token.content) > MAX_PASSAGE_CHARS):
                yield heading, text
                text = ""
            if is_heading:
                heading = token.content
            else:
                text = f"{text}\n{token.content}".strip()
        before = token.type
    if text:
        yield heading, text
