"""A compact image, and a small one with short tables, answer every call as the full layout does."""

import random
import struct

import pytest
import sentencepiece
import tokenizers

import tokmote
from tests.support import vocab_files as files
from tests.support import vocabs
from tests.support.core import OpenVocab, lib
from tests.support.desk import StandInBoard
from tests.support.texts import awkward_texts
from tokmote.bench.inputs import spell
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import ReferencePort
from tokmote.formats.image import words
from tokmote.formats.vocab_image import VOCAB_IMAGE
from tokmote.replay.cases import BUNDLED, load_suite
from tokmote.replay.runner import plan_passes, run_suite
from tokmote.vocab.compact import compacted, shortened_if_small
from tokmote.vocab.pack import read_source
from tokmote.vocab.pool import pool_pieces
from tokmote.vocab.tables import pack_bits, unpack_bits
from tokmote.vocab.vocab import contents_of
from tokmote.vocab.writer import write_image

SMALL = BUNDLED / "vocabs" / "small.json"
LONG = "<a token with a long piece>"


def small_model(**changes):
    return files.sentencepiece_model(vocab_size=600, max_sentence_length=20, **changes)


@pytest.fixture(scope="module")
def compact_spm():
    return tokmote.pack("llama-spm", compact=True)


def test_a_compact_image_gives_the_ids_that_llama_cpp_ships(compact_spm):
    opened = OpenVocab(compact_spm)
    assert len(bytes(compact_spm)) < 0.6 * len(bytes(vocabs.real("llama-spm")))
    for text, ids in vocabs.expected_ids("llama-spm"):
        assert opened.ids(text) == ids
        assert opened.text(ids) == text


def test_a_grammar_for_the_ordinary_image_gives_the_same_masks(compact_spm, host, spm):
    grammar = tokmote.Grammar.from_gbnf((BUNDLED / "grammars" / "json.gbnf").read_text(), spm)
    assert vocabs.pieces(compact_spm) == vocabs.pieces(spm)
    with tokmote.connect("host", compact_spm) as device:
        for each in (host, device):
            each.set_grammar(grammar)
        for token in spell(spm, '{"caf\xe9": [1.5, null]}'):
            assert (device.allowed(), device.forced()) == (host.allowed(), host.forced())
            for each in (host, device):
                each.accept(token)


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("symbols", [("<b>",), ("\xabb\xbb", LONG)], ids=["ASCII", "not ASCII"])
def test_a_small_vocabulary_gives_the_ids_of_sentencepiece(tmp_path, symbols, compact):
    (tmp_path / "m.model").write_bytes(model := small_model(user_defined_symbols=symbols))
    vocab = tokmote.pack(tmp_path / "m.model", compact)
    assert "JOIN" not in contents_of(vocab).sections
    opened, theirs = OpenVocab(vocab), sentencepiece.SentencePieceProcessor(model_proto=model)
    for text in awkward_texts(1, 400, [symbol.encode() for symbol in symbols], broken=False):
        assert opened.ids(text) == theirs.encode(text), text


def write_sources(folder):
    """Yield a source of each kind. Some tokens of the first cannot be formed by merging."""
    yield files.write_gguf(folder / "m.gguf", files.bpe_keys("llama-bpe", whole=("ba", "bab")))
    yield from (SMALL, vocabs.NFC, vocabs.SPACES)
    by_character = files.character_tokenizer()
    by_character.normalizer = tokenizers.normalizers.Replace(" ", "\u2581")
    by_character.save(str(folder / "m.json"))
    yield folder / "m.json"


def test_each_layout_sends_the_same_replies(tmp_path):
    for source in write_sources(tmp_path):
        full = tokmote.Vocab(write_image(read_source(source)))
        layouts = full, shortened_if_small(full), compacted(full)
        assert {vocab.checksum for vocab in layouts} == {full.checksum}
        clients = [Client(PortChannel(ReferencePort(bytes(vocab))), full) for vocab in layouts]
        for text in (b"ba bab,ba,baba", *awkward_texts(2, 40, vocabs.special_pieces(full))):
            first, *rest = (client.tokenize(text, parse_special=True) for client in clients)
            assert rest == [first, first], (source, text)
        first, *rest = (client.detokenize(range(full.size)) for client in clients)
        assert rest == [first, first]


