"""Makes text safe to show to a person, and lays it out in columns or as a Markdown table."""

import io
import re
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

# Control characters but for tab and newline; those that end a line or reverse the text's
# direction; and those that UTF-8 or XML cannot hold.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)

_MARKUP = re.compile(r"([\\`*_\[\]<>|&])")
_UNLIMITED_WIDTH = 1 << 30


def _escape(found: re.Match[str]) -> str:
    """Return a backslash escape. From U+007F up it is also JSON's, so escaped JSON stays valid."""
    code = ord(found[0])
    return f"\\x{code:02x}" if code < ord(" ") else f"\\u{code:04x}"


def printable(text: str) -> str:
    """Return `text` with a backslash escape for each character that could drive a terminal."""
    return _UNSAFE.sub(_escape, text)


def one_line(text: str) -> str:
    """Return what printable() does, with newlines and tabs escaped too. This is for names."""
    return printable(text).replace("\n", r"\n").replace("\t", r"\t")


def table_lines(
    header: Sequence[str], rows: Iterable[Sequence[str]], right_aligned: Sequence[str] = ()
) -> list[str]:
    """Return a line for the header and one for each row. No cell is wrapped or cut short.

    `right_aligned` has the titles of the columns that align to the right.
    """
    columns = (
        Column(Text(one_line(title)), justify="right" if title in right_aligned else "left")
        for title in header
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    lines = Console(file=io.StringIO(), width=_UNLIMITED_WIDTH).render_lines(table, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def markdown_text(text: object) -> str:
    """Return `text` on one line, escaped so that Markdown shows it as it is."""
    return _MARKUP.sub(r"\\\1", printable(" ".join(str(text).split())))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(markdown_text, line))} |" for line in lines)
