"""With no network, the Hub's real client serves what its cache holds, and tokmote keeps no copy."""

import huggingface_hub.constants
import numpy as np
import pytest

import tokmote
from tests.support.vocab_files import bpe_keys, byte_level_tokenizer, write_gguf
from tokmote.sources.resolver import resolve
from tokmote.sources.samples import SAMPLES

COMMIT = "0123456789" * 4
SMOLLM2 = SAMPLES["smollm2"]


@pytest.fixture
def smollm2_tokenizer():
    """A test lists this before `snapshot`, which turns the network off."""
    return SMOLLM2.tokenizer_path().read_bytes()


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """Make an empty cache, and return a function that adds a repository's folder to it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKMOTE_CACHE", str(tmp_path / "tokmote"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    def add(repository, commit=COMMIT):
        root = tmp_path / "hub" / f"models--{repository.replace('/', '--')}"
        (root / "refs").mkdir(parents=True)
        (root / "refs/main").write_text(commit)
        (folder := root / "snapshots" / commit).mkdir(parents=True)
        return folder

    return add


def test_a_cached_repository_is_packed_with_its_configuration(snapshot):
    folder = snapshot("me/plain")
    byte_level_tokenizer().save(str(folder / "tokenizer.json"))
    (folder / "generation_config.json").write_text('{"eos_token_id": 7}')
    assert 7 in tokmote.pack("me/plain").end_tokens


def test_a_cached_gguf_is_packed_and_run(snapshot):
    whole = write_gguf(snapshot("me/quants") / "m-Q4_K.gguf", bpe_keys(), np.zeros(8, np.float32))
    assert resolve("me/quants:Q4_K").weights() == whole
    assert bytes(tokmote.pack("me/quants:Q4_K")) == bytes(tokmote.pack(whole))


def test_a_cached_sample_is_read_where_it_is(smollm2_tokenizer, snapshot, tmp_path):
    cached = snapshot(SMOLLM2.origin, SMOLLM2.revision) / "tokenizer.json"
    cached.write_bytes(smollm2_tokenizer)
    assert resolve("smollm2").tokenizer_path() == cached
    assert not (tmp_path / "tokmote").exists()


def test_a_damaged_sample_is_downloaded_again(smollm2_tokenizer, snapshot, monkeypatch):
    cached = snapshot(SMOLLM2.origin, SMOLLM2.revision) / "tokenizer.json"
    cached.write_bytes(smollm2_tokenizer[:1000])
    with pytest.raises(tokmote.Error, match=r"Cannot download .* cached copy is damaged"):
        SMOLLM2.tokenizer_path()

    replies = [b"a proxy's error page", smollm2_tokenizer]

    def download(repository, file, revision, force_download):
        if force_download:
            cached.write_bytes(replies.pop(0))
        return str(cached)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(tokmote.Error, match="wrong checksum"):
        SMOLLM2.tokenizer_path()
    assert SMOLLM2.tokenizer_path().read_bytes() == smollm2_tokenizer


@pytest.mark.parametrize(
    ("name", "complaint"), [("me/plain", "cannot be reached"), ("smollm2", "Cannot download")]
)
def test_what_is_not_cached_is_a_download_fault(snapshot, name, complaint):
    with pytest.raises(tokmote.Error, match=complaint) as caught:
        tokmote.pack(name)
    assert caught.value.exit_code == 3
