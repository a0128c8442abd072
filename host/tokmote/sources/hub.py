"""Models on the Hugging Face Hub, named `owner/repo`, `owner/repo:QUANT` or `owner/repo/x.gguf`."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from tokmote.support.errors import Error, InputError, ProgramError
from tokmote.support.files import StrPath, as_path, reading

_NAME = re.compile(
    r"(?P<repository>(?P<owner>\w[\w.-]{0,95})/\w[\w.-]{0,95})"
    r"(?::(?P<quantisation>[\w.-]+)|/(?P<file>[^\0]+\.gguf))?",
    re.ASCII,
)
_FILE_SUFFIXES = (".gguf", ".json", ".model", ".bin", ".tkv")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_WEIGHT_SUFFIXES = (".safetensors", ".bin")
_REFUSALS = (401, 403, 404)  # the Hub does not say whether a private repository exists
_BLOCK_SIZE = 4 << 20

_log = logging.getLogger(__name__)


def _client() -> Any:
    import huggingface_hub  # slow to import, and seldom needed

    return huggingface_hub


def _whole_name(file: str) -> str:
    """The name that the shards of one GGUF share."""
    return _SHARD.sub("", file)


@dataclass(frozen=True)
class HubModel:
    name: str
    repository: str
    quantisation: str | None
    file: str | None

    @contextlib.contextmanager
    def _asking(self) -> Iterator[Any]:
        try:
            yield _client()
        except Error:
            raise
        except Exception as error:  # the library's errors share no base
            subject = f"There is no file or folder named '{self.name}', and the Hugging Face Hub"
            responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
            if any(getattr(response, "status_code", 0) in _REFUSALS for response in responses):
                raise InputError(
                    f"{subject} has no such model that you may read. Check the name; for a gated "
                    "model, accept its terms and set HF_TOKEN."
                ) from error
            reason = str(error).partition("\n")[0]
            raise ProgramError(
                f"{subject} cannot be reached ({reason:.200}). Check the path, or the network."
            ) from error

    def _cached_files(self) -> list[str]:
        client = _client()
        with contextlib.suppress(client.CacheNotFound):
            for cached in client.scan_cache_dir().repos:
                if cached.repo_id == self.repository and (main := cached.refs.get("main")):
                    paths = (file.file_path.relative_to(main.snapshot_path) for file in main.files)
                    return sorted(path.as_posix() for path in paths)
        return []

    def files(self) -> list[str]:
        """What the repository holds or, with no network, what was downloaded from it before."""
        try:
            with self._asking() as client:
                return sorted(client.list_repo_files(self.repository))
        except ProgramError:
            if not (cached := self._cached_files()):
                raise
            _log.warning("The Hub cannot be reached. Using the cached files of %s", self.repository)
            return cached

    def gguf_shards(self, files: list[str]) -> list[str]:
        """Those of `files` that make up the GGUF named; none for a transformers repository."""
        ggufs = [f for f in files if f.endswith(".gguf") and "mmproj" not in f.lower()]
        if self.file:
            named = ggufs if self.file in files else []
            shards = [f for f in named if _whole_name(f) == _whole_name(self.file)]
        elif self.quantisation:
            ending = re.compile(rf"(^|[-./]){re.escape(self.quantisation)}\.gguf$", re.IGNORECASE)
            shards = [f for f in ggufs if ending.search(_whole_name(f))]
        elif not ggufs or any(f.endswith(_WEIGHT_SUFFIXES) for f in files):
            return []
        else:
            shards = ggufs
        if len(set(map(_whole_name, shards))) == 1:
            return shards
        problem = "several GGUFs" if shards else f"no GGUF for '{self.file or self.quantisation}'"
        choices = {_whole_name(f): f for f in reversed(shards or ggufs)}
        remedy = (
            f"Add :QUANT or /FILE for one of: {', '.join(sorted(choices.values()))}."
            if choices
            else "Name the repository alone, or one that holds GGUFs."
        )
        raise InputError(f"{self.repository} has {problem}. {remedy}")

    def download(self, file: str) -> Path:
        """The file, in the Hub client's cache. One repository's files share a folder there."""
        _log.info("Fetching %s of %s", file, self.repository)
        with self._asking() as client:
            return Path(client.hf_hub_download(self.repository, file))

    @contextlib.contextmanager
    def open(self, file: str) -> Iterator[BinaryIO]:
        """The file as a stream, which downloads only as far as it is read."""
        if file in self._cached_files():
            with reading(self.download(file)) as path, path.open("rb") as stream:
                yield stream
            return
        _log.info("Fetching the start of %s of %s", file, self.repository)
        remote = f"{self.repository}/{file}"
        with (
            self._asking() as client,
            client.HfFileSystem().open(remote, "rb", block_size=_BLOCK_SIZE) as stream,
        ):
            yield stream


def hub_model(name: StrPath) -> HubModel | None:
    """None if `name` is a local path, or more likely a mistyped one than a model on the Hub."""
    as_path(name)
    match = _NAME.fullmatch(name) if isinstance(name, str) else None
    if (
        match is None
        or os.path.lexists(match["owner"])
        or PurePosixPath(match["repository"]).suffix in _FILE_SUFFIXES
    ):
        return None
    return HubModel(match[0], match["repository"], match["quantisation"], match["file"])


def local_gguf(name: str) -> Path | None:
    """The whole GGUF that `name` stands for, downloaded if need be, or its first shard.

    None for a folder, and for a transformers repository.
    """
    if model := hub_model(name):
        shards = [model.download(shard) for shard in model.gguf_shards(model.files())]
        return shards[0] if shards else None
    with reading(name) as path:
        path.stat()
        if path.is_dir():
            return None
        if path.is_file():
            with path.open("rb") as file:
                if file.read(4) == b"GGUF":
                    return path
    raise InputError(f"{name} is not a GGUF. Name one, a model's folder, or a model on the Hub.")
