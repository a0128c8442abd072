"""A build with TOKMOTE_GREEDY_ONLY does just what the full one does, or else refuses."""

import ctypes
import json
import subprocess

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.core import OpenVocab, ffi, lib, work_area
from tokmote.bench.inputs import HOME_TOOLS, JSON_GBNF
from tokmote.boards.board import FIRMWARE
from tokmote.support.programs import host_compiler
from tokmote.toolchain.build import build_for_host, server_sources

OPTION = "-DTOKMOTE_GREEDY_ONLY=1"
TOY = vocabs.toy(
    ["name", "hall", '":', '"}', "12"], specials=("<|im_end|>", "<tool_call>", "</tool_call>")
)
VOCAB = OpenVocab(TOY)
SAMPLER_WORK = work_area(4096)
BIAS = ffi.new("tkm_bias *", (5, 1.0))
TOOLS = json.loads(HOME_TOOLS.read_text())
GRAMMARS = {
    "lazy": lambda: tokmote.Grammar.from_tools(TOOLS, TOY),
    "required": lambda: tokmote.Grammar.from_tools(TOOLS, TOY, "json", "required"),
    "json": lambda: tokmote.Grammar.from_gbnf(JSON_GBNF.read_text(), TOY),
    "none": bytes,
}
TYPES = {
    "float32": lib.TKM_LOGITS_F32,
    "int8": lib.TKM_LOGITS_I8,
    "uint8": lib.TKM_LOGITS_U8,
    "int32": lib.TKM_LOGITS_I32,
}


class GreedyLibrary:
    """The full build's declarations serve for this one too, as its structs are no larger."""

    def __init__(self):
        self.path = build_for_host(server_sources(), "greedy", ["-Og", OPTION])
        self._symbols = ctypes.CDLL(str(self.path))

    def __getattr__(self, name):
        symbol = getattr(self._symbols, name, None) or self._symbols[f"{name}_greedy_only_"]
        return ffi.cast(ffi.typeof(getattr(lib, name)), ctypes.cast(symbol, ctypes.c_void_p).value)


@pytest.fixture(scope="module")
def greedy():
    return GreedyLibrary()


def start_sampler(library, sampler, **members):
    config = ffi.new("tkm_sampler_config *", library.tkm_sampler_defaults(VOCAB.pointer))
    for name, value in {"temp": 0, "repeat_last_n": 0, **members}.items():
        setattr(config, name, value)
    return library.tkm_sampler_init(sampler, config, TOY.size, SAMPLER_WORK, 4096)


def random_row(random, dtype):
    """Logits with many ties. Those of an int32 tie only once they are floats."""
    if dtype == "float32":
        row = random.choice(np.array([-np.inf, -3.5, -0.0, 0.0, 1e-42, 2], dtype), TOY.size)
        row = np.minimum(row, random.choice([-1, 0, 9])).astype(dtype)
        row[random.integers(TOY.size)] = random.choice([np.nan, np.inf, 0], p=[0.03, 0.03, 0.94])
        return row
    limits = np.iinfo(dtype)
    least = random.choice([limits.min, limits.max - 200])
    return (least + random.integers(0, random.choice([1, 200]), TOY.size)).astype(dtype)


def play(library, image, dtype, few, **options):
    """Returns all that a turn on random rows shows, and checks each choice against numpy's."""
    random = np.random.default_rng(few)
    kinds = ("grammar", "matcher", "sampler", "turn", "row", "choice")
    grammar, matcher, sampler, turn, row, choice = (ffi.new(f"tkm_{kind} *") for kind in kinds)
    memory, matcher_work, row_work = ffi.new("char[]", image), work_area(4096), work_area(4096)
    if image:
        assert library.tkm_grammar_open(grammar, VOCAB.pointer, memory, len(image)) == 0
        assert library.tkm_matcher_init(matcher, grammar, 8, 8, matcher_work, 4096) == 0
    assert start_sampler(library, sampler, **options) == lib.TKM_OK
    limits = ffi.new("tkm_turn_options *", {"max_tokens": 50})
    library.tkm_turn_init(turn, VOCAB.pointer, sampler, matcher if image else ffi.NULL, limits)
    opening = VOCAB.ids(b"<tool_call>", lib.TKM_ENCODE_PARSE_SPECIAL)
    library.tkm_turn_prime(turn, [1, 2, 3], 3)
    row_options = ffi.new("tkm_row_options *", {"type": TYPES[dtype], "scale": 1})
    shown = []
    for step in range(60):
        result = library.tkm_turn_result_of(turn)
        if result.end_reason not in (lib.TKM_END_NONE, lib.TKM_END_ERROR):
            break
        if step == 3:  # which fires a lazy grammar
            shown.append(library.tkm_turn_accept(turn, *opening))
        logits, chunk = random_row(random, dtype), int(random.choice([7, 32, TOY.size]))
        statuses = [library.tkm_turn_begin_row(turn, row, row_options, row_work, 12 + 4 * few)]
        for first in range(0, TOY.size, chunk):
            part = logits[first : first + chunk]
            statuses.append(library.tkm_row_feed(row, ffi.from_buffer(part), first, len(part)))
        statuses.append(library.tkm_turn_finish_row(turn, row, choice))
        if statuses[-1] == lib.TKM_OK:
            ranked = np.argsort(-logits.astype("float32"), kind="stable").tolist()
            allowed = (i for i in ranked if not image or lib.tkm_matcher_check(matcher, i) == 0)
            assert choice.chosen.token == next(allowed)
            assert ffi.buffer(choice.candidates)[:] == ffi.buffer(ffi.addressof(choice.chosen))[:]
            choice.candidates = ffi.NULL
            statuses.append(library.tkm_turn_accept(turn, choice.chosen.token))
        members = [getattr(result, name) for name in dir(result)]
        shown.append((statuses, ffi.buffer(choice)[:], members, library.tkm_turn_digest(turn)))
    return [*shown, result.end_reason]


