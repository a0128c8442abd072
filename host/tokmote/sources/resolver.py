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


def is_sample(name: StrPath, folder: Path = Path()) -> bool:
    """Return whether `name` is a sample's, and no file or model in `folder` takes precedence.

    A folder with no tokenizer in it, such as an export that is named after the sample, does not.
    """
    if not isinstance(name, str) or name not in SAMPLES:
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
        if is_sample(name, folder):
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