def test_the_pool_holds_each_piece_and_overlaps_them():
    assert pool_pieces([b"bcd", b"abc", b"", b"c", b"cde"])[0] == b"abcde"
    rng = random.Random(3)
    for _ in range(100):
        sizes = rng.choices([0, 1, 2, 5, 31, 32, 33, 70], k=20)
        pieces = [bytes(rng.choices(b"ab", [9, 1], k=size)) for size in sizes]
        pool, starts = pool_pieces(pieces)
        assert [pool[at : at + size] for at, size in zip(starts, sizes, strict=True)] == pieces


def with_entry(table, index, change):
    entries = unpack_bits(table)
    entries[index] = change(entries)
    return pack_bits(entries)


# The vocabulary has one long piece, that of token 3, so PLAC ends with its start and its size.
DAMAGE = {
    "a piece past the pool": ("TEXT", lambda text: text[:-1]),
    "a long piece past the pool": ("PLAC", lambda t: with_entry(t, -2, lambda _: 1 << 20)),
    "longer than the longest": ("PLAC", lambda t: with_entry(t, -1, lambda e: e[-1] + 1)),
    "a place past the table": ("PLAC", lambda t: with_entry(t, 3, lambda e: e[3] + 16)),
    "too few places": ("PLAC", lambda table: pack_bits([1] * 599)),
    "places cut short": ("PLAC", lambda table: table[:-4]),
    "no roles": ("ROLE", lambda _: b""),
    "roles that descend": ("ROLE", lambda runs: runs + words([4])),
    "an unknown role": ("ROLE", lambda _: words([3])),
    "a class past the count": ("PAIR", lambda t: t[:259] + t[:1] + t[260:]),
    "no classes": ("PAIR", lambda table: words([256]) + table[4:]),
    "pairs cut short": ("PAIR", lambda table: table[:-4]),
    "no pairs": ("PAIR", lambda _: None),
    "leads cut short": ("LEAD", lambda leads: leads[:-4]),
}


@pytest.mark.parametrize(("tag", "change"), DAMAGE.values(), ids=DAMAGE)
def test_a_bad_table_is_refused_though_the_checksum_is_right(tmp_path, tag, change):
    (tmp_path / "m.model").write_bytes(small_model(user_defined_symbols=(LONG,)))
    vocab = tokmote.pack(tmp_path / "m.model", compact=True)
    assert OpenVocab(VOCAB_IMAGE.edited(bytes(vocab), {})).status == lib.TKM_OK
    image = VOCAB_IMAGE.edited(bytes(vocab), {tag: change(contents_of(vocab).sections[tag])})
    assert OpenVocab(image).status == lib.TKM_ERR_IMAGE


@pytest.mark.parametrize("changes", [{"LEAD": None}, {"SLOT": pack_bits([1 << 26])}])
def test_a_bad_image_is_not_made_compact(tmp_path, changes):
    (tmp_path / "v.tkv").write_bytes(VOCAB_IMAGE.edited(bytes(tokmote.pack(SMALL)), changes))
    with pytest.raises(tokmote.Error, match="damaged vocabulary image"):
        tokmote.pack(tmp_path / "v.tkv", compact=True)


def test_the_command_writes_an_image_that_older_firmware_refuses_as_newer(tmp_path, run_with_model):
    report = run_with_model(None, "pack", SMALL, "--compact").out
    assert f"checksum {tokmote.pack(SMALL).checksum:08x}" in report
    image = (tmp_path / "small.tkv").read_bytes()
    assert struct.unpack_from("<H", image, 12) == (2,)
    assert bytes(tokmote.pack(tmp_path / "small.tkv", compact=True)) == image


def test_a_board_that_holds_the_compact_image_replays_the_ordinary_ones_suite():
    suite = load_suite(BUNDLED / "tokenizer-spaces.toml")
    board = StandInBoard.holding(compacted(suite.vocab))
    assert run_suite(suite, plan_passes(board, dense=False)).passed == suite.weight
