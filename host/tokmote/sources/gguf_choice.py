"""Chooses, among the files of a repository on the Hub, the GGUF that a name stands for."""

import logging
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from tokmote.support.errors import InputError

_DEFAULT_QUANTISATION = "Q4_K_M"  # as in llama.cpp

_SHARD = re.compile(r"-\d{5}(-of-\d{5})(?=\.gguf$)")
_WEIGHT_SUFFIXES = (".safetensors", ".bin")
_DRAFT_MODEL = re.compile("mtp-|dflash-|dspark-|eagle3-")
_IMPORTANCE_MATRIX = re.compile("imatrix")

_Gguf = list[str]  # one whole file, or the shards of one split, in order

_log = logging.getLogger(__name__)


def _grouped(files: Sequence[str]) -> list[_Gguf]:
    """Return the GGUFs among `files`, with shards together and without vision projectors."""
    ggufs: dict[str, _Gguf] = {}
    for file in sorted(files):
        if file.endswith(".gguf") and "mmproj" not in file.lower():
            ggufs.setdefault(_SHARD.sub(r"\1", file), []).append(file)
    return list(ggufs.values())


def _unsplit_path(gguf: _Gguf) -> PurePosixPath:
    return PurePosixPath(_SHARD.sub("", gguf[0]))


def _without(kind: re.Pattern[str], ggufs: list[_Gguf]) -> list[_Gguf]:
    """Leave out the files whose names match `kind`.

    If that is all of them, keep them, because the model's own name may match.
    """
    return [gguf for gguf in ggufs if not kind.search(_unsplit_path(gguf).name)] or ggufs


def _once_each(ggufs: list[_Gguf]) -> list[_Gguf]:
    """Return each model once: as one file if there is one, and else in the fewest shards."""
    whole = {_unsplit_path(gguf).name for gguf in ggufs if not _SHARD.search(gguf[0])}
    kept: dict[PurePosixPath, _Gguf] = {}
    for gguf in sorted(ggufs, key=len):
        if not (_SHARD.search(gguf[0]) and _unsplit_path(gguf).name in whole):
            kept.setdefault(_unsplit_path(gguf), gguf)
    return sorted(kept.values())


def _models(ggufs: list[_Gguf], quantisation: str | None = None) -> list[_Gguf]:
    """Return the GGUFs that are models, of one quantisation or of any."""
    models = _without(_DRAFT_MODEL, ggufs)
    if quantisation:
        ending = re.compile(rf"(^|[-./]){re.escape(quantisation)}\.gguf$", re.IGNORECASE)
        models = [gguf for gguf in models if ending.search(str(_unsplit_path(gguf)))]
    return _once_each(_without(_IMPORTANCE_MATRIX, models))


def choose_gguf(
    repository: str, files: Sequence[str], quantisation: str | None, file: str | None
) -> list[str]:
    """Return the files that make up the named GGUF, or none for a transformers repository."""
    ggufs = _grouped(files)
    if file:
        found = [gguf for gguf in ggufs if file in gguf]
    elif quantisation:
        found = _models(ggufs, quantisation)
    elif not ggufs or any(name.endswith(_WEIGHT_SUFFIXES) for name in files):
        return []
    else:
        found = _models(ggufs)
        if len(found) > 1 and len(default := _models(found, _DEFAULT_QUANTISATION)) == 1:
            found = default
            _log.warning(
                "%s has several GGUFs. Using %s; add :QUANT for another.", repository, found[0][0]
            )
    if len(found) == 1:
        return found[0]
    problem = "several GGUFs" if found else f"no GGUF for '{file or quantisation}'"
    choices = ", ".join(gguf[0] for gguf in found or _models(ggufs))
    remedy = (
        f"Add :QUANT or /FILE for one of: {choices}."
        if choices
        else "Name the repository alone, or one that holds GGUFs."
    )
    raise InputError(f"{repository} has {problem}. {remedy}")
