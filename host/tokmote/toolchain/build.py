"""Builds the firmware and the host reference. Both are cached by what goes into them."""

import enum
import os
import platform
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from tokmote.boards.architectures import ARCHITECTURES
from tokmote.boards.board import FIRMWARE, Board
from tokmote.support.errors import InputError, ProgramError
from tokmote.support.files import cache_folder, fingerprint, replacing
from tokmote.support.programs import run_program
from tokmote.toolchain.compilers import DEFAULT_TOOLCHAIN, Toolchain
from tokmote.toolchain.elf import functions, open_elf

# Without the last two, results would depend on the compiler: it could fuse multiplies and adds,
# or reorder accesses to the work areas that hold different types at different times.
COMMON_FLAGS = ("-std=c99", "-Wall", "-Wextra", "-ffp-contract=off", "-fno-strict-aliasing")

# So that the linker drops what is not called, and keeps what the stack analysis reads.
TRIMMING_FLAGS = ("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections,--emit-relocs")

_BUILD_ID_DIGITS = 8
_OVERFLOW = re.compile(r"region .(\w+). overflowed by (\d+) byte")


class Link(enum.StrEnum):
    UART = "uart"
    FAST = "fast"  # semihosting, for QEMU alone


# A function that only that link calls, so that the linker drops it from the other.
_LINK_MARKS = {Link.UART: "board_init", Link.FAST: "cpu_semihost"}


def library_sources(kernel: str, root: Path = FIRMWARE) -> list[Path]:
    return [*sorted(root.glob("core/*/*.c")), root / f"core/sampler/kernels/scan_{kernel}.c"]


def runtime_sources(board: Board, link: Link, root: Path = FIRMWARE) -> list[Path]:
    """All that a program needs to run on the board, but for main()."""
    shared = ("start.c", "fault.c", "memory.c", f"link_{link}.c")
    return [
        *(root / "runtime" / name for name in shared),
        *sorted(root.glob(f"runtime/{board.architecture}/*.c")),
        *sorted(root.glob("server/*.c")),
        *sorted(board.folder.glob("*.c")),
    ]


def firmware_sources(board: Board, link: Link, root: Path = FIRMWARE) -> list[Path]:
    main = root / "runtime" / "main.c"
    return [*library_sources(board.kernel, root), *runtime_sources(board, link, root), main]


def board_flags(board: Board, root: Path = FIRMWARE) -> list[str]:
    """What the C sources need to know of the board."""
    numbers = {
        "clock_hz": board.clock_hz,
        "baud": board.baud,
        "uart_irq": board.uart_irq,
        "icount_shift": ARCHITECTURES[board.architecture].icount_shift,
        **board.limits._asdict(),
    }
    escaped_name = "".join(f"\\{byte:03o}" for byte in board.name.encode())
    return [
        f"-I{root / 'runtime'}",
        f'-DBOARD_NAME="{escaped_name}"',
        *(f"-DBOARD_{name.upper()}={value}u" for name, value in numbers.items()),
    ]


def compile_cached(
    compiler: str, arguments: Sequence[str], folders: Sequence[Path], name: str
) -> Path:
    """`folders` hold every file that is read. The first is the tree of C sources."""
    root = folders[0]
    inputs = {
        path
        for folder in folders
        for path in folder.rglob("*")
        if path.suffix in (".c", ".h", ".ld") and path.is_file()
    }
    places = re.compile("|".join(re.escape(str(folder)) for folder in folders))
    settings = [places.sub("", argument) for argument in arguments]
    key = fingerprint(inputs, platform.machine(), run_program(compiler, ["--version"]), *settings)
    output = cache_folder() / "builds" / key / name
    if not output.exists():
        flags = [f"-I{root / 'include'}", f"-DBOARD_BUILD_ID=0x{key[:_BUILD_ID_DIGITS]}u"]
        with replacing(output) as draft:
            run_program(compiler, [*flags, *arguments, "-o", str(draft)])
    return output


def build_id_of(built: Path) -> int:
    """What the firmware reports, given the path that building it returned."""
    return int(built.parent.name[:_BUILD_ID_DIGITS], 16)


