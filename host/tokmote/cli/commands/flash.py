"""`tokmote flash`: writes the firmware and the images to a board, and verifies them."""

from pathlib import Path
from typing import Annotated

import typer

from tokmote.boards import flashing, rp2040
from tokmote.boards.board import Board, load_board
from tokmote.boards.flashing import Flasher
from tokmote.boards.images import join_images, require_room, uf2_for
from tokmote.boards.probes import require_no_lookalike
from tokmote.cli.common import VOCAB_HELP, KeepDtrRtsOption
from tokmote.cli.console import note, say
from tokmote.cli.firmware_options import (
    AssistantOption,
    BoardOption,
    CompilerOption,
    FolderOption,
    GrammarsOption,
    LevelOption,
    load_grammars,
    load_vocab_or_assistant,
)
from tokmote.device.target import Place, Target
from tokmote.device.verify import verify_flashed
from tokmote.support import system
from tokmote.support.errors import InputError
from tokmote.support.files import write_bytes
from tokmote.toolchain.artifacts import write_firmware_files, write_raw_files
from tokmote.toolchain.build import Link
from tokmote.toolchain.cache import build_id_of
from tokmote.toolchain.compilers import Compiler, Level, Toolchain
from tokmote.toolchain.footprint import build_with_stack_check
from tokmote.vocab.compact import for_older_firmware

_AFTER_DFU = "Release BOOT0 and reset the board."


def _serial_target(port: str, board: Board, *, keep_dtr_rts: bool) -> Target:
    target = Target.parse(port, board.baud, keep_dtr_rts=keep_dtr_rts)
    if target.place != Place.SERIAL:
        raise InputError(f"{target} has no flash to verify. Give --on the board's serial port.")
    return target


def _check_destinations(
    board: Board, flasher: Flasher | None, drive: Path | None, output: Path
) -> None:
    if rp2040.is_uf2_drive(output):
        raise InputError(f"{output} is a board's boot drive. Give it to --drive, not to --output.")
    if drive is None:
        return
    if not board.is_rp2040:
        raise InputError(f"{board.name} does not take a UF2 file. Leave --drive out.")
    if flasher is not None:
        raise InputError("There is both --drive and --tool. Give one of them.")
    rp2040.require_boot_drive(drive)


def _write_uf2(
    board: Board, elf: Path | None, images: bytes, folder: Path, drive: Path | None, dry_run: bool
) -> None:
    file = folder / f"{flashing.FIRMWARE_STEM if elf else flashing.IMAGES_STEM}.uf2"
    write_bytes(file, uf2_for(board, elf, images))
    if drive is None:
        say(f"Wrote {file}. {rp2040.TO_SHOW_THE_DRIVE} Copy the file there, or let --drive do so.")
    elif dry_run:
        copy = "copy" if system.is_windows() else "cp"
        say(system.join_command([copy, str(file.absolute()), str(drive.absolute())]))
    else:
        note((f"Copying {file} to {drive}", "dim"))
        rp2040.copy_to_drive(file, drive)


def _write_with(
    flasher: Flasher | None,
    board: Board,
    elf: Path | None,
    images: bytes,
    folder: Path,
    dry_run: bool,
) -> None:
    """Write the files that flashers take, and run the flasher or else say how to load them."""
    if elf:
        write_firmware_files(folder, flashing.FIRMWARE_STEM, elf)
    write_raw_files(folder, flashing.IMAGES_STEM, images, board.images_address)
    if flasher is None:
        say(f"The files are in {folder}. {board.flash.by_hand}")
        if not elf:
            say("Only the images are new, so leave the firmware as it is.")
        return
    for command in flashing.flash_commands(board, flasher, with_firmware=elf is not None):
        line = system.command_in(folder.absolute(), command)
        if dry_run:
            say(line)
        else:
            note((line, "dim"))
            flashing.run_flash_command(command, folder)
    if flasher == Flasher.DFU_UTIL:
        note(_AFTER_DFU)


def flash(
    board: BoardOption,
    vocab: Annotated[str | None, typer.Option("--vocab", metavar="VOCAB", help=VOCAB_HELP)] = None,
    grammars: GrammarsOption = None,
    assistant: AssistantOption = None,
    on: Annotated[
        str | None,
        typer.Option("--on", metavar="PORT", help="Afterwards, verify through this serial port."),
    ] = None,
    keep_dtr_rts: KeepDtrRtsOption = False,
    tool: Annotated[
        Flasher | None, typer.Option(help="[default: the first of the board's that is installed]")
    ] = None,
    drive: Annotated[
        Path | None,
        typer.Option("--drive", metavar="DRIVE", help="Copy the UF2 file to this Pico's drive."),
    ] = None,
    images_only: Annotated[
        bool, typer.Option("--images-only", help="Leave the firmware as it is, and build nothing.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write the files and show the commands.")
    ] = False,
    compiler: CompilerOption = Compiler.GCC,
    level: LevelOption = Level.SIZE,
    output: FolderOption = Path("build"),
) -> None:
    """Write the firmware, a vocabulary, and any grammars or assistant to a board."""
    described = load_board(board)
    chosen = flashing.choose_flasher(described, tool)
    _check_destinations(described, tool, drive, output)
    target = _serial_target(on, described, keep_dtr_rts=keep_dtr_rts) if on is not None else None
    packed, compiled = load_vocab_or_assistant(vocab, assistant, "A board")
    if images_only:  # the firmware that stays may be of an earlier release
        packed = for_older_firmware(packed)
    assistant_images = [compiled.image] if compiled else []
    grammar_images = list(load_grammars(grammars, packed).values())
    images = join_images(bytes(packed), grammar_images + assistant_images)
    require_room(described, images)
    if chosen is not None and not dry_run:
        require_no_lookalike(described, chosen)

    folder = output / described.name
    elf = build_id = None
    if not images_only:
        elf = build_with_stack_check(described, Link.UART, Toolchain(compiler, level))
        build_id = build_id_of(elf)
    if described.is_rp2040 and (drive or chosen is None):
        _write_uf2(described, elf, images, folder, drive, dry_run)
    else:
        _write_with(chosen, described, elf, images, folder, dry_run)
    if dry_run:
        return
    if target is None:
        say(f"Not verified. `tokmote boards --on PORT` should show {packed.checksum:08x}.")
        return
    note((f"Waiting for {target} to answer", "dim"))
    with_size = (compiled.image, compiled.work_size) if compiled else None
    verify_flashed(target, described, packed, grammar_images, build_id, with_size)
    say(
        ("Verified", "green"),
        f": {target} is {described.name}, with the vocabulary {packed.checksum:08x}",
        " and every grammar." if grammar_images else ".",
    )
