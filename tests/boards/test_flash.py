"""Flashing, with QEMU as the board. No test here lets a real flasher look for a probe."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from types import SimpleNamespace

import pytest
from pyocd.board.board_ids import BOARD_ID_TO_INFO

import tokmote
from tests.support import vocabs
from tests.support.builds import copy_board, output_of
from tests.support.desk import board_on_a_port, board_with_files
from tests.support.small_suite import write_small_suite
from tokmote.boards.board import board_names, load_board
from tokmote.boards.flashing import Flasher, flash_commands, flashers_for
from tokmote.boards.probes import require_no_lookalike
from tokmote.support.errors import InputError
from tokmote.toolchain.artifacts import intel_hex
from tokmote.toolchain.compilers import binutil

VOCAB = vocabs.of_size(300)


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    write_small_suite(tmp_path, VOCAB, steps=4)
    (tmp_path / "yes.gbnf").write_text('root ::= "yes"')


@pytest.fixture
def flasher_log(tmp_path, monkeypatch):
    """Puts recorders in place of the flashers, and returns the file that they write."""
    log, folder = tmp_path / "flashers.log", tmp_path / "recorders"
    folder.mkdir()
    for flasher in Flasher:
        record = f'echo "$@" >> {shlex.quote(str(log))}; exit "${{FLASHER_STATUS:-0}}"'
        (folder / flasher).write_text(f'#!/bin/sh\nprintf %s "$FLASHER_SAYS"\n{record}\n')
        (folder / flasher).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return log


def files_named_in(log):
    raw = re.findall(r"address=(\w+) --download=(\S+)", log)
    return dict.fromkeys(re.findall(r"\w+\.hex", log)) | {file: address for address, file in raw}


@pytest.mark.parametrize(
    ("name", "flasher"),
    [(name, flasher) for name in board_names() for flasher in flashers_for(load_board(name))],
)
def test_the_files_that_a_flasher_is_given_boot_verify_and_replay(
    tmp_path, run_tokmote, flasher_log, name, flasher
):
    flash = ["flash", "--board", name, "--vocab=vocab.tkv", "--grammar=yes.gbnf", "--tool", flasher]
    assert "Not verified" in run_tokmote(*flash).stdout
    files = files_named_in(flasher_log.read_text())
    with board_with_files(name, tmp_path / "build" / name, files) as url:
        assert "Verified" in run_tokmote(*flash, "--images-only", "--on", url).stdout
        assert "4/4 passed" in run_tokmote("replay", "suite.toml", "--on", url).stdout
    assert "firmware" not in flasher_log.read_text().splitlines()[-1]


@pytest.mark.parametrize("name", ["mps2-an386", "mps3-an547"])
def test_an_mps_board_gets_files_and_directions(tmp_path, run_tokmote, flasher_log, name):
    directions = run_tokmote("flash", "--board", name, "--vocab=vocab.tkv").stdout
    assert "images.txt" in directions
    assert not flasher_log.exists()
    files = {"firmware.bin": 0, "images.bin": load_board(name).images_address}
    with board_with_files(name, tmp_path / "build" / name, files) as url:
        assert "4/4 passed" in run_tokmote("replay", "suite.toml", "--on", url).stdout


def test_the_mps3_directions_write_the_images_to_the_start_of_its_qspi_flash(run_tokmote):
    said = run_tokmote("flash", "--board=mps3-an547", "--vocab=vocab.tkv", "--images-only").stdout
    settings = dict(re.findall(r"^([A-Z0-9]+): (\S+)$", said, re.MULTILINE))
    assert settings["TOTALIMAGES"] == "2"
    second = [settings[f"IMAGE1{key}"] for key in ("UPDATE", "ADDRESS", "FILE")]
    assert second == ["FORCEQSPI", "0x00000000", r"\SOFTWARE\images.bin"]


MICROBITS = {id_: info.name for id_, info in BOARD_ID_TO_INFO.items() if "micro:bit" in info.name}


def test_a_microbit_v2_that_pyocd_lists_is_refused_before_anything_is_erased(
    run_tokmote, flasher_log, monkeypatch
):
    flash = ["flash", "--board=microbit", "--vocab=vocab.tkv", "--images-only"]
    probes = [{"unique_id": "9900000031"}, {"unique_id": "9904360258"}]
    monkeypatch.setenv("FLASHER_SAYS", json.dumps({"boards": probes}))
    assert "micro:bit V2" in run_tokmote(*flash, status=2).stderr
    assert flasher_log.read_text() == "json --probes\n"
    monkeypatch.setenv("FLASHER_SAYS", json.dumps({"boards": probes[:1]}))
    run_tokmote(*flash)
    assert "load" in flasher_log.read_text()


@pytest.mark.parametrize(("board_id", "name"), MICROBITS.items())
def test_a_microbit_v2_is_known_by_its_serial_port_when_openocd_is_used(
    monkeypatch, board_id, name
):
    port = SimpleNamespace(vid=0x0D28, pid=0x0204, serial_number=f"{board_id}360258994e45")
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: [port])
    require_no_lookalike(load_board("stm32f405"), Flasher.OPENOCD)
    with pytest.raises(InputError, match=board_id) if "v2" in name else contextlib.nullcontext():
        require_no_lookalike(load_board("microbit"), Flasher.OPENOCD)


def test_a_dry_run_shows_a_command_that_a_shell_can_run(tmp_path, run_tokmote, flasher_log):
    folder = "my 'größe' $HOME"
    shown = run_tokmote("flash", "--board=hifive1", "--vocab=vocab.tkv", "--dry-run", "-o", folder)
    assert not flasher_log.exists()
    output_of("sh", "-c", shown.stdout)
    assert "program firmware.hex verify" in flasher_log.read_text()


def test_a_flasher_that_fails_is_a_toolchain_fault(run_tokmote, flasher_log, monkeypatch):
    monkeypatch.setenv("FLASHER_STATUS", "1")
    result = run_tokmote("flash", "--board=microbit", "--vocab=vocab.tkv", status=3)
    assert "half written" in result.stderr


@pytest.mark.parametrize(
    ("images", "name", "complaint"),
    [
        (bytes(vocabs.toy()), "microbit", "stale"),
        (bytes(VOCAB)[:-64], "microbit", "half-written vocabulary"),
        (b"\xff" * 64, "microbit", "no valid vocabulary"),
        (bytes(VOCAB), "microbit", "not in the flash"),
        (bytes(VOCAB), "hifive1", "is hifive1, not microbit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_verifying_names_what_the_board_has_instead(
    run_tokmote, flasher_log, images, name, complaint
):
    flash = ["flash", "--board=microbit", "--vocab=vocab.tkv", "--grammar=yes.gbnf"]
    with board_on_a_port(images, name) as url:
        assert complaint in run_tokmote(*flash, "--images-only", "--on", url, status=2).stderr


def test_verifying_notices_firmware_with_other_limits(tmp_path, run_tokmote, flasher_log):
    copy_board("microbit", tmp_path / "my" / "microbit", ("board.toml", "top_k = 64", "top_k = 9"))
    flash = ["flash", "--board=my/microbit", "--vocab=vocab.tkv", "--images-only"]
    with board_on_a_port(bytes(VOCAB), "microbit") as url:
        assert "stale firmware" in run_tokmote(*flash, "--on", url, status=2).stderr


def test_verifying_notices_another_build(run_tokmote, flasher_log):
    flash = ["flash", "--board=microbit", "--vocab=vocab.tkv", "--level=O2"]
    with board_on_a_port(bytes(VOCAB), "microbit") as url:
        assert "another build" in run_tokmote(*flash, "--on", url, status=2).stderr


def test_too_small_a_stack_is_never_flashed(tmp_path, run_tokmote, flasher_log):
    copy_board(
        "microbit", tmp_path / "mine", ("board.toml", "stack_size = 1536", "stack_size = 512")
    )
    refusal = run_tokmote("flash", "--board=./mine", "--vocab=vocab.tkv", status=2).stderr
    assert "Raise stack_size" in refusal
    assert not (tmp_path / "build").exists()


def test_what_cannot_work_is_refused_before_anything_is_written(tmp_path, run_tokmote, flasher_log):
    tokmote.Grammar.from_gbnf('root ::= "a"', vocabs.toy()).save(tmp_path / "old.tkg")
    excess = len(bytes(vocabs.real("llama-spm"))) + 4 - load_board("microbit").images_size
    for arguments, complaint in [
        (["--vocab=llama-spm"], f"{excess:,} more than"),
        (["--vocab=vocab.tkv", "--grammar=old.tkg"], "old.tkg is stale"),
        (["--vocab=vocab.tkv", "--tool=dfu-util"], "Use pyocd or openocd"),
    ]:
        assert complaint in run_tokmote("flash", "--board=microbit", *arguments, status=2).stderr
    assert not flasher_log.exists()
    assert not (tmp_path / "build").exists()


def test_boards_says_what_is_on_a_port(run_tokmote):
    with board_on_a_port(bytes(VOCAB), "hifive1") as url:
        answer = run_tokmote("boards", "--on", url).stdout
    assert f"is hifive1, and has the vocabulary {VOCAB.checksum:08x} (300 tokens)" in answer
    with board_on_a_port(bytes(VOCAB)[:-64], "hifive1") as url:
        assert "half-written" in run_tokmote("boards", "--on", url).stdout


@pytest.mark.parametrize("name", ["stm32f405", "hifive1"])
def test_bin_and_hex_are_what_objcopy_makes(tmp_path, run_tokmote, name):
    files = json.loads(run_tokmote("build", "--board", name, "--json").stdout)
    objcopy = binutil(load_board(name), "objcopy")
    for source, kind in ((files["elf"], []), (files["hex"], ["-I", "ihex"])):
        output_of(objcopy, *kind, "-O", "binary", source, "copy.bin", cwd=tmp_path)
        assert (tmp_path / "copy.bin").read_bytes() == (tmp_path / files["bin"]).read_bytes()


def test_hex_crosses_64_kib_boundaries_from_any_address(tmp_path):
    data = bytes(range(251)) * 600
    (tmp_path / "a.hex").write_bytes(intel_hex(data, 0x0800FFFB))
    output_of("arm-none-eabi-objcopy", "-I", "ihex", "-O", "binary", "a.hex", "a.bin", cwd=tmp_path)
    assert (tmp_path / "a.bin").read_bytes() == data


def only_command(name, flasher):
    (command,) = flash_commands(load_board(name), flasher, with_firmware=True)
    return command[1:]


def test_pyocd_takes_the_arguments_and_knows_the_target_and_its_flash():
    script = (
        "import sys; from pyocd.__main__ import PyOCDTool; from pyocd.target import TARGET;"
        "options = PyOCDTool().build_parser().parse_args(sys.argv[1:]);"
        "flash = TARGET[options.target_override].MEMORY_MAP.get_boot_memory();"
        "print(flash.start, flash.end + 1, flash.blocksize)"
    )
    answer = output_of(sys.executable, "-c", script, *only_command("microbit", Flasher.PYOCD))
    start, end, page = map(int, answer.split())
    board = load_board("microbit")
    assert (start, end) == (board.code.address, board.images_address + board.images_size)
    assert board.images_address % page == 0


@pytest.mark.parametrize("name", ["hifive1", "microbit", "stm32f405"])
def test_openocd_reads_the_scripts_and_finds_a_flash_bank(name):
    """`init` is what would open the probe, so it is replaced first."""
    stop = 'noinit; rename init {}; proc init {} { echo "banks: [flash list]"; shutdown }'
    command = ["openocd", "--command", stop, *only_command(name, Flasher.OPENOCD)]
    command.insert(command.index("program images.hex verify") - 1, "--command=init")
    result = subprocess.run(command, capture_output=True, text=True)
    assert re.search(r"banks: .*driver (fespi|nrf51|stm32f2x) ", result.stderr), result.stderr


def test_dfu_util_has_the_options():
    usage = subprocess.run(["dfu-util", "--help"], capture_output=True, text=True)
    for command in flash_commands(load_board("stm32f405"), Flasher.DFU_UTIL, with_firmware=True):
        for option in command[1:]:
            assert f" {option.partition('=')[0]} " in usage.stdout + usage.stderr
