"""What the tokenizer costs in flash and in instructions, both of which are repeatable."""

import pytest

import tokmote
from tests.support import vocabs
from tests.support.vocabs import FOUR_VOCABS, QEMU


@pytest.mark.parametrize(
    ("name", "kib"),
    [("llama-spm", 480), ("smollm2", 800), ("qwen2", 2304), ("llama-bpe", 2304), ("gemma-4", 5632)],
)
def test_an_image_fits_its_budget(name, kib):
    assert len(bytes(vocabs.real(name))) <= kib * 1024


@pytest.mark.parametrize("name", FOUR_VOCABS)
def test_a_run_of_one_character_costs_in_proportion_to_its_length(name):
    with tokmote.connect(QEMU, vocabs.real(name), count_instructions=True) as device:
        for character in "a -\n":
            costs = []
            for length in (400, 4000):
                device.tokenize(character * length)
                costs.append(device.instructions)
            assert costs[1] < 12 * costs[0], character
