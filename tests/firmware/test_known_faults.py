"""Kinds of fault that other tokenizers, samplers and grammars have shipped."""

import collections

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.core import Decoder, OpenVocab, lib
from tests.support.vocabs import QEMU, QEMU_UART


@pytest.fixture(scope="module", params=["host", QEMU])
def device(request):
    with tokmote.connect(request.param, vocabs.real("llama-spm")) as connected:
        yield connected


def test_broken_utf8_does_not_overrun_the_encoder(device):
    assert device.tokenize(b"fan\xe2\x82") == [13524, 229, 133]
    assert device.tokenize(b"\x80" * 300) == [29871] + [131] * 300


def test_byte_level_bpe_gives_one_replacement_for_each_bad_byte():
    with tokmote.connect(QEMU, vocabs.real("qwen2")) as device:
        for broken, count in ((b"\xe2\x82", 2), (b"\x80" * 300, 300)):
            assert (
                device.detokenize(device.tokenize(b"fan" + broken)).decode()
                == "fan" + "\ufffd" * count
            )


def test_the_space_prefix_follows_a_special_token(device):
    assert device.tokenize("</s>on", parse_special=True) == [2, 373]
    assert device.tokenize("</s>on") == [1533, 29879, 29958, 265]


def test_streaming_decode_strips_only_the_first_space(spm):
    decoder = Decoder(OpenVocab(spm))
    assert [decoder.feed([token])[1] for token in (1722, 278, 9712)] == [b"open", b" the", b" vent"]


def test_output_is_never_cut_inside_a_character(spm):
    decoder = Decoder(OpenVocab(spm))
    assert [decoder.feed([token], room=3)[1] for token in (243, 162, 151)] == [b"", b"", b""]
    assert decoder.feed([151], room=3) == (lib.TKM_ERR_SPACE, b"", 0)
    assert decoder.feed([151], room=4) == (lib.TKM_OK, b"\xf0\x9f\x94\x94", 1)


def test_seed_0_does_not_lock_the_generator():
    draws = []
    for target in ("host", QEMU, QEMU_UART):
        with tokmote.connect(target, vocabs.toy()) as device:
            device.set_sampler(seed=0, temp=1, top_p=1, min_p=0)
            draws.append([device.sample(np.ones(4), ids=range(4)).token for _ in range(1000)])
    counts = collections.Counter(draws[0])
    assert all(190 <= counts[token] <= 310 for token in range(4))
    assert draws[0] == draws[1] == draws[2]


@pytest.mark.parametrize("target", ["host", QEMU, QEMU_UART])
def test_padding_past_the_vocabulary_is_never_chosen(target):
    row = np.zeros(304)
    row[[303, 7]] = 127, 90
    with tokmote.connect(target, vocabs.of_size(300)) as device:
        device.set_sampler(seed=0, temp=0)
        expected = device.sample(row)
        assert expected.token == 7
        device.set_sampler(seed=0, temp=0)
        with pytest.raises(tokmote.Error, match="Token 303 is not in the vocabulary"):
            device.accept(303)
        assert device.sample(row) == expected


def test_a_grammar_follows_a_character_across_tokens(device, spm):
    device.set_grammar(tokmote.Grammar.from_gbnf(r"root ::= [\U0001F514\U0001F515]", spm))
    for allowed in ([243], [162], [151], [151, 152]):
        assert device.allowed() == allowed
        device.accept(allowed[0])
    assert device.allowed() == [2]


@pytest.mark.parametrize("text", ["xx.", "."])
def test_a_loop_over_an_empty_match_loads(device, spm, text):
    device.set_grammar(tokmote.Grammar.from_gbnf('root ::= ("x"?)* "."', spm))
    for byte in text.encode():
        device.accept(3 + byte)
    assert device.allowed() == [2]


def test_hidden_left_recursion_and_huge_counts_are_refused(spm):
    with pytest.raises(tokmote.Error, match="left-recursive: 'root'"):
        tokmote.Grammar.from_gbnf('root ::= p root "k" | "j"\np ::= " "?', spm)
    with pytest.raises(tokmote.Error, match="4294967297 is over the highest repeat count"):
        tokmote.Grammar.from_gbnf('root ::= "z"{0,4294967297}', spm)


def test_streaming_from_python_keeps_spaces_and_whole_characters(host):
    parts = [host.detokenize([token], partial=True) for token in (1722, 278, 243, 162, 151, 151)]
    assert parts == [b"open", b" the", b"", b"", b"", "🔔".encode()]
    assert (host.detokenize([9712]), host.detokenize([9712])) == (b" vent", b"vent")
