"""The entry point: registers the commands, and turns an Error into a message and an exit status."""

import importlib
import logging
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tokmote.cli.console import ProgressHandler, guard_output, note, say
from tokmote.support.errors import Error

# Each command's line in the help. The command is the function of that name, in the module of that
# name in cli/commands.
COMMANDS = {
    "pack": "Pack a model's vocabulary into an image for flash.",
    "tokenize": "Print the token ids of a text.",
    "grammar": "Compile a grammar, and say what it needs.",
    "build": "Build a board's firmware, or export the library.",
    "size": "Show the flash, RAM and stack that each part takes.",
    "flash": "Write the firmware and its images to a board.",
    "boards": "List the boards, or ask one what it holds.",
    "replay": "Replay suites on a device, and compare every reply byte.",
    "record": "Record a model's logits, with a suite that replays them.",
    "chat": "Chat with a model.",
    "serve": "Put a model and a device behind OpenAI's chat API.",
    "bench": "Run the benchmarks.",
    "doctor": "Check the compilers, emulators and flashers.",
    "eval": "Measure how often an assistant makes the right call.",
}
_FUNCTION_NAMES = {"eval": "evaluate"}  # where a command's own name is one of Python's


def _new_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


class _DeferredCommand(TyperCommand):
    """Stands for a command in the list. The command's module is imported only if it is run."""

    def make_context(self, *args: Any, **kwargs: Any) -> Any:
        assert self.name
        function = _FUNCTION_NAMES.get(self.name, self.name)
        module = importlib.import_module(f"tokmote.cli.commands.{function}")
        alone = _new_app()
        alone.command(self.name)(getattr(module, function))
        return typer.main.get_command(alone).make_context(*args, **kwargs)


app = _new_app()
for name, summary in COMMANDS.items():
    app.command(name, cls=_DeferredCommand, help=summary)(lambda: None)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata  # slow to import

        say(f"tokmote {metadata.version('tokmote')}")
        raise typer.Exit


@app.callback()
def _tokmote(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """A language model's tokenizer, sampler and grammar on a microcontroller.

    Exit status: 0 passed, 1 a mismatch or too few right, 2 bad input, 3 a link or toolchain fault.
    """


def main() -> None:
    log = logging.getLogger("tokmote")
    log.setLevel(logging.INFO)
    log.addHandler(ProgressHandler())
    try:
        guard_output()
        # On Windows, typer would otherwise expand *, ~ and $NAME even in a quoted prompt.
        app(prog_name="tokmote", windows_expand_args=False)
    except Error as error:
        note((f"error: {error}", "red"))
        sys.exit(error.exit_code)
