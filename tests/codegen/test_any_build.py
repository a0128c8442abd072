"""The library gives the same bits however an SDK builds it, and builds as the last release did."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import vocabs
from tests.support.builds import output_of
from tests.support.vocabs import QEMU
from tokmote.boards.board import FIRMWARE, load_board
from tokmote.codegen.export import export_library
from tokmote.toolchain.build import Link, board_flags, library_sources, runtime_sources

ROOT = FIRMWARE.parent
VOCAB = vocabs.toy(["hall"])
M4F = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]

# The fused instructions of Arm, AArch64, RISC-V, x86 and PowerPC.
FUSED = re.compile(r"\s(vfn?m[as]\.f|fml[as]\s|(f|vf|xs)n?m(add|sub))")

# Prints the id of "hall" in the vocabulary image named, and the best of a hundred logits.
MAIN = """
#include <stdio.h>
#include "tokmote/tokenizer.h"
#include "tokmote/sampler.h"

int main(int count, char **arguments) {
    static uint32_t image[8192], work[1024];
    size_t size = fread(image, 1, sizeof image, fopen(arguments[count - 1], "rb"));
    tkm_vocab vocab;
    tkm_encoder encoder;
    tkm_progress done;
    tkm_token id;
    tkm_vocab_open(&vocab, image, size);
    tkm_encoder_init(&encoder, &vocab, 0, work, sizeof work);
    tkm_encoder_feed(&encoder, &id, 1, (const uint8_t *)"hall", 4, &done);
    tkm_encoder_finish(&encoder, &id, 1, &done);

    tkm_sampler sampler;
    tkm_row row;
    tkm_choice choice;
    tkm_sampler_config config = tkm_sampler_defaults(NULL);
    tkm_row_options options = {0};
    float logits[100] = {[77] = 50};
    tkm_sampler_init(&sampler, &config, 100, work, 512);
    tkm_row_begin(&row, &sampler, &options, work + 128, 512);
    tkm_row_feed(&row, logits, 0, 100);
    tkm_row_finish(&row, &choice);
    printf("%u %u", (unsigned)id, (unsigned)choice.chosen.token);
}
"""


@pytest.fixture
def export(tmp_path):
    export_library(tmp_path / "tokmote", VOCAB, {}, "auto")
    return tmp_path / "tokmote"


@pytest.fixture
def program(tmp_path):
    """Writes main.c, and returns a check of what was built from it."""
    (tmp_path / "main.c").write_text(MAIN)
    VOCAB.save(tmp_path / "vocab.tkv")

    def check(built):
        assert output_of(tmp_path / built, tmp_path / "vocab.tkv") == "256 77"

    return check


def test_a_plain_cortex_m4f_build_fuses_nothing_and_replays_the_long_suite(
    tmp_path, export, run_tokmote
):
    sources = sorted(export.rglob("*.c"))
    output_of("arm-none-eabi-gcc", "-O2", *M4F, "-Itokmote/include", "-c", *sources, cwd=tmp_path)
    objects = sorted(tmp_path.glob("*.o"))
    assert len(objects) == len(sources)
    listing = output_of("arm-none-eabi-objdump", "-d", *objects)
    assert "vmul.f32" in listing
    assert not FUSED.search(listing)

    board = load_board("mps2-an386")
    runtime = [path for path in runtime_sources(board, Link.FAST) if path.parent.name != "server"]
    output_of(
        *("arm-none-eabi-gcc", "-Os", *M4F, "-ffreestanding", "-nostdlib", "-Itokmote/include"),
        *(*board_flags(board), "-DBOARD_BUILD_ID=0", FIRMWARE / "runtime" / "main.c", *runtime),
        *(*objects, "-lgcc", f"-Wl,--defsym=BOARD_STACK_SIZE={board.stack_size}"),
        *("-L", FIRMWARE / "runtime", "-T", board.folder / "memory.ld", "-o", "server.elf"),
        cwd=tmp_path,
    )
    out = run_tokmote("replay", "long", "--on", QEMU, "--firmware", "server.elf").stdout
    assert "128/128 passed" in out


@pytest.mark.parametrize(
    "command",
    [
        "arm-none-eabi-gcc -mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-d16",
        "riscv64-unknown-elf-gcc -march=rv32imafdc -mabi=ilp32d",
        "clang --target=aarch64-none-elf",
        "clang --target=x86_64-none-elf -mfma",
        "clang --target=powerpc64le-none-elf",  # which has no register constraint in maths.h
    ],
)
def test_no_compiler_fuses_even_when_asked_to(tmp_path, command):
    (tmp_path / "control.c").write_text("float f(float a, float b, float c) { return a * b + c; }")
    with_floats = [
        path for path in library_sources() if re.search("float|double", path.read_text())
    ]
    flags = ["-O2", "-ffp-contract=fast", "-ffreestanding", f"-I{FIRMWARE / 'include'}", "-S"]
    output_of(*command.split(), *flags, "control.c", *with_floats, cwd=tmp_path)
    assert [p.name for p in tmp_path.glob("*.s") if FUSED.search(p.read_text())] == ["control.s"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        "-Ofast",
        "-ffinite-math-only",
        "-freciprocal-math",
        "-funsafe-math-optimizations",
        "-ffast-math -fno-finite-math-only",
    ],
)
def test_a_flag_that_changes_float_results_stops_the_build(tmp_path, compiler, flags):
    source = FIRMWARE / "core" / "base" / "maths.c"
    command = [compiler, "-O2", f"-I{FIRMWARE / 'include'}", "-c", source, *flags.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert "-fno-fast-math" in result.stderr
    output_of(*command, "-fno-fast-math", cwd=tmp_path)


def test_no_header_shadows_one_of_the_systems(export):
    folders = output_of("cc", "-E", "-v", "-xc", "/dev/null", stderr=subprocess.STDOUT)
    searched = re.findall(r"(?m)^ (/\S+)$", folders)
    theirs = {path.name for folder in searched for path in Path(folder).glob("*.h")}
    assert "threads.h" in theirs
    ours = [path.name for path in export.rglob("*.h")]
    assert len(set(ours)) == len(ours)
    assert not theirs.intersection(ours)


def test_every_source_compiles_and_links_from_one_folder(tmp_path, export, program):
    sources = [shutil.move(path, tmp_path) for path in list(export.rglob("*.c"))]
    output_of("cc", "-Itokmote/include", "main.c", *sources, cwd=tmp_path)
    program("a.out")


@pytest.mark.parametrize("kernel", ["portable", "host"])
def test_a_build_may_still_name_its_sources_and_one_kernel(tmp_path, export, program, kernel):
    sources = f"tokmote/core/*.c tokmote/images/*.c tokmote/kernels/scan_{kernel}.c"
    output_of("sh", "-c", f"cc -Wpedantic -Werror -Itokmote/include {sources} main.c", cwd=tmp_path)
    program("a.out")


def test_a_makefile_may_use_the_variables_and_choose_the_kernel(tmp_path, export, program):
    (tmp_path / "Makefile").write_text(
        "TOKMOTE_KERNEL = portable\n"
        "TOKMOTE_BUILD = out\n"
        "include tokmote/tokmote.mk\n"
        "app: main.c $(addprefix $(TOKMOTE_DIR),$(TOKMOTE_SOURCES))\n"
        "\t$(CC) $(TOKMOTE_CFLAGS) $(TOKMOTE_INCLUDE) $^ -o $@\n"
    )
    output_of("make", cwd=tmp_path)
    program("app")
    assert "avx2" not in output_of("nm", tmp_path / "app")


@pytest.mark.parametrize(
    ("folder", "adding"),
    [
        ("lib [1]", 'add_subdirectory("lib [1]")'),
        (
            "lib",
            "include(FetchContent)\n"
            'FetchContent_Declare(tokmote SOURCE_DIR "${CMAKE_SOURCE_DIR}/lib")\n'
            "FetchContent_MakeAvailable(tokmote)",
        ),
    ],
    ids=["add_subdirectory", "FetchContent"],
)
def test_cmake_builds_the_repository_with_no_python(tmp_path, program, folder, adding):
    shutil.copytree(FIRMWARE, tmp_path / folder / "firmware")
    shutil.copy(ROOT / "CMakeLists.txt", tmp_path / folder)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.14)\n"
        "project(app C)\n"
        "add_compile_options(-ffast-math)\n"
        f"set(TOKMOTE_KERNEL portable)\n{adding}\n"
        "add_executable(app main.c)\n"
        "target_link_libraries(app PRIVATE tokmote::tokmote)\n"
    )
    output_of("cmake", "-B", "out", cwd=tmp_path)
    output_of("cmake", "--build", "out", cwd=tmp_path)
    program("out/app")
    assert "avx2" not in output_of("nm", tmp_path / "out" / "app")
