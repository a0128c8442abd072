"""The exported library in someone else's build, and the example that uses it."""

import itertools
import json
import re
import shlex

import jsonschema
import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.builds import TEST_SOURCES, output_of
from tokmote.boards.board import FIRMWARE, load_board
from tokmote.device.target import Place, Target
from tokmote.toolchain.build import Link, board_flags, runtime_sources
from tokmote.toolchain.compilers import Toolchain, binutil

PROMPT = "<|im_start|>user\ndim the hall light to 30<|im_end|>\n<|im_start|>assistant\n"
ARGUMENTS = {
    "type": "object",
    "properties": {
        "room": {"enum": ["hall", "kitchen"]},
        "level": {"type": "integer", "minimum": 0, "maximum": 100},
    },
    "required": ["room", "level"],
}
TOOLS = [{"type": "function", "function": {"name": "dim", "parameters": ARGUMENTS}}]
VOCAB = vocabs.toy(
    ["hall", " light", "name", "level"],
    specials=("<|im_end|>", "<|im_start|>", "<tool_call>", "</tool_call>"),
)


@pytest.fixture
def grammar(tmp_path, run_tokmote):
    """Exports to tokmote/, and returns the grammar."""
    compiled = tokmote.Grammar.from_tools(TOOLS, VOCAB, tool_choice="required", reasoning_budget=0)
    VOCAB.save(tmp_path / "vocab.tkv")
    compiled.save(tmp_path / "tools.tkg")
    run_tokmote("build", "--export", "tokmote", "--vocab", "vocab.tkv", "--grammar", "tools.tkg")
    return compiled


def call_on_the_host(grammar):
    """The same turn through the Python API, with the model of tests/firmware/example_main.c."""
    with tokmote.connect("host", VOCAB) as device:
        device.set_sampler(seed=42)
        device.set_grammar(grammar)
        prompt, reply = device.tokenize(PROMPT, parse_special=True), []
        device.prime(prompt)
        while device.turn.end_reason is None:
            context = sum(token * 31**age for age, token in enumerate(reversed(prompt + reply)))
            hashes = [(context + token) * 2654435761 % 2**32 for token in range(VOCAB.size)]
            step = device.sample(np.array([(value >> 20) / 512 for value in hashes]))
            device.accept(step.token)
            reply.append(step.token)
        return device.detokenize(reply)


@pytest.mark.parametrize("name", ["hifive1", "mps2-an386"])
def test_the_example_built_by_make_finishes_a_tool_call_under_qemu(tmp_path, grammar, name):
    board = load_board(name)
    runtime = [*runtime_sources(board, Link.FAST), TEST_SOURCES / "example_main.c"]
    script = ["-L", FIRMWARE / "runtime", "-T", board.folder / "memory.ld"]
    rest = [*board_flags(board), "-DBOARD_BUILD_ID=0", *runtime, *script]
    (tmp_path / "Makefile").write_text(
        f"CC = {board.compiler}\n"
        f"AR = {binutil(board, 'ar')}\n"
        f"CFLAGS = {' '.join(Toolchain().compile_flags(board))} -Wall -Wextra -Werror\n"
        f"TOKMOTE_KERNEL = {board.kernel}\n"
        "include tokmote/tokmote.mk\n"
        "app.elf: tokmote/examples/tool_call.c $(TOKMOTE_LIBRARY)\n"
        f"\t$(CC) $(CFLAGS) $(TOKMOTE_INCLUDE) {shlex.join(map(str, rest))} $^ -nostdlib -lgcc "
        f"-Wl,--gc-sections,--defsym=BOARD_STACK_SIZE={board.stack_size} -o $@\n"
    )
    output_of("make", cwd=tmp_path)
    assert "tkm_server" not in output_of(binutil(board, "nm"), tmp_path / "app.elf")

    with Target(Place.QEMU, name, firmware=tmp_path / "app.elf").open(b"none") as port:
        heard = itertools.accumulate(port.read() for _ in range(3000))
        call = next(text for text in heard if text.endswith(b"\0"))[:-1]
    assert call == call_on_the_host(grammar)
    parsed = json.loads(re.search(rb"(?s)<tool_call>(.*)</tool_call>", call)[1])
    assert parsed["name"] == "dim"
    jsonschema.validate(parsed["arguments"], ARGUMENTS)


