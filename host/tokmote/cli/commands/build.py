"""`tokmote build`: builds a board's firmware, or exports the library."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from tokmote.assistant.image import Compiled
from tokmote.boards.board import DEFAULT_BOARD, Board, load_board
from tokmote.boards.images import uf2_for
from tokmote.cli.common import VOCAB_HELP, JsonOption
from tokmote.cli.console import say, say_json
from tokmote.cli.firmware_options import (
    AssistantOption,
    CompilerOption,
    FolderOption,
    GrammarsOption,
    LevelOption,
    load_grammars,
    load_vocab_or_assistant,
)
from tokmote.codegen.arduino import ARCHIVE
from tokmote.codegen.export import export_library
from tokmote.support.errors import InputError
from tokmote.support.files import write_bytes
from tokmote.toolchain.artifacts import write_firmware_files
from tokmote.toolchain.build import Link
from tokmote.toolchain.compilers import Compiler, Level, Toolchain
from tokmote.toolchain.elf import measure
from tokmote.toolchain.footprint import build_with_stack_check
from tokmote.vocab.vocab import Vocab


def _describe(assistant: Compiled) -> None:
    say(
        f"The assistant takes {len(assistant.image):,} bytes of flash and a work area of "
        f"{assistant.work_size:,}. Its prompt has {assistant.fixed_tokens:,} fixed tokens."
    )
    for path, fact in assistant.typed.notes:
        say(f"  {path}: {fact}")
    say("Write the handlers that tokmote/tools.h declares.")


def _export(
    folder: Path,
    kernel: str,
    images: tuple[Vocab, Compiled | None],
    grammars: list[Path] | None,
    as_json: bool,
) -> None:
    vocab, assistant = images
    names = export_library(folder, vocab, load_grammars(grammars, vocab), kernel, assistant)
    if as_json:
        notes = {"notes": [note._asdict() for note in assistant.typed.notes]} if assistant else {}
        say_json({"export": str(folder), "images": names, **notes})
        return
    say(f"{folder}: the library, with {', '.join(names)} in tokmote/images.h")
    if assistant:
        _describe(assistant)
    say("Add it with CMake's add_subdirectory(), or include its tokmote.mk.")
    say(f"It is also an ESP-IDF component and a Zephyr module. For Arduino, install its {ARCHIVE}.")


def _build(board: Board, link: Link, toolchain: Toolchain, folder: Path, as_json: bool) -> None:
    built = build_with_stack_check(board, link, toolchain)
    files = write_firmware_files(folder, built.stem, built)
    if board.is_rp2040:
        files.append(files[0].with_suffix(".uf2"))
        write_bytes(files[-1], uf2_for(board, built, b""))
    sizes = measure(built)
    if as_json:
        paths = {path.suffix[1:]: str(path) for path in files}
        say_json({**paths, **dataclasses.asdict(sizes), "images_address": board.images_address})
        return
    say(f"{files[0]}: text {sizes.text:,}, data {sizes.data:,}, bss {sizes.bss:,} (with the stack)")
    uf2 = "a .uf2, " if board.is_rp2040 else ""
    say(f"Beside it are {uf2}a .hex, and a .bin for {board.code.address:#x}.")
    say(f"Load a vocabulary image at {board.images_address:#x}, or let `tokmote flash` do both.")


def build(
    board: Annotated[
        str,
        typer.Option(
            "--board",
            metavar="BOARD",
            help=f"A name or a folder. [default: {DEFAULT_BOARD}]",
        ),
    ] = "",
    link: Annotated[
        Link, typer.Option(help="uart runs on silicon and under QEMU; fast, only under QEMU.")
    ] = Link.UART,
    compiler: CompilerOption = Compiler.GCC,
    level: LevelOption = Level.SIZE,
    output: FolderOption = Path("build"),
    export: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Instead, write the library for your own firmware."),
    ] = None,
    vocab: Annotated[
        str | None, typer.Option("--vocab", metavar="VOCAB", help=f"For --export. {VOCAB_HELP}")
    ] = None,
    grammars: GrammarsOption = None,
    assistant: AssistantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a board's firmware, or export the library with your own images."""
    described = load_board(board or DEFAULT_BOARD)
    if export is None and (vocab is not None or grammars or assistant):
        raise InputError(
            "The firmware does not link in --vocab, --grammar or --assistant. Add --export DIR for "
            "a library that does, or give them to `tokmote flash`."
        )
    if export is None:
        _build(described, link, Toolchain(compiler, level), output, as_json)
    else:
        _export(
            export,
            described.kernel,
            load_vocab_or_assistant(vocab, assistant, "--export"),
            grammars,
            as_json,
        )
