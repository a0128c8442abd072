"""Firmware and boards that differ from the packaged ones."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tokmote.boards.board import FIRMWARE
from tokmote.toolchain.build import build_firmware

TEST_SOURCES = Path(__file__).parents[1] / "firmware"


def output_of(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def build_altered(board, link, alter):
    """Builds firmware from a copy of the sources, after `alter(root)` has changed that copy."""
    with tempfile.TemporaryDirectory() as folder:
        root = shutil.copytree(FIRMWARE, Path(folder) / "firmware")
        alter(root)
        return build_firmware(board, link, root=root)


def copy_board(name, folder, *changes):
    """Copies a packaged board to `folder`. Each change is (file name, old text, new text)."""
    shutil.copytree(FIRMWARE / "boards" / name, folder)
    for file, old, new in changes:
        replace_in(folder / file, old, new)
    return folder
