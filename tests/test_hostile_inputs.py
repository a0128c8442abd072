"""Input that is too large or explodes, damaged files, a full disk, and a cache in use."""

import contextlib
import json
import random
import resource
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tokmote
from tests.support import vocabs
from tests.support.schemas import SCHEMAS
from tests.support.walks import Walker, json_vocab
from tokmote.grammar.sizing import sizing_of
from tokmote.replay.cases import BUNDLED, assemble
from tokmote.replay.suite import read_suite
from tokmote.replay.trace import Trace
from tokmote.sources import downloads
from tokmote.support.files import decode_text
from tokmote.toolcalls.formats import FORMATS

SMALL = BUNDLED / "vocabs" / "small.json"
KEPT = BUNDLED.parent / "tests" / "released" / "1"
VOCAB = json_vocab()
GIGABYTE = 1 << 30


def run_limited(folder, limit, size, *arguments, **options):
    def restrict():
        resource.setrlimit(limit, (size, size))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))  # against a hang; it is no benchmark

    command = [sys.executable, "-m", "tokmote", *map(str, arguments)]
    result = subprocess.run(
        command, cwd=folder, preexec_fn=restrict, capture_output=True, text=True, **options
    )
    assert "Traceback" not in result.stderr
    return result


def words(count):
    rng = random.Random(count)
    return ["".join(rng.choices("abcdefghijklmnop", k=10)) for _ in range(count)]


TOO_MUCH = {
    "many alternatives": lambda: "root ::= " + " | ".join(map(json.dumps, words(30_000))),
    "a long literal": lambda: f'root ::= "{"a" * 1_000_000}"',
    "deep parentheses": lambda: "root ::= " + "(" * 100_000,
    "deep JSON": lambda: '{"items":' * 100_000,
    "a large enum": lambda: json.dumps({"enum": words(50_000)}),
    "many properties": lambda: json.dumps(
        {"properties": {w: {"type": "null"} for w in words(20_000)}}
    ),
    "many tools": lambda: json.dumps([{"name": word} for word in words(50_000)]),
    "an exploding pattern": lambda: json.dumps({"pattern": "^[ab]*a[ab]{30}$"}),
    "an exploding allOf": lambda: json.dumps(
        {"allOf": [{"anyOf": [{"required": [w]}, {"required": [w * 2]}]} for w in words(40)]}
    ),
    "a large file": lambda: " " * (9 << 20),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_grammar_is_refused_within_a_gigabyte(tmp_path, name):
    (tmp_path / "source").write_text(TOO_MUCH[name]())
    arguments = "grammar", "source", f"--vocab={SMALL}", "-o", "out.tkg"
    result = run_limited(tmp_path, resource.RLIMIT_DATA, GIGABYTE, *arguments)
    assert (result.returncode, "error: source" in result.stderr) == (2, True)
    assert not (tmp_path / "out.tkg").exists()


def test_hundreds_of_optional_keys_simply_work():
    keys = words(300)
    grammar = tokmote.Grammar.from_json_schema(
        {"properties": dict.fromkeys(keys, SCHEMAS[9])}, VOCAB
    )
    assert sizing_of(bytes(grammar)).alternatives <= 64
    with tokmote.connect("host", VOCAB) as device:
        written = list(json.loads(Walker(VOCAB, 1).walk(device, grammar)))
    assert written == [key for key in keys if key in written]


def test_an_endless_file_is_refused(tmp_path):
    arguments = "grammar", "/dev/zero", f"--vocab={SMALL}"
    assert "limit" in run_limited(tmp_path, resource.RLIMIT_DATA, GIGABYTE, *arguments).stderr


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out.tkv").write_text("old")
    result = run_limited(tmp_path, resource.RLIMIT_FSIZE, 1000, "pack", SMALL, "-o", "out.tkv")
    assert (result.returncode, "Cannot write out.tkv" in result.stderr) == (2, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.tkv", "old")]


def test_an_interrupted_download_is_not_kept(tmp_path, monkeypatch):
    def cut_short(folder):
        (folder / "llama_cpp_python-0.3.38.tar.gz").write_bytes(b"the first part")

    monkeypatch.setenv("TOKMOTE_CACHE", str(tmp_path))
    monkeypatch.setattr(downloads, "_download_sdist", cut_short)
    with pytest.raises(tokmote.Error, match="checksum"):
        downloads.llama_cpp_sdist()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_two_runs_share_an_empty_cache(tmp_path, monkeypatch, run_tokmote):
    monkeypatch.setenv("TOKMOTE_CACHE", str(tmp_path / "cache é"))
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run_tokmote, "replay", "small", "--on=host") for _ in range(2)]
    assert all("21/21 passed" in run.result().stdout for run in runs)
    assert list(tmp_path.rglob("*.tmp")) == []
    assert len(list(tmp_path.rglob("libtokmote.so"))) == 1


