"""Compiles an assistant into the constant image that the C loop runs. See docs/formats.md."""

import functools
import itertools
import json
import operator
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from tokmote.assistant.cases import Call
from tokmote.assistant.file import Assistant, read_assistant
from tokmote.assistant.pieces import Pieces, cut_prompt
from tokmote.assistant.script import Script
from tokmote.assistant.typed.c_types import CType, Enum, List, Struct, Text
from tokmote.assistant.typed.typed_tools import TypedTools
from tokmote.device.encoder import HostEncoder
from tokmote.device.library import load_library
from tokmote.device.reference import host_client
from tokmote.formats.image import ImageKind, words
from tokmote.formats.limits import PASSES_WORK_SIZE, matcher_work_size, row_work_size
from tokmote.formats.options import BIAS_KEY, BREAKERS_KEY, OPTIONS
from tokmote.grammar.grammar import Grammar
from tokmote.grammar.sizing import sizing_of
from tokmote.sources.vocabularies import load_vocab
from tokmote.support.errors import InputError
from tokmote.support.files import StrPath
from tokmote.vocab.vocab import Vocab

ASSISTANT_IMAGE = ImageKind(
    "tokmote assistant",
    b"TKMA",
    1,
    frozenset({"HEAD", "FIXD", "SPLC", "PIEC", "GRM1", "TOOL"}),
    "Compile the assistant again.",
)

# These are the same on every target, so that all ask the model for the same logits.
_MAX_RUN = 448  # bytes of text with no safe cut
_MAX_LISTED_IDS = 512  # with no more allowed ids than this, only their logits are asked for

_LEAST_TEXT_SIZE = 512
_PUNCTUATION = 20  # the quotes or brackets of a value, and the separator after it
_LONGEST_NUMBER = 48
_SPARE_ALTERNATIVES = 16  # for a grammar that is too ambiguous to search to the end
_NO_TOOL = 0xFFFFFFFF
_SETTING = struct.Struct("<II")


@dataclass(frozen=True)
class Compiled:
    script: Script
    typed: TypedTools
    image: bytes
    work_size: int  # that tkm_assistant_init() needs
    fixed_tokens: int  # the length of the prompt's fixed part
    prompt_parts: int  # the least TOKMOTE_PROMPT_PARTS that opens the image

    @property
    def vocab(self) -> Vocab:
        return self.script.vocab


def load_assistant(source: StrPath | Assistant) -> Compiled:
    """Compile an assistant with its model's own vocabulary and template. It needs no weights."""
    assistant = source if isinstance(source, Assistant) else read_assistant(source)
    return compile_assistant(Script.of(assistant, load_vocab(assistant.model)))


@dataclass(frozen=True)
class _Sampling:
    """The payload of SET_SAMPLER, taken apart."""

    numbers: dict[int, int]  # the bits of each option that is set, by key
    biases: bytes
    breakers: bytes

    @classmethod
    def of(cls, script: Script) -> Self:
        try:
            payload = host_client(script.vocab).sampler_payload(script.sampler).payload
        except InputError as error:
            raise InputError(f"{script.assistant.path}, sampler: {error}") from None
        ffi, lib = load_library()
        default = lib.tkm_sampler_defaults(ffi.NULL).dry_breakers
        numbers, biases, breakers = {}, b"", bytes(ffi.buffer(default.data, default.size))
        for at in range(0, len(payload), _SETTING.size):
            key, bits = _SETTING.unpack_from(payload, at)
            if key == BREAKERS_KEY:
                breakers = payload[at + _SETTING.size :]
                break
            if key >= BIAS_KEY:
                biases += _SETTING.pack(key - BIAS_KEY, bits)
            else:
                numbers[key] = bits
        return cls(numbers, biases, breakers)

    def value(self, name: str) -> Any:
        option = OPTIONS[name]
        if option.key not in self.numbers:
            return option.default
        bits = self.numbers[option.key]
        return struct.unpack("<f", words([bits]))[0] if isinstance(option.default, float) else bits

    def sections(self) -> dict[str, bytes]:
        in_head = {OPTIONS[name].key for name in ("seed", "max_tokens", "penalize_calls")}
        pairs = (_SETTING.pack(*pair) for pair in self.numbers.items() if pair[0] not in in_head)
        return {"OPTS": b"".join(pairs), "BIAS": self.biases, "BRKS": self.breakers}

    def work_size(self) -> int:
        ffi, lib = load_library()
        config = ffi.new("tkm_sampler_config *")
        for name in OPTIONS.keys() & set(dir(config)):
            setattr(config, name, self.value(name))
        config.bias_count = len(self.biases) // _SETTING.size
        config.dry_breakers.size = len(self.breakers)
        return int(lib.tkm_sampler_work_size(config))


