"""A trusted open gives what the checked one does, without reading the whole image."""

from pathlib import Path

import pytest

import tokmote
from tests.support import vocabs
from tests.support.core import OpenVocab, ffi, lib
from tests.support.schemas import record
from tokmote.formats.vocab_image import VOCAB_IMAGE

IMAGES = sorted(Path(__file__).parents[1].glob("released/*/*.tkv"))
IMAGE = IMAGES[0].read_bytes()


@pytest.mark.parametrize("path", IMAGES, ids=lambda path: path.name)
def test_both_ways_to_open_give_the_same_vocabulary(path):
    checked, trusted = OpenVocab(path.read_bytes()), ffi.new("tkm_vocab *")
    assert checked.status == lib.TKM_OK
    assert lib.tkm_vocab_open_trusted(trusted, checked.memory, len(checked.memory)) == lib.TKM_OK
    assert ffi.buffer(trusted)[:] == ffi.buffer(checked.pointer)[:]


def test_only_the_default_way_checks_the_checksum():
    image = IMAGE[:4] + bytes(4) + IMAGE[8:]
    assert OpenVocab(image).status == lib.TKM_ERR_CHECKSUM
    assert OpenVocab(image, lib.tkm_vocab_open_trusted).status == lib.TKM_OK


@pytest.mark.parametrize(
    ("image", "status"),
    [
        (IMAGE[:-4], lib.TKM_ERR_CHECKSUM),
        (b"TKMG" + IMAGE[4:], lib.TKM_ERR_IMAGE),
        (VOCAB_IMAGE.edited(IMAGE, {"HEAD": b""}), lib.TKM_ERR_IMAGE),
        (VOCAB_IMAGE.edited(IMAGE, {"NEXT": b""}), lib.TKM_ERR_VERSION),
        (IMAGE[:12] + b"\x63" + IMAGE[13:], lib.TKM_ERR_VERSION),
    ],
    ids=["cut short", "a grammar", "no head", "a newer section", "a newer version"],
)
def test_the_wrong_image_is_still_refused(image, status):
    opened = OpenVocab(image, lib.tkm_vocab_open_trusted)
    assert (opened.status, opened.pointer.size) == (status, 0)


@pytest.mark.parametrize("tool_choice", ["auto", "required"])
def test_both_ways_to_open_give_the_same_grammar(tool_choice):
    vocab = vocabs.toy()
    tools = [{"name": "dim", "parameters": record(a={"type": "integer"}, b={})}]
    image = bytes(tokmote.Grammar.from_tools(tools, vocab, "json", tool_choice))
    opened, memory = OpenVocab(vocab), ffi.new("char[]", image)
    checked, trusted = ffi.new("tkm_grammar *"), ffi.new("tkm_grammar *")
    assert lib.tkm_grammar_open(checked, opened.pointer, memory, len(image)) == lib.TKM_OK

    def open_trusted(vocabulary, size):
        return lib.tkm_grammar_open_trusted(trusted, vocabulary.pointer, memory, size)

    assert open_trusted(opened, len(image) - 4) == lib.TKM_ERR_CHECKSUM
    assert open_trusted(OpenVocab(IMAGE), len(image)) == lib.TKM_ERR_WRONG_VOCAB
    assert trusted.checksum == 0
    assert open_trusted(opened, len(image)) == lib.TKM_OK
    assert ffi.buffer(trusted)[:] == ffi.buffer(checked)[:]
