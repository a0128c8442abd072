"""Suites, images and traces as people save them, and as disks and downloads damage them."""

import struct
import zlib

import pytest

import tokmote
from tests.support import vocabs
from tests.support.core import OpenVocab, lib
from tokmote.formats.vocab_image import VOCAB_IMAGE
from tokmote.replay.cases import BUNDLED, load_suite
from tokmote.replay.trace import Trace
from tokmote.sources.vocabularies import find_source

HEAD = 'version = 1\nvocab = "llama-spm"\n'
CASE = '[[case]]\nname = "é"\n'


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (HEAD, "no cases"),
        (HEAD + "[[cases]]", "Did you mean 'case'"),
        (HEAD + CASE + "stepz = 1", "case 'é': there is no key 'stepz'. Did you mean 'steps'"),
        (HEAD + CASE + "steps = 1\nlogits = { sed = 1 }", "logits.*Did you mean 'seed'"),
        (HEAD + CASE + "steps = 1\nsampler = { tmp = 1 }", "case 'é'.*Did you mean 'temp'"),
        (HEAD + CASE + 'steps = "4"', "steps: '4' will not do"),
        (HEAD + CASE + 'hex = "e"', "pairs of digits"),
        (HEAD + CASE + 'text = ""\nhex = ""', "both 'text' and 'hex'"),
        (HEAD + CASE, "no prompt"),
        (HEAD + CASE + 'text = ""\nstats = true', "samples nothing"),
        (HEAD + CASE + "steps = 2\nexpect_tokens = [1]", "2 steps but expects 1"),
        (HEAD + (CASE + "steps = 1\n") * 2, "2 cases are named"),
        (HEAD + CASE + "steps = 1\ngrammar = 'root = 1'", "case 'é': 'grammar': Line 1, column 6"),
        (HEAD + CASE + "steps = 1\nlogits = { trace = 'no.tkt' }", "Cannot read .*no.tkt"),
        (HEAD + CASE + "steps = ", "not valid TOML"),
        (HEAD.replace("1", "3") + CASE, "version 3"),
        (HEAD.replace("spm", "smp") + CASE + "steps = 1", "Did you mean 'llama-spm'"),
    ],
)
def test_a_bad_suite_is_refused_before_anything_runs(tmp_path, text, complaint):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(tokmote.Error, match=f"mine.toml.*{complaint}"):
        load_suite(tmp_path / "mine.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_suite_saved_on_windows_reads_as_a_clean_one(tmp_path, encoding):
    text = HEAD + CASE + 'text = """\none\ntwo"""'
    (tmp_path / "a b é.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_suite(tmp_path / "a b é.toml").cases[0].spec.prompt == b"one\ntwo"


@pytest.fixture(params=["vocabulary", "grammar", "trace"])
def stored(request):
    """The bytes of a file, and the function that loads it."""
    if request.param == "trace":
        return (BUNDLED / "traces" / "smolvlm2.tkt").read_bytes(), Trace.load
    if request.param == "vocabulary":
        return bytes(vocabs.toy()), tokmote.Vocab.load
    return bytes(tokmote.Grammar.from_gbnf("root ::= [a]", vocabs.toy())), tokmote.Grammar.load


def with_version(image, version):
    checked = image[8:12] + struct.pack("<H", version) + image[14:]
    return image[:4] + struct.pack("<I", zlib.crc32(checked)) + checked


def test_an_image_round_trips_and_a_damaged_or_newer_one_is_refused(tmp_path, stored):
    image, load = stored
    path = tmp_path / "image"
    path.write_bytes(image)
    load(path).save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == image
    for data, complaint in (
        (image[:-1], "truncated or damaged"),
        (image[:-9] + bytes([image[-9] ^ 1]) + image[-8:], "truncated or damaged"),
        (with_version(image, 3), "version 3.*Upgrade"),
        (b"", "is not a"),
    ):
        path.write_bytes(data)
        with pytest.raises(tokmote.Error, match=complaint):
            load(path)


def test_the_core_skips_optional_sections_and_refuses_unknown_required_ones():
    image = bytes(vocabs.toy())
    sections = VOCAB_IMAGE.parse(image, "toy")
    for data, status in (
        (VOCAB_IMAGE.build({**sections, "xtra": b"later"}), lib.TKM_OK),
        (VOCAB_IMAGE.build({**sections, "XTRA": b"later"}), lib.TKM_ERR_VERSION),
        (VOCAB_IMAGE.build({**sections, "TEXT": b"short"}), lib.TKM_ERR_IMAGE),
        (with_version(image, 3), lib.TKM_ERR_VERSION),
        (with_version(image, 0), lib.TKM_ERR_VERSION),
        (image[:-4], lib.TKM_ERR_CHECKSUM),
    ):
        assert OpenVocab(data).status == status


@pytest.mark.parametrize("size", [4, 30, 5000, 400_000])
def test_a_truncated_gguf_is_refused(tmp_path, size):
    (tmp_path / "cut.gguf").write_bytes(find_source("llama-spm").read_bytes()[:size])
    with pytest.raises(tokmote.Error, match="truncated or damaged"):
        tokmote.pack(tmp_path / "cut.gguf")


def test_a_wordpiece_vocabulary_is_refused_by_name():
    with pytest.raises(tokmote.Error, match="WordPiece"):
        tokmote.pack(find_source("llama-spm").with_name("ggml-vocab-bert-bge.gguf"))
