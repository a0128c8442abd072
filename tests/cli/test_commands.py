"""The commands, run as a user runs them."""

import json

import pytest

import tokmote
from tests.support.vocabs import QEMU_UART
from tokmote.sources.vocabularies import find_source


def test_pack_then_tokenize_then_grammar(tmp_path, run_tokmote):
    packed = run_tokmote("pack", find_source("llama-spm"), "-o", "my vocab é.tkv")
    assert "32,000 tokens" in packed.stdout
    vocab = "--vocab", "my vocab é.tkv"
    assert run_tokmote("tokenize", "open the vent", *vocab).stdout == "1722 278 9712\n"
    piped = run_tokmote("tokenize", *vocab, "--add-special", "--on", QEMU_UART, stdin="open")
    assert piped.stdout == "1 1722\n"
    (tmp_path / "g.gbnf").write_bytes('root ::= "a"\r\n'.encode("utf-16"))
    report = json.loads(run_tokmote("grammar", "g.gbnf", *vocab, "-o", "g.tkg", "--json").stdout)
    expected = tokmote.Grammar.from_gbnf('root ::= "a"', tokmote.pack(tmp_path / vocab[1]))
    assert (tmp_path / "g.tkg").read_bytes() == bytes(expected)
    assert report["bytes"] == len(bytes(expected))


def test_pack_lists_user_defined_tokens_and_bytes_without_a_token(run_tokmote):
    assert "151646 '[PAD151646]'" in run_tokmote("pack", "qwen2").stdout
    report = json.loads(run_tokmote("pack", "smollm2", "--json").stdout)
    assert len(report["bytes_without_token"]) == 21
    result = run_tokmote("tokenize", "a\x04b", "--vocab", "smollm2.tkv", "--json")
    assert json.loads(result.stdout)["dropped"] == 1


def test_a_prompt_file_is_text_unless_raw(tmp_path, run_tokmote):
    (tmp_path / "prompt.txt").write_bytes(b"\xef\xbb\xbfopen\r\n")
    command = "tokenize", "--vocab", "llama-spm", "--file", "prompt.txt"
    assert run_tokmote(*command).stdout == "1722 13\n"
    assert len(run_tokmote(*command, "--raw").stdout.split()) > 2


def test_build_writes_an_elf_file(tmp_path, run_tokmote):
    report = json.loads(run_tokmote("build", "--json").stdout)
    assert (tmp_path / report["elf"]).read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["pack", "missing.gguf"], 2, "Cannot read missing.gguf"),
        (["pack", "qwen"], 2, "Did you mean 'qwen2'"),
        (["build", "--board", "mps2"], 2, "no board named 'mps2'"),
        (["replay", "small", "--on", "emulator"], 2, "No board is named"),
        (["replay", "samplr"], 2, "Did you mean 'sampler'"),
        (["replay", "."], 2, "holds no .toml file"),
        (["chat", f"--set=logit_bias={{{'9' * 5000}=1}}"], 2, "5,000 digits is too long"),
        (["grammar", "g", "--vocab=v", f"--trigger=token={'9' * 5000}"], 2, "digits is too long"),
        (
            ["tokenize", "x", "--vocab", "llama-spm", "--on", "./no-port"],
            3,
            "Cannot open ./no-port",
        ),
    ],
)
def test_errors_go_to_stderr_with_their_exit_status(run_tokmote, arguments, status, complaint):
    result = run_tokmote(*arguments, status=status)
    assert complaint in result.stderr
    assert result.stdout == ""


def test_an_output_never_overwrites_its_source(tmp_path, run_tokmote):
    (tmp_path / "g.gbnf").write_text('root ::= "a"')
    run_tokmote("grammar", "g.gbnf", "--vocab", "llama-spm", "-o", "./g.gbnf", status=2)
    assert (tmp_path / "g.gbnf").read_text() == 'root ::= "a"'
