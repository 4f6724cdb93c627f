"""Text for a terminal, which may be a phone's."""

import shutil
import textwrap

PHONE_COLUMNS = 48


def printable(text: object) -> str:
    """Text from elsewhere must not steer the terminal."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def columns(usual: int = PHONE_COLUMNS) -> int:
    return min(shutil.get_terminal_size((usual, 24)).columns, 100)


def paragraph(text: str, prefix: str = "") -> str:
    """Every line has the same indent."""
    return wrap(text, prefix, prefix)


def wrap(text: str, first: str = "", rest: str = "  ", width: int | None = None) -> str:
    """Paths and ids stay whole, so that they can be copied."""
    return textwrap.fill(
        printable(text),
        width or columns(),
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
