"""Runs the whole benchmark, and rewrites its figures in the manual and in the record."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from xml.sax.saxutils import escape

from tokmote.bench.figure import Figure, rounded
from tokmote.bench.parts import Part, as_table, measure
from tokmote.support.display import markdown_table
from tokmote.support.files import read_text, write_bytes
from tools.pages import rewrite_section
from tools.system import ROOT, announce

PAGE = ROOT / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")
RECORD = ROOT / "tests" / "performance-record.json"

RECORDED_PARTS = (Part.MCU, Part.CHIP, Part.SIZE)  # whose figures repeat exactly
TOLERANCE = 0.03

_ROW, _LABELS, _DECADE = 24, 400, 105  # in pixels
_DECADES = range(-1, 4)


def regressions(figures: Sequence[Figure], record: Mapping[str, float]) -> list[str]:
    """Return a message for each figure that exceeds the record by more than TOLERANCE."""
    return [
        f"{figure.key} is {rounded(figure.value)}; the record is {record.get(figure.key)}"
        for figure in figures
        if figure.value > record.get(figure.key, 0) * (1 + TOLERANCE)
    ]


def _x_of(ratio: float) -> int:
    return round(_LABELS + _DECADE * (math.log10(ratio) - _DECADES[0]))


def _chart_elements(figures: Sequence[Figure], bottom: int) -> Iterator[str]:
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield '<text x="10" y="20" font-weight="bold">Times as fast as each peer, on the host</text>'
    for ratio in (10.0**power for power in _DECADES):
        colour = "#444" if ratio == 1 else "#ddd"
        yield f'<path d="M{_x_of(ratio)} 32V{bottom}" stroke="{colour}"/>'
        yield f'<text x="{_x_of(ratio)}" y="{bottom + 16}" text-anchor="middle">{ratio:g}</text>'
    for index, figure in enumerate(figures):
        y, (left, right) = 36 + index * _ROW, sorted((_x_of(1), _x_of(figure.value)))
        colour = "#2a6fb0" if figure.value >= 1 else "#c4622d"
        yield f'<text x="{_LABELS - 8}" y="{y + 13}" text-anchor="end">{escape(figure.key)}</text>'
        yield f'<rect x="{left}" y="{y}" width="{right - left}" height="16" fill="{colour}"/>'
        yield f'<text x="{right + 5}" y="{y + 13}">{rounded(figure.value)}</text>'


def _chart(figures: Sequence[Figure]) -> str:
    bottom = 36 + len(figures) * _ROW
    size = f'width="{_x_of(10.0 ** _DECADES[-1]) + 30}" height="{bottom + 26}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, *_chart_elements(figures, bottom), "</svg>\n"])


def update(parts: Sequence[Part] = tuple(Part)) -> None:
    record = json.loads(read_text(RECORD))
    for part in parts:
        announce(f"Measuring: {part}")
        figures = measure(part)
        rewrite_section(PAGE, part, markdown_table(*as_table(part, figures)))
        if part in RECORDED_PARTS:
            record[part] = {figure.key: round(figure.value, 3) for figure in figures}
        if part == Part.HOST:
            write_bytes(CHART, _chart(figures).encode())
    write_bytes(RECORD, (json.dumps(record, indent=2) + "\n").encode())
