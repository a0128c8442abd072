"""SentencePiece models with each of the trainer's options, against `sentencepiece` itself."""

import functools
import itertools
import json
import random

import pytest
import sentencepiece

import tokmote
from tests.support.core import Decoder, OpenVocab, Untrusted, encode, lib
from tests.support.texts import awkward_texts, cut_anywhere
from tests.support.vocab_files import llama2c_file, sentencepiece_model

SYMBOLS = "<tools>,<to,s>t,▁x,y▁,▁▁,a b,\n,é"
OPTIONS = ("remove_extra_whitespaces", "add_dummy_prefix", "user_defined_symbols", "byte_fallback")
COMBINATIONS = [
    dict(zip(OPTIONS, values, strict=True))
    for values in itertools.product((False, True), (False, True), ("", SYMBOLS), (False, True))
]
FRAGMENTS = (
    *(" ", " ", " ", "  ", "     ", "▁", "▁▁", "\n", "\t", "\xa0", "\0", "<s>", "<unk>", "<0x41>"),
    *("open", "the", "vent", "light", "a", "b", "t", "x", "y", "é", "e\u0301", "30", ".", "\ufffd"),
    *("<tools>", "<tools>", "<tool", "ools>", "ꙮ", "ꙮꙮ", "🔔", "灯", "§", "~", "the hall light"),
)
TRAINERS_DEFAULTS = {"remove_extra_whitespaces": True, "byte_fallback": False}
PARSE = lib.TKM_ENCODE_PARSE_SPECIAL


def name_of(options):
    return "+".join(name for name, value in options.items() if value) or "none"


@functools.cache
def texts():
    rng = random.Random(15)
    made = ["".join(rng.choices(FRAGMENTS, k=rng.randint(0, 8))).encode() for _ in range(19_000)]
    return [*made, *awkward_texts(16, 1000, [b"<tools>"], broken=False)]


def trained(folder, **options):
    """Return a model's image, and `sentencepiece` with that model."""
    model = sentencepiece_model(**options)
    (folder / "m.model").write_bytes(model)
    return tokmote.pack(folder / "m.model"), sentencepiece.SentencePieceProcessor(model_proto=model)


@pytest.mark.parametrize("options", COMBINATIONS, ids=name_of)
def test_ids_and_text_are_the_librarys_however_the_text_is_cut(tmp_path, caplog, options):
    vocab, theirs = trained(tmp_path, **options)
    ours, rng = OpenVocab(vocab), random.Random(1)
    expected = theirs.encode(texts(), add_bos=True, num_threads=1)
    decoded = theirs.decode(expected, num_threads=1)
    for text, ids, back in zip(texts(), expected, decoded, strict=True):
        assert ours.ids(text, lib.TKM_ENCODE_ADD_SPECIAL) == ids, text
        assert ours.text(ids) == back.encode(), text
    for text, ids in zip(texts()[::40], expected[::40], strict=True):
        got = encode(ours, cut_anywhere(rng, text), room=rng.randint(1, 3))
        assert got == (lib.TKM_OK, ids[1:]), text
    assert not caplog.messages


@pytest.mark.parametrize("options", COMBINATIONS[4:], ids=name_of)
def test_any_ids_decode_as_in_the_library_and_broken_utf8_encodes_so(tmp_path, options):
    vocab, theirs = trained(tmp_path, **options)
    ours, rng = OpenVocab(vocab), random.Random(2)
    pieces = ("<s>", "</s>", "<unk>", "<0x20>", "<0x41>", "▁", "▁▁", "▁x", "y▁", "<tools>", "t")
    for _ in range(300):
        ids = [theirs.piece_to_id(piece) for piece in rng.choices(pieces, k=rng.randint(1, 4))]
        assert ours.text(ids) == theirs.decode(ids).encode(), ids
    for text in awkward_texts(3, 200, [b"<tools>"]):
        assert ours.ids(text) == theirs.encode(text), text


def test_the_space_after_bos_is_not_decoded(tmp_path):
    vocab, theirs = trained(tmp_path)
    (tmp_path / "m.bin").write_bytes(llama2c_file(theirs.serialized_model_proto()))
    for each in (vocab, tokmote.pack(tmp_path / "m.bin")):
        with tokmote.connect("host", each) as device:
            ids = device.tokenize("open the vent", add_special=True)
            assert device.detokenize(ids) == b"open the vent"
            assert device.detokenize(ids, special=True) == b"<s> open the vent"


