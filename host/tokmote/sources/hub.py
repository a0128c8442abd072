"""Models on the Hugging Face Hub. Their files stay in the cache of its client library."""

import contextlib
import hashlib
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Self

from tokmote.sources.gguf_choice import choose_gguf
from tokmote.sources.model_source import Checkpoint
from tokmote.support.errors import Error, InputError, ProgramError
from tokmote.support.files import cache_folder, read_bytes, reading, write_bytes
from tokmote.vocab import gguf_file
from tokmote.vocab.configs import CONFIG_FILES
from tokmote.vocab.model_folder import TEMPLATE_FILES, TOOL_TEMPLATE_FILE, choose_tokenizer_file

_NAME = re.compile(
    r"(?P<repository>\w[\w.-]{0,95}/\w[\w.-]{0,95})"
    r"(?::(?P<quantisation>[\w.-]+)|/(?P<file>[^\0]+\.gguf))?",
    re.ASCII,
)
_FILE_SUFFIXES = (".gguf", ".json", ".jinja", ".model", ".bin", ".tkv")
_REFUSALS = (401, 403, 404)  # the Hub does not say whether a private repository exists
_BLOCK_SIZE = 4 << 20

_log = logging.getLogger(__name__)


def _client() -> Any:
    import huggingface_hub  # slow to import, and seldom needed

    return huggingface_hub


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]


def download_pinned(repository: str, file: str, revision: str, sha256: str) -> Path:
    """Return a file of one commit, checked against `sha256`.

    Once cached, it needs no network. If the cached copy is damaged, it is downloaded again.
    """

    def is_intact(path: Path) -> bool:
        return hashlib.sha256(read_bytes(path)).hexdigest() == sha256

    client = _client()
    cached = client.try_to_load_from_cache(repository, file, revision=revision)
    is_cached = isinstance(cached, str)
    if is_cached and is_intact(Path(cached)):
        return Path(cached)
    reason = ", whose cached copy is damaged" if is_cached else ""
    _log.info("Downloading %s of %s%s", file, repository, reason)
    try:
        path = client.hf_hub_download(repository, file, revision=revision, force_download=is_cached)
    except Exception as error:  # the library's errors share no base
        raise ProgramError(
            f"Cannot download {file} of {repository}{reason} ({_first_line(error)}). Check the "
            "network, or set HF_HUB_CACHE to a copy of the Hub's cache from a machine that has "
            "the file."
        ) from error
    if not is_intact(Path(path)):
        raise ProgramError(
            f"The download of {file} of {repository} has the wrong checksum. Try again."
        )
    return Path(path)


@dataclass(frozen=True)
class HubModel:
    """A model named `owner/repo`, `owner/repo:QUANT` or `owner/repo/file.gguf`."""

    name: str
    repository: str
    quantisation: str | None
    file: str | None

    @classmethod
    def parse(cls, name: str) -> Self | None:
        """Return None if `name` has none of those forms, or looks like `folder/tokenizer.json`."""
        match = _NAME.fullmatch(name)
        if match is None or PurePosixPath(match["repository"]).suffix in _FILE_SUFFIXES:
            return None
        return cls(name, match["repository"], match["quantisation"], match["file"])

    def tokenizer_path(self) -> Path:
        if self.is_gguf():
            return self._gguf_metadata()
        tokenizer = choose_tokenizer_file(self._files, self.name)
        self._download_present(CONFIG_FILES)
        return self._download(tokenizer).parent

    def template_path(self) -> Path:
        if self.is_gguf():
            return self._gguf_metadata()
        if paths := self._download_present(TEMPLATE_FILES):
            self._download_present((TOOL_TEMPLATE_FILE,))
            return paths[0].parent
        raise InputError(f"{self.name} holds no chat template. Use an instruction-tuned model.")

    def is_gguf(self) -> bool:
        return bool(self._gguf_shards)

    def weights(self) -> Path | Checkpoint:
        shards = [self._download(shard) for shard in self._gguf_shards]
        return shards[0] if shards else Checkpoint(self.repository)

    @contextlib.contextmanager
    def _hub_errors(self) -> Iterator[None]:
        """Turn a refusal by the Hub into an InputError, and any other failure into ProgramError."""
        try:
            yield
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
            raise ProgramError(
                f"{subject} cannot be reached ({_first_line(error)}). "
                "Check the path, or the network."
            ) from error

    @cached_property
    def _files(self) -> list[str]:
        """What the repository holds or, with no network, what was downloaded from it before."""
        try:
            with self._hub_errors():
                return sorted(_client().list_repo_files(self.repository))
        except ProgramError as unreachable:
            try:
                # Ignoring every file accepts a snapshot that was downloaded only in part.
                snapshot = _client().snapshot_download(
                    self.repository, local_files_only=True, ignore_patterns="*"
                )
            except FileNotFoundError:
                raise unreachable from unreachable.__cause__
        _log.warning("The Hub cannot be reached. Using the cached files of %s", self.repository)
        files = filter(Path.is_file, Path(snapshot).rglob("*"))
        return sorted(file.relative_to(snapshot).as_posix() for file in files)

    @cached_property
    def _gguf_shards(self) -> list[str]:
        """The files that make up the named GGUF, or none for a transformers repository."""
        return choose_gguf(self.repository, self._files, self.quantisation, self.file)

    def _download(self, file: str) -> Path:
        """Return the file in the client's cache, where a repository's files share a folder."""
        _log.info("Fetching %s of %s", file, self.repository)
        with self._hub_errors():
            return Path(_client().hf_hub_download(self.repository, file))

    def _download_present(self, files: tuple[str, ...]) -> list[Path]:
        """Download those of `files` that the repository has."""
        return [self._download(file) for file in files if file in self._files]

    @contextlib.contextmanager
    def _open(self, file: str) -> Iterator[BinaryIO]:
        """Yield the file as a stream. Unless it is cached, only what is read is downloaded."""
        if isinstance(_client().try_to_load_from_cache(self.repository, file), str):
            with reading(self._download(file)) as path, path.open("rb") as stream:
                yield stream
            return
        _log.info("Fetching the start of %s of %s", file, self.repository)
        remote = f"{self.repository}/{file}"
        with (
            self._hub_errors(),
            _client().HfFileSystem().open(remote, "rb", block_size=_BLOCK_SIZE) as stream,
        ):
            yield stream

    def _gguf_metadata(self) -> Path:
        """Return a GGUF with the named one's metadata and no tensors, kept in tokmote's cache."""
        shard = self._gguf_shards[0]
        origin = f"{self.repository}/{shard}"
        with self._open(shard) as stream:
            data = gguf_file.without_tensors(stream, origin)
        folder = cache_folder() / "vocabularies" / hashlib.sha256(origin.encode()).hexdigest()[:20]
        write_bytes(path := folder / PurePosixPath(shard).name, data)
        return path
