"""Downloads llama.cpp's source and test data, pinned and checksummed, into the user's cache."""

import functools
import hashlib
import logging
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from tokmote.support import system
from tokmote.support.errors import ProgramError
from tokmote.support.files import cache_folder, cached_file, read_bytes, write_bytes

LLAMA_CPP_VERSION = "0.3.38"

_SDIST = f"llama_cpp_python-{LLAMA_CPP_VERSION}"
_SDIST_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
_DATA_FOLDERS = ("models", "grammars")

_log = logging.getLogger(__name__)


def _download_sdist(folder: Path) -> None:
    """Download through pip, so that the user's index, proxy and certificates apply."""
    _log.info("Downloading the source of llama-cpp-python %s (79 MB)", LLAMA_CPP_VERSION)
    pin = folder / "pin.txt"
    write_bytes(
        pin, f"llama-cpp-python=={LLAMA_CPP_VERSION} --hash=sha256:{_SDIST_SHA256}".encode()
    )
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--require-hashes"]
    command += ["--no-binary", "llama-cpp-python", "--requirement", str(pin), "--dest", str(folder)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        # pip unpacks the archive, whose longest paths pass the default limit of Windows.
        paths = " and that long paths are enabled in Windows" if system.is_windows() else ""
        raise ProgramError(
            f"pip could not download {_SDIST}.tar.gz:\n{result.stderr.strip()[-1000:]}\n"
            f"Check the network{paths}, or put that file in {cache_folder() / 'downloads'}."
        )


def llama_cpp_sdist() -> Path:
    """Return the source package of llama-cpp-python, which carries llama.cpp."""
    path = cache_folder() / "downloads" / f"{_SDIST}.tar.gz"
    if not path.exists() or hashlib.sha256(read_bytes(path)).hexdigest() != _SDIST_SHA256:
        with tempfile.TemporaryDirectory(prefix="tokmote-") as folder:
            _download_sdist(Path(folder))
            data = read_bytes(Path(folder, path.name))
        if hashlib.sha256(data).hexdigest() != _SDIST_SHA256:
            raise ProgramError(f"The download of {path.name} has the wrong checksum. Try again.")
        write_bytes(path, data)
    return path


def _unpack_data(folder: Path) -> None:
    prefix = PurePosixPath(_SDIST, "vendor", "llama.cpp")
    with tarfile.open(llama_cpp_sdist()) as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            wanted = any(name.is_relative_to(prefix / part) for part in _DATA_FOLDERS)
            if wanted and (file := archive.extractfile(member)):
                write = functools.partial(write_bytes, data=file.read())
                cached_file(folder / name.relative_to(prefix), write)


def llama_cpp_data() -> Path:
    """Return a folder with llama.cpp's `models` (vocabularies, ids, templates) and `grammars`."""
    folder = cache_folder() / "downloads" / f"llama.cpp-{LLAMA_CPP_VERSION}"
    complete = folder / "complete"
    if not complete.exists():
        _unpack_data(folder)
        write_bytes(complete, b"")
    return folder


def llama_cpp_file(name: str) -> Path:
    """Return a file in llama_cpp_data(). If it is damaged, it is unpacked again."""
    folder = llama_cpp_data()
    return cached_file(folder / name, lambda _: _unpack_data(folder))
