"""Installs rp2040js, the RP2040's emulator. The scripts in this folder make a Pico of it."""

import json
import logging
import shutil
import tempfile
from pathlib import Path

from tokmote.support.errors import ProgramError
from tokmote.support.files import cache_folder, read_bytes, write_bytes
from tokmote.support.programs import run_program

_HERE = Path(__file__).parent
_PINS = ("package.json", "package-lock.json")

SERVER = _HERE / "serve.mjs"
VERSION: str = json.loads(read_bytes(_HERE / _PINS[0]))["dependencies"]["rp2040js"]

# V8 compiles the emulator's decoder again for each kind of instruction that it meets. Waiting for
# that is quicker than interpreting in the meantime.
NODE_FLAGS = ("--no-concurrent-recompilation",)

_log = logging.getLogger(__name__)


def _folder() -> Path:
    return cache_folder() / "downloads" / f"rp2040js-{VERSION}"


def is_installed() -> bool:
    return (_folder() / "package.json").is_file()


def _download(scratch: Path) -> Path:
    """Download through npm, so that the user's settings apply. It checks the locked hash."""
    _log.info("Downloading rp2040js %s (115 kB)", VERSION)
    for name in _PINS:
        write_bytes(scratch / name, read_bytes(_HERE / name))
    try:
        run_program("npm", ["ci", "--ignore-scripts", "--no-audit", f"--prefix={scratch}"])
    except ProgramError as error:
        raise ProgramError(
            f"The Pico's emulator, rp2040js {VERSION}, is not in {_folder()}, and npm is needed "
            f"to download it. {error}"
        ) from error
    return scratch / "node_modules" / "rp2040js"


def library() -> Path:
    """Return the folder of rp2040js in the user's cache, downloading it if it is not there."""
    folder = _folder()
    if not is_installed():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".tokmote-", dir=folder.parent) as scratch:
                downloaded = _download(Path(scratch))
                if not is_installed():  # by another process, in the meantime
                    shutil.rmtree(folder, ignore_errors=True)
                    downloaded.rename(folder)
        except OSError as error:
            if not is_installed():
                raise ProgramError(
                    f"Cannot write {folder}: {error.strerror}. Set TOKMOTE_CACHE to another folder."
                ) from error
    return folder
