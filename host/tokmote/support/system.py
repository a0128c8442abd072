"""The operating system that the host runs on, and how commands are written there."""

import enum
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence


class System(enum.StrEnum):
    LINUX = "Linux"  # and any other POSIX system
    MACOS = "macOS"
    WINDOWS = "Windows"


def current() -> System:
    return {"darwin": System.MACOS, "win32": System.WINDOWS}.get(sys.platform, System.LINUX)


def is_windows() -> bool:
    return current() == System.WINDOWS


def split_command(line: str) -> list[str]:
    """Return the words of a command line. On Windows a backslash is part of a path, not an escape.

    Raises ValueError if a quote is left open.
    """
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if is_windows():
        lexer.escape, lexer.quotes = "", '"'
    return list(lexer)


def join_command(words: Sequence[str]) -> str:
    """Return a command line that a person can paste into this system's shell."""
    return subprocess.list2cmdline(words) if is_windows() else shlex.join(words)


def command_in(folder: os.PathLike[str], words: Sequence[str]) -> str:
    """Return what to paste to run a command in `folder`, and stay in the present one."""
    if is_windows():  # separate lines are all that both cmd and PowerShell take
        return f'pushd "{folder}"\n{join_command(words)}\npopd'
    return f"({join_command(['cd', os.fspath(folder)])} && {join_command(words)})"
