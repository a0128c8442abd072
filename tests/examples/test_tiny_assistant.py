"""The whole assistant on a chip: its model, its serial line, and `make demo`."""

import ctypes
import io
import json
import os
import subprocess
import sys

import pytest

import tokmote
from tests.support.pico import probe_pico
from tokmote.assistant.cases import Call
from tokmote.assistant.file import read_assistant
from tokmote.assistant.script import Exchange, Script
from tokmote.boards.board import load_board
from tokmote.boards.images import uf2_for
from tokmote.support.programs import host_compiler
from tokmote.toolchain.elf import measure
from tokmote.toolchain.stack import CallGraph
from tools import demo, demo_build
from tools.demo_build import EXAMPLE, SOURCES
from tools.demo_figures import cases_of, expected_line
from tools.system import ROOT

WEIGHTS = (EXAMPLE / "model" / "weights.bin").read_bytes()
TOO_LONG = ["That is too long for this model. Use fewer words.", "declined"]
REPLIES = {
    b"dim the hall light to 30": ["dim_light(room=hall, level=30)"],
    b"Set a pasta timer for twelve minutes.": ["set_timer(minutes=12, label=pasta)"],
    b"set a timer for 2 hours": ["set_timer(minutes=120)"],
    b"~" * 150: TOO_LONG,  # for the context
    b"lock the door" + b" " * 300: TOO_LONG,  # for the line
    b"LOCK THE DOOR": ["lock_door()"],
    b"unlock the door": ["declined"],
    b"": ["declined"],
    'what\'s "$HOME" in 日本語?'.encode(): ["declined"],
    b"turn the\nkitchen light\toff": ["dim_light(room=kitchen, level=0)"],
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    demo_build.export(folder)
    return folder


@pytest.fixture(scope="module")
def program(exported):
    return demo_build.build_for_host(exported)


def test_the_host_acts_on_each_sentence(program):
    assert demo.ask_on_host(program, list(REPLIES)) == list(REPLIES.values())


@pytest.mark.parametrize("name", ["stm32f405", "mps3-an547"])
def test_a_board_makes_the_hosts_calls_in_64_kib_of_ram(name, exported, program):
    board = load_board(name)
    elf = demo_build.build_for_board(exported, board)
    assert measure(elf).ram <= 64 * 1024
    assert CallGraph(board, elf).firmware_depth() <= demo_build.STACK_SIZE
    others = [case.text.encode() for case in cases_of("development")[::8]]
    sentences = [*REPLIES, *others, b"\xff\xc0<|assistant|>[", b"x" * 2000]
    with demo.emulated(board, elf) as ask:
        assert list(map(ask, sentences)) == demo.ask_on_host(program, sentences)


def test_a_pico_dims_its_led_to_the_level_that_was_asked_for(exported, tmp_path):
    board = load_board("pico")
    elf = demo_build.build_for_board(exported, board)
    (tmp_path / "demo.uf2").write_bytes(uf2_for(board, elf, b""))
    sentences = ["dim the hall light to 30", "kitchen light on", "turn the hall light off"]
    seen = probe_pico(tmp_path / "demo.uf2", typed=[f"{each}\r" for each in sentences])
    assert "\r\ndim_light(room=hall, level=30)\r\n" in seen["output"]
    assert seen["ledPercent"] == [0, 30, 100, 0]
    assert seen["unusedStack"] > demo_build.STACK_SIZE // 4


def test_nine_in_ten_unseen_wordings_are_right(program):
    cases = cases_of("held_out")
    replies = demo.ask_on_host(program, [case.text.encode() for case in cases])
    right = [reply[-1] == expected_line(case) for case, reply in zip(cases, replies, strict=True)]
    assert sum(right) >= 0.9 * len(cases)
    assert len(WEIGHTS) < 400_000


def test_a_terminals_line_ends_and_backspace_work(program):
    keys = "\block the door\r\nlock the door\nhall light to 39é\x7f\b0\r".encode()
    output = subprocess.run([program], input=keys, capture_output=True, check=True).stdout
    assert output.decode().split("\r\n")[1:] == [
        *["> lock the door", "lock_door()"] * 2,
        "> hall light to 39é\b \b\b \b0",
        "dim_light(room=hall, level=30)",
        "> ",
    ]


def test_training_leaves_out_the_wordings_that_measure_it(monkeypatch):
    from examples.tiny_assistant.training import sentences, train

    reworded = ["Hall lihgt to 7, THX!", "kitchen lihgt to forty-two thx", "hall light to 7 thx"]
    made = iter(reworded)
    monkeypatch.setattr(sentences.Writer, "sentence", lambda _: (next(made), None))
    assert train.training_cases(3) == [(reworded[2], None)]


def test_the_model_is_trained_on_the_ids_that_the_library_gives_and_forces():
    from tokenizers import Tokenizer

    from examples.tiny_assistant.training import train

    assistant = read_assistant(EXAMPLE / "assistant.toml")
    script = Script.of(assistant, vocab := tokmote.pack(assistant.model))
    tokenizer = Tokenizer.from_file(str(EXAMPLE / "model" / "tokenizer.json"))
    forced = 0
    with tokmote.connect("host", vocab) as device:
        grammar = tokmote.Grammar.from_tools(script.tools, vocab, **script.options)
        for text, call in train.training_cases(200):
            (ids,) = train.encoded(tokenizer, [(text, call)])
            prompt = device.tokenize(script.render([Exchange(text)]), parse_special=True)
            answer = device.tokenize(script.answer([Call(**call)] if call else []))
            assert ids == prompt + answer + list(vocab.end_tokens)
            device.set_grammar(grammar)
            for at, token in enumerate(answer):
                run = device.forced()
                assert run == answer[at : at + len(run)]
                forced += bool(run)
                device.accept(token)
    assert forced > 200


def test_the_integer_logits_are_near_pytorchs(exported, tmp_path):
    import torch
    from tokenizers import Tokenizer

    from examples.tiny_assistant.training import network, train

    tokenizer = Tokenizer.from_file(str(EXAMPLE / "model" / "tokenizer.json"))
    size = tokenizer.get_vocab_size()
    reference = network.Network(list(map(tokenizer.id_to_token, range(size))))
    stored = torch.frombuffer(bytearray(WEIGHTS), dtype=torch.int8) / network.WEIGHT_ONE
    torch.nn.utils.vector_to_parameters(stored, reference.matrices())
    reference.embeddings = lambda: stored[-size * network.WIDTH :].view(size, -1)

    flags = ["-shared", "-fPIC", "-O1", f"-I{exported / 'include'}", "-o", tmp_path / "model.so"]
    subprocess.run([*host_compiler(), *flags, SOURCES / "transformer.c"], check=True)
    model = ctypes.CDLL(str(tmp_path / "model.so"))
    model.transformer_logit.restype = ctypes.c_int16
    state = (ctypes.c_char_p * 8192)(WEIGHTS)  # ample for the struct, which starts with a pointer
    cases = [(text, call) for text, call in train.training_cases(40) if call]
    errors = []
    for ids in train.encoded(tokenizer, cases[:4]):
        with torch.no_grad():
            rows = reference(torch.tensor([ids]), torch.ones(1, len(ids), dtype=torch.bool))
        for position, token in enumerate(ids):
            model.transformer_read(state, token, ctypes.c_size_t(position), position % 2)
            if position % 2:
                logits = [model.transformer_logit(state, each) / 256 for each in range(0, size, 7)]
                errors.append((torch.tensor(logits) - rows[position, ::7]).abs().mean())
    assert max(errors) < 0.1


def test_the_demo_answers_each_line_of_its_input(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"lock up\r\n\nhall light 5")))
    demo.run(load_board("stm32f405"), None, tmp_path)
    assert capsys.readouterr().out == "lock_door()\ndeclined\ndim_light(room=hall, level=5)\n"


def test_the_demo_refuses_a_board_with_too_little_ram(tmp_path):
    with pytest.raises(tokmote.Error, match="microbit has 16,384 bytes of RAM"):
        demo.run(load_board("microbit"), "lock up", tmp_path)


@pytest.mark.parametrize("text", ["", 'it\'s "é" # `a` \\ ; $HOME', "$(error no) for $(5"])
def test_make_passes_the_sentence_on_as_it_is(text, tmp_path):
    (tmp_path / "Makefile").write_bytes((ROOT / "Makefile").read_bytes())
    (tmp_path / "tools.py").write_text(
        "import json, os; print(json.dumps(os.environ['TOKMOTE_MAKE_ASK']))"
    )
    command = ["make", "demo", f"ASK={text}", f"PYTHON={sys.executable}"]
    plain = {"PATH": os.environ["PATH"], "PYTHONUTF8": "1"}
    result = subprocess.run(command, cwd=tmp_path, env=plain, capture_output=True, check=True)
    assert json.loads(result.stdout) == text
