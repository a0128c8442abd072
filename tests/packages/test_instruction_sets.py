"""The library and its server on the instruction sets of chips that QEMU does not have.

The flags are an SDK's ordinary ones. GNU C, unlike -std=c99, lets GCC fuse multiply and add.
"""

import re
import tomllib
from typing import NamedTuple

import pytest
import tomlkit

from tests.support.builds import output_of
from tokmote.boards import emulator
from tokmote.boards.board import FIRMWARE, load_board
from tokmote.toolchain.build import Link, build_firmware, library_sources, server_sources
from tokmote.toolchain.cache import Builder
from tokmote.toolchain.compilers import binutil

ORDINARY = ["-std=gnu17", "-O2", "-Wall", "-Wextra", "-Werror"]

MEMORY_MAP = """
MEMORY
{{
    CODE   (rx) : ORIGIN = {0:#x}, LENGTH = 1M
    RAM    (rw) : ORIGIN = {1:#x}, LENGTH = 1M
    IMAGES (r)  : ORIGIN = {2:#x}, LENGTH = 1M
}}
INCLUDE sections.ld
"""


class Core(NamedTuple):
    architecture: str
    flags: str
    machine: str
    qemu_options: str  # which leave out the extensions that the chip lacks
    address: int  # of 3 MiB of memory
    multiply: str  # how its code multiplies floats


CORES = {
    "cortex-m33": Core(
        "cortex-m",
        "-mcpu=cortex-m33 -mthumb -march=armv8-m.main+fp+dsp -mfloat-abi=softfp",
        *("mps2-an505", "", 0x1000_0000, "vmul.f32"),
    ),
    "rv32imc": Core(
        "riscv",
        "-march=rv32imc -mabi=ilp32",
        *("virt", "-bios none -cpu rv32,a=off,f=off,d=off", 0x8000_0000, "<__mulsf3>"),
    ),
    "rv32imafc": Core(
        "riscv",
        "-march=rv32imafc -mabi=ilp32f",
        *("virt", "-bios none -cpu rv32,d=off", 0x8000_0000, "fmul.s"),
    ),
}


def write_board(folder, core):
    """A board with the limits of the default one. The fast link needs no UART, so it has no C."""
    described = tomllib.loads((FIRMWARE / "boards" / "mps2-an386" / "board.toml").read_text())
    described |= {
        "core": folder.name,
        "architecture": core.architecture,
        "flags": core.flags.split(),
        "has_fpu": core.multiply != "<__mulsf3>",
        "machine": core.machine,
        "stack_size": 4096,
    }
    folder.mkdir()
    (folder / "board.toml").write_text(tomlkit.dumps(described))
    (folder / "memory.ld").write_text(
        MEMORY_MAP.format(*(core.address + (index << 20) for index in range(3)))
    )
    return load_board(str(folder))


@pytest.mark.parametrize("name", CORES)
def test_the_server_passes_conformance(tmp_path, monkeypatch, run_with_model, name):
    core, prepare = CORES[name], emulator._prepare_qemu
    monkeypatch.setattr(
        emulator, "_prepare_qemu", lambda *given: prepare(*given) + core.qemu_options.split()
    )
    board = write_board(tmp_path / name, core)
    firmware = build_firmware(board, Link.FAST, ORDINARY)
    assert core.multiply in output_of(binutil(board, "objdump"), "-d", firmware)

    target = ["--on", f"qemu:{board.folder}", "--firmware", firmware]
    output = run_with_model(None, "replay", "conformance", *target)
    assert re.search(r"\b([1-9]\d+)/\1 passed", output.out)
    assert "LEFT OUT" not in output.out + output.err


# ESP-IDF's default level, and that of the example.
@pytest.mark.parametrize("level", ["-Og", "-O2"])
def test_the_library_compiles_for_xtensa_with_no_warning(level):
    sources = [*library_sources(), *server_sources()]
    flags = ["-mlongcalls", "-ffreestanding", *ORDINARY, level, f"-I{FIRMWARE / 'include'}"]
    objects = Builder(["xtensa-lx106-elf-gcc"], [FIRMWARE]).compile(sources, flags)
    symbols = output_of("xtensa-lx106-elf-nm", *(each.path for each in objects))
    assert " T tkm_server_receive" in symbols
