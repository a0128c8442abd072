"""Builds the firmware and the host reference: their sources, their flags and their errors."""

import enum
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from tokmote.boards import rp2040
from tokmote.boards.architectures import ARCHITECTURES
from tokmote.boards.board import FIRMWARE, Board
from tokmote.formats.limits import server_work_sizes
from tokmote.support import system
from tokmote.support.errors import InputError, ProgramError
from tokmote.support.files import read_bytes
from tokmote.support.programs import host_compiler
from tokmote.support.system import System
from tokmote.toolchain.cache import Builder, Output
from tokmote.toolchain.compilers import DEFAULT_TOOLCHAIN, Toolchain
from tokmote.toolchain.elf import functions, loaded_bytes, open_elf

COMMON_FLAGS = ("-std=c99", "-Wall", "-Wextra")

# With these the linker drops what is not called, and keeps what the stack analysis reads.
SECTION_FLAGS = ("-ffunction-sections", "-fdata-sections")
TRIMMING_FLAG = "-Wl,--gc-sections,--emit-relocs"

_LIBRARY_SUFFIXES = {System.LINUX: ".so", System.MACOS: ".dylib", System.WINDOWS: ".dll"}
_BUILD_ID_MACRO = "BOARD_BUILD_ID"
_DEFINE_CHECKSUM = "-Wl,--defsym=BOARD_BOOT2_CHECKSUM="
_OVERFLOW = re.compile(r"region .(\w+). overflowed by (\d+) byte")


class Link(enum.StrEnum):
    """How the firmware talks to the host."""

    UART = "uart"
    FAST = "fast"  # semihosting, for QEMU alone


# For each link, a function that only it calls. Its symbol shows which link an ELF file has.
_LINK_SYMBOLS = {Link.UART: "board_init", Link.FAST: "cpu_semihost"}


def library_sources(root: Path = FIRMWARE) -> list[Path]:
    """Return the sources of the core, without the server."""
    return sorted(root.glob("core/*/*.c"))


def server_sources(root: Path = FIRMWARE) -> list[Path]:
    return sorted(root.glob("server/*.c"))


def runtime_sources(board: Board, link: Link, root: Path = FIRMWARE) -> list[Path]:
    """Return the sources that a program needs to run on the board, but for main()."""
    shared = ("start.c", "fault.c", "memory.c", f"link_{link}.c")
    return [
        *(root / "runtime" / name for name in shared),
        *sorted(root.glob(f"runtime/{board.architecture}/*.c")),
        *server_sources(root),
        *sorted(board.folder.glob("*.c")),
    ]


def firmware_sources(board: Board, link: Link, root: Path = FIRMWARE) -> list[Path]:
    main = root / "runtime" / "main.c"
    return [*library_sources(root), *runtime_sources(board, link, root), main]


def board_flags(board: Board, root: Path = FIRMWARE) -> list[str]:
    """Return the flags that tell the C sources about the board."""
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
        f"-DTOKMOTE_KERNEL={board.kernel}",
        f"-DTOKMOTE_SERVER_ASSISTANT={board.assistants:d}",
        f'-DBOARD_NAME="{escaped_name}"',
        *(f"-DBOARD_{name.upper()}={value}u" for name, value in numbers.items()),
    ]


def _overflow_advice(board: Board, region: str, excess: int) -> str:
    """Return a message that says what to change when a linker region is `excess` bytes over."""
    if region != "RAM":
        return (
            f"The firmware is {excess:,} bytes too large for the {region} region of {board.name}. "
            f"Build with -Os, or move that much from IMAGES in {board.folder / 'memory.ld'}."
        )
    costs = {**server_work_sizes(board.limits), "stack_size": board.stack_size}
    largest_first = sorted(costs.items(), key=lambda item: -item[1])
    return (
        f"The firmware needs {excess:,} bytes more than the {board.ram.size:,} of RAM that "
        f"{board.name} has. Shrink some of these in {board.folder / 'board.toml'}, shown with the "
        f"bytes that they take: {', '.join(f'{key} {cost:,}' for key, cost in largest_first)}."
    )


def firmware_flags(board: Board, toolchain: Toolchain, root: Path = FIRMWARE) -> list[str]:
    """Return the flags that compile a source for the board, with a build id of 0."""
    return [
        f"-I{root / 'include'}",
        *COMMON_FLAGS,
        *toolchain.compile_flags(board),
        *board_flags(board, root),
        *("-g", *SECTION_FLAGS, f"-D{_BUILD_ID_MACRO}=0u"),
    ]


