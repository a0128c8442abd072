"""What `tokmote grammar` prints and writes."""

import json

import pytest

from tokmote.replay.cases import BUNDLED
from tokmote.sources.downloads import llama_cpp_data

VOCAB = f"--vocab={BUNDLED / 'vocabs' / 'small.json'}"
HOME = BUNDLED / "tools" / "home.json"
SCHEMA = '{\n"properties": {"größe": {"type": "integer", "maximum": 9}},\n"required": ["größe"]\n}'


def test_a_check_points_at_the_first_byte_refused(run_tokmote, tmp_path):
    (tmp_path / "s.json").write_text(SCHEMA)
    assert (
        "is accepted" in run_tokmote("grammar", "s.json", VOCAB, "--check", '{"größe": 9}').stdout
    )
    refused = run_tokmote("grammar", "s.json", VOCAB, "--check", '{"größe": 10}', status=1).stdout
    assert refused.endswith(
        """Byte 14 ('0') is refused, at line 1, column 12:\n  {"größe": 10}\n             ^\n"""
        "Allowed there: ' }', '}'\n"
    )
    assert "ends too soon" in run_tokmote("grammar", "s.json", VOCAB, "--check={", status=1).stdout


@pytest.mark.parametrize("text", [SCHEMA, HOME.read_text(), 'root ::= "é" x\nx ::= [0-9]'])
def test_files_as_people_save_them_give_one_image(run_tokmote, tmp_path, text):
    checksums = set()
    for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")):
        (tmp_path / "é g").write_bytes(text.replace("\n", newline).encode(encoding))
        checksums.add(json.loads(run_tokmote("grammar", "é g", VOCAB, "--json").stdout)["checksum"])
    assert len(checksums) == 1


def test_one_alternative_is_singular(run_with_model, tmp_path):
    (tmp_path / "on.gbnf").write_text('root ::= "on"')
    assert " 1 alternative and " in run_with_model(None, "grammar", "on.gbnf", VOCAB).out


def test_a_template_names_the_format(run_tokmote):
    template = llama_cpp_data() / "models" / "templates" / "Qwen3-Coder.jinja"
    check = "--check=<tool_call><function=lock_door></function></tool_call>"
    output = run_tokmote("grammar", HOME, VOCAB, "--template", template, check, "--json").stdout
    report = json.loads(output)
    assert (report["template"]["format"], report["check"]["accepted"]) == ("qwen3-coder", True)
    assert 0 < report["ram"]["bytes"] < 1024


@pytest.mark.parametrize(
    ("text", "option", "message"),
    [
        ('{\n  "type": "integer",\n}', "--json", "s.json, line 3, column 1"),
        ('{"type": "null", "type": "integer"}', "--json", "'type' twice, as 'null' and"),
        ('[{"name": "f", "parameters": {"level": {}}}]', "--json", "'level' directly in"),
        ('{"functions": [{"name": "f", "required": ["a"]}]}', "--json", "Move it inside"),
        ("{}", "--parallel", "takes no parallel"),
        ('{"contains": {}}', "--json", "--ignore contains"),
    ],
)
def test_bad_files_write_nothing(run_tokmote, tmp_path, text, option, message):
    (tmp_path / "s.json").write_text(text)
    assert (
        message in run_tokmote("grammar", "s.json", VOCAB, option, "-o", "g.tkg", status=2).stderr
    )
    assert not (tmp_path / "g.tkg").exists()
