"""Only a vocabulary that needs version 2 of the image gets it."""

import struct

import pytest

import tokmote
from tests.support import vocabs
from tests.support.builds import output_of
from tests.support.core import OpenVocab, lib
from tests.support.vocab_files import bpe_keys, sentencepiece_model, write_gguf
from tokmote.cli.commands.flash import flash
from tokmote.codegen.export import export_library
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import HOST_LIMITS, ReferencePort
from tokmote.formats.image import words
from tokmote.formats.vocab_image import VOCAB_IMAGE
from tokmote.replay.cases import BUNDLED, load_suite
from tokmote.vocab.pack import pack_path

SMALL = BUNDLED / "vocabs" / "small.json"

# The checksums of the images that release 0.1 packed from these files.
RELEASED = {SMALL: 0x12B3D7A1, vocabs.NFC: 0x0F9C4960, vocabs.SPACES: 0x6DA2B726}

OPENER = """
#include "tokmote/images.h"
#include <stdio.h>
int main(void) {
    FILE *file = fopen("v.tkv", "rb");
    static uint32_t image[16384];
    tkm_vocab vocab;
    puts(tkm_status_name(tkm_vocab_open(&vocab, image, fread(image, 1, sizeof image, file))));
}
"""


def version_of(vocab):
    return struct.unpack_from("<H", bytes(vocab), 12)[0]


def test_a_vocabulary_that_needs_nothing_new_keeps_its_image(tmp_path):
    assert tokmote.pack(SMALL).checksum == RELEASED[SMALL]
    (tmp_path / "m.model").write_bytes(sentencepiece_model(add_dummy_prefix=False))
    assert version_of(tokmote.pack(tmp_path / "m.model")) == 1


def test_a_small_vocabulary_gets_short_tables_and_keeps_its_checksum(tmp_path):
    model = sentencepiece_model(vocab_size=600, max_sentence_length=20, add_dummy_prefix=False)
    (tmp_path / "m.model").write_bytes(model)
    now, earlier = (pack_path(tmp_path / "m.model", legacy=old).vocab for old in (False, True))
    assert (version_of(now), version_of(earlier), now.checksum) == (2, 1, earlier.checksum)
    assert len(bytes(now)) < len(bytes(earlier)) / 2


def test_flashing_only_the_images_writes_the_tables_that_release_0_1_reads(tmp_path, monkeypatch):
    model = sentencepiece_model(vocab_size=600, max_sentence_length=20, add_dummy_prefix=False)
    (tmp_path / "m.model").write_bytes(model)
    monkeypatch.chdir(tmp_path)
    flash("mps3-an547", vocab="m.model", images_only=True, dry_run=True)
    region = (tmp_path / "build/mps3-an547/images.bin").read_bytes()
    flashed = tokmote.Vocab(region[:-4])  # the last word ends the list of images
    earlier = pack_path(tmp_path / "m.model", legacy=True).vocab
    assert (version_of(flashed), flashed.checksum) == (1, earlier.checksum)
    assert (
        vocabs.contents_of(flashed).sections.items() > vocabs.contents_of(earlier).sections.items()
    )


@pytest.mark.parametrize("source", [vocabs.NFC, vocabs.SPACES], ids=lambda path: path.name)
def test_a_suite_of_version_1_gets_the_image_that_it_was_made_with(tmp_path, caplog, source):
    assert version_of(tokmote.pack(source)) == 2
    suite = f"version = 1\nvocab = '{source}'\n[[case]]\nname = 'a'\ntext = 'a'\n"
    (tmp_path / "old.toml").write_text(suite)
    assert load_suite(tmp_path / "old.toml").vocab.checksum == RELEASED[source]
    assert "as release 0.1 did" in caplog.text


@pytest.mark.parametrize(
    ("key", "value", "released"), [("top_k", 0, 0x5B0A3C40), ("mirostat", 2, 0xEBD8EF12)]
)
def test_a_gguf_keeps_its_checksum_whatever_its_defaults_now_mean(tmp_path, key, value, released):
    keys = bpe_keys() | {f"general.sampling.{key}": value, "general.sampling.temp": 0.5}
    assert tokmote.pack(write_gguf(tmp_path / "m.gguf", keys)).checksum == released


def test_a_board_with_the_earlier_packing_is_not_told_to_flash_only_an_image_that_it_would_refuse():
    earlier = pack_path(vocabs.SPACES, legacy=True).vocab
    with pytest.raises(tokmote.Error, match=r"release 0\.1 packed it.*firmware and images"):
        Client(PortChannel(ReferencePort(bytes(earlier))), tokmote.pack(vocabs.SPACES))


def test_only_nfc_pays_for_its_tables():
    spaces, nfc = (vocabs.contents_of(tokmote.pack(path)) for path in (vocabs.SPACES, vocabs.NFC))
    assert len(spaces.sections["NORM"]) < 100 < 20_000 < len(nfc.sections["NORM"]) < 32_000


def test_a_flag_from_a_later_release_is_refused_as_newer_and_the_host_says_so():
    vocab = tokmote.pack(vocabs.SPACES)
    head = vocabs.contents_of(vocab).head
    image = VOCAB_IMAGE.edited(bytes(vocab), {"HEAD": words(head._replace(flags=1 << 31))})
    assert OpenVocab(image).status == lib.TKM_ERR_VERSION
    with pytest.raises(tokmote.Error, match=r"newer than its firmware.*Update the firmware"):
        Client(PortChannel(ReferencePort(image, "old", HOST_LIMITS)), vocab)


@pytest.mark.parametrize(
    ("source", "compact", "status"),
    [
        (SMALL, True, "TKM_ERR_UNSUPPORTED"),
        (vocabs.SPACES, False, "TKM_ERR_UNSUPPORTED"),
        (vocabs.SPACES, True, "TKM_OK"),
    ],
)
def test_an_export_builds_only_the_parts_that_its_image_needs(tmp_path, source, compact, status):
    export_library(tmp_path / "out", tokmote.pack(source, compact), {}, "auto")
    tokmote.pack(vocabs.SPACES, compact=True).save(tmp_path / "v.tkv")
    (tmp_path / "main.c").write_text(OPENER)
    names = ("open_vocab", "lookup", "compact", "image", "crc32", "status_name")
    sources = [f"out/core/{name}.c" for name in names]
    output_of("cc", "-Iout/include", "main.c", *sources, cwd=tmp_path)
    assert output_of(str(tmp_path / "a.out"), cwd=tmp_path).strip() == status
