"""The firmware's footprint, and the emulator's life cycle."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.builds import output_of
from tests.support.vocabs import QEMU, QEMU_UART
from tokmote.boards.board import FIRMWARE, load_board
from tokmote.toolchain.build import COMMON_FLAGS, Link, build_firmware, library_sources
from tokmote.toolchain.elf import measure

BOARD = load_board("mps2-an386")


@pytest.mark.parametrize("link", Link)
def test_all_ram_fits_in_64_kib(link):
    elf = build_firmware(BOARD, link)
    text, data, bss = map(int, output_of("arm-none-eabi-size", elf).splitlines()[1].split()[:3])
    assert vars(measure(elf)) == {"text": text, "data": data, "bss": bss}
    symbols = {line.split()[-1]: line for line in output_of("arm-none-eabi-nm", elf).splitlines()}
    ram_start = 0x20000000
    assert ram_start < int(symbols["image_stack_top"].split()[0], 16) < ram_start + data + bss
    assert data + bss <= 64 * 1024


def test_the_core_needs_no_heap_no_libm_and_no_writable_globals(tmp_path):
    sources = library_sources()
    flags = [*COMMON_FLAGS, *BOARD.flags, "-Os", "-ffreestanding", f"-I{FIRMWARE / 'include'}"]
    output_of(BOARD.compiler, *flags, "-nostdlib", "-r", *sources, "-o", tmp_path / "core.o")
    symbols = [
        line.split()[-2:]
        for line in output_of("arm-none-eabi-nm", tmp_path / "core.o").splitlines()
    ]
    needed = {name for kind, name in symbols if kind == "U" and not name.startswith("__aeabi_")}
    assert needed == {"memcpy", "memmove", "memset", "memcmp"}
    assert {kind.upper() for kind, _ in symbols} == {"T", "R", "U"}
    assert all(name.startswith("tkm_") for kind, name in symbols if kind in "TR")


def test_instruction_counts_repeat_and_grow_with_the_work(spm):
    row = np.zeros(spm.size)
    with tokmote.connect(QEMU, spm, count_instructions=True) as device:
        counts = []
        for stats in (False, False, True):
            device.set_sampler(seed=1)
            device.sample(row, stats=stats)
            counts.append(device.instructions)
    assert spm.size < counts[0] == counts[1] < counts[2]


def running_in(folder):
    """The processes whose working directory is inside `folder`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append(int(process.name))
    return found


@pytest.mark.parametrize("target", [QEMU, QEMU_UART])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL, None])
def test_qemu_never_outlives_its_owner(tmp_path, target, ending):
    vocabs.toy().save(tmp_path / "toy.tkv")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    script = (
        "import sys, tokmote; device = tokmote.connect(sys.argv[1], tokmote.pack(sys.argv[2])); "
        "print(flush=True); sys.stdin.read()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, target, tmp_path / "toy.tkv"],
        env={**os.environ, "TMPDIR": str(scratch)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as owner:
        owner.stdout.readline()
        assert running_in(scratch)
        if ending:
            owner.send_signal(ending)
    deadline = time.monotonic() + 20
    while (running_in(scratch) or any(scratch.iterdir())) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert running_in(scratch) == list(scratch.iterdir()) == []


def test_a_missing_tool_is_named_with_its_package(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(tokmote.Error, match="apt install gcc-arm-none-eabi"):
        tokmote.connect(QEMU, vocabs.toy())
