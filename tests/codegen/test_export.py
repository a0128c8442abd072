"""The exported library in someone else's build, and the example that uses it."""

import itertools
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.builds import TEST_SOURCES, output_of
from tests.support.schemas import record
from tokmote.boards.board import FIRMWARE, load_board
from tokmote.codegen.export import export_library
from tokmote.device.target import Place, Target
from tokmote.grammar.writer import GRAMMAR_IMAGE
from tokmote.toolchain.build import Link, board_flags, runtime_sources
from tokmote.toolchain.compilers import Toolchain, binutil
from tokmote.vocab.pack import read_source
from tokmote.vocab.writer import write_image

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


def call_on_the_host(grammar, **options):
    """The same turn through the Python API, with the model of tests/firmware/example_main.c."""
    with tokmote.connect("host", VOCAB) as device:
        device.set_sampler(seed=42, **options)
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


@pytest.mark.parametrize(("name", "greedy"), [("hifive1", 0), ("mps2-an386", 0), ("microbit", 1)])
def test_the_example_built_by_make_finishes_a_tool_call_under_qemu(tmp_path, grammar, name, greedy):
    board = load_board(name)
    runtime = [*runtime_sources(board, Link.FAST), TEST_SOURCES / "example_main.c"]
    script = ["-L", FIRMWARE / "runtime", "-T", board.folder / "memory.ld"]
    rest = [*board_flags(board), "-DBOARD_BUILD_ID=0", *runtime, *script]
    (tmp_path / "Makefile").write_text(
        f"CC = {board.compiler}\n"
        f"AR = {binutil(board, 'ar')}\n"
        f"CFLAGS = {' '.join(Toolchain().compile_flags(board))} -Wall -Wextra -Werror\n"
        "include tokmote/tokmote.mk\n"
        "app.elf: tokmote/examples/tool_call.c $(TOKMOTE_LIBRARY)\n"
        f"\t$(CC) $(CFLAGS) $(TOKMOTE_INCLUDE) {shlex.join(map(str, rest))} $^ -nostdlib -lgcc "
        f"-Wl,--gc-sections,--defsym=BOARD_STACK_SIZE={board.stack_size} -o $@\n"
    )
    output_of("make", *["TOKMOTE_GREEDY_ONLY=1"] * greedy, cwd=tmp_path)
    symbols = output_of(binutil(board, "nm"), tmp_path / "app.elf")
    assert "tkm_server" not in symbols
    assert ("tkm_random" not in symbols) == greedy

    with Target(Place.QEMU, name, firmware=tmp_path / "app.elf").open(b"none") as port:
        heard = itertools.accumulate(port.read() for _ in range(3000))
        call = next(text for text in heard if text.endswith(b"\0"))[:-1]
    assert call == call_on_the_host(grammar, **{"temp": 0} if greedy else {})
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


