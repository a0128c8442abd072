"""The fixtures and the seed inputs of the fuzzers in tests/fuzz/."""

import contextlib
import random
import string
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tokmote import Error, Grammar, Trigger, Vocab
from tokmote.assistant.file import Assistant
from tokmote.assistant.image import Compiled, compile_assistant
from tokmote.assistant.script import Script
from tokmote.assistant.session import Session
from tokmote.assistant.typed.typed_tools import TypedTools
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import HOST_LIMITS, ReferencePort
from tokmote.device.rows import Row
from tokmote.formats.options import OPTIONS
from tokmote.formats.protocol import LOGIT_TYPES, REQUEST_HEADER, Frame, Opcode, RequestHeader
from tokmote.formats.slip import frame
from tokmote.formats.vocab_image import Flag
from tokmote.replay.cases import BUNDLED
from tokmote.support.files import read_text
from tokmote.toolcalls.call_writer import write_calls
from tokmote.toolcalls.formats import FORMATS
from tokmote.toolcalls.tool import Tool
from tokmote.vocab.compact import compacted, shortened_if_small
from tokmote.vocab.pretokenizers import DIGIT_PATTERN, GPT2_PATTERN
from tokmote.vocab.source import Attribute, Kind, Lines, Source, Spacing
from tokmote.vocab.spelling import ALPHABET
from tokmote.vocab.writer import write_image

_WORDS = ("aa", "ab", "aba", "ba", " a", " ab", "  ", "\n\n", '":', '"}', "[[", "]]", "<t", ">{")
_SPECIALS = {
    "</s>": Attribute.CONTROL | Attribute.END,
    "<s>": Attribute.CONTROL | Attribute.RSTRIP,
    "</think>": Attribute.CONTROL,
    "<tool_call>": Attribute.USER_DEFINED,
    "s><t": Attribute.USER_DEFINED,
}
_TEXT = "aba  ab's 12\n\n\xe9\U0001f514<s> a</s><tool_call>".encode() + b"\xe2\x82\xff"
_ADDED = {
    "<m>": Attribute.CONTROL | Attribute.LSTRIP | Attribute.RSTRIP,
    "<\xe9>": Attribute.CONTROL | Attribute.NORMALIZED | Attribute.LSTRIP,
    "bab": Attribute.USER_DEFINED | Attribute.SINGLE_WORD,
    "a b": Attribute.USER_DEFINED | Attribute.NORMALIZED | Attribute.SINGLE_WORD | Attribute.RSTRIP,
    " \t": Attribute.USER_DEFINED | Attribute.NORMALIZED,
    "<a rather long one>": Attribute.CONTROL,  # whose size a compact image stores apart
}
_UNNORMALIZED = (
    " \u1e69\u0344\u031b \u1100\u1161\u11a8\u212b\u09c7\u09be <e\u0301> bab a  b \t<m>\xa0\u2581"
).encode()
_CALL = '<think>a</think><tool_call>{"name":"f","arguments":{"a":"b"}}</tool_call>'
_TOOLS = [{"name": "f", "parameters": {"properties": {"a": {"type": "string", "maxLength": 20}}}}]
_COUNTED_KEYS = {
    "properties": {"a": {"$ref": "#"}, "ab": {"items": {"enum": [1, 12]}, "uniqueItems": True}},
    "patternProperties": {"^x$": {"const": 1}},
    "required": ["ab"],
    "minProperties": 2,
    "maxProperties": 4,
}
_MANY_KEYS = string.ascii_letters  # enough to fill three frames with seen keys
_SAMPLERS: tuple[dict[str, float], ...] = (
    {"temp": 0},
    {"repeat_penalty": 1.2, "presence_penalty": -1, "repeat_last_n": 4, "softcap": 5},
    {"typical_p": 0.6, "min_keep": 3, "dynatemp_range": 0.5, "dynatemp_exp": 2},
    {"xtc_probability": 0.9, "xtc_threshold": 0.01, "ignore_eos": True},
    {"dry_multiplier": 1, "dry_allowed_length": 1, "top_k": 5},
    {"top_k": 0, "top_p": 0.9, "min_p": 0, "temp": 2},
    {"top_k": 0, "top_p": 1, "min_p": 0, "repeat_penalty": 1.2},
    {"top_k": 0, "top_p": 1, "min_p": 0.001, "top_n_sigma": 4},
    {"top_k": 0, "top_p": 0.99, "min_p": 0, "top_n_sigma": 3},
    {"top_k": 2, "top_n_sigma": 1},
    {"top_k": 0},
)


