"""Names on the Hub, with a fake client that serves repositories from a folder."""

import io
from types import SimpleNamespace

import numpy as np
import pytest

import tokmote
from tests.support.vocab_files import bpe_keys, byte_level_tokenizer, write_gguf
from tokmote.models.chat_source import read_chat_template
from tokmote.models.llama_vocab import LlamaVocab
from tokmote.sources import hub
from tokmote.sources.resolver import resolve
from tokmote.sources.vocabularies import find_source

SHARDS = ("Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf")


def weights(name):
    return resolve(name).weights()


class FakeClient:
    def __init__(self, root):
        self.root, self.downloaded, self.bytes_streamed, self.online = root, [], 0, True

    def list_repo_files(self, repository):
        folder = self.root / repository
        if not self.online:
            raise ConnectionError("no route")
        if not folder.is_dir():
            error = OSError("404")
            error.response = SimpleNamespace(status_code=404)
            raise error
        return [path.relative_to(folder).as_posix() for path in folder.rglob("*.*")]

    def hf_hub_download(self, repository, file):
        self.downloaded.append(file)
        return str(self.root / repository / file)

    def try_to_load_from_cache(self, repository, file):
        return str(self.root / repository / file) if file in self.downloaded else None

    def HfFileSystem(self):  # noqa: N802
        client = self

        class Stream(io.FileIO):
            def read(self, size):
                client.bytes_streamed += size
                return super().read(size)

        return SimpleNamespace(open=lambda name, mode, block_size: Stream(self.root / name))


@pytest.fixture
def client(tmp_path, monkeypatch):
    quants, plain = tmp_path / "hub/me/quants", tmp_path / "hub/me/plain"
    (quants / "Q8_0").mkdir(parents=True)
    plain.mkdir()
    write_gguf(quants / "m-Q4_K.gguf", bpe_keys(), np.zeros(1 << 20, np.float32))
    for name in ("m-Q4_K_M.gguf", "m-IQ4_K.gguf", "mmproj-Q4_K.gguf", *SHARDS):
        (quants / name).write_bytes(b"GGUF")
    byte_level_tokenizer().save(str(plain / "tokenizer.json"))
    (plain / "generation_config.json").write_text('{"eos_token_id": 7}')
    (plain / "chat_template.jinja").write_text("{{ messages }}")
    (plain / "model.safetensors").write_bytes(b"")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKMOTE_CACHE", str(tmp_path / "cache"))
    fake = FakeClient(tmp_path / "hub")
    monkeypatch.setattr(hub, "_client", lambda: fake)
    return fake


def test_a_transformers_repository_is_packed_without_its_weights(client):
    assert 7 in tokmote.pack("me/plain").end_tokens
    assert weights("me/plain") == ("me/plain", None)
    assert sorted(client.downloaded) == ["generation_config.json", "tokenizer.json"]


def test_a_chat_template_is_downloaded_alone(client):
    assert read_chat_template("me/plain") == "{{ messages }}"
    assert client.downloaded == ["chat_template.jinja"]


@pytest.mark.parametrize("name", ["me/quants:q4_k", "me/quants/m-Q4_K.gguf"])
def test_a_gguf_is_packed_without_its_tensors(client, name):
    whole = client.root / "me/quants/m-Q4_K.gguf"
    assert bytes(tokmote.pack(name)) == bytes(tokmote.pack(whole))
    assert not client.downloaded
    assert client.bytes_streamed < whole.stat().st_size / 2
    assert LlamaVocab(find_source(name)).size == tokmote.pack(whole).size
    assert weights(name) == whole


def publish(client, *files):
    for file in files:
        (client.root / "me/many" / file).parent.mkdir(parents=True, exist_ok=True)
        (client.root / "me/many" / file).write_bytes(b"GGUF")


COMPANIONS = ("mtp-m-Q8_0.gguf", "m-eagle3-Q8_0.gguf", "imatrix-Q8_0.gguf", "m.imatrix.gguf")
SPLIT = ("m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf")


