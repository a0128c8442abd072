"""The commands' standard streams: results go to stdout, and all else to stderr.

Text is never read as markup, its control characters are escaped, and no line is wrapped.
"""

import contextlib
import errno
import io
import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

from rich.console import Console
from rich.text import Text

from tokmote.support import system
from tokmote.support.display import printable, table_lines
from tokmote.support.errors import InputError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_BROKEN_PIPE_STATUS = 141  # what a shell reports for a program that SIGPIPE ended

_stdout = Console(soft_wrap=True)
stderr = Console(soft_wrap=True, stderr=True)  # for a progress bar; note() prints text


def _text(parts: Iterable[str | tuple[str, str]]) -> Text:
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(text), style) for text, style in styled))


def say(*parts: str | tuple[str, str], end: str = "\n") -> None:
    """Print a result. Each part is a text, or a text and its style."""
    _stdout.print(_text(parts), end=end)


def note(*parts: str | tuple[str, str], end: str = "\n") -> None:
    """Print progress, a warning or an error. The parts are as for say()."""
    stderr.print(_text(parts), end=end)


def say_json(result: dict[str, Any], indent: int | None = 2) -> None:
    print(json.dumps(result, indent=indent), flush=True)


def say_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], right_aligned: Sequence[str] = ()
) -> None:
    titles, *lines = table_lines(header, rows, right_aligned)
    say((titles, "bold"))
    for line in lines:
        say(line)


class ProgressHandler(logging.Handler):
    """Prints the package's log messages as notes."""

    def emit(self, record: logging.LogRecord) -> None:
        note((record.getMessage(), "yellow" if record.levelno > logging.INFO else "dim"))


@contextlib.contextmanager
def standard_input() -> Iterator[BinaryIO]:
    """Yield stdin as bytes, and turn a failure to read it into an InputError."""
    remedy = "Pipe some text in, or give it as an argument."
    if sys.stdin is None:
        raise InputError(f"Standard input is closed. {remedy}")
    try:
        yield sys.stdin.buffer
    except OSError as error:
        raise InputError(f"Cannot read standard input: {error.strerror}. {remedy}") from error


class _Diagnostics(io.FileIO):
    """A stream that discards its output once a write has failed, so the run and its exit go on."""

    _has_failed = False

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            if not self._has_failed:
                return super().write(data)
        except OSError as error:
            self._has_failed = True
            self._report(error)
        return memoryview(data).nbytes

    def _report(self, error: OSError) -> None:
        """Do nothing: there is no other stream to complain on."""


class _Results(_Diagnostics):
    """A stream whose first failed write ends the command."""

    def _report(self, error: OSError) -> None:
        is_closed_on_windows = system.is_windows() and error.errno == errno.EINVAL
        if isinstance(error, BrokenPipeError) or is_closed_on_windows:  # `head` has seen enough
            sys.exit(_BROKEN_PIPE_STATUS)
        raise InputError(
            f"Cannot write to standard output: {error.strerror}. Free some space or redirect it."
        ) from error


def _reopened(stream: io.TextIOWrapper, kind: type[io.FileIO]) -> io.TextIOWrapper:
    """Return `stream` over a `kind` of file. What its encoding lacks is written as an escape."""
    encoding = stream.encoding
    if system.is_windows():
        if stream.isatty():  # only Python's own stream gets past the console's code page
            stream.reconfigure(errors="backslashreplace")
            return stream
        if not os.environ.get("PYTHONIOENCODING"):
            encoding = "utf-8"  # the default is a code page, which lacks most of a vocabulary
    buffer = io.BufferedWriter(kind(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True)


def guard_output() -> None:
    """Replace stdout and stderr, so that a failed write by any library ends in no traceback."""
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr = _reopened(sys.stderr, _Diagnostics)
    if sys.stdout is None:
        raise InputError(f"Standard output is closed. To discard it, redirect it to {os.devnull}.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout = _reopened(sys.stdout, _Results)
