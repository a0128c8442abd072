"""The package as a user gets it, away from the checkout."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import vocabs
from tests.support.builds import output_of
from tests.support.small_suite import write_small_suite

ROOT = Path(__file__).parents[1]


def pip(*arguments):
    output_of(
        sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps", "--no-build-isolation"
    )


def as_wheel(source):
    pip("wheel", source, "--wheel-dir", source.parent)
    return next(source.parent.glob("tokmote-*.whl"))


def as_git_url(source):
    git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test", "--no-gpg-sign"]):
        output_of(*git, *step)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("offer", [as_wheel, as_git_url])
def test_an_installed_copy_builds_the_firmware_replays_and_exports(tmp_path, offer):
    """Its dependencies are this environment's, so nothing is downloaded."""
    source, site, work = tmp_path / "source", tmp_path / "größer site", tmp_path / "work"
    for name in ("host", "examples", "firmware", "replay", "zephyr"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "CMakeLists.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip("install", "--target", site, offer(source))
    shutil.rmtree(source)

    write_small_suite(work, vocabs.toy(), steps=3)
    environment = os.environ | {"PYTHONPATH": str(site), "TOKMOTE_CACHE": str(tmp_path / "cache")}

    def tokmote(*arguments):
        return output_of(site / "bin" / "tokmote", *arguments, cwd=work, env=environment)

    assert "3/3 passed" in tokmote("replay", "suite.toml", "--on", "qemu-uart:hifive1")
    (elf,) = (tmp_path / "cache").glob("builds/*/*.elf")
    assert bytes(site / "tokmote" / "data" / "firmware") in elf.read_bytes()
    tokmote("build", "--export", "library", "--vocab", "vocab.tkv")
    assert (work / "library" / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()
