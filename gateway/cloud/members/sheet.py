"""The rows of a table that Excel or WPS saved as CSV."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from gateway.common.files import read_bytes
from gateway.errors import UserError

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAVE_AS = 'choose "Save as", and the type "CSV UTF-8"'
_MOST_TITLE_ROWS = 20
_TOTAL = re.compile(r"(合计|总计).*|total\W*", re.IGNORECASE)
# Two ways to make a spreadsheet keep a number as text, and a whole number that it shows with decimals.
_WRAPPED = re.compile(r"""'(.*)|="(.*)"|(\d+)[.,]00?""")
_UNSEEN = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")


@dataclass(frozen=True)
class SheetRow:
    number: int  # as the spreadsheet shows it
    cells: dict[str, str]  # by column
    mistake: str | None


def read_sheet(path: Path, headings: Mapping[str, str], *, ignore_others: bool) -> list[SheetRow]:
    """`headings` gives each column its names, divided by commas. Raises UserError."""
    if (data := read_bytes(path)).startswith(_WORKBOOKS):
        raise UserError(f"{path}: a workbook, and not CSV; {_SAVE_AS}")
    # A list of names and numbers can look too disorderly for the usual threshold.
    if not (readings := charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1)):
        raise UserError(f"{path}: not text in UTF-8, GBK or Windows-1252; {_SAVE_AS}")
    text = str(min(readings, key=lambda each: each.encoding != "utf_8"))  # Otherwise the likeliest.
    known = {folded(name): column for column, names in headings.items() for name in names.split(",")}
    offer = f"the headings are {', '.join(' or '.join(each.split(', ')[:2]) for each in headings.values())}"

    # The headings are the row in which most cells are known. A title may stand above them.
    tried = [
        (sum(folded(cell) in known for cell in cells), -index, delimiter)
        for delimiter in "\t;,"
        for index, cells in enumerate(itertools.islice(_split(path, text, delimiter), _MOST_TITLE_ROWS))
    ]
    count, above, delimiter = max(tried, default=(0, 0, ","))
    if not count:
        raise UserError(f"{path}: no row of headings was found; {offer}")
    names, *rows = list(_split(path, text, delimiter, strict=True))[-above:]
    columns = [known.get(folded(name)) for name in names]
    if twice := [name for name, each in zip(names, columns, strict=True) if each and columns.count(each) > 1]:
        raise UserError(f"{path}: the columns {' and '.join(map(repr, twice))} mean the same; keep one")
    # A misspelt heading of the end would let everybody in for good.
    others = [name for name in names if name and folded(name) not in known]
    if others and not ignore_others:
        raise UserError(
            f"{path}: unknown headings: {', '.join(f'{name!r:.40}' for name in others[:20])}; {offer}. "
            "Rename these, or add --ignore-other-columns"
        )

    def mistake(cells: list[str]) -> str | None:
        if any(columns[len(cells) :]):
            return f"it has only {len(cells)} of {len(names)} cells; is the file cut short?"
        if any(cell and not name for name, cell in itertools.zip_longest(names, cells)):
            return f"it has a cell under no heading; put quotes around a value that holds {delimiter!r}"
        return "it holds totals; take it out" if _TOTAL.fullmatch(next(filter(None, cells))) else None

    return [
        SheetRow(number, {c: cell for c, cell in zip(columns, cells, strict=False) if c}, mistake(cells))
        for number, cells in enumerate(rows, 2 - above)
        if any(cells) and cells != names
    ]


def folded(name: str) -> str:
    """For comparing names, whatever their case, width and spacing."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _split(path: Path, text: str, delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    done = 0
    try:
        for done, cells in enumerate(reader, 1):  # noqa: B007
            yield [_plain(cell) for cell in cells]
    except csv.Error as error:
        if strict:
            raise UserError(f"{path}: row {done + 1}: not CSV ({error}); check its quotes") from None


def _plain(cell: str) -> str:
    """Text that was pasted from a phone or a page may hold marks that nobody can see."""
    cell = " ".join(_UNSEEN.sub("", cell).split())
    return "".join(found.groups("")) if (found := _WRAPPED.fullmatch(cell)) else cell
