"""Paths, commands, files and streams as Windows has them."""

import errno
import io
import ntpath
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

import tokmote
from tokmote.cli import console
from tokmote.device.target import Place, Target
from tokmote.replay import suite_writer
from tokmote.sources.hub import HubModel
from tokmote.support import system
from tokmote.support.files import packaged, write_bytes
from tokmote.support.programs import host_compiler
from tokmote.toolchain import cache


@pytest.fixture(autouse=True)
def _on_windows(monkeypatch):
    monkeypatch.setattr(system, "current", lambda: system.System.WINDOWS)


def test_a_backslash_or_an_apostrophe_in_cc_is_part_of_a_path(monkeypatch):
    monkeypatch.setenv("CC", r'"C:\Program Files\gcc.exe" -IC:\Users\o' + r"'neil\#1")
    assert host_compiler() == [r"C:\Program Files\gcc.exe", r"-IC:\Users\o'neil\#1"]


def test_a_command_is_printed_for_the_shells_of_windows():
    printed = system.command_in(r"D:\my work", ["openocd", "--command", "reset run", r"a\b"])
    assert printed == 'pushd "D:\\my work"\nopenocd --command "reset run" a\\b\npopd'


@pytest.mark.parametrize("name", ["COM3", r"\\.\COM12", r"C:\models\m", "C:/models/m", r"me\m"])
def test_a_port_or_a_path_is_taken_for_neither_an_emulator_nor_the_hub(name):
    assert Target.parse(name) == Target(Place.SERIAL, name)
    assert HubModel.parse(name) is None


def test_a_drive_letter_does_not_name_the_packed_image(tmp_path, run_with_model):
    (tmp_path / "C:").mkdir()
    (tmp_path / "C:" / "small.json").write_bytes(
        (packaged("replay") / "vocabs" / "small.json").read_bytes()
    )
    assert run_with_model(None, "pack", "C:/small.json").out.startswith("small.tkv: ")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_dependency_file_has_drives_backslashes_and_a_code_page(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(cache, "os", SimpleNamespace(fsdecode=bytes.decode))
    monkeypatch.setattr(cache.locale, "getencoding", lambda: "cp1252")
    rule = "object: C:\\Jürgen\\ B\\a.c \\\r\n C\\:/x/b.h D:\\\\#1\\c.h\r\n"
    (tmp_path / "listing").write_bytes(rule.encode(encoding))
    inputs = cache._compiler_inputs(tmp_path / "listing")
    assert inputs == ["C:\\Jürgen B\\a.c", "C:/x/b.h", "D:\\#1\\c.h"]


def test_a_file_that_is_held_open_is_no_fault_if_it_is_right_already(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    path = tmp_path / "libtokmote.dll"
    path.write_bytes(b"loaded")
    monkeypatch.setattr(Path, "replace", refuse)
    write_bytes(path, b"loaded")
    with pytest.raises(tokmote.Error, match="another program has it open"):
        write_bytes(path, b"other")
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {path.name: b"loaded"}


def test_a_suite_may_name_a_model_on_another_drive(tmp_path, monkeypatch):
    monkeypatch.setattr(suite_writer, "_relative_path", lambda *_: ntpath.relpath("D:/a", "C:/b"))
    assert suite_writer.portable_source(str(tmp_path), tmp_path / "s.toml") == str(tmp_path)


def test_redirected_output_is_utf_8_and_a_console_keeps_its_own_stream(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    with (tmp_path / "out").open("w", encoding="cp1252") as file:
        print("Küche 厨房", end="", file=console._reopened(file, io.FileIO), flush=True)
    assert (tmp_path / "out").read_bytes() == "Küche 厨房".encode()
    master, slave = os.openpty()
    with os.fdopen(master, "rb"), os.fdopen(slave, "w") as terminal:
        assert console._reopened(terminal, io.FileIO) is terminal
