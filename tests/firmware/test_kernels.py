"""Each row scan against the portable one and the definition, on its own processor."""

import ctypes
import itertools
import shutil

import pytest

from tests.support.builds import TEST_SOURCES, output_of
from tokmote.boards.board import FIRMWARE, KERNELS, load_board
from tokmote.device.target import Place, Target
from tokmote.toolchain.build import COMMON_FLAGS, Link, build_firmware
from tokmote.toolchain.compilers import Compiler, Toolchain


@pytest.mark.parametrize("kernel", ["host", "portable"])
def test_on_the_host(tmp_path, kernel):
    sources = [TEST_SOURCES / "scan_check.c", KERNELS / f"scan_{kernel}.c"]
    flags = [*COMMON_FLAGS, "-O2", "-shared", "-fPIC", f"-I{FIRMWARE / 'include'}"]
    output_of("cc", *flags, *sources, "-o", tmp_path / "check.so")
    assert ctypes.CDLL(str(tmp_path / "check.so")).scan_check() == 0


@pytest.mark.parametrize("compiler", Compiler)
@pytest.mark.parametrize(("name", "kernel"), [("mps2-an386", "thumb2"), ("mps3-an547", "helium")])
def test_under_qemu(tmp_path, name, kernel, compiler):
    board, root = load_board(name), shutil.copytree(FIRMWARE, tmp_path / "firmware")
    assert board.kernel == kernel
    main = "".join((TEST_SOURCES / file).read_text() for file in ("scan_main.c", "scan_check.c"))
    (root / "runtime" / "main.c").write_text(main)
    shutil.copy(TEST_SOURCES / "scan_check.h", root / "runtime")
    elf = build_firmware(board, Link.FAST, root=root, toolchain=Toolchain(compiler))
    with Target(Place.QEMU, name, firmware=elf).open(b"none") as port:
        heard = itertools.accumulate(port.read() for _ in range(6000))
        assert next(data for data in heard if len(data) >= 4) == bytes(4)