@pytest.mark.parametrize("name", GRAMMARS)
def test_every_step_equals_that_of_the_full_build(greedy, name):
    image = bytes(GRAMMARS[name]())
    steps = 0
    for dtype in TYPES:
        for few in (0, 20, 300):
            expected = play(lib, image, dtype, few, seed=few)
            assert play(greedy, image, dtype, few, seed=few) == expected
            steps += len(expected)
    assert steps > 200


@pytest.mark.parametrize(
    "options",
    [
        {"temp": -1, "top_k": 0, "top_p": 0.1, "min_p": 0.9, "top_n_sigma": 1},
        {"repeat_penalty": 2, "presence_penalty": 3, "dry_multiplier": 1, "dry_penalty_last_n": 0},
    ],
)
def test_options_that_cannot_change_the_token_are_taken(greedy, options):
    assert play(greedy, b"", "int8", 0, **options) == play(lib, b"", "int8", 0, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"temp": 0.1},
        {"temp": 0.1, "top_k": 0},
        {"repeat_last_n": 1},
        {"softcap": 30},
        {"biases": BIAS, "bias_count": 1},
        {"ignore_eos": 1},
        {"dry_multiplier": 0.5},
        {"typical_p": 0.9},
        {"xtc_probability": 0.5},
        {"dynatemp_range": 0.5},
    ],
    ids=" ".join,
)
def test_a_stage_that_was_left_out_is_refused(greedy, options):
    assert start_sampler(lib, ffi.new("tkm_sampler *"), **options) == lib.TKM_OK
    assert start_sampler(greedy, ffi.new("tkm_sampler *"), **options) == lib.TKM_ERR_UNSUPPORTED


@pytest.mark.parametrize(
    "options",
    [
        {"stats": True},
        {"sparse": True},
        {"confidence": True},
        {"type": lib.TKM_LOGITS_F16, "scale": 1},
        {"type": lib.TKM_LOGITS_BF16, "scale": 1},
        {"type": lib.TKM_LOGITS_I16, "scale": 1},
        {"type": lib.TKM_LOGITS_U16, "scale": 1},
        {"type": lib.TKM_LOGITS_I8, "scale": 0.5},
        {"type": lib.TKM_LOGITS_U8, "scale": 1, "zero_point": 128},
    ],
    ids=str,
)
def test_a_kind_of_row_that_was_left_out_is_refused_to_its_end(greedy, options):
    for library, expected in ((lib, lib.TKM_OK), (greedy, lib.TKM_ERR_UNSUPPORTED)):
        sampler, row, work = ffi.new("tkm_sampler *"), ffi.new("tkm_row *"), work_area(12)
        assert start_sampler(library, sampler) == lib.TKM_OK
        begun = library.tkm_row_begin(row, sampler, ffi.new("tkm_row_options *", options), work, 12)
        fed = library.tkm_row_feed(row, work_area(4 * TOY.size), 0, TOY.size)
        assert {begun, fed, library.tkm_row_finish(row, ffi.new("tkm_choice *"))} == {expected}


def test_an_assistant_and_a_server_do_not_start(greedy):
    config = ffi.new("tkm_server_config *", lib.tkm_server_defaults(VOCAB.memory, len(bytes(TOY))))
    server = ffi.new("tkm_server *"), config, work_area(1 << 14), 1 << 14
    assert lib.tkm_server_init(*server) == lib.TKM_OK
    assert greedy.tkm_server_init(*server) == lib.TKM_ERR_UNSUPPORTED
    assistant = ffi.new("tkm_assistant *"), VOCAB.pointer, VOCAB.memory, 0, 0, ffi.NULL, 0
    assert lib.tkm_assistant_init(*assistant) == lib.TKM_ERR_IMAGE
    assert greedy.tkm_assistant_init(*assistant) == lib.TKM_ERR_UNSUPPORTED


@pytest.mark.parametrize(("flags", "links"), [([OPTION], True), ([], False)])
def test_a_program_links_only_if_it_has_the_option_too(greedy, tmp_path, flags, links):
    source = '#include "tokmote/sampler.h"\nint main(void) { return tkm_sampler_init(0,0,0,0,0); }'
    (tmp_path / "main.c").write_text(source)
    command = [*host_compiler(), *flags, f"-I{FIRMWARE / 'include'}", "main.c", greedy.path]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode == 0, "tkm_sampler_init" in result.stderr) == (links, not links)
