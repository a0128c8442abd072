"""The programs with which Espressif and PlatformIO pack a library.

They pin packages that tokmote's extras need too, so they get an environment of their own.
"""

import sys
from pathlib import Path

from tokmote.support.files import cache_folder, fingerprint
from tools.system import announce, run_quietly

_REQUIREMENTS = ("idf-component-manager==3.1.2", "platformio==6.2.0")


def require_packers() -> Path:
    """Install `compote` and `pio` into the cache if they are missing, and return their folder."""
    environment = cache_folder() / "packers" / fingerprint([], sys.version, *_REQUIREMENTS)
    stamp = environment / "installed"
    if not stamp.exists():
        announce(f"Installing {' and '.join(_REQUIREMENTS)} into {environment}")
        run_quietly(sys.executable, "-m", "venv", "--clear", environment)
        run_quietly(environment / "bin" / "python", "-m", "pip", "install", *_REQUIREMENTS)
        stamp.touch()
    return environment / "bin"
