"""Each row scan against the portable one and the definition, on its own processor."""

import ctypes
import itertools
import re
import shutil
import subprocess

import pytest

from tests.support.builds import TEST_SOURCES, output_of
from tokmote.boards.board import FIRMWARE, load_board
from tokmote.device.target import Place, Target
from tokmote.support.programs import host_compiler
from tokmote.toolchain.build import COMMON_FLAGS, Link, build_firmware
from tokmote.toolchain.compilers import Compiler, Toolchain

SCAN = FIRMWARE / "core" / "sampler" / "scan.c"
ARM = "arm-none-eabi-gcc -ffreestanding -mthumb"


@pytest.mark.parametrize(
    ("command", "kernel"),
    [
        (f"{ARM} -mcpu=cortex-m0plus", "portable"),
        (f"{ARM} -mcpu=cortex-m23", "portable"),
        (f"{ARM} -mcpu=cortex-m3", "thumb2"),
        (f"{ARM} -mcpu=cortex-m33 -mfloat-abi=softfp -O0", "thumb2"),
        (f"{ARM} -mcpu=cortex-m7 -mfloat-abi=hard -O2 -fno-omit-frame-pointer", "thumb2"),
        (f"{ARM} -mcpu=cortex-m4 -fPIC -msingle-pic-base", "portable"),
        (f"{ARM} -mcpu=cortex-m4 -DTOKMOTE_KERNEL=portable", "portable"),
        (f"{ARM} -mcpu=cortex-m55 -mfloat-abi=hard", "helium"),
        (f"{ARM} -mcpu=cortex-m55 -mfloat-abi=soft", "thumb2"),
        (f"{ARM} -mcpu=cortex-m55 -mfloat-abi=hard -DTOKMOTE_KERNEL=thumb2", "thumb2"),
        (f"{ARM} -mcpu=cortex-a7", "portable"),
        ("riscv64-unknown-elf-gcc -ffreestanding", "portable"),
    ],
)
def test_the_compilers_macros_choose_a_kernel_that_compiles(tmp_path, command, kernel):
    flags = [f"-I{FIRMWARE / 'include'}", "-MMD", "-c", SCAN]
    output_of(*command.split(), *flags, cwd=tmp_path)
    included = re.findall(r"kernels/scan_(\w+)\.h", (tmp_path / "scan.d").read_text())
    assert included[0] == kernel


def test_an_unknown_kernel_stops_the_build():
    command = ["cc", "-DTOKMOTE_KERNEL=neon", f"-I{FIRMWARE / 'include'}", "-fsyntax-only", SCAN]
    assert (
        "TOKMOTE_KERNEL must be" in subprocess.run(command, capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize("kernel", ["host", "portable"])
def test_on_the_host(tmp_path, kernel):
    sources = [TEST_SOURCES / "scan_check.c", SCAN]
    flags = [
        *COMMON_FLAGS,
        "-O2",
        f"-DTOKMOTE_KERNEL={kernel}",
        "-shared",
        "-fPIC",
        f"-I{FIRMWARE / 'include'}",
    ]
    output_of(*host_compiler(), *flags, *sources, "-o", tmp_path / "check.so")
    assert ctypes.CDLL(str(tmp_path / "check.so")).scan_check() == 0


@pytest.mark.parametrize("compiler", Compiler)
@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("mps2-an386", "scan_check.c"),
        ("mps3-an547", "scan_check.c"),
        ("mps3-an547", "scan_predicate_check.c"),
    ],
)
def test_under_qemu(tmp_path, name, check, compiler):
    board, root = load_board(name), shutil.copytree(FIRMWARE, tmp_path / "firmware")
    main = "".join((TEST_SOURCES / file).read_text() for file in ("scan_main.c", check))
    (root / "runtime" / "main.c").write_text(main)
    shutil.copy(TEST_SOURCES / "scan_check.h", root / "runtime")
    elf = build_firmware(board, Link.FAST, root=root, toolchain=Toolchain(compiler))
    with Target(Place.QEMU, name, firmware=elf).open(b"none") as port:
        heard = itertools.accumulate(port.read() for _ in range(6000))
        assert next(data for data in heard if len(data) >= 4) == bytes(4)
