"""Loads a board from its folder: one of the packaged ones, or a user's own."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokmote.boards import rp2040
from tokmote.boards.architectures import ARCHITECTURES
from tokmote.boards.description import FlasherOptions, Region, read_description, read_region
from tokmote.formats.limits import Limits
from tokmote.support.errors import InputError, suggest
from tokmote.support.files import packaged

FIRMWARE = packaged("firmware")

DEFAULT_BOARD = "mps2-an386"

_LONGEST_NAME = 64  # in bytes; the server's greeting has room for no more


@dataclass(frozen=True)
class Board:
    """A board's checked description. docs/porting.md explains the fields from board.toml."""

    name: str
    folder: Path
    core: str
    architecture: str
    chip: str | None
    has_fpu: bool
    kernel: str
    compiler: str
    flags: list[str]
    clock_hz: int
    baud: int
    uart_irq: int
    stack_size: int
    assistants: bool
    machine: str | None
    limits: Limits
    flash: FlasherOptions
    code: Region
    ram: Region
    images_address: int
    images_size: int

    @property
    def is_rp2040(self) -> bool:
        """Whether it boots through a second stage, takes UF2 files and runs under rp2040js."""
        return self.chip == "rp2040"

    @property
    def emulator(self) -> str:
        """The program that emulates it."""
        return "node" if self.is_rp2040 else ARCHITECTURES[self.architecture].emulator


def board_names() -> list[str]:
    return sorted(path.parent.name for path in FIRMWARE.glob("boards/*/board.toml"))


def kernel_names() -> list[str]:
    """Return the names of the sampler's scan kernels, which TOKMOTE_KERNEL chooses among."""
    return sorted(path.stem.removeprefix("scan_") for path in FIRMWARE.glob("core/*/kernels/*.h"))


def _find_folder(name: str) -> Path:
    if name in board_names():
        return FIRMWARE / "boards" / name
    if name and os.path.isdir(name):  # noqa: PTH112, because it takes any text without raising
        return Path(name).resolve()
    if Path(name).name == "board.toml" and os.path.isfile(name):  # noqa: PTH113
        return Path(name).parent.resolve()
    cause = f"There is no board named '{name}', and no such folder" if name else "No board is named"
    raise InputError(f"{cause}. {suggest(name, board_names())}")


def _read_regions(script: Path) -> list[Region]:
    """Return the CODE, RAM and IMAGES regions of a linker script, if they are usable."""
    regions = {name: read_region(script, name) for name in ("CODE", "RAM", "IMAGES")}
    for (name, one), (other_name, other) in itertools.combinations(regions.items(), 2):
        if one.address < other.end and other.address < one.end:
            raise InputError(f"{script}: {name} and {other_name} overlap. Move or shrink one.")
    if regions["IMAGES"].address % 4 or regions["RAM"].address % 16:
        raise InputError(f"{script}: a region is misaligned. Start IMAGES and RAM at 16 bytes.")
    return list(regions.values())


def _require_rp2040_layout(script: Path, code: Region, images: Region) -> None:
    if code.address != rp2040.FLASH_START or images.address % rp2040.SECTOR_SIZE:
        raise InputError(
            f"{script}: an RP2040 boots from the start of its flash, and erases whole sectors. "
            f"Start CODE at {rp2040.FLASH_START:#x}, and IMAGES at a multiple of "
            f"{rp2040.SECTOR_SIZE:,}."
        )


def load_board(name: str | os.PathLike[str]) -> Board:
    """Load the packaged board called `name`, or else the board in the folder of that path."""
    folder = _find_folder(os.fspath(name))
    if not folder.name.isprintable() or len(folder.name.encode()) > _LONGEST_NAME:
        raise InputError(
            f"{folder.name!r} cannot be a board's name. Rename the folder, in {_LONGEST_NAME} "
            "bytes of printable UTF-8 or fewer."
        )
    description = read_description(folder / "board.toml")
    if description.kernel not in (kernels := ["auto", *kernel_names()]):
        raise InputError(
            f"{folder / 'board.toml'}, kernel: there is no '{description.kernel}'. "
            f"{suggest(description.kernel, kernels)}"
        )
    code, ram, images = _read_regions(folder / "memory.ld")
    fields: dict[str, Any] = dict(description) | {
        "compiler": description.compiler or ARCHITECTURES[description.architecture].gcc,
    }
    board = Board(
        name=folder.name,
        folder=folder,
        code=code,
        ram=ram,
        images_address=images.address,
        images_size=images.size,
        **fields,
    )
    if board.is_rp2040:
        _require_rp2040_layout(folder / "memory.ld", code, images)
    return board
