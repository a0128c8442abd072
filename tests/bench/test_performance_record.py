"""Instruction counts and sizes repeat exactly, so they can be held to a record."""

import json

import pytest

from tokmote.bench.emulated import BOARDS
from tokmote.bench.figure import Figure
from tokmote.bench.parts import Part, measure
from tools.bench import RECORD, regressions


@pytest.mark.parametrize(
    ("part", "boards"), [(Part.SIZE, []), (Part.CHIP, []), *((Part.MCU, [b]) for b in BOARDS)]
)
def test_nothing_has_grown_by_over_3_percent(part, boards):
    figures = measure(part, boards)
    assert figures
    assert regressions(figures, json.loads(RECORD.read_text())[part]) == [], "see `make bench`"


def test_growth_and_a_missing_entry_are_caught():
    figures = [Figure("a", "x", 102.9), Figure("b", "x", 103.1), Figure("c", "x", 1)]
    found = regressions(figures, {"a: x": 100, "b: x": 100})
    assert [message[0] for message in found] == ["b", "c"]
