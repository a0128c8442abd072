"""Reading and writing files, with errors that a user can act on."""

import contextlib
import hashlib
import json
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import platformdirs

from tokmote.support import system
from tokmote.support.errors import InputError

StrPath = str | os.PathLike[str]

_MAX_FILE_SIZE = 256 << 20
_MAX_TEXT_SIZE = 8 << 20
_DIGEST_DIGITS = 20


def as_path(path: StrPath) -> Path:
    """Return `path` as a Path, or raise an InputError if no file can have that name."""
    with contextlib.suppress(TypeError, UnicodeError):
        if b"\0" not in os.fsencode(path):
            return Path(path)
    raise InputError(f"Expected a path, not {path!r:.60}. Pass a str or a Path.")


@contextlib.contextmanager
def reading(path: StrPath) -> Iterator[Path]:
    """Turn a failure to read `path` into an InputError."""
    try:
        yield as_path(path)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error


def read_bytes(path: StrPath, limit: int = _MAX_FILE_SIZE) -> bytes:
    """Return the file's contents. Raise InputError if it is unreadable, or over `limit` bytes."""
    with reading(path) as named, named.open("rb") as file:
        data = b"" if os.fstat(file.fileno()).st_size > limit else file.read(limit)
        if file.read(1):
            raise InputError(f"{path} is over the limit of {limit >> 20} MiB. Check the path.")
    return data


def decode_text(data: bytes, origin: StrPath) -> str:
    """Decode text as editors save it: UTF-8 or UTF-16, with or without a BOM, any line ending."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{origin}, line {line}: not valid text. Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: StrPath) -> str:
    return decode_text(read_bytes(path, _MAX_TEXT_SIZE), path)


def _move_over(draft: Path, target: Path) -> None:
    """Rename `draft` to `target`.

    Windows cannot replace a file that is open or loaded, as one in a shared cache often is. That is
    no error if the file already has the same contents.
    """
    try:
        draft.replace(target)
    except PermissionError as error:
        if not (system.is_windows() and target.exists()):
            raise
        if checksum(draft) != checksum(target):
            raise InputError(
                f"Cannot write {target}: it is read-only, or another program has it open. Close "
                "that program, or choose another path."
            ) from error


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path. It replaces `path` if the block succeeds, and else is deleted."""
    target = Path(os.path.realpath(as_path(path)))
    if os.path.exists(target) and not os.path.isfile(target):  # noqa: PTH110, PTH113
        raise InputError(f"Cannot write {path}: it is not a regular file. Name a file instead.")
    draft = target.parent / f".tokmote-{secrets.token_hex(8)}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        _move_over(draft, target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another path."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_bytes(path: StrPath, data: bytes) -> None:
    """Write all of `data`, or leave `path` as it was."""
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def require_distinct(source: StrPath, output: StrPath) -> None:
    """Raise an InputError if writing `output` would overwrite `source`."""
    with contextlib.suppress(OSError):
        if Path(source).samefile(output):
            raise InputError(f"The output would overwrite {source}. Name another file for it.")


def packaged(name: str) -> Path:
    """Return a folder of the repository's root. A wheel carries those inside the package."""
    package = Path(__file__).resolve().parents[1]
    return (package / "data" if (package / "data").is_dir() else package.parents[1]) / name


def cache_folder() -> Path:
    """Return the folder for downloads and builds. Anything in it can be deleted."""
    return Path(os.environ.get("TOKMOTE_CACHE") or platformdirs.user_cache_dir("tokmote")).resolve()


def checksum(path: StrPath) -> str:
    """Return a short SHA-256 of the file, or "" if it cannot be read."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_DIGITS]
    except OSError:
        return ""


def cached_file(path: Path, write: Callable[[Path], object]) -> Path:
    """Return `path`, a file in the cache. If it is missing or damaged, `write` makes it first.

    An empty file beside it, whose name has the checksum, marks those contents as complete.
    """

    def stamp() -> Path:
        return path.with_name(f"{path.name}.{checksum(path)}.ok")

    if not stamp().exists():
        write(path)
        write_bytes(stamp(), b"")
    return path


def fingerprint(files: Iterable[Path], *settings: str) -> str:
    """Return a cache key that changes with the contents of `files` or with any of `settings`."""
    digest = hashlib.sha256(json.dumps(settings).encode())
    for path in sorted(files):
        digest.update(hashlib.sha256(read_bytes(path)).digest())
    return digest.hexdigest()[:_DIGEST_DIGITS]
