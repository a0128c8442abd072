"""The largest vocabulary in the smallest RAM, and the stack that it needs."""

import json
import re

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.builds import copy_board, output_of
from tokmote.boards.board import FIRMWARE, board_names, load_board
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.rows import Row
from tokmote.device.session import Session
from tokmote.device.target import Target
from tokmote.formats.protocol import Opcode
from tokmote.replay.cases import BUNDLED
from tokmote.replay.comparing_channel import ComparingChannel
from tokmote.toolchain.build import (
    COMMON_FLAGS,
    Link,
    board_flags,
    build_firmware,
    firmware_sources,
)
from tokmote.toolchain.compilers import Toolchain
from tokmote.toolchain.elf import functions, measure
from tokmote.toolchain.footprint import link_part
from tokmote.toolchain.stack import CallGraph

HIFIVE1 = load_board("hifive1")


def test_262144_tokens_tokenize_sample_and_follow_json_in_16_kib():
    """One build and one connection. The channel raises if any reply byte is not the host's."""
    vocab = vocabs.real("gemma-4")
    grammar = tokmote.Grammar.from_gbnf((BUNDLED / "grammars" / "json.gbnf").read_text(), vocab)
    document = '{"a":[' * 16 + '"größer 🔔",-1.5e3,true' + "]}" * 16
    target = Target.parse("qemu-uart:hifive1")
    with target.open(bytes(vocab)) as port:
        link = PortChannel(port)
        client = Client(ComparingChannel(link, Session(link).greeting, bytes(vocab)), vocab)
        assert client.greeting.max_run >= 512
        for run in (b"a" * 512, b" " * 512, b"ab" * 256):
            assert client.tokenize(run).ids == vocabs.llama("gemma-4").tokenize(run)

        client.set_sampler({"seed": 1, "top_k": 40})
        client.set_grammar(bytes(grammar))
        noise = np.random.default_rng(16).normal(0, 1, vocab.size)
        free_choices, written = [], []
        for token in [*client.tokenize(document.encode()).ids, vocab.end_tokens[0]]:
            row = np.roll(noise, len(written))
            if "größer".encode() in client.detokenize(written[-2:]):
                free_choices.append(client.sample_sparse(Row.of(row / 100)))
            row[token] = 30
            written.append(client.sample_sparse(Row.of(row)).token)
            client.accept(written[-1])
        assert client.detokenize(written).decode() == document
        assert client.turn().end_reason == "complete"
        assert len(free_choices[0].candidates) >= 38  # what top-p leaves of 40 near equals
        high_water = Session(link).read_meter().stack_used

    elf = target.build()
    assert vocab.size == 262_144
    assert measure(elf).ram <= 16 * 1024
    assert measure(elf).flash + len(bytes(vocab)) < 5_000_000  # as the README says
    assert 500 < high_water <= CallGraph(HIFIVE1, elf).firmware_depth() <= HIFIVE1.stack_size


@pytest.mark.parametrize(
    ("name", "link"),
    [(name, Link.UART) for name in board_names()]
    + [(name, Link.FAST) for name in board_names() if load_board(name).machine],
)
def test_the_worst_case_fits_every_boards_stack(name, link):
    board = load_board(name)
    assert CallGraph(board, build_firmware(board, link)).firmware_depth() <= board.stack_size


def gcc_call_graph(board, folder):
    """Returns each function's frame size and callees, as GCC itself reports them."""
    flags = [*COMMON_FLAGS, *Toolchain().compile_flags(board), *board_flags(board)]
    flags += [f"-I{FIRMWARE / 'include'}", "-DBOARD_BUILD_ID=0", "-fcallgraph-info=su", "-c"]
    output_of(board.compiler, *flags, *firmware_sources(board, Link.UART), cwd=folder)
    text = "".join(path.read_text() for path in folder.glob("*.ci"))
    frames = {name: int(n) for name, n in re.findall(r'title: "(.*?)".*?(\d+) bytes', text)}
    calls = re.findall(r'sourcename: "(.*?)" targetname: "(.*?)"', text)
    return frames, calls