def _with_added_tokens(source: Source, rules: Flag) -> Source:
    """Return a vocabulary that has a normalizer, with these rules."""
    return replace(
        source,
        texts=[*source.texts, *_ADDED],
        attributes=[*source.attributes, *_ADDED.values()],
        scores=[*source.scores, *[None] * len(_ADDED)],
        reserved=set(range(len(source.texts), len(source.texts) + len(_ADDED))),
        ascii_rstrip=False,
        leftmost_specials=True,
        rules=rules,
    )


def _sources() -> Iterator[Source]:
    """Yield a small vocabulary of each kind, and then some with a normalizer."""

    def spelled(word: str) -> str:
        return "".join(ALPHABET[byte] for byte in word.encode())

    words = list(map(spelled, _WORDS))
    attributes = [Attribute.NORMAL] * (256 + len(words)) + list(_SPECIALS.values())
    attributes[-4] = Attribute.CONTROL  # so that decoding undoes encoding
    merges = [(word[:-1], word[-1]) for word in words]
    texts, patterns = [*ALPHABET, *words, *_SPECIALS], (DIGIT_PATTERN, GPT2_PATTERN)
    byte_level = Source(Kind.BYTE_BPE, texts, attributes, merges, patterns=patterns)
    yield byte_level

    words = [word.replace(" ", "▁") for word in (*dict.fromkeys("".join(_WORDS) + "é"), *_WORDS)]
    texts = [*(f"<0x{byte:02X}>" for byte in range(256)), *words, *_SPECIALS]
    attributes = [Attribute.BYTE] * 256 + [Attribute.NORMAL] * len(words) + list(_SPECIALS.values())
    scores = [float(token * 7 % 11) for token in range(len(texts))]
    spm = Source(
        Kind.SPM, texts, attributes, scores=scores, add_bos=True, add_eos=True, ascii_rstrip=True
    )
    spm = replace(spm, bos=len(texts) - 4, eos=len(texts) - 5, sampler_defaults={"top_k": 9})
    yield replace(spm, spacing=Spacing.ADD | Spacing.STRIP)
    merges = [(word[:-1], word[-1]) for word in reversed(words) if len(word) > 1]
    by_character = replace(spm, kind=Kind.CHAR_BPE, merges=merges, lines=Lines.WHOLE_BREAKS)
    yield replace(by_character, leftmost_specials=True)

    yield _with_added_tokens(replace(byte_level, ignore_merges=True), Flag.NFC)
    spaces = Flag.STRIP_TEXT | Flag.META_SPACES
    no_bytes = replace(spm, texts=[f"<{byte}>" for byte in range(256)] + texts[256:])
    no_bytes = replace(no_bytes, spacing=Spacing.ADD | Spacing.STRIP, unknown=0, unknown_text=" ? ")
    yield _with_added_tokens(no_bytes, spaces | Flag.DUMMY_PREFIX | Flag.TRIM_SPACES)
    yield _with_added_tokens(replace(by_character, spacing=Spacing.ADD), spaces)


def _grammars(vocab: Vocab) -> list[tuple[Grammar, str]]:
    """Return grammars that use every feature of the matcher, each with a text that it allows."""

    def gbnf(text: str, *triggers: Trigger) -> Grammar:
        return Grammar.from_gbnf(text, vocab, triggers or None)

    def any_order(schema: dict[str, Any]) -> Grammar:
        return Grammar.from_json_schema(schema, vocab, whitespace=0, key_order="any")

    lazy = Trigger.pattern(r"(\[)\s*\{"), Trigger.token(257)
    return [
        (gbnf(read_text(BUNDLED / "grammars" / "json.gbnf")), '{"a":[[1.5,"é"]]}'),
        (gbnf('root ::= a | b\na ::= "a" a "b" | "a"\nb ::= "a" b? "a"?'), "aaaab"),
        (
            gbnf('root ::= ("ab" | "a" | "ba" | [c-e] [0-9]){9,30} ("[" root "]"){2,}'),
            "ab" * 9 + "[a",
        ),
        (gbnf('root ::= "x" <[257,97]>+ !<[98]> [é🔔]* x\nx ::= <s> x?'), "xaacé"),
        (gbnf('root ::= ("[" " "* "{" | <[257]>) [a-b]+', *lazy), "a[  {ab"),
        (Grammar.from_tools(_TOOLS, vocab, reasoning_budget=2, parallel=True), _CALL),
        (
            Grammar.from_tools(_TOOLS, vocab, "seed-oss", "required", reasoning_budget=1),
            "<seed:think>é</",
        ),
        (Grammar.from_json_schema({"pattern": "^a+b$", "maxLength": 15}, vocab), '"aaab"'),
        (any_order(_COUNTED_KEYS), '{"x":1,"ab":[12,1],"x":1,"a":{"a":'),
        (any_order({"properties": {key: {"const": 1} for key in _MANY_KEYS}}), '{"Z":1,"a":1,"'),
    ]


