"""Reads and checks the two files that describe a board: board.toml and memory.ld."""

import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import pydantic
from pydantic import Field

from tokmote.support.checked_toml import Table, check, read_toml
from tokmote.support.errors import InputError
from tokmote.support.files import read_text

DEFAULT_BAUD = 115_200

_NUMBER = r"(0x[0-9a-f]{1,8}|[1-9][0-9]{0,9}|0)([KM]?)"
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20}
_LARGEST = 1 << 24

_Bytes = Annotated[int, Field(ge=0, le=_LARGEST, multiple_of=4)]
_Count = Annotated[int, Field(ge=1, le=4096)]
_Word = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


class _LimitsTable(Table):
    frame_size: Annotated[_Bytes, Field(ge=256, le=65_536)]
    scratch_size: _Bytes
    grammar_size: _Bytes
    sampler_size: _Bytes
    top_k: _Count
    few_ids: Annotated[int, Field(ge=1, le=_LARGEST)]
    nesting: _Count
    alternatives: _Count
    lookback: Annotated[int, Field(ge=0, le=255)]

    @pydantic.model_validator(mode="after")
    def _require_room_in_scratch(self) -> Self:
        needed = max(self.grammar_size, 12 * self.top_k + 4 * self.few_ids)
        if self.scratch_size < needed:
            raise ValueError(
                f"scratch_size must hold grammar_size, and also 12 * top_k + 4 * few_ids. "
                f"Raise it to {needed}, or lower those."
            )
        return self


class FlasherOptions(Table):
    """What each tool that can write the board needs to know."""

    pyocd: _Word | None = None  # the target's name
    openocd: list[_Word] = Field(default=[])  # scripts
    openocd_start: _Word = "reset run"
    dfu_util: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{4}:[0-9a-fA-F]{4}$")] | None = None
    by_hand: str = "Load firmware.hex and images.hex with the board's own tool."


class Description(Table):
    core: _Word
    architecture: Literal["cortex-m", "riscv"]
    has_fpu: bool
    kernel: _Word = "portable"
    compiler: _Word | None = None  # the GCC, if not the architecture's usual one
    flags: list[_Word]
    clock_hz: Annotated[int, Field(ge=1_000_000, le=2_000_000_000)]
    baud: Annotated[int, Field(ge=300, le=12_000_000)] = DEFAULT_BAUD
    uart_irq: Annotated[int, Field(ge=0, lt=480)]
    stack_size: Annotated[int, Field(ge=256, le=_LARGEST, multiple_of=16)]
    machine: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] | None = None  # QEMU's name for it
    limits: _LimitsTable
    flash: FlasherOptions = FlasherOptions()


class Region(NamedTuple):
    address: int
    size: int

    @property
    def end(self) -> int:
        return self.address + self.size


def read_description(path: Path) -> Description:
    return check(Description, read_toml(path), path)


def read_region(script: Path, name: str) -> Region:
    text = re.sub(r"/\*.*?\*/", "", read_text(script), flags=re.DOTALL)
    fields = rf"(?i:ORIGIN\s*=\s*{_NUMBER}\s*,\s*LENGTH\s*=\s*{_NUMBER})(?=\s+[A-Z_]|\s*}})"
    match = re.search(rf"\b{name}\s*(?:\(\S*\))?\s*:\s*{fields}", text)
    if match is None:
        raise InputError(
            f"{script} has no {name} region in plain numbers. Write one such as "
            f"`{name} (r) : ORIGIN = 0x08020000, LENGTH = 896K`."
        )
    address, size = (int(match[at], 0) * _UNITS[match[at + 1].upper()] for at in (1, 3))
    return Region(address, size)