edits = st.lists(
    st.tuples(st.integers(0, 1 << 20), st.integers(0, 4), st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)


def edited(data, changes, first=0):
    for at, cut, inserted in changes:
        at = first + at % (len(data) - first)
        data = data[:at] + inserted + data[at + cut :]
    return data


def resealed(image):
    checked = len(image).to_bytes(4, "little") + image[12:]
    return image[:4] + zlib.crc32(checked).to_bytes(4, "little") + checked


def in_place(changes):
    return [(at, len(inserted), inserted) for at, _, inserted in changes]


@settings(max_examples=300)
@given(edits, st.integers(100, 3000))
def test_a_vocabulary_edited_and_resealed_works_or_is_refused(changes, span):
    image = (KEPT / "vocab.tkv").read_bytes()
    near = [(at % span if at % 2 else at, *rest) for at, *rest in in_place(changes)]
    with contextlib.suppress(tokmote.Error):
        vocab = tokmote.Vocab(resealed(edited(image, near, first=12)))
        with tokmote.connect("host", vocab) as device:
            device.set_grammar(tokmote.Grammar.from_json_schema({"type": "boolean"}, vocab))
            assert all(
                token < vocab.size for token in device.tokenize("a <think> é") + device.allowed()
            )


@settings(max_examples=300)
@given(edits)
def test_a_trace_edited_and_resealed_works_or_is_refused(tmp_path_factory, changes):
    path = tmp_path_factory.getbasetemp() / "edited.tkt"
    path.write_bytes(
        resealed(edited((KEPT / "trace.tkt").read_bytes(), in_place(changes), first=12))
    )
    with contextlib.suppress(tokmote.Error):
        traces = {"trace.tkt": Trace.load(path)}
        suite = assemble(KEPT / "suite.toml", read_suite(KEPT / "suite.toml"), VOCAB, traces)
        assert len(suite.cases[0].rows.row(0)) == VOCAB.size


@settings(max_examples=300)
@given(edits)
def test_an_edited_suite_works_or_is_refused(tmp_path_factory, changes):
    path = tmp_path_factory.getbasetemp() / "edited.toml"
    path.write_bytes(edited((KEPT / "suite.toml").read_bytes(), changes))
    with contextlib.suppress(tokmote.Error):
        assert assemble(KEPT / "suite.toml", read_suite(path), VOCAB).weight > 0


@settings(max_examples=300)
@given(edits)
def test_edited_gbnf_compiles_to_an_image_that_opens_or_is_refused(changes):
    try:
        text = decode_text(edited((BUNDLED / "grammars" / "json.gbnf").read_bytes(), changes), "")
        grammar = tokmote.Grammar.from_gbnf(text, VOCAB)
    except tokmote.Error:
        return
    with tokmote.connect("host", VOCAB) as device:
        device.set_grammar(grammar)
        assert device.turn.tokens == 0


KEYWORDS = sorted(
    {"type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "format", "pattern", "minimum"}
    | {
        "exclusiveMaximum",
        "minLength",
        "maxItems",
        "items",
        "prefixItems",
        "properties",
        "required",
    }
    | {"additionalProperties", "a"}
)
leaves = st.sampled_from(
    ["#", "#/items", "string", "object", "date", "a+", "(", "\ud800", None, True, False]
)
documents = st.recursive(
    leaves | st.integers(-2, 5) | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=4)
    ),
    max_leaves=8,
)


@settings(max_examples=400)
@given(
    st.dictionaries(st.sampled_from(KEYWORDS), documents, max_size=3),
    st.sampled_from(list(FORMATS)),
)
def test_any_document_as_a_schema_compiles_to_a_start_or_is_refused(document, tool_format):
    tools = [{"name": "f", "parameters": {"properties": {"a": document}}}]
    for compile_it in (
        lambda: tokmote.Grammar.from_json_schema(document, VOCAB),
        lambda: tokmote.Grammar.from_tools(tools, VOCAB, tool_format, "required"),
    ):
        try:
            grammar = compile_it()
        except tokmote.Error:
            continue
        with tokmote.connect("host", VOCAB) as device:
            device.set_grammar(grammar)
            assert device.allowed()


@settings(max_examples=100)
@given(st.text())
def test_decoding_undoes_encoding(text):
    with tokmote.connect("host", vocabs.real(str(SMALL))) as device:
        assert device.detokenize(device.tokenize(text)).decode() == text