def _choices(text: str) -> bytes:
    """Return fuzz_walk()'s input: limits, each byte as a token, then forced and allowed ids."""
    steps = (bytes([0, byte]) for byte in text.encode())
    return bytes([9, 9, 200]) + b"".join(steps) + b"\xe0\x1f\xc0\x01" * 3


class _Recording(PortChannel):
    """A channel to the host reference that keeps each request, with a fixed session id."""

    def __init__(self, images: bytes, **limits: int) -> None:
        super().__init__(
            ReferencePort(
                images, "fuzz", HOST_LIMITS._replace(frame_size=256, grammar_size=1024, **limits)
            )
        )
        self.requests: list[bytes] = []

    def exchange(self, request: bytes) -> bytes:
        header = RequestHeader.parse(request)._replace(session=7)
        self.requests.append(REQUEST_HEADER.pack(*header) + request[REQUEST_HEADER.size :])
        return super().exchange(request)


def _sessions(vocab: Vocab, images: bytes, grammars: list[Grammar]) -> Iterator[list[bytes]]:
    """Yield the requests of a session for each grammar."""
    for index, grammar in enumerate(grammars):
        channel = _Recording(images)
        client = Client(channel, vocab)
        client.set_sampler({**_SAMPLERS[index % len(_SAMPLERS)], "seed": 1, "logit_bias": {97: 2}})
        client.set_grammar(bytes(grammar))
        client.track_confidence(on=index % 2 == 1)
        client.prime(ids := client.tokenize(_TEXT, parse_special=True).ids)
        row = Row.of(np.arange(vocab.size, dtype=np.uint16) * 37 % 101, None, 0.1, 50)
        client.accept(client.sample_dense(row, stats=True).token)
        with contextlib.suppress(Error):
            client.sample_sparse(row)
        client.detokenize(ids)
        client.list_ids(Opcode.ALLOWED)
        client.forced()
        client.turn()
        yield channel.requests


def _assistants(vocab: Vocab) -> Iterator[Compiled]:
    """Yield one whose template trims and escapes, and one with reasoning and parallel calls."""
    tools = (Tool("f", None, {"properties": {"a": {"type": "string", "maxLength": 3}}}),)
    for content, options in (
        ("m.content if m.role == 'assistant' else m.content | trim | tojson", {}),
        ("m.content", {"format": "hermes", "parallel": True, "tool_choice": "auto"}),
    ):
        template = f"{{% for m in messages %}}<s>{{{{ {content} }}}}</s>{{% endfor %}}"
        sampler = {"seed": 1, "top_k": 4, "max_tokens": 80, "logit_bias": {97: 2}}
        file = Assistant(Path(), "fuzz", tools, (), "", 0, sampler, {"spacing": "fixed", **options})
        yield compile_assistant(Script(file, template, vocab))


class _Ramp:
    """A model with the same logits at every step, which favour the tool `f`."""

    def __init__(self, vocab: Vocab) -> None:
        self._row = np.arange(vocab.size, dtype=np.uint8) % 101
        self._row[ord("f")] = 200

    def feed(self, ids: Sequence[int]) -> Row:
        return Row.of(self._row)

    def rewind(self, length: int) -> None:
        """It has no state."""


def _assistant_sessions(images: bytes, assistant: Compiled) -> Iterator[list[bytes]]:
    for sparse in (False, True):
        channel = _Recording(
            images,
            scratch_size=4096,
            sampler_size=0,
            few_ids=64,
            top_k=48,
            nesting=8,
            alternatives=6,
            lookback=16,
        )
        session = Session(
            Client(channel, assistant.vocab), assistant, _Ramp(assistant.vocab), sparse=sparse
        )
        session.ask(_TEXT)
        session.tell(' "a"\n')
        yield channel.requests[:60]


def _as_records(requests: list[bytes]) -> bytes:
    """Return a session's requests, after its greeting, as the `opcodes` fuzzer reads them."""
    parts = ((RequestHeader.parse(each), each[REQUEST_HEADER.size :]) for each in requests[1:])
    return b"".join(bytes([*header[:3], len(payload)]) + payload for header, payload in parts)