def _grammars(script: Script, typed: TypedTools, pieces: Pieces) -> dict[str, bytes]:
    """The image's grammars. A second one lets the model answer in words after a tool's result."""

    def image(options: Mapping[str, Any]) -> bytes:
        return bytes(Grammar.from_tools(typed.bounded, script.vocab, **options))

    grammars = {"GRM1": image(script.options)}
    if pieces.results and script.options["tool_choice"] != "auto":
        grammars["GRM2"] = image({**script.options, "tool_choice": "auto"})
    return grammars


def _prompt_sections(pieces: Pieces) -> dict[str, bytes]:
    """The fixed ids, a tkm_splice for each text that varies, and the texts that those point to."""
    table, text = b"", b""
    for splice in (pieces.sentence, *pieces.results):
        before, after = splice.before.encode(), splice.after.encode()
        before_blank = splice.around("")[0].encode()
        table += words([splice.handling, len(text), len(before), len(before_blank), len(after)])
        text += before + after
    return {"FIXD": words(pieces.fixed_ids), "SPLC": table, "PIEC": text}


def _written_size(ctype: CType, around_key: int) -> int:
    """The bytes that a model may write for a value, with every character as a 6-byte escape."""
    match ctype:
        case Struct(members):
            sizes = (
                len((m.key or "").encode()) + _written_size(m.type, around_key) for m in members
            )
            return _PUNCTUATION + sum(sizes) + around_key * len(members)
        case List(item, capacity):
            return _PUNCTUATION + capacity * _written_size(item, around_key)
        case Text(room, characters):
            return _PUNCTUATION + (6 * characters if characters is not None else 2 * room)
        case Enum(values):
            return _PUNCTUATION + max(len(json.dumps(value)) for value in values)
        case _:
            return _LONGEST_NUMBER


def _text_size(script: Script, typed: TypedTools) -> int:
    """Room for the longest calls, and for a short answer in words."""
    bare, keyed = (len(script.answer([Call("", arguments)])) for arguments in ({}, {"": ""}))
    longest = max(
        bare + len(tool.name.encode()) + _written_size(tool.arguments, keyed - bare)
        for tool in typed.call.tools
    )
    return max(_LEAST_TEXT_SIZE, typed.max_calls * longest)


def compile_assistant(script: Script) -> Compiled:
    """Build the image, and size each part of the work area for the most that a turn can need."""
    lib = load_library().lib
    pieces, sampling = cut_prompt(script), _Sampling.of(script)
    typed, encoder = TypedTools(script.tools, script.options), HostEncoder(script.vocab)
    grammars = _grammars(script, typed, pieces)
    sizings = list(map(sizing_of, grammars.values()))
    nesting = max(each.nesting for each in sizings)
    alternatives = max(
        each.alternatives + _SPARE_ALTERNATIVES * (not each.complete) for each in sizings
    )
    matcher_size = matcher_work_size(nesting, alternatives, max(each.lookback for each in sizings))
    row_size = row_work_size(sampling.value("top_k"), _MAX_LISTED_IDS)
    if sampling.value("top_k") and sampling.value("top_n_sigma") > 0:
        row_size += PASSES_WORK_SIZE
    scratch_size = max(
        row_size,
        encoder.work_size(_MAX_RUN),
        encoder.forced_work_size(matcher_size),
        typed.max_calls * typed.call.size,
        len(sampling.biases),
    )
    areas = (  # in the order of tkm_assistant_area
        4 * lib.TKM_MAX_BATCH,
        _text_size(script, typed),
        max(sampling.work_size(), 1),
        matcher_size,
        scratch_size,
    )
    ends = list(itertools.accumulate(-(-size // 4) for size in areas))
    names = [tool.name for tool in script.tools]
    head = struct.pack("<If", script.vocab.checksum, script.assistant.min_confidence) + words(
        [
            names.index(script.declining_tool) if script.declining_tool else _NO_TOOL,
            *map(sampling.value, ("seed", "max_tokens", "penalize_calls")),
            *(nesting, alternatives, row_size, *ends),
        ]
    )
    sections = {"HEAD": head, **_prompt_sections(pieces), **grammars, **sampling.sections()}
    image = ASSISTANT_IMAGE.build({**sections, "TOOL": typed.descriptors})
    parts = functools.reduce(operator.or_, (s.handling for s in (pieces.sentence, *pieces.results)))
    return Compiled(script, typed, image, 4 * ends[-1], len(pieces.fixed_ids), int(parts))
