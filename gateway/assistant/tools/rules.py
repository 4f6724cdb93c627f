"""Finding the one section of the operator's Markdown files that answers a question, if one clearly does."""

import html
import itertools
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import rjieba
from markdown_it import MarkdownIt
from markdown_it.token import Token

from gateway.assistant.text import HAN, Language, language_of
from gateway.assistant.tools.rule_words import ASPECTS, SUBJECTS, normal, topics, words
from gateway.common.files import read_text
from gateway.errors import UserError

MAX_PASSAGE_CHARS = 600
MAX_QUESTION_CHARS = 300
# What a topic, another word and an aspect count for, and how much more they do in a heading.
_TOPIC, _WORD, _ASPECT, _IN_HEADING = 2.0, 1.0, 0.5, 2.0
# The best section must score this many times as much as the next.
_LEAD = 1.2
_ASKS_FOR_A_THING = re.compile(r"\bwhere\b|\bis there\b|\bdo you have\b|哪|有没有|^有")
_FORBIDS = re.compile(r"\b(?:not?|never|forbidden|prohibited|banned)\b|n't|禁|勿|不[得要可能准]")
# Front matter and comments, which the operator does not expect a customer to see.
_NOT_SHOWN = re.compile(r"\A---\n\w[\w-]*:.*?\n---$|<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE)
# Chinese headings are often typed with no space after the #, or with a full-width one.
_TIGHT_HEADING = re.compile(rf"^(#{{1,6}})(?:\u3000|(?=[{HAN}]))", re.MULTILINE)


@dataclass(frozen=True)
class Passage:
    heading: str
    text: str


@dataclass(frozen=True)
class _Term:
    """A topic or word of a question, and the numbers of the passages that have it."""

    weight: float
    anywhere: set[int]
    in_heading: set[int]

    def score(self, row: int) -> float:
        return self.weight * (_IN_HEADING if row in self.in_heading else row in self.anywhere)


class Rules:
    def __init__(self, folder: Path | None) -> None:
        self._passages = list(_read(folder)) if folder else []
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        self._index.execute(
            "CREATE VIRTUAL TABLE rules USING fts5(heading, body, tokenize='porter unicode61')"
        )
        self._topics = {
            name: _Term(_ASPECT if name in ASPECTS else _TOPIC, set(), set()) for name in SUBJECTS | ASPECTS
        }
        self._rows: dict[Language, set[int]] = {"en": set(), "zh": set()}
        for row, passage in enumerate(self._passages):
            heading, text = normal(passage.heading), normal(passage.text)
            for language in _languages(text):
                self._rows[language].add(row)
            self._index.execute(
                "INSERT INTO rules(rowid, heading, body) VALUES (?, ?, ?)",
                (row, _spaced(heading), _spaced(text)),
            )
            for name in topics(heading)[0]:
                self._topics[name].in_heading.add(row)
            for name in topics(f"{heading}\n{text}")[0]:
                self._topics[name].anywhere.add(row)

    def search(self, question: str) -> list[Passage]:
        """The passage that clearly fits, or none. A heading finds its whole section."""
        wanted = normal(question[:MAX_QUESTION_CHARS]).strip()
        readable = self._readable(language_of(wanted, "en"))
        if rows := {row for row, each in enumerate(self._passages) if normal(each.heading) == wanted}:
            named = [self._passages[row] for row in sorted(rows & readable or rows)]
            return [replace(named[0], text="\n".join(each.text for each in named))]
        terms = self._terms(question)
        subjects = [term for term in terms if term.weight > _ASPECT] or terms
        found = {row for term in subjects for row in term.anywhere} & readable
        scores = {row: sum(term.score(row) for term in terms) for row in found}
        if not scores:
            return []
        best, *others = sorted(scores, key=lambda row: -scores[row])
        if others and scores[best] < _LEAD * scores[others[0]]:
            return []
        passage = self._passages[best]
        return [passage] if _fits(best, subjects, wanted, passage.text) else []

    def headings(self, language: Language, question: str = "") -> list[str]:
        """Those in this language, if there are any. The likeliest come first."""
        terms = self._terms(question)
        rows = sorted(self._readable(language), key=lambda row: (-sum(t.score(row) for t in terms), row))
        return list(dict.fromkeys(self._passages[row].heading for row in rows))

    def close(self) -> None:
        self._index.close()

    def _readable(self, language: Language) -> set[int]:
        return self._rows[language] or set(range(len(self._passages)))

    def _terms(self, question: str) -> list[_Term]:
        names, rest = topics(normal(question[:MAX_QUESTION_CHARS]))
        strong, weak = words(rest)
        terms = [self._topics[name] for name in names]
        terms += [_Term(_WORD, self._having(word), self._having(word, "heading")) for word in strong]
        return terms or [_Term(_WORD, *[self._having(word, "heading")] * 2) for word in weak]

    def _having(self, word: str, column: str = "{heading body}") -> set[int]:
        # 打游戏 should find 游戏 too.
        forms = [word, *(part for part in rjieba.cut_for_search(word) if len(part) > 1)]
        query = " OR ".join(f'{column}: "{_spaced(form)}"' for form in forms)
        return {
            row for (row,) in self._index.execute("SELECT rowid FROM rules WHERE rules MATCH ?", (query,))
        }


def _fits(row: int, subjects: list[_Term], question: str, text: str) -> bool:
    """Whether the passage is about what was asked, and does not only share a word with it."""
    missing = sum(term.weight for term in subjects if row not in term.anywhere)
    if any(row in term.in_heading for term in subjects):
        topic_missing = any(term.weight == _TOPIC and row not in term.anywhere for term in subjects)
        return not topic_missing and missing < sum(term.score(row) for term in subjects)
    if missing:
        return False
    if _ASKS_FOR_A_THING.search(question):
        # "No smoking in the toilets" does not say where they are.
        return not _only_forbids(text, topics(question)[0])
    return len(subjects) > 1 or subjects[0].weight != _WORD


def _only_forbids(text: str, asked: set[str]) -> bool:
    sentences = re.split(r"[。；;!\n]|\. ", normal(text))
    return bool(asked) and all(_FORBIDS.search(each) for each in sentences if topics(each)[0] & asked)


def _languages(text: str) -> list[Language]:
    """A section may give each sentence in both."""
    chinese, english = len(re.findall(f"[{HAN}]", text)) / 2, len(re.findall("[a-z]+", text))
    if min(chinese, english) >= max(5, chinese / 2, english / 2):
        return ["en", "zh"]
    return ["zh" if chinese >= english else "en"]


def _spaced(text: str) -> str:
    """Chinese is indexed by character and searched by phrase, so a word is found however it was cut."""
    return re.sub(f"([{HAN}])", r" \1 ", text)


def _read(folder: Path) -> Iterator[Passage]:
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
        for headings, text in _passages(read_text(path)):
            yield Passage(" › ".join(headings) or f"{text.splitlines()[0][:20]}…", text)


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
        if not (plain := _plain(token)):
            continue
        is_heading = before.type == "heading_open"
        if text and (is_heading or len(text) + len(plain) > MAX_PASSAGE_CHARS):
            yield list(headings.values()), text
            text = ""
        if is_heading:
            headings = {tag: each for tag, each in headings.items() if title < tag < before.tag}
            headings[before.tag] = plain
        else:
            text, bullet = f"{text}\n{bullet}{plain}".strip(), ""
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
