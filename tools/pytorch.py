"""Installs PyTorch, by far the largest download that a task can start."""

import importlib.metadata
import sys

from tools.environment import PYTHON
from tools.system import announce, run

VERSION = "2.13.0"

_SIZE_ON_LINUX = (
    "PyPI's build for Linux brings CUDA, and is a download of about 3 GB. The CPU build is enough:"
    " to use that, stop this and see 'PyTorch' in CONTRIBUTING.md."
)


def require_torch() -> None:
    """Say how large it is first, and let pip show its progress. Any build of VERSION will do."""
    installed = importlib.metadata.distributions(name="torch")
    if VERSION not in [package.version.partition("+")[0] for package in installed]:
        size = _SIZE_ON_LINUX if sys.platform == "linux" else "It is a few hundred MB at most."
        announce(f"Installing PyTorch {VERSION}. {size}")
        run(PYTHON, "-m", "pip", "--disable-pip-version-check", "install", f"torch=={VERSION}")
