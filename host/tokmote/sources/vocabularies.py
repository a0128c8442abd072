"""Packs the vocabulary of a model, given its name."""

import logging
from pathlib import Path

from tokmote.sources.model_source import ModelSource
from tokmote.sources.resolver import resolve
from tokmote.sources.samples import Sample
from tokmote.support.files import StrPath, cache_folder, cached_file, fingerprint
from tokmote.vocab.compact import compacted
from tokmote.vocab.model_folder import source_files
from tokmote.vocab.pack import pack_path
from tokmote.vocab.vocab import Vocab

_PACKAGE = Path(__file__).parents[1]
_PACKER_CODE = ("vocab/*.py", "regex/*.py", "formats/*image.py")

_log = logging.getLogger(__name__)


def find_source(name: StrPath) -> Path:
    """Return the file or folder that holds a model's vocabulary. No weights are downloaded."""
    return resolve(name).tokenizer_path()


def pack(source: StrPath, compact: bool = False) -> Vocab:
    """Pack a model's vocabulary. A packed image is just loaded.

    `source` is a GGUF, a `tokenizer.json`, a SentencePiece `.model`, a llama2.c `tokenizer.bin`,
    a model's folder, a sample such as `smollm2`, or a name on the Hugging Face Hub: `owner/repo`,
    `owner/repo:QUANT` or `owner/repo/file.gguf`. Each way in which the device will differ from
    the source is logged as a warning, under the logger `tokmote`.

    With `compact`, the image is smaller and tokenizes more slowly. Its results are the same.
    """
    vocab = _pack_with_warnings(find_source(source))
    return compacted(vocab) if compact else vocab


def _pack_with_warnings(path: Path, *, legacy: bool = False) -> Vocab:
    vocab, differences = pack_path(path, legacy=legacy)
    for difference in differences:
        _log.warning("%s", difference)
    return vocab


def load_vocab(name: str) -> Vocab:
    return vocab_of(resolve(name))


def vocab_of(model: ModelSource, *, legacy: bool = False) -> Vocab:
    """Return what `pack` does, but keep a sample's image in the cache and log nothing about it.

    With `legacy`, a file or folder is packed as suites of version 1 expect.
    """
    source = model.tokenizer_path()
    if not isinstance(model, Sample):
        return _pack_with_warnings(source, legacy=legacy)
    packer = [file for pattern in _PACKER_CODE for file in _PACKAGE.glob(pattern)]
    key = fingerprint([*filter(Path.is_file, source_files(source)), *packer])
    cached = cache_folder() / "vocabularies" / f"{model.name}-{key}.tkv"
    return Vocab.load(cached_file(cached, lambda path: pack_path(source).vocab.save(path)))
