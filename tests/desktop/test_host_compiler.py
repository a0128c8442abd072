"""The host reference is built by the system's compiler or by ziglang, for any desktop."""

import json
import shutil

import lief
import pytest

import tokmote
from tests.support import vocabs
from tests.support.desk import board_on_a_port
from tests.support.small_suite import write_small_suite
from tokmote.support import programs, system
from tokmote.support.system import System
from tools import cross


@pytest.fixture
def path_with(tmp_path, monkeypatch):
    """Leaves on the PATH only the given programs, each of which prints a line."""

    def install(**outputs):
        for name, output in outputs.items():
            (tmp_path / name).write_text(f"#!/bin/sh\necho {output}\n")
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CC", raising=False)

    return install


def test_with_no_other_compiler_ziglang_replays_on_a_serial_port(tmp_path, path_with, run_tokmote):
    write_small_suite(tmp_path, vocabs.toy(), steps=3)
    with board_on_a_port(bytes(vocabs.toy())) as url:
        path_with()
        assert "3/3 passed" in run_tokmote("replay", "suite.toml", "--on", url).stdout
    assert "21/21 passed" in run_tokmote("replay", "small", "--on", "host").stdout
    assert json.loads(run_tokmote("doctor", "--json", status=3).stdout)["ziglang"]["path"]


def test_a_build_for_macos_exports_every_public_function(tmp_path, monkeypatch):
    """`make cross-build` has the other targets, which take minutes on a new machine."""
    monkeypatch.chdir(tmp_path)
    library = cross.build_for("aarch64-macos")
    assert list(tmp_path.iterdir()) == []
    assert library.name == "libtokmote.dylib"
    assert lief.parse(library).header.cpu_type == lief.MachO.Header.CPU_TYPE.ARM64
    assert {"tkm_server_init"} < cross.public_functions() <= cross.exported_functions(library)


@pytest.mark.parametrize(
    ("here", "installed", "chosen"),
    [
        (System.LINUX, {"cc": ""}, ["cc"]),
        (System.MACOS, {"cc": "", "xcode-select": "/Library/Developer"}, ["cc"]),
        (System.MACOS, {"cc": ""}, None),
        (System.WINDOWS, {"gcc": "x86_64-w64-mingw32"}, ["gcc"]),
        (System.WINDOWS, {"gcc": "i686-w64-mingw32"}, None),
        (System.WINDOWS, {"gcc": "x86_64-pc-cygwin", "cc": ""}, None),
    ],
)
def test_the_systems_compiler_is_taken_only_if_it_serves(
    monkeypatch, path_with, here, installed, chosen
):
    path_with(**installed)
    monkeypatch.setattr(system, "current", lambda: here)
    monkeypatch.setattr(programs, "_APPLE_STUB", shutil.which("cc"))
    monkeypatch.setattr(programs.sysconfig, "get_platform", lambda: "win-amd64")
    assert programs.host_compiler() == (chosen or programs.zig_compiler())


@pytest.mark.parametrize("here", System)
def test_with_no_compiler_at_all_the_extra_is_named(monkeypatch, path_with, here):
    path_with()
    monkeypatch.setattr(system, "current", lambda: here)
    monkeypatch.setattr(programs, "zig_compiler", lambda: None)
    with pytest.raises(tokmote.Error, match=r'no C compiler.*pip install "\.\[cc\]"'):
        programs.host_compiler()


@pytest.mark.parametrize(
    ("here", "advice", "foreign"),
    [
        (System.LINUX, ["apt install gcc-arm-none-eabi", "apt install openocd"], "brew|winget"),
        (System.MACOS, ["brew install qemu", "brew install open-ocd"], "apt|winget"),
        (System.WINDOWS, ["winget install Arm.", "x86_64-dfu-util"], "apt|brew"),
    ],
)
def test_doctor_advises_for_its_own_system(
    monkeypatch, path_with, run_with_model, here, advice, foreign
):
    path_with()
    monkeypatch.setattr(system, "current", lambda: here)
    said = run_with_model(None, "doctor", status=3).out
    assert [each for each in advice if each not in said] == []
    assert not set(foreign.split("|")) & set(said.split())
    assert "check the name" not in said