def test_cmake_gives_the_greedy_option_to_the_library_and_to_its_users(tmp_path, grammar):
    (tmp_path / "main.c").touch()
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\n"
        "project(app C)\n"
        "set(TOKMOTE_GREEDY_ONLY ON)\n"
        "add_subdirectory(tokmote)\n"
        "add_executable(app main.c)\n"
        "target_link_libraries(app PRIVATE tokmote::tokmote)\n"
    )
    output_of("cmake", "-B", "out", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", cwd=tmp_path)
    steps = json.loads((tmp_path / "out" / "compile_commands.json").read_text())
    assert {"main.c", "row.c"} <= {Path(step["file"]).name for step in steps}
    assert all("-DTOKMOTE_GREEDY_ONLY=1" in step["command"] for step in steps)


def test_a_grammars_file_name_becomes_a_c_name_and_an_export_can_be_redone(
    tmp_path, grammar, run_tokmote
):
    names = ['Größe "*".gbnf', "grosse.gbnf"]
    for name in names:
        (tmp_path / name).write_text('root ::= "a"')
    export = ["build", "--export", "tokmote", "--vocab", "vocab.tkv", "--grammar", names[0]]
    images = json.loads(run_tokmote(*export, "--json").stdout)["images"]
    assert images == ["tokmote_vocab", "tokmote_grammar_grosse"]
    assert not (tmp_path / "tokmote" / "images" / "grammar_tools.c").exists()
    example = "tokmote/examples/tool_call.c"
    output_of("cc", "-Wall", "-Werror", "-Itokmote/include", "-c", example, cwd=tmp_path)
    assert "Rename one" in run_tokmote(*export, "--grammar", names[1], status=2).stderr


def test_an_export_never_overwrites_a_users_project(tmp_path, run_tokmote):
    VOCAB.save(tmp_path / "vocab.tkv")
    (tmp_path / "CMakeLists.txt").write_text("mine")
    result = run_tokmote("build", "--export", ".", "--vocab", "vocab.tkv", status=2)
    assert "new or empty folder" in result.stderr
    assert (tmp_path / "CMakeLists.txt").read_text() == "mine"


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("damage", [{"STAT": b""}, {"EDGE": b"?"}])
def test_a_malformed_grammar_with_a_right_checksum_is_refused(tmp_path, damage):
    sections = GRAMMAR_IMAGE.parse(bytes(tokmote.Grammar.from_gbnf('root ::= "a"', VOCAB)), "a")
    grammars = {Path("bad.tkg"): GRAMMAR_IMAGE.build(sections | damage)}
    with pytest.raises(tokmote.Error, match="tokmote_grammar_bad is a truncated or damaged"):
        export_library(tmp_path / "tokmote", VOCAB, grammars, "auto")
    assert not (tmp_path / "tokmote").exists()


def test_an_export_needs_no_compiler(tmp_path, run_tokmote, monkeypatch):
    VOCAB.save(tmp_path / "vocab.tkv")
    (tmp_path / "tools.json").write_text(json.dumps(ARGUMENTS))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TOKMOTE_CACHE", str(tmp_path / "cache"))
    run_tokmote("build", "--export", "out", "--vocab", "vocab.tkv", "--grammar", "tools.json")
    assert {"include/tokmote/server.h", "images/grammar_tools.c"} < files_in(tmp_path / "out")


def test_an_export_removes_what_earlier_ones_left_but_no_file_of_the_users(
    tmp_path, grammar, caplog
):
    folder = tmp_path / "tokmote"
    first_release = ["core/threads.c", "core/threads.h", "core/vocab.c", "kernels/unrolled.h"]
    mine = {"notes.txt", "images/grammar_mine.c", "include/tokmote/mine.h", "examples/mine.c"}
    for name in [*first_release, *mine, "core/mine.c"]:
        (folder / name).write_text("int mine;")
    (folder / "server" / "renamed.c").write_bytes((folder / "core" / "row.c").read_bytes())
    export_library(folder, VOCAB, {}, "auto")
    export_library(tmp_path / "fresh", VOCAB, {}, "auto")
    assert files_in(folder) == files_in(tmp_path / "fresh") | mine | {"core/mine.c.bak"}
    assert "mine.c.bak" in caplog.text

    (folder / "core" / "mine.c").write_text("int later;")
    export_library(folder, VOCAB, {}, "auto")
    assert {path.read_text() for path in folder.glob("core/*.bak")} == {"int mine;", "int later;"}


# Prints how far a text gets at the export's limits, and with 31 alternatives; then a size.
MATCH = """
#include <stdio.h>
#include "tokmote/images.h"

static void match(const tkm_grammar *grammar, uint32_t alternatives, const char *text) {
    static uint32_t work[TOKMOTE_WORDS(TOKMOTE_GRAMMAR_WIDE_WORK_SIZE)];
    tkm_matcher matcher;
    tkm_status status =
        tkm_matcher_init(&matcher, grammar, TOKMOTE_NESTING, alternatives, work, sizeof work);
    while (status == TKM_OK && *text != 0) {
        status = tkm_matcher_accept(&matcher, (uint8_t)*text++);
    }
    printf("%s ", status == TKM_OK && tkm_matcher_is_complete(&matcher) ? "whole"
                  : status == TKM_ERR_ALTERNATIVES ? "short" : "refused");
}

int main(int count, char **arguments) {
    tkm_vocab vocab;
    tkm_grammar grammar;
    tkm_vocab_open(&vocab, tokmote_vocab, sizeof tokmote_vocab);
    tkm_grammar_open(&grammar, &vocab, tokmote_grammar_wide, sizeof tokmote_grammar_wide);
    match(&grammar, TOKMOTE_ALTERNATIVES, arguments[count - 1]);
    match(&grammar, 31, arguments[count - 1]);
    printf("%zu", TOKMOTE_GRAMMAR_NARROW_MATCHER_SIZE);
}
"""


def build_against(export, source):
    (export / "main.c").write_text(source)
    sources = [*export.glob("core/*.c"), *export.glob("images/*.c"), "main.c"]
    output_of("cc", "-Iinclude", *sources, cwd=export)
    return export / "a.out"


def test_a_matchers_work_area_is_what_its_own_grammar_needs(tmp_path):
    options = [
        record(["note", "kind"], note={"type": "string", "maxLength": 20 + n}, kind={"const": n})
        for n in range(32)
    ]
    tools = [{"name": "log", "parameters": record(["entry"], entry={"anyOf": options})}]
    grammars = {
        Path("narrow.tkg"): bytes(tokmote.Grammar.from_gbnf('root ::= "on" | "off"', VOCAB)),
        Path("wide.tkg"): bytes(tokmote.Grammar.from_tools(tools, VOCAB, "json", "required")),
    }
    export_library(tmp_path, VOCAB, grammars, "auto")
    call = json.dumps({"name": "log", "arguments": {"entry": {"note": "hello", "kind": 31}}})
    assert output_of(build_against(tmp_path, MATCH), call) == f"whole short {16 + 40}"


def test_a_grammar_whose_needs_are_unknown_gets_a_warning(tmp_path, caplog):
    ambiguous = tokmote.Grammar.from_gbnf('root ::= ("a" | "aa"){900}', VOCAB)
    export_library(tmp_path, VOCAB, {Path("a.tkg"): bytes(ambiguous)}, "auto")
    assert "define TOKMOTE_ALTERNATIVES" in caplog.text


STORED_DEFAULTS = """
#include <stdio.h>
#include "tokmote/images.h"

int main(void) {
    tkm_vocab vocab;
    tkm_vocab_open(&vocab, tokmote_vocab, sizeof tokmote_vocab);
    tkm_sampler_config config = tkm_sampler_defaults(&vocab);
    printf("%zu %zu %d %u %zu", tkm_encoder_max_run(&vocab, TOKMOTE_ENCODER_WORK_SIZE),
           tkm_encoder_max_run(&vocab, TOKMOTE_ENCODER_WORK_SIZE - 1), TOKMOTE_TOP_K,
           TOKMOTE_SAMPLER_WORK_SIZE, tkm_sampler_work_size(&config));
}
"""


@pytest.mark.parametrize(("threshold", "size"), [(0.5, 3300), (0.500001, 800)])
def test_sizes_follow_a_sentencepiece_vocabulary_and_the_defaults_that_it_stores(
    tmp_path, threshold, size
):
    source = read_source(vocabs.shipped_gguf("llama-spm"))
    stored = {"top_k": 7, "repeat_last_n": 100, "xtc_probability": 0.5, "xtc_threshold": threshold}
    vocab = tokmote.Vocab(write_image(replace(source, sampler_defaults=stored)))
    export_library(tmp_path, vocab, {}, "auto")
    assert output_of(build_against(tmp_path, STORED_DEFAULTS)) == f"512 511 7 {size} {size}"
