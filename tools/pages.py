"""Rewrites the generated tables in the manual's pages."""

from pathlib import Path

from tokmote.support.files import read_text, write_bytes


def rewrite_section(page: Path, name: str, text: str) -> None:
    """Print `text`, and put it between the page's comments `name` and `end`."""
    print(text)
    before, start, rest = read_text(page).partition(f"<!-- {name} -->\n")
    write_bytes(page, f"{before}{start}{text}\n{rest[rest.index('<!-- end -->') :]}".encode())