EXACT_SIZES = """
#include <array>
#include <cstdio>
#include "tokmote/images.h"

int main() {
    tkm_vocab vocab;
    tkm_grammar grammar;
    tkm_matcher matcher;
    std::array<uint32_t, TOKMOTE_WORDS(TOKMOTE_GRAMMAR_TOOLS_WORK_SIZE)> work;
    tkm_vocab_open(&vocab, tokmote_vocab, sizeof tokmote_vocab);
    tkm_grammar_open(&grammar, &vocab, tokmote_grammar_tools, sizeof tokmote_grammar_tools);
    auto config = tkm_sampler_defaults(&vocab);
    auto fits = [&](size_t size) {
        return TKM_OK == tkm_matcher_init(&matcher, &grammar, TOKMOTE_NESTING,
                                          TOKMOTE_ALTERNATIVES, work.data(), size);
    };
    std::printf("%u %zu %zu %d %d %d", vocab.size,
                tkm_encoder_max_run(&vocab, TOKMOTE_ENCODER_WORK_SIZE),
                tkm_encoder_max_run(&vocab, TOKMOTE_ENCODER_WORK_SIZE - 1),
                tkm_sampler_work_size(&config) == TOKMOTE_SAMPLER_WORK_SIZE,
                fits(sizeof work), fits(sizeof work - 1));
}
"""


def test_cmake_and_cpp_use_the_export_and_its_sizes_are_exact(tmp_path, grammar):
    project = tmp_path / "mein größeres Projekt"
    project.mkdir()
    (tmp_path / "tokmote").rename(project / "third party")
    (project / "main.cpp").write_text(EXACT_SIZES)
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\n"
        "project(app CXX)\n"
        'add_subdirectory("third party")\n'
        "add_executable(app main.cpp)\n"
        "target_compile_options(app PRIVATE -Wall -Wextra -Wpedantic -Werror)\n"
        "target_compile_definitions(app PRIVATE TOKMOTE_MAX_RUN=300)\n"
        "target_link_libraries(app PRIVATE tokmote::tokmote)\n"
    )
    output_of("cmake", "-S", project, "-B", project / "out")
    output_of("cmake", "--build", project / "out")
    assert output_of(project / "out" / "app") == f"{VOCAB.size} 300 299 1 1 0"


def test_a_grammars_file_name_becomes_a_c_name_and_an_export_can_be_redone(
    tmp_path, grammar, run_tokmote
):
    names = ['Größe "*".gbnf', "grosse.gbnf"]
    for name in names:
        (tmp_path / name).write_text('root ::= "a"')
    export = ["build", "--export", "tokmote", "--vocab", "vocab.tkv", "--grammar", names[0]]
    images = json.loads(run_tokmote(*export, "--json").stdout)["images"]
    assert images == ["tokmote_vocab", "tokmote_grammar_grosse"]
    assert "tools" not in (tmp_path / "tokmote" / "CMakeLists.txt").read_text()
    assert "Rename one" in run_tokmote(*export, "--grammar", names[1], status=2).stderr


def test_an_export_never_overwrites_a_users_project(tmp_path, run_tokmote):
    VOCAB.save(tmp_path / "vocab.tkv")
    (tmp_path / "CMakeLists.txt").write_text("mine")
    result = run_tokmote("build", "--export", ".", "--vocab", "vocab.tkv", status=2)
    assert "new or empty folder" in result.stderr
    assert (tmp_path / "CMakeLists.txt").read_text() == "mine"