@pytest.mark.parametrize(
    ("files", "suffix", "wanted"),
    [
        (["m-Q8_0.gguf", *COMPANIONS], "", ["m-Q8_0.gguf"]),
        (["m-Q8_0.gguf", *COMPANIONS], ":Q8_0", ["m-Q8_0.gguf"]),
        (["m-Q8_0.gguf", *COMPANIONS], "/mtp-m-Q8_0.gguf", ["mtp-m-Q8_0.gguf"]),
        (["imatrix/m-Q8_0.gguf", "imatrix/imatrix.gguf"], "", ["imatrix/m-Q8_0.gguf"]),
        (["m-Q8_0.gguf", "m-imatrix-IQ2_M.gguf"], ":IQ2_M", ["m-imatrix-IQ2_M.gguf"]),
        (["m-Q8_0.gguf", *SPLIT], "", ["m-Q8_0.gguf"]),
        (["m-Q8_0.gguf", *SPLIT, *SHARDS], ":Q8_0", ["m-Q8_0.gguf"]),
        (["m-Q8_0.gguf", *SPLIT], "/m-Q8_0.gguf", ["m-Q8_0.gguf"]),
        (["m-Q8_0.gguf", *SPLIT], f"/{SPLIT[1]}", SPLIT),
        ([*SPLIT, *(f"m-Q8_0-0000{n}-of-00003.gguf" for n in "123")], "", SPLIT),
    ],
)
def test_only_the_model_is_downloaded_and_only_once(client, caplog, files, suffix, wanted):
    publish(client, *files)
    weights(f"me/many{suffix}")
    assert client.downloaded == list(wanted)
    assert "several" not in caplog.text


def test_with_no_tag_the_usual_quantisation_is_taken_and_announced_once(client, caplog):
    model = resolve("me/quants")
    assert (model.is_gguf(), model.weights().name) == (True, "m-Q4_K_M.gguf")
    assert caplog.text.count("Using m-Q4_K_M.gguf") == 1


@pytest.mark.parametrize(
    ("suffix", "complaint"),
    [("", "several GGUFs"), (":Q4_K_M", "no GGUF for 'Q4_K_M'")],
)
def test_a_draft_model_never_stands_in_for_a_missing_one(client, suffix, complaint):
    publish(client, "m-F16.gguf", "m-Q8_0.gguf", "mtp-m-Q4_K_M.gguf")
    with pytest.raises(tokmote.Error, match=f"{complaint}.*one of: m-F16.gguf, m-Q8_0.gguf.$"):
        weights(f"me/many{suffix}")
    assert client.downloaded == []


def test_all_the_shards_of_a_gguf_are_downloaded(client):
    assert weights("me/quants:Q8_0") == client.root / "me/quants" / SHARDS[0]
    assert client.downloaded == list(SHARDS)


@pytest.mark.parametrize("find", [tokmote.pack, weights, read_chat_template])
@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("me/quants:Q4", "no GGUF for 'Q4'.*m-Q4_K.gguf"),
        ("me/quants/m.gguf", "no GGUF for 'm.gguf'"),
        ("me/plain:Q4_K", "no GGUF for 'Q4_K'"),
        ("me/absent", "no file or folder named 'me/absent', and .* has no such model"),
    ],
)
def test_what_is_missing_is_an_error_with_no_fallback(client, find, name, complaint):
    with pytest.raises(tokmote.Error, match=complaint) as caught:
        find(name)
    assert (caught.value.exit_code, client.downloaded) == (2, [])


@pytest.mark.parametrize("find", [tokmote.pack, weights, read_chat_template])
@pytest.mark.parametrize(
    "name", ["hub/typo", "modls/m.gguf", "./me/plain", "a/b/tokenizer.json", "a/b.jinja"]
)
def test_a_mistyped_path_never_reaches_the_hub(client, find, name):
    client.online = False
    with pytest.raises(tokmote.Error, match="Cannot read"):
        find(name)
