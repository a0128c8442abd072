"""The choice of compiler and optimization level, and the commands that follow from it."""

import enum
from dataclasses import dataclass

from tokmote.boards.architectures import ARCHITECTURES
from tokmote.boards.board import Board
from tokmote.support.programs import find_program, run_program


class Compiler(enum.StrEnum):
    GCC = "gcc"
    CLANG = "clang"


class Level(enum.StrEnum):
    SIZE = "Os"
    SPEED = "O2"


@dataclass(frozen=True)
class Toolchain:
    compiler: Compiler = Compiler.GCC
    level: Level = Level.SIZE

    def __str__(self) -> str:
        return f"{self.compiler} -{self.level}"

    def program(self, board: Board) -> str:
        return board.compiler if self.compiler == Compiler.GCC else "clang"

    def compile_flags(self, board: Board) -> list[str]:
        family = ARCHITECTURES[board.architecture]
        # A board's flags go to both the compile and the link steps, and each ignores some.
        # Unlike GCC, Clang unrolls loops at -O2, which adds a third to the code.
        for_clang = (*family.clang_flags, "-Qunused-arguments", "-fno-unroll-loops")
        own = family.gcc_flags if self.compiler == Compiler.GCC else for_clang
        return [*own, *board.flags, f"-{self.level}", "-ffreestanding"]

    def link_flags(self, board: Board) -> list[str]:
        """Return the flags that link a bare-metal program.

        Clang uses GCC's linker and libgcc, so nothing else need be installed.
        """
        if self.compiler == Compiler.GCC:
            return ["-nostdlib", "-lgcc"]
        helpers = run_program(board.compiler, [*board.flags, "-print-libgcc-file-name"]).strip()
        linker = find_program(binutil(board, "ld"))
        emulation = ARCHITECTURES[board.architecture].linker_emulation
        return ["-nostdlib", helpers, f"--ld-path={linker}", f"-Wl,-m{emulation}"]


DEFAULT_TOOLCHAIN = Toolchain()


def binutil(board: Board, name: str) -> str:
    """Return the name of a program, such as objdump, that comes with the board's GCC."""
    return board.compiler.rpartition("gcc")[0] + name
