"""Checks the tests, by planting each fault of mutants.toml in a copy of the repository."""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tokmote.support.files import read_text
from tools.system import ROOT, announce, give_up, test_files

_LIST = tomllib.loads(read_text(ROOT / "tools" / "mutants.toml"))
_COPIED = ("examples", "firmware", "host", "replay", "tests", "tools", "zephyr")
_COPIED_FILES = ("CMakeLists.txt", "LICENSE", "Makefile", "README.md")
_MANIFESTS = ("idf_component.yml", "library.json", "pyproject.toml")
_TESTS_FAILED = 1
_HANG_SECONDS = 900


def _run_tests(tests: list[str], fault: dict[str, str] | None) -> int:
    """Run the tests in a copy of the repository that has `fault`, and return pytest's status."""
    with tempfile.TemporaryDirectory(prefix="tokmote-") as name:
        copy = Path(name)
        for folder in _COPIED:
            shutil.copytree(ROOT / folder, copy / folder)
        for file in (*_COPIED_FILES, *_MANIFESTS):
            shutil.copy(ROOT / file, copy)
        if fault:
            path = copy / "firmware" / fault["file"]
            path.write_text(path.read_text().replace(fault["right"], fault["wrong"]))
        command = [sys.executable, "-m", "pytest", "-x", *map(str, test_files(tests))]
        environment = {**os.environ, "PYTHONPATH": str(copy / "host")}
        result = subprocess.run(
            command, cwd=copy, env=environment, capture_output=True, timeout=_HANG_SECONDS
        )
        if b"Fix what it reports" in result.stdout:
            give_up(f"This does not compile: {fault}")
        return result.returncode


def _survives(fault: dict[str, str]) -> bool:
    caught = _run_tests(_LIST["tests"][fault["part"]], fault) == _TESTS_FAILED
    announce(f"{'caught' if caught else 'MISSED'}  {fault['part']}: {fault['what']}")
    return not caught


def count_survivors() -> tuple[int, int]:
    """Return how many faults the tests missed, and how many were planted."""
    faults = _LIST["fault"]
    for fault in faults:
        if read_text(ROOT / "firmware" / fault["file"]).count(fault["right"]) != 1:
            give_up(f"{fault['file']} does not have this once. Update the list: {fault['right']}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if any(pool.map(lambda tests: _run_tests(tests, None), _LIST["tests"].values())):
            give_up("The tests fail with no fault planted. Fix that first.")
        return sum(pool.map(_survives, faults)), len(faults)
