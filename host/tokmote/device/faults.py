"""Turns a board's report of a processor fault into the names of functions."""

import struct
from pathlib import Path

from tokmote.toolchain.cache import find_build
from tokmote.toolchain.elf import Function, functions

_REPORT = struct.Struct("<IIII")  # program counter, return address, cause, build id
_STACK_OVERFLOW = 0xFFFFFFFF


def _locate(address: int, known: list[Function]) -> str:
    names = (function.name for function in known if function.start <= address < function.end)
    return f"{address:#010x}" + "".join(f" in {name}()" for name in list(names)[:1])


def describe_fault(device: str, report: bytes, firmware: Path | None) -> str:
    """Return the message for a fault report.

    Names come from the ELF file `firmware`, or else from the cached build that the report names.
    """
    pc, return_address, cause, build_id = _REPORT.unpack_from(report.ljust(_REPORT.size, b"\0"))
    if cause == _STACK_OVERFLOW:
        return (
            f"{device} ran out of stack. Raise stack_size in its board.toml to what "
            "`tokmote size` gives, and build again."
        )
    elf = firmware or find_build(build_id)
    known = functions(elf) if elf else []
    remedy = (
        f"Reset it, and look there in {elf}."
        if elf
        else "Reset it. Its firmware was built elsewhere: give addr2line that ELF file for a name."
    )
    return (
        f"{device} faulted at {_locate(pc, known)}, with cause {cause} and return address "
        f"{_locate(return_address & ~1, known)}. {remedy}"
    )
