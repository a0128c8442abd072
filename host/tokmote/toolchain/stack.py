"""A bound on the stack, from the deepest path through the call graph.

A call through a pointer is taken to reach any function whose address is taken, unless that is
already running: the core has no recursion.
"""

from pathlib import Path

from tokmote.boards.architectures import ARCHITECTURES
from tokmote.boards.board import Board
from tokmote.support.errors import ProgramError
from tokmote.toolchain.disassembly import Routine, read_routines

# What a Cortex-M pushes on an interrupt, with the word that may align it.
_EXCEPTION_FRAME = 36
_FPU_STATE = 72


class CallGraph:
    """The calls between the functions of a linked program, and the stack that they take."""

    def __init__(self, board: Board, elf: Path) -> None:
        self._board = board
        self._family = ARCHITECTURES[board.architecture]
        routines = read_routines(board, elf)
        self._by_name = {name: routine for routine in routines for name in routine.names}
        self._callbacks = frozenset(
            routine for routine in routines if routine.is_pointed_to and not _is_vector(routine)
        )
        self._depths: dict[tuple[Routine, frozenset[Routine]], int | None] = {}

    def depth(self, function: str) -> int:
        """Return the most bytes of stack that a call of `function` can take."""
        return self._depth(self._by_name[function], self._callbacks)

    def firmware_depth(self) -> int:
        """Return the depth from reset, plus one interrupt at that point. Interrupts do not nest."""
        pushed = 0
        if self._board.architecture == "cortex-m":
            pushed = _EXCEPTION_FRAME + self._board.has_fpu * _FPU_STATE
        return self.depth(self._family.entry) + pushed + self.depth(self._family.interrupt_entry)

    def _depth(self, routine: Routine, callbacks: frozenset[Routine]) -> int:
        """Return the routine's depth, if a call through a pointer can reach any of `callbacks`."""
        key = (routine, callbacks)
        if key not in self._depths:
            self._depths[key] = None  # in progress, so finding this again means recursion
            below = [self._depth(callee, callbacks) for callee in routine.callees]
            if routine.calls_by_pointer:
                below += [self._depth(callee, callbacks - {callee}) for callee in callbacks]
            self._depths[key] = routine.frame + max(below, default=0)
        depth = self._depths[key]
        if depth is None or routine.has_unknown_frame:
            reason = "is recursive" if depth is None else "sizes its frame through a register"
            raise ProgramError(
                f"The stack has no bound that can be read, because {routine.names[0]}() {reason}. "
                "Change that function, or try another compiler or level."
            )
        return depth


def _is_vector(routine: Routine) -> bool:
    """Return whether the routine is a reset, fault or interrupt handler, which no code calls."""
    return any(name.startswith("cpu_") or name == "link_interrupt" for name in routine.names)
