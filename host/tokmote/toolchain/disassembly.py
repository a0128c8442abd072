"""Reads the frame size and the calls of each function from linked machine code.

That covers the compiler's arithmetic helpers, which are assembly, as well as the C.
"""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.sections import SymbolTableSection

from tokmote.boards.board import Board
from tokmote.support.programs import run_program
from tokmote.toolchain.compilers import binutil
from tokmote.toolchain.elf import functions, open_elf

_LINE = re.compile(r"^ *([0-9a-f]+):\t(.*)$", re.MULTILINE)
_BRANCH = re.compile(r"(?!bic|bf|bkpt)(b|cb|j)\S* .*?\b([0-9a-f]+) <")
_CALL = re.compile(r"(bl|jal|jalr) ")
_CALL_BY_POINTER = re.compile(r"(blx|bx|jalr)\S* (?!lr)")
# Armv6-M returns this way from a function that keeps part of an argument on the stack.
_RETURN_BY_REGISTER = re.compile(r"(pop\t\{(r\d)\}\n.*\tadd\tsp, #.*\n.*\tbx\t)\2")
_JUMP_BY_POINTER = re.compile(r"jr ")  # on RISC-V, a switch or a tail call
_PUSH = re.compile(r"(?:v?push\S*|stmdb\S* sp!,) \{(.*)\}")
_LOWER_STACK = re.compile(r"sub\S* sp, (?:sp, )?#(\d+)|.*\[sp, #-(\d+)\]!|addi? sp,sp,-(\d+)")
_MOVE_STACK_BY_REGISTER = re.compile(r"(add|sub)\S* sp, ?(sp, ?)?(?!sp)[a-z]")

# The relocations that yield an address as a value: ABS32 and MOVW on Arm; 32, PCREL_HI20, LO12_I,
# ADD32 and GPREL_I on RISC-V.
_ADDRESS_RELOCATIONS = {"EM_ARM": {2, 47}, "EM_RISCV": {1, 23, 27, 35, 47}}


@dataclass(eq=False)
class Routine:
    """A function, or several that share code."""

    names: list[str]
    start: int
    end: int
    frame: int = 0  # the sum of all that it ever pushes
    callees: set["Routine"] = field(default_factory=set, repr=False)
    calls_by_pointer: bool = False
    is_pointed_to: bool = False
    has_jump_table: bool = False
    has_unknown_frame: bool = False


class _Routines:
    """The routines of an ELF file, in order of address."""

    def __init__(self, elf: Path) -> None:
        self.all: list[Routine] = []
        for name, start, end in functions(elf):
            if self.all and (start < (last := self.all[-1]).end or start == last.start):
                last.names.append(name)
                last.end = max(last.end, end)
            else:
                self.all.append(Routine([name], start, end))

    def at(self, address: int) -> Routine | None:
        index = bisect.bisect(self.all, address, key=lambda routine: routine.start) - 1
        return self.all[index] if index >= 0 and address < self.all[index].end else None


def _addresses_taken(path: Path) -> Iterator[int]:
    """Yield each address that the code or its data holds as a value, such as a function pointer."""
    with open_elf(path) as elf:
        symbols = elf.get_section_by_name(".symtab")
        assert isinstance(symbols, SymbolTableSection)
        for table in (*elf.iter_sections("SHT_REL"), *elf.iter_sections("SHT_RELA")):
            if elf.get_section(table["sh_info"])["sh_flags"] & SH_FLAGS.SHF_ALLOC:
                for relocation in table.iter_relocations():  # type: ignore[attr-defined]
                    symbol = symbols.get_symbol(relocation["r_info_sym"])
                    if (
                        relocation["r_info_type"] in _ADDRESS_RELOCATIONS[elf["e_machine"]]
                        and symbol["st_info"]["type"] != "STT_SECTION"
                    ):
                        yield symbol["st_value"] & ~1


def _bytes_pushed(registers: str) -> int:
    """Return the stack that a push of a register list such as `r4-r7, lr` takes."""
    total = 0
    for item in registers.split(", "):
        first, _, last = item.partition("-")
        count = int(last[1:]) - int(first[1:]) + 1 if last else 1
        total += count * (8 if first.startswith("d") else 4)
    return total


def _read_instruction(text: str, routine: Routine, routines: _Routines) -> None:
    """Add to `routine` what one disassembled instruction shows of its frame or its calls."""
    if push := _PUSH.match(text):
        routine.frame += _bytes_pushed(push[1])
    elif lowering := _LOWER_STACK.match(text):
        routine.frame += int(next(filter(None, lowering.groups())))
    elif _MOVE_STACK_BY_REGISTER.match(text):
        routine.has_unknown_frame = True
    elif branch := _BRANCH.match(text):
        target = int(branch[2], 16)
        callee = routines.at(target)
        if callee and (callee is not routine or (target == routine.start and _CALL.match(text))):
            routine.callees.add(callee)
    elif _CALL_BY_POINTER.match(text) or (
        _JUMP_BY_POINTER.match(text) and not routine.has_jump_table
    ):
        routine.calls_by_pointer = True


def read_routines(board: Board, elf: Path) -> list[Routine]:
    """Return every routine of `elf`, which must have been linked with --emit-relocs."""
    routines = _Routines(elf)
    for address in _addresses_taken(elf):
        if routine := routines.at(address):
            routine.is_pointed_to |= address == routine.start
            routine.has_jump_table |= address != routine.start
    listing = run_program(binutil(board, "objdump"), ["-d", "--no-show-raw-insn", str(elf)])
    for address, text in _LINE.findall(_RETURN_BY_REGISTER.sub(r"\1lr", listing)):
        if routine := routines.at(int(address, 16)):
            _read_instruction(text.replace("\t", " "), routine, routines)
    return routines.all