def _sampler_seeds() -> Iterator[bytes]:
    rng = random.Random(1)
    for index in range(len(LOGIT_TYPES) * len(_SAMPLERS)):
        options = _SAMPLERS[index % len(_SAMPLERS)]
        pairs = b"".join(
            bytes([OPTIONS[k].key]) + OPTIONS[k].pack(x)[4:] for k, x in options.items()
        )
        rest = struct.pack("<BBfB", 1, 49, 2.0, 0) + b"\x09abc:ababa"
        row = struct.pack("<BfifBB", index % 8, 0.05, 3, 1.0, rng.randrange(256), 30)
        logits = bytes(rng.randrange(0x3C, 0x43) for _ in range(101))
        yield bytes([len(options)]) + pairs + rest + row + logits


def _typed_calls() -> Iterator[tuple[bytes, bytes]]:
    """Yield for each format descriptors with every kind of field, and an input that fills them."""
    short = {"type": "string", "maxLength": 4}
    point = {"properties": {"x": {"type": "number"}, "on": {"type": "boolean", "default": True}}}
    members = {
        "s": {"anyOf": [short, {"type": "null"}], "default": "ab"},
        "n": {"type": "integer", "minimum": -9, "maximum": 999},
        "e": {"enum": ["a", "é"]},
        "l": {"items": point, "maxItems": 2},
        "j": {"anyOf": [short, {"items": {"enum": [1, True]}, "maxItems": 3}]},
    }
    tools = [Tool("f", None, {"properties": members, "additionalProperties": True})]
    tools.append(Tool("g", None, {}))
    first = {"s": "<\n🔔", "n": -9, "e": "é", "l": [{"x": 2.5e-30}, {"on": False}], "j": [1, True]}
    calls: list[tuple[str, dict[str, Any]]] = [
        ("f", first),
        ("g", {}),
        ("f", {"s": None, "k": {"a": ["\x01"]}, "j": "x"}),
    ]
    for number, (name, layout) in enumerate(FORMATS.items()):
        text = write_calls(layout, calls).replace("🔔", "\\ud83d\\udd14").encode()
        yield TypedTools(tools, {"format": name}).descriptors, bytes([number, 4, 0]) + text


def make_inputs() -> tuple[dict[str, bytes], dict[str, list[bytes]]]:
    """Return the fixtures by file name, and the seed inputs by fuzzer."""
    vocabs = [Vocab(write_image(source)) for source in _sources()]
    vocabs[2] = shortened_if_small(vocabs[2])
    vocabs += [compacted(vocab) for vocab in vocabs]
    examples = _grammars(vocabs[0])
    grammars = [grammar for grammar, _ in examples]
    assistants = list(_assistants(vocabs[0]))
    images = b"".join([bytes(vocabs[0]), *map(bytes, grammars), assistants[0].image])
    greetings = (REQUEST_HEADER.pack(Opcode.HELLO, Frame.WHOLE, 0, 1, id_) for id_ in (8, 9))
    typed = list(_typed_calls())
    fixtures = {
        **{f"descriptors-{i}": descriptors for i, (descriptors, _) in enumerate(typed)},
        **{f"vocab-{i}": bytes(vocab) for i, vocab in enumerate(vocabs)},
        **{f"grammar-{i}": bytes(grammar) for i, grammar in enumerate(grammars)},
        "images-0": images,
        "greetings-0": b"".join(map(frame, greetings)),
    }
    sessions = list(_sessions(vocabs[0], images, grammars))
    sessions += _assistant_sessions(images, assistants[0])
    walks = [_choices(text) for _, text in examples]
    texts = (3, _TEXT), (6, _UNNORMALIZED[:64])
    heads = (bytes([i, 9, 9, 200]) + b"\xc0\x01" * 6 + text.ljust(64) for i, text in texts)
    return fixtures, {
        "assistant": [
            (bytes([options, 20]) + _TEXT[:20] + _CALL.encode()).ljust(128, b"}") + each.image
            for each in assistants
            for options in (0, 7)
        ],
        "automaton": [bytes([i]) + walk for i, walk in enumerate(walks)],
        "calls": [seed for _, seed in typed],
        "frames": [b"".join(map(frame, requests)) for requests in sessions],
        "grammar_image": [
            w[:96].ljust(96, b"\xc0") + bytes(g) for w, g in zip(walks, grammars, strict=True)
        ],
        "opcodes": list(map(_as_records, sessions)),
        "sampler": list(_sampler_seeds()),
        "tokenizer": [
            bytes([i, mode, 20, 3, 2]) + text + b"ab" * 20
            for i in range(len(vocabs))
            for mode, text in ((0, _TEXT), (3, _TEXT), (2, _UNNORMALIZED), (10, _UNNORMALIZED))
        ],
        "vocab_image": [head + bytes(vocab) for head in heads for vocab in vocabs],
    }
