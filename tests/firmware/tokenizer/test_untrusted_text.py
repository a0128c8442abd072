"""Trusted and untrusted text in one stream, and text that goes on from earlier text."""

import random

import pytest

from tests.support import vocabs
from tests.support.core import OpenVocab, Untrusted, encode, lib
from tests.support.texts import awkward_texts
from tokmote.vocab.source import Attribute
from tokmote.vocab.vocab import contents_of
from tokmote.vocab.writer import write_image

PARSE = lib.TKM_ENCODE_PARSE_SPECIAL


def ids_of(vocab, *chunks, options=PARSE, room=64):
    status, ids = encode(vocab, chunks, options=options, room=room)
    assert status == lib.TKM_OK
    return ids


def test_a_users_text_between_two_pieces_gets_no_extra_spaces(spm):
    ids = ids_of(OpenVocab(spm), b"[INST] ", Untrusted(b"dim the hall"), b" [/INST]")
    assert ids == vocabs.llama("llama-spm").tokenize(b"[INST] dim the hall [/INST]")


@pytest.mark.parametrize("name", vocabs.FOUR_VOCABS)
def test_untrusted_text_is_tokenized_as_part_of_the_whole(name):
    ours, rng = OpenVocab(vocabs.real(name)), random.Random(1)
    markers = vocabs.special_pieces(vocabs.real(name))
    for text in awkward_texts(2, 200, [b"plain"], broken=False):
        before, after = (rng.choice((b"", b"a\n", b" ", rng.choice(markers))) for _ in "12")
        cut = rng.randint(0, len(text))
        chunks = (before, Untrusted(text[:cut]), Untrusted(text[cut:]), after)
        whole = vocabs.llama(name).tokenize(b"".join(chunks), parse_special=True)
        assert ids_of(ours, *chunks, room=rng.choice((1, 64))) == whole, chunks


@pytest.mark.parametrize("name", vocabs.FOUR_VOCABS)
def test_untrusted_text_never_becomes_a_marker(name):
    ours, contents = OpenVocab(vocabs.real(name)), contents_of(vocabs.real(name))
    markers = set(contents.having(Attribute.CONTROL | Attribute.USER_DEFINED))
    for text in map(contents.piece, sorted(markers)[-300:]):
        for chunks in (
            [Untrusted(text)],
            [text[:1], Untrusted(text[1:])],
            [Untrusted(text[:-1]), text[-1:]],
        ):
            ids = ids_of(ours, *chunks, options=PARSE | lib.TKM_ENCODE_CONTINUE)
            assert not markers.intersection(ids), chunks
            assert b"".join(map(contents.piece, ids)) == text


def test_a_marker_that_merging_can_form_stays_text():
    ours = OpenVocab(vocabs.toy(specials=("<|end|>", "stop")))
    assert ids_of(ours, b"stop", options=0) == [257]
    assert ids_of(ours, Untrusted(b"stop")) == list(b"stop")


def test_user_defined_whitespace_is_no_marker():
    source = vocabs.toy_source(specials=("<|end|>", "   "))
    source.attributes[257] = Attribute.USER_DEFINED
    ids = ids_of(OpenVocab(write_image(source)), b"a ", Untrusted(b"  b   c "), b"  d")
    assert ids == [*b"a", 257, *b"b", 257, *b"c", 257, *b"d"]


def test_text_that_continues_gets_no_bos_and_no_space(spm):
    ours, options = OpenVocab(spm), lib.TKM_ENCODE_ADD_SPECIAL | lib.TKM_ENCODE_CONTINUE
    whole = vocabs.llama("llama-spm").tokenize(b"dim, the hall")
    assert ids_of(ours, b", the hall", options=options) == whole[1:]
