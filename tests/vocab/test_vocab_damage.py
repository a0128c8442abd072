"""A damaged source of any kind packs to an image that the core accepts, or is refused."""

import contextlib
import json
import random
import struct
import subprocess
import sys

import pytest

import tokmote
from tests.support import vocab_files as files
from tests.support.core import OpenVocab, encode, lib

TEXT = "the  <s>vent é\n".encode()
HUGE = (b"\xff" * 8, b"\xff\xff\xff\x7f", struct.pack("<Q", 1 << 40), bytes(8))
ODD_VALUES = (None, True, -1, 1.5, 1 << 70, 1 << 20, "", "\ud800", "x y z", [], [[]], {}, {"a": 1})


def small_model():
    return files.sentencepiece_model(vocab_size=600, max_sentence_length=20)


@pytest.fixture(params=["gguf", "json", "model", "bin"])
def source(request, tmp_path):
    if request.param == "gguf":
        keys = {"general.sampling.top_k": 3, **files.bpe_keys(alphabet="ab")}
        return files.write_gguf(tmp_path / "whole", keys).read_bytes().rstrip(b"\0")
    if request.param == "json":
        return files.byte_level_tokenizer().to_str().encode()
    return small_model() if request.param == "model" else files.llama2c_file(small_model())


def pack_or_refuse(path):
    """Return whether the file packed. If it did, the core must be able to use the image."""
    with contextlib.suppress(tokmote.Error):
        opened = OpenVocab(tokmote.pack(path))
        assert opened.status == encode(opened, [TEXT], options=3)[0] == lib.TKM_OK
        return True
    return False


def test_a_file_with_changed_bytes_packs_or_is_refused(tmp_path, source):
    rng, outcomes = random.Random(8), set()
    for _ in range(200):
        at = rng.randrange(min(len(source), rng.choice((200, len(source)))))
        patch = rng.choice((rng.randbytes(1), bytes([source[at] ^ 1]), rng.choice(HUGE)))
        (tmp_path / "file").write_bytes(source[:at] + patch + source[at + len(patch) :])
        outcomes.add(pack_or_refuse(tmp_path / "file"))
    assert outcomes == {True, False}


def test_a_truncated_file_is_refused(tmp_path, source):
    """A tokenizer.bin has no count, so one that is cut between two tokens is a valid file."""
    sizes, packed = random.Random(9).sample(range(len(source)), 100), 0
    for size in sizes:
        (tmp_path / "file").write_bytes(source[:size])
        packed += pack_or_refuse(tmp_path / "file")
    assert packed <= (10 if source[12:17] == b"<unk>" else 0)


def some_entries(value):
    """Yield (container, key) for the first few entries of each object and array in a document."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in list(keys)[:12]:
        yield value, key
        yield from some_entries(value[key])


@pytest.mark.parametrize("tokenizer_file", ["tokenizer.json", "tokenizer.model"])
def test_json_with_a_value_of_the_wrong_type_packs_or_is_refused(tmp_path, tokenizer_file):
    entry = {"content": "<s>", "special": True}
    documents = {
        "tokenizer_config.json": {
            "bos_token": entry,
            "add_bos_token": True,
            "added_tokens_decoder": {"1": entry},
        },
        "generation_config.json": {"bos_token_id": 1, "eos_token_id": [2]},
        "added_tokens.json": {"<new>": 600},
    }
    if tokenizer_file == "tokenizer.model":
        (tmp_path / tokenizer_file).write_bytes(small_model())
    else:
        documents[tokenizer_file] = tokenizer = json.loads(files.byte_level_tokenizer().to_str())
        split = {"type": "Split", "pattern": {"Regex": "a+"}, "behavior": "Isolated"}
        tokenizer["pre_tokenizer"] = {
            "type": "Sequence",
            "pretokenizers": [split, tokenizer["pre_tokenizer"]],
        }
        tokenizer["normalizer"] = {"type": "NFC"}
        tokenizer["post_processor"] = {
            "type": "RobertaProcessing",
            "cls": ["a", 1],
            "sep": ["b", 2],
        }
    rng, outcomes = random.Random(10), set()
    for container, key in list(some_entries(documents)):
        kept = container[key]
        for container[key] in rng.sample(ODD_VALUES, 4):
            for name, document in documents.items():
                (tmp_path / name).write_text(json.dumps(document))
            outcomes.add(pack_or_refuse(tmp_path))
        container[key] = kept
    assert outcomes == {True, False}


def gguf_start(key_count, *rest):
    return b"GGUF" + struct.pack("<IQQ", 3, 0, key_count) + b"".join(rest)


def test_files_that_claim_to_be_huge_are_refused_in_1_gb(tmp_path):
    """Each start is padded to 4 GB with zeros, as a sparse file."""
    key = struct.pack("<Q", 1) + b"k"
    starts = [
        gguf_start(1 << 60),
        gguf_start(1, struct.pack("<Q", 3 << 30)),
        gguf_start(1, key, struct.pack("<IIQ", 9, 8, 1 << 28)),
        gguf_start(1, key, struct.pack("<IIQ", 9, 0, 3 << 30)),
        b"TKMV",
        b"{",
        small_model(),
        files.llama2c_file(small_model()),
    ]
    for number, start in enumerate(starts):
        with (tmp_path / str(number)).open("wb") as file:
            file.write(start)
            file.truncate(4 << 30)
    (tmp_path / "many").write_text('{"a": [' + "[]," * 20_000_000 + "0]}")
    (tmp_path / "deep").write_text('{"a": ' + "[" * 100_000)
    script = (
        "import pathlib, resource, tokmote\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))\n"
        "for path in pathlib.Path().iterdir():\n"
        "    try: tokmote.pack(path)\n"
        "    except tokmote.Error: print('refused')\n"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.split() == ["refused"] * (len(starts) + 2)
