"""Each fuzzer, briefly and from a fixed seed. `make fuzz` runs them for longer."""

import pytest

from tools import fuzz


@pytest.mark.parametrize("name", fuzz.NAMES)
def test_a_brief_run_finds_nothing(name):
    assert fuzz.run_fuzzer(fuzz.build(name), fuzz.BRIEFLY) == ""