def firmware_link_flags(board: Board, toolchain: Toolchain, root: Path = FIRMWARE) -> list[str]:
    """Return the flags that linking for the board adds to firmware_flags()."""
    return [
        *toolchain.link_flags(board),
        TRIMMING_FLAG,
        f"-Wl,--defsym=BOARD_STACK_SIZE={board.stack_size}",
        *("-L", str(root / "runtime")),
    ]


def _link_with_build_id(
    builder: Builder,
    sources: Sequence[Path],
    flags: Sequence[str],
    link: Callable[..., Output],
) -> Path:
    """Build once to learn every input, and again with the id that follows from those inputs.

    Only the sources that use the id are compiled twice.
    """
    objects = dict(zip(sources, builder.compile(sources, flags), strict=True))
    build_id = link(list(objects.values())).build_id
    inputs = {path for each in objects.values() for path in each.inputs}
    mentions = {path for path in inputs if _BUILD_ID_MACRO.encode() in read_bytes(path)}
    users = [source for source, each in objects.items() if mentions.intersection(each.inputs)]
    with_id = [*flags, f"-U{_BUILD_ID_MACRO}", f"-D{_BUILD_ID_MACRO}={build_id:#010x}u"]
    objects.update(zip(users, builder.compile(users, with_id), strict=True))
    return link(list(objects.values()), build_id=build_id).path


def link_for_board(
    builder: Builder,
    board: Board,
    objects: Sequence[Output],
    flags: Sequence[str],
    name: str,
    script: Path,
    build_id: int | None = None,
) -> Output:
    """Link a program that boots. An RP2040's is linked twice, to learn its boot checksum."""
    if board.is_rp2040:
        draft = builder.link(objects, [*flags, f"{_DEFINE_CHECKSUM}0"], name, script=script)
        checksum = rp2040.boot2_checksum(loaded_bytes(draft.path)[1])
        flags = [*flags, f"{_DEFINE_CHECKSUM}{checksum:#x}"]
    return builder.link(objects, flags, name, script=script, build_id=build_id)


def build_firmware(
    board: Board,
    link: Link,
    extra_flags: Sequence[str] = (),
    root: Path = FIRMWARE,
    toolchain: Toolchain = DEFAULT_TOOLCHAIN,
) -> Path:
    """Build the replay firmware from the tree `root`, and return the path of its ELF file."""
    flags = [*firmware_flags(board, toolchain, root), *extra_flags]
    link_flags = [*flags, *firmware_link_flags(board, toolchain, root)]
    builder = Builder([toolchain.program(board)], [root, board.folder])
    name, script = f"{board.name}-{link}.elf", board.folder / "memory.ld"
    linker = functools.partial(
        link_for_board, builder, board, flags=link_flags, name=name, script=script
    )
    try:
        return _link_with_build_id(builder, firmware_sources(board, link, root), flags, linker)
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
    if _LINK_SYMBOLS[other] in names and _LINK_SYMBOLS[link] not in names:
        raise InputError(
            f"{elf} was built for the {other} link, and this target uses the {link} link. Use a "
            f"{prefix} target, or build with --link {link}."
        )


def build_for_host(sources: Iterable[Path], stem: str, extra_flags: Sequence[str] = ()) -> Path:
    """Return the path of a shared library of the core and `sources`, for this machine."""
    compiler = host_compiler()
    level = [] if any(word.startswith("-O") for word in compiler) else ["-O2"]
    # Code for Windows is always relocatable, and some compilers there refuse to be told so.
    relocatable = [] if system.is_windows() else ["-fPIC"]
    flags = [f"-I{FIRMWARE / 'include'}", *COMMON_FLAGS, *level, *relocatable, *extra_flags]
    builder = Builder(compiler, [FIRMWARE.parent])
    objects = builder.compile([*library_sources(), *sources], flags)
    name = stem + _LIBRARY_SUFFIXES[system.current()]
    return builder.link(objects, [*flags, "-shared"], name).path


def build_reference() -> Path:
    """Build the firmware's core and server for this machine, and return the library's path."""
    return build_for_host(server_sources(), "libtokmote")