@pytest.mark.parametrize("name", ["hifive1", "microbit", "mps2-an386"])
def test_the_bound_covers_the_deepest_path_that_gcc_reports(name, tmp_path):
    board = load_board(name)
    frames, calls = gcc_call_graph(board, tmp_path)
    masks = [function for function in frames if re.search(r":mask_(check|list_few)$", function)]
    calls += [("__indirect_call", mask) for mask in masks]

    def deepest(function):
        below = {callee for caller, callee in calls if caller == function}
        return frames.get(function, 0) + max(map(deepest, below), default=0)

    assert len(masks) == 2
    for elf, function in [
        (build_firmware(board, Link.UART), "main"),
        (link_part(board, "library"), "tkm_row_feed"),
    ]:
        assert 1 <= CallGraph(board, elf).depth(function) / deepest(function) < 1.5


def test_size_refuses_a_stack_that_is_too_small(tmp_path, run_tokmote):
    smaller = ("board.toml", f"stack_size = {HIFIVE1.stack_size}", "stack_size = 512")
    copy_board("hifive1", tmp_path / "tight", smaller)
    result = run_tokmote("size", "--board", "tight", "--json", status=2)
    assert f"{json.loads(result.stdout)['server']['stack'] - 512:,} bytes more" in result.stderr


@pytest.mark.parametrize(
    ("part", "absent"),
    [
        ("tokenizer", "tkm_(sampler|row|matcher|grammar|turn)_"),
        ("sampler", "tkm_(encoder|decoder|matcher|grammar|turn)_"),
        ("grammar", "tkm_(encoder|decoder|sampler|row|turn)_"),
    ],
)
def test_each_part_links_without_the_others(part, absent):
    names = [function.name for function in functions(link_part(HIFIVE1, part))]
    assert len(names) > 10
    assert list(filter(re.compile(absent).match, names)) == []


def test_a_sampler_stage_that_does_not_fit_is_refused_and_changes_nothing():
    row = np.arange(257) / 50
    with tokmote.connect("qemu:microbit", vocabs.toy()) as device:
        device.set_sampler(seed=7)
        first = device.sample(row)
        device.set_sampler(seed=7)
        with pytest.raises(tokmote.Error, match="2,500 for XTC"):
            device.set_sampler(xtc_probability=0.5)
        assert device.sample(row) == first


def test_a_small_tool_grammar_is_sent_over_the_link_and_followed():
    vocab = vocabs.real("qwen2")
    level = {"type": "object", "properties": {"level": {"type": "integer"}}, "required": ["level"]}
    tools = [{"name": name, "parameters": level} for name in ("dim", "open_vent")]
    call = '<tool_call>\n{"name": "dim", "arguments": {"level": 30}}\n</tool_call>'
    with tokmote.connect("qemu:hifive1", vocab) as device:
        device.set_grammar(tokmote.Grammar.from_tools(tools, vocab))
        for token in [*device.tokenize(f"Sure. {call}"), vocab.end_tokens[0]]:
            device.accept(token)
        assert device.turn.end_reason == "complete"


def large_grammar(vocab, seed):
    letters = np.random.default_rng(seed).choice(list("abcdefghij"), (600, 9))
    words = ["".join(word) for word in letters]
    return words, tokmote.Grammar.from_gbnf(f"root ::= {'|'.join(map(json.dumps, words))}", vocab)


def test_a_grammar_too_large_for_ram_is_chosen_from_flash_by_checksum():
    vocab = vocabs.toy()
    (_, first), (words, second), (_, absent) = (large_grammar(vocab, seed) for seed in range(3))
    assert len(bytes(second)) > HIFIVE1.limits.grammar_size
    with tokmote.connect("qemu:hifive1", vocab, flashed=[first, second]) as device:
        device.set_grammar(second)
        for letter in words[0][:2]:
            device.accept(ord(letter))
        with pytest.raises(tokmote.Error, match=r"not in flash.*tokmote flash --grammar"):
            device.set_grammar(absent)
        assert device.allowed() == sorted({ord(w[2]) for w in words if w[:2] == words[0][:2]})


def test_a_half_written_grammar_in_flash_is_named():
    vocab = vocabs.toy()
    image = bytes(large_grammar(vocab, 0)[1])
    with Target.parse("qemu:microbit").open(bytes(vocab) + image[:-64]) as port:
        client = Client(PortChannel(port), vocab)
        with pytest.raises(tokmote.Error, match="half-written grammar"):
            client.set_grammar(image)
        assert len(client.list_ids(Opcode.ALLOWED)) == vocab.size
