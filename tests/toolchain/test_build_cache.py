"""A build is reused for as long as every file that went into it is unchanged, and no longer."""

import ctypes
import json
import shlex
import shutil

import pytest

from tests.support.builds import copy_board, replace_in
from tokmote.boards.board import FIRMWARE, load_board
from tokmote.sources.vocabularies import find_source, load_vocab
from tokmote.support.files import cache_folder, cached_file
from tokmote.support.programs import host_compiler
from tokmote.toolchain import cache
from tokmote.toolchain.build import Link, build_firmware
from tokmote.toolchain.cache import Builder, build_id_of, find_build
from tokmote.toolchain.elf import loaded_bytes

AWKWARD = "my é #1, $x: a"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A library whose one function returns a number from a header outside its folder."""
    monkeypatch.setenv("TOKMOTE_CACHE", str(tmp_path / f"cache {AWKWARD}"))
    root = tmp_path / AWKWARD
    for folder in ("src", "common"):
        (root / folder).mkdir(parents=True)
    (root / "src" / "pin.c").write_text('#include "pins.h"\nint pin(void) { return PIN; }\n')
    (root / "common" / "pins.h").write_text("#define PIN 1\n")
    return root


@pytest.fixture
def steps(monkeypatch):
    """The arguments of each compile and link step that really runs."""
    ran, run_program = [], cache.run_program

    def spy(name, arguments):
        ran.extend([arguments] if "-o" in arguments else [])
        return run_program(name, arguments)

    monkeypatch.setattr(cache, "run_program", spy)
    return ran


def build(root):
    builder = Builder(host_compiler(), [root / "src"])
    objects = builder.compile([root / "src" / "pin.c"], ["-fPIC", f"-I{root}/src/../common"])
    return builder.link(objects, ["-shared"], "pin.so").path


def pin(root):
    return ctypes.CDLL(str(build(root))).pin()


def test_checkouts_with_different_headers_share_a_cache(project, tmp_path, steps):
    other = shutil.copytree(project, tmp_path / "other")
    assert (pin(project), pin(other), len(steps)) == (1, 1, 2)
    replace_in(other / "common" / "pins.h", "1", "2")
    assert [pin(root) for root in (other, project, other, project)] == [2, 1, 2, 1]
    assert len(steps) == 4


def test_a_new_header_that_hides_an_old_one_is_used(project):
    assert pin(project) == 1
    (project / "src" / "pins.h").write_text("#define PIN 3\n")
    assert pin(project) == 3


def test_a_header_saved_during_a_build_is_not_taken_for_built(project, monkeypatch):
    wrapper = project / "slow-editor"
    header = shlex.quote(str(project / "common" / "pins.h"))
    edit = f"grep -q 4 {header} || {{ sleep 0.05; echo '#define PIN 4' > {header}; }}"
    wrapper.write_text(f'"$@" && case "$*" in *" -c "*) {edit};; esac')
    monkeypatch.setenv("CC", shlex.join(["sh", str(wrapper), *host_compiler()]))
    assert (pin(project), pin(project)) == (1, 4)


@pytest.mark.parametrize("pattern", ["*.so", "*.o", "*.json"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:-9] + b"x" + data[-8:]]
)
def test_a_damaged_entry_is_rebuilt(project, tmp_path, steps, pattern, damage):
    intact = build(project).read_bytes()
    for path in {*tmp_path.rglob(pattern), *tmp_path.rglob("*.so")}:
        path.write_bytes(damage(path.read_bytes()))
    assert build(project).read_bytes() == intact
    steps.clear()
    assert (pin(project), steps) == (1, [])


def test_any_other_cached_file_is_made_again_if_damaged(tmp_path):
    path, contents = tmp_path / "file", iter(["first", "second"])

    def read():
        return cached_file(path, lambda path: path.write_text(next(contents))).read_text()

    assert (read(), read()) == ("first", "first")
    path.write_text("fir")
    assert read() == "second"


def test_a_damaged_sample_vocabulary_is_packed_again(tmp_path, monkeypatch):
    find_source("llama-spm")
    (tmp_path / "downloads").symlink_to(cache_folder() / "downloads")
    monkeypatch.setenv("TOKMOTE_CACHE", str(tmp_path))
    intact = bytes(load_vocab("llama-spm"))
    (image,) = tmp_path.glob("vocabularies/*.tkv")
    image.write_bytes(intact[:1000])
    assert bytes(load_vocab("llama-spm")) == intact


@pytest.mark.parametrize("wrapper", ["env", "env -u NOTHING A='b c'"])
def test_the_host_compiler_may_start_with_a_wrapper(project, monkeypatch, wrapper):
    monkeypatch.setenv("CC", f"{wrapper} {shlex.join(host_compiler())} -DPIN=5")
    (project / "common" / "pins.h").write_text("")
    assert pin(project) == 5


def test_doctor_checks_the_compiler_behind_a_wrapper(monkeypatch, run_tokmote):
    monkeypatch.setenv("CC", "env cc")
    assert json.loads(run_tokmote("doctor", "--json").stdout)["env cc"]["path"]
    monkeypatch.setenv("CC", "env no-such-cc")
    assert "env no-such-cc" in run_tokmote("doctor", status=3).stderr
    monkeypatch.setenv("CC", "cc '")
    assert "$CC" in run_tokmote("doctor", status=2).stderr


def test_firmware_follows_headers_and_linker_scripts_outside_its_board(tmp_path):
    common = tmp_path / AWKWARD / "common"
    script = ("memory.ld", "INCLUDE sections.ld", f'INCLUDE sections.ld\nINCLUDE "{common}/pin.ld"')
    folder = copy_board("microbit", common.with_name("microbit"), script)
    (folder / "pin.c").write_text('#include "../common/pins.h"\nconst char pin[] = PIN;\n')
    common.mkdir()

    def firmware(header, script):
        (common / "pins.h").write_text(f'#define PIN "{header}"\n')
        (common / "pin.ld").write_text(script)
        elf = build_firmware(load_board(folder), Link.UART)
        assert build_id_of(elf).to_bytes(4, "little") in loaded_bytes(elf)[1]
        return build_id_of(elf), loaded_bytes(elf)[1]

    ids, images = zip(
        firmware("old pin", "EXTERN(pin)"),
        firmware("new pin", "EXTERN(pin)"),
        firmware("new pin", ""),
        strict=True,
    )
    assert [b"new pin" in image for image in images] == [False, True, False]
    assert len(set(ids)) == 3


def test_a_source_among_the_flags_is_linked_in_and_never_stale(project):
    extra = project / "extra.c"
    for value in (6, 7):
        extra.write_text(f"int extra(void) {{ return {value}; }}")
        builder, flags = Builder(host_compiler(), []), ["-fPIC", f"-I{project}/common", str(extra)]
        script = project / "more.ld"
        script.write_text("SECTIONS { .more : { *(.more) } } INSERT AFTER .text;")
        objects = builder.compile([project / "src" / "pin.c"], flags)
        library = builder.link(objects, [*flags, "-shared"], "extra.so", script=script)
        assert ctypes.CDLL(str(library.path)).extra() == value


def test_a_checkout_elsewhere_builds_the_same_id_and_mends_a_cut_elf(tmp_path, monkeypatch, steps):
    build_id = build_id_of(build_firmware(load_board("microbit"), Link.UART))
    monkeypatch.setenv("TOKMOTE_CACHE", str(tmp_path / "cache"))
    root = shutil.copytree(FIRMWARE, tmp_path / AWKWARD)
    board = load_board(root / "boards" / "microbit")
    elf = build_firmware(board, Link.UART, root=root)
    assert (build_id_of(elf), find_build(build_id)) == (build_id, elf)
    steps.clear()
    assert (build_firmware(board, Link.UART, root=root), steps) == (elf, [])
    intact = elf.read_bytes()
    elf.write_bytes(intact[:1000])
    assert find_build(build_id) is None
    assert build_firmware(board, Link.UART, root=root).read_bytes() == intact
