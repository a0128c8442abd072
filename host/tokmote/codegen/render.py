"""Fills in the templates of generated files."""

from pathlib import Path

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, **values: object) -> str:
    """Nothing is escaped, so a user's own text must have passed through identifiers.py."""
    return _TEMPLATES.get_template(f"{template}.jinja").render(values)
