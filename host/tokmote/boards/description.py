"""Reads and checks the two files that describe a board: board.toml and memory.ld."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import pydantic
from pydantic import Field

from tokmote.formats.limits import BOUNDS, Limits, row_work_size
from tokmote.support.checked_toml import Table, check, read_toml
from tokmote.support.errors import InputError
from tokmote.support.files import read_text

DEFAULT_BAUD = 115_200

_NUMBER = r"(0x[0-9a-f]{1,8}|[1-9][0-9]{0,9}|0)([KM]?)"
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20}
_LARGEST = 1 << 24

_Word = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


_LIMIT_FIELDS: dict[str, Any] = {
    name: (int, Field(ge=bounds.low, le=bounds.high, multiple_of=bounds.multiple_of))
    for name, bounds in BOUNDS.items()
}
_LimitsTable = pydantic.create_model("_LimitsTable", __base__=Table, **_LIMIT_FIELDS)


def _read_limits(table: Table) -> Limits:
    limits = Limits(**dict(table))
    per_id = row_work_size(1, few_ids=1) - row_work_size(1)
    needed = max(limits.grammar_size, row_work_size(limits.top_k, limits.few_ids))
    if limits.scratch_size < needed:
        raise ValueError(
            f"scratch_size must hold grammar_size, and also {row_work_size(top_k=1)} * top_k + "
            f"{per_id} * few_ids. Raise it to {needed}, or lower those."
        )
    return limits


# Checks a TOML table against _LimitsTable, and then makes it a Limits.
_FROM_TABLE = pydantic.GetPydanticSchema(
    lambda _, schema_of: schema_of(Annotated[_LimitsTable, pydantic.AfterValidator(_read_limits)])
)


class FlasherOptions(Table):
    """What each flasher that can write the board needs to know."""

    pyocd: _Word | None = None  # the target's name
    openocd: list[_Word] = Field(default=[])  # scripts
    openocd_start: _Word = "reset run"
    dfu_util: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{4}:[0-9a-fA-F]{4}$")] | None = None
    by_hand: str = "Load firmware.hex and images.hex with the board's own tool."


class Description(Table):
    """The contents of board.toml."""

    core: _Word
    architecture: Literal["cortex-m", "riscv"]
    chip: Literal["rp2040"] | None = None  # one with its own boot format and emulator
    has_fpu: bool
    kernel: _Word = "auto"
    compiler: _Word | None = None  # the GCC, if not the architecture's usual one
    flags: list[_Word]
    clock_hz: Annotated[int, Field(ge=1_000_000, le=2_000_000_000)]
    baud: Annotated[int, Field(ge=300, le=12_000_000)] = DEFAULT_BAUD
    uart_irq: Annotated[int, Field(ge=0, lt=480)]
    stack_size: Annotated[int, Field(ge=256, le=_LARGEST, multiple_of=16)]
    assistants: bool = False  # whether the server has their opcodes
    machine: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] | None = None  # QEMU's name for it
    limits: Annotated[Limits, _FROM_TABLE]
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
    """Return the memory region `name` of a linker script."""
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