def test_the_space_goes_before_a_user_defined_symbol_and_not_after_it(tmp_path):
    vocab, theirs = trained(tmp_path, user_defined_symbols="<tools>")
    ids = OpenVocab(vocab).ids(b"<tools>open the vent")
    assert ids == theirs.encode("<tools>open the vent")
    assert theirs.id_to_piece(ids[:2]) == ["▁", "<tools>"]
    assert not theirs.id_to_piece(ids[2]).startswith("▁")


def test_extra_spaces_are_removed_however_many(tmp_path):
    vocab, theirs = trained(tmp_path, **TRAINERS_DEFAULTS)
    for text in (b"open  the vent ", (b" " * 5000).join([b"", b"open", b"the vent", b""])):
        assert encode(OpenVocab(vocab), [text], run=16) == (0, theirs.encode("open the vent"))


def test_each_stretch_between_control_tokens_is_a_text_of_its_own(tmp_path):
    vocab, theirs = trained(tmp_path, **TRAINERS_DEFAULTS)
    first, second = theirs.encode([" open ꙮ", "ꙮ  the vent "])
    text = "<s> open ꙮ</s>ꙮ  the vent <s> ".encode()
    assert OpenVocab(vocab).ids(text, PARSE) == [1, *first, 2, *second, 1]


def test_text_that_continues_keeps_its_first_space(tmp_path):
    vocab, theirs = trained(tmp_path, **TRAINERS_DEFAULTS)
    ours = OpenVocab(vocab)
    for rest in ("  the vent ", "<"):
        ids = ours.ids(b"open") + ours.ids(rest.encode(), lib.TKM_ENCODE_CONTINUE)
        assert ids == theirs.encode("open" + rest)


@pytest.mark.parametrize("byte_fallback", [False, True])
def test_a_control_symbol_of_one_character_is_not_text(tmp_path, byte_fallback):
    vocab, theirs = trained(tmp_path, control_symbols="§,~", byte_fallback=byte_fallback)
    assert OpenVocab(vocab).ids("a§b~".encode()) == theirs.encode("a§b~")


def test_unknown_text_is_counted_and_decodes_as_the_model_says(tmp_path):
    vocab, _ = trained(tmp_path, **TRAINERS_DEFAULTS, unk_surface="[unknown]")
    with tokmote.connect("host", vocab) as device:
        ids = device.tokenize("aꙮꙮb")
        assert (ids.count(0), device.dropped) == (1, 6)
        assert device.detokenize(ids) == b"a[unknown]b"
    decoder = Decoder(OpenVocab(vocab))
    assert [decoder.feed([0], room=4)[1] for _ in range(3)] == [b"[unk", b"nown", b"]"]


def test_a_folder_keeps_the_unknown_token_and_gives_options_to_its_own(tmp_path):
    _, theirs = trained(tmp_path, **TRAINERS_DEFAULTS)
    (tmp_path / "m.model").rename(tmp_path / "tokenizer.model")
    mask = len(theirs)
    added = {0: {"content": "<unk>", "special": True}, mask: {"content": "<m>", "lstrip": True}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": added}))
    ours = OpenVocab(tokmote.pack(tmp_path))
    assert ours.ids("the\u3000\n<m>".encode()) == [*theirs.encode("the"), mask]
    assert lib.tkm_vocab_attributes(ours.pointer, 0) == lib.TKM_ATTR_UNKNOWN
    assert ours.text([0]).decode() == theirs.decode([0])


def test_untrusted_text_is_no_symbol_even_once_its_spaces_are_removed(tmp_path):
    vocab, theirs = trained(tmp_path, **TRAINERS_DEFAULTS, user_defined_symbols="<a▁b>,\n")
    ours, symbol = OpenVocab(vocab), theirs.piece_to_id("<a▁b>")
    for text in (b"<a b>", b"<a   b>", "<a▁b>".encode()):
        assert symbol in ours.ids(text)
        for chunks in (
            [Untrusted(text)],
            [text[:-1], Untrusted(b">")],
            [Untrusted(b"<"), text[1:]],
        ):
            assert symbol not in encode(ours, chunks, options=PARSE)[1], chunks
    chunks = [b"<a b> ", Untrusted(b" open\n the "), b" <a b>"]
    assert encode(ours, chunks) == (lib.TKM_OK, theirs.encode(b"".join(chunks)))