def find_build(build_id: int) -> Path | None:
    """The ELF file of the firmware that reports this id, if it was built here."""
    return next(cache_folder().glob(f"builds/{build_id:0{_BUILD_ID_DIGITS}x}*/*.elf"), None)


def _overflow_advice(board: Board, region: str, excess: int) -> str:
    if region != "RAM":
        return (
            f"The firmware is {excess:,} bytes too large for the {region} region of {board.name}. "
            f"Build with -Os, or move that much from IMAGES in {board.folder / 'memory.ld'}."
        )
    limits = board.limits
    costs = {
        "scratch_size": limits.scratch_size,
        "grammar_size": limits.grammar_size,
        "sampler_size": limits.sampler_size,
        "frame_size": 2 * limits.frame_size,
        "nesting": 16 * limits.nesting,
        "alternatives": 40 * limits.alternatives,
        "lookback": 4 * limits.lookback,
        "stack_size": board.stack_size,
    }
    dearest_first = sorted(costs.items(), key=lambda item: -item[1])
    return (
        f"The firmware needs {excess:,} bytes more than the {board.ram.size:,} of RAM that "
        f"{board.name} has. Shrink some of these in {board.folder / 'board.toml'}, shown with the "
        f"bytes that they take: {', '.join(f'{key} {cost:,}' for key, cost in dearest_first)}."
    )


def build_firmware(
    board: Board,
    link: Link,
    extra_flags: Sequence[str] = (),
    root: Path = FIRMWARE,
    toolchain: Toolchain = DEFAULT_TOOLCHAIN,
) -> Path:
    """Return the path of the ELF file. `root` is the tree of C sources."""
    arguments = [
        *COMMON_FLAGS,
        *toolchain.compile_flags(board),
        *board_flags(board, root),
        *("-g", *TRIMMING_FLAGS),
        *extra_flags,
        *map(str, firmware_sources(board, link, root)),
        *toolchain.link_flags(board),
        f"-Wl,--defsym=BOARD_STACK_SIZE={board.stack_size}",
        *("-L", str(root / "runtime"), "-T", str(board.folder / "memory.ld")),
    ]
    name = f"{board.name}-{link}.elf"
    try:
        return compile_cached(toolchain.program(board), arguments, [root, board.folder], name)
    except ProgramError as error:
        overflows = _OVERFLOW.findall(str(error))
        if not overflows:
            raise
        advice = (_overflow_advice(board, region, int(excess)) for region, excess in overflows)
        raise InputError("\n".join(advice)) from error


def require_built_for(elf: Path, board: Board, link: Link) -> None:
    """Refuse a user's own ELF file if it plainly cannot answer on this board and link."""
    with open_elf(elf) as file:
        processor = file["e_machine"]
        starts = [segment["p_paddr"] for segment in file.iter_segments("PT_LOAD")]
    if processor != ARCHITECTURES[board.architecture].elf_machine or not any(
        board.code.address <= start < board.code.end for start in starts
    ):
        raise InputError(f"{elf} was not built for {board.name}. Name the board that it is for.")
    names = {function.name for function in functions(elf)}
    other = Link.UART if link == Link.FAST else Link.FAST
    prefix = "qemu:" if other == Link.FAST else "qemu-uart:"
    if _LINK_MARKS[other] in names and _LINK_MARKS[link] not in names:
        raise InputError(
            f"{elf} was built for the {other} link, and this target uses the {link} link. Use a "
            f"{prefix} target, or build with --link {link}."
        )


def host_compiler() -> list[str]:
    return shlex.split(os.environ.get("CC", "")) or ["cc"]


def build_for_host(sources: Iterable[Path], name: str) -> Path:
    """Return the path of a shared library of the core and `sources`, built with $CC."""
    compiler, *user_flags = host_compiler()
    files = map(str, [*library_sources("host"), *sources])
    arguments = [*COMMON_FLAGS, "-O2", "-shared", "-fPIC", *user_flags, *files]
    return compile_cached(compiler, arguments, [FIRMWARE], name)


def build_reference() -> Path:
    """The same core and server as the firmware's, for this machine."""
    return build_for_host(sorted(FIRMWARE.glob("server/*.c")), "libtokmote.so")
