"""Decides what a model's name stands for. Every command, suite and function asks here."""

import os
import re
from pathlib import Path

from tokmote.sources.hub import HubModel
from tokmote.sources.local import LocalModel
from tokmote.sources.model_source import ModelSource
from tokmote.sources.samples import SAMPLES
from tokmote.support.errors import InputError, suggest
from tokmote.support.files import StrPath, as_path, reading
from tokmote.vocab.model_folder import TOKENIZER_FILES

_BARE_WORD = re.compile(r"[\w-]+")

# The samples that suites could name in release 0.1.0, when no folder took precedence over them.
_FIRST_SAMPLES = ("gemma-4", "gemma3-spm", "llama-bpe", "llama-spm", "qwen2", "smollm2", "smolvlm2")


def _is_sample(name: str, folder: Path) -> bool:
    """Return whether `name` is a sample's, and no file or model in `folder` takes precedence.

    A folder counts as a model only if it has a tokenizer, so an export that is named after the
    sample does not hide it.
    """
    if name not in SAMPLES:
        return False
    rivals = [folder / name, *(folder / name / file for file in TOKENIZER_FILES)]
    return not any(map(os.path.isfile, rivals))


def resolve(name: StrPath, folder: Path = Path()) -> ModelSource:
    """Return the model that `name` stands for, without using the network.

    That is a file or folder, relative to `folder`; or else a sample; or else a model on the Hub.
    A `Path` is only ever a path. So is a name whose first part exists in `folder`, so that a
    mistyped path is reported and never sent to the Hub.
    """
    path = folder / as_path(name)
    if isinstance(name, str):
        if _is_sample(name, folder):
            return SAMPLES[name]
        if not os.path.lexists(folder / name.partition("/")[0]):
            if model := HubModel.parse(name):
                return model
            if _BARE_WORD.fullmatch(name):
                raise InputError(
                    f"There is no file, folder or sample named '{name:.200}'. "
                    f"{suggest(name, SAMPLES)}"
                )
    with reading(path):
        path.stat()
    return LocalModel(path)


def resolve_in_suite(name: str, suite: Path) -> ModelSource:
    """Return the model that `name` stands for in the file `suite`.

    This is `resolve` from the suite's folder, except that no folder hides one of _FIRST_SAMPLES.
    Suites that were stored with release 0.1.0 rely on that.
    """
    if name in _FIRST_SAMPLES and (suite.parent / name).is_dir():
        return SAMPLES[name]
    return resolve(name, suite.parent)
