"""Characters have the categories of Unicode 15.1, whichever unicodedata2 is installed."""

import hashlib
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from tokmote.regex import unicode
from tokmote.vocab.nfc_tables import nfc_tables

# Of every code point's category in order, as unicodedata2 15.1.0 gives them.
DIGEST_OF_15_1 = "67a0b0e5af91eaa82b53c03f6bede907b7ab54b7526bc1444adcd90d9f05275f"


def digest(runs):
    names = "".join(name * (high - low + 1) for name, (low, high) in runs)
    return hashlib.sha256(names.encode()).hexdigest()


def test_every_character_has_its_category_of_unicode_15_1():
    assert digest(unicode._runs()) == DIGEST_OF_15_1


def test_what_a_later_unicode_added_or_changed_is_undone(monkeypatch):
    later = {"\u0897": "Mn", "\U00010d4a": "Lo", "\U0001171e": "Mc", "\u0295": "Lo", "\u20c1": "Sc"}
    installed = unicode.unicodedata2.category
    monkeypatch.setattr(unicode.unicodedata2, "category", lambda c: later.get(c) or installed(c))
    assert digest(unicode._runs.__wrapped__()) == DIGEST_OF_15_1


def test_a_later_mark_or_a_listed_hangul_syllable_does_not_reach_the_nfc_tables(monkeypatch):
    tables, installed = nfc_tables(), unicode.unicodedata2.combining
    monkeypatch.setattr(
        unicode.unicodedata2, "combining", lambda c: 230 if c == "\u0897" else installed(c)
    )
    listed, hangul = unicode.unicodedata2.decomposition, {"\uac01": "1100 1161 11A8"}
    monkeypatch.setattr(unicode.unicodedata2, "decomposition", lambda c: hangul.get(c) or listed(c))
    assert nfc_tables.__wrapped__() == tables


def test_pip_may_take_a_release_that_has_wheels_for_new_pythons_and_for_arm():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    required = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    assert "18.0.0" in required["unicodedata2"]
    assert "19.0.0" not in required["unicodedata2"]
