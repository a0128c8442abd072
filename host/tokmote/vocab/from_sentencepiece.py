"""Reads a SentencePiece `.model`, which is a protocol buffer, as `sentencepiece` runs it."""

import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tokmote.formats.vocab_image import MAX_PIECE_SIZE, MAX_TOKENS, Flag
from tokmote.support.errors import InputError
from tokmote.vocab.gguf_types import TokenType
from tokmote.vocab.inputs import damaged, read_bounded
from tokmote.vocab.roles import mark_ends
from tokmote.vocab.source import HIDDEN, Attribute, Kind, Source, Spacing, listed
from tokmote.vocab.spelling import META_SPACE

_T = TypeVar("_T", int, bytes)
_Message = Mapping[int, int | bytes]

# Field numbers, from sentencepiece_model.proto.
_PIECES, _TRAINER, _NORMALIZER = 1, 2, 3
_MODEL_TYPE, _SPACE_AS_SUFFIX, _UNKNOWN_TEXT, _BOS_PIECE, _EOS_PIECE = 3, 24, 44, 46, 47
_NAME, _CHARACTER_MAP, _ADD_PREFIX, _REMOVE_EXTRA_SPACES, _ESCAPE_SPACES = 1, 2, 3, 4, 5

# Protocol buffers' wire types.
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}

_DEFAULT_UNKNOWN_TEXT = " \u2047 ".encode()
_MAX_VARINT_SIZE = 10
_UNIGRAM, _BPE = 1, 2
_OTHER_MODELS = {_UNIGRAM: "unigram", 3: "word", 4: "character"}
_MAX_OTHER_FIELDS = 16
_MAX_SPEC_FIELDS = 1 << 16

# A piece's fields, in the order that protocol buffers write them: text, score and type.
_TEXT_KEY = 0x0A
_SCORE_AND_TYPE = re.compile(rb"(?:\x15(....))?(?:\x18(.))?", re.DOTALL)
_FLOAT = struct.Struct("<f")
_ATTRIBUTES = {bytes([kind]): Attribute[kind.name] for kind in TokenType}


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the varint at offset `at`, and the offset after it."""
    if (value := data[at]) < 0x80:
        return value, at + 1
    value = 0
    for count, byte in enumerate(data[at : at + _MAX_VARINT_SIZE]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError("a number does not end")


def _fields(data: bytes, most: int) -> list[tuple[int, int | bytes]]:
    """Return a message's fields as (number, value). More than `most` is a ValueError."""
    fields: list[tuple[int, int | bytes]] = []
    at, end = 0, len(data)
    while at < end and len(fields) < most:
        key, at = _varint(data, at)
        if (wire_type := key & 7) == _VARINT:
            value, at = _varint(data, at)
            fields.append((key >> 3, value))
        else:
            has_length = wire_type == _LENGTH_DELIMITED
            size, at = _varint(data, at) if has_length else (_FIXED_SIZES[wire_type], at)
            fields.append((key >> 3, data[at : at + size]))
            at += size
    if at != end:
        raise ValueError("a message has too many fields, or runs past its end")
    return fields


def _get(message: _Message, number: int, default: _T) -> _T:
    if not isinstance(value := message.get(number, default), type(default)):
        raise ValueError("a field has the wrong type")
    return value


def _piece(data: int | bytes) -> tuple[str, float, Attribute]:
    """Return the text, score and type in a SentencePiece message.

    One regex match reads the fields, because a model can have a million of these messages.
    """
    if not isinstance(data, bytes) or data[0] != _TEXT_KEY:
        raise ValueError("a piece does not start with its text")
    size, start = _varint(data, 1)
    if start + size > len(data) or not (rest := _SCORE_AND_TYPE.fullmatch(data, start + size)):
        raise ValueError("a piece has unknown fields")
    score = _FLOAT.unpack(rest[1])[0] if rest[1] else 0.0
    return (
        data[start : start + size].decode(),
        score,
        _ATTRIBUTES[rest[2]] if rest[2] else Attribute.NORMAL,
    )


def _check_supported(path: Path, trainer: _Message, normalizer: _Message) -> None:
    if (model_type := _get(trainer, _MODEL_TYPE, _UNIGRAM)) != _BPE:
        feature = f"is a SentencePiece {_OTHER_MODELS[model_type]} model"
        remedy = "with model_type=bpe; the trainer's default is unigram"
    elif _get(trainer, _SPACE_AS_SUFFIX, 0):
        feature, remedy = "sets treat_whitespace_as_suffix", "without that"
    elif not _get(normalizer, _ESCAPE_SPACES, 1):
        feature, remedy = "turns escape_whitespaces off", "with that on"
    else:
        return
    raise InputError(
        f"{path} {feature}, which tokmote does not run. Use a model whose tokenizer was trained "
        f"{remedy}."
    )


def _differences(normalizer: _Message, by_type: Mapping[Attribute, list[str]]) -> Iterator[str]:
    """Yield a warning for each thing that `sentencepiece` does and the device does not."""
    if _get(normalizer, _CHARACTER_MAP, b""):
        name = _get(normalizer, _NAME, b"custom").decode()
        examples = "tabs, line breaks, " if name.startswith("nmt") else ""
        examples += "capitals, " if name.endswith("_cf") else ""
        yield (
            f"The {name:.40} normalizer is not applied. Text that it would change, such as "
            f"{examples}combining accents or full-width forms, gives other ids. Normalize such "
            "text first, or train with normalization_rule_name=identity."
        )
    spaced = [text for text in by_type[Attribute.USER_DEFINED] if "  " in text]
    if spaced and _get(normalizer, _REMOVE_EXTRA_SPACES, 1):
        yield f"The source keeps the repeated spaces of {listed(spaced)}. The device drops them."
    if unused := by_type[Attribute.UNUSED]:
        yield f"The source merges through the unused {listed(unused)}. The device does not."


def _with_normalizer(source: Source, trainer: _Message, *, trims: bool) -> Source:
    """Return `source` with all that `sentencepiece` does to spaces, symbols and unknown text."""
    attributes = [
        attribute | Attribute.NORMALIZED if Attribute.USER_DEFINED in attribute else attribute
        for attribute in source.attributes
    ]
    has_prefix = Spacing.ADD in source.spacing
    rules = Flag.META_SPACES | has_prefix * Flag.DUMMY_PREFIX | trims * Flag.TRIM_SPACES
    unknown_text = _get(trainer, _UNKNOWN_TEXT, _DEFAULT_UNKNOWN_TEXT)
    if len(unknown_text) > MAX_PIECE_SIZE:
        raise ValueError("unk_surface is longer than any token")
    return replace(
        source,
        attributes=attributes,
        spacing=source.spacing | trims * Spacing.STRIP,
        rules=rules | Flag.STRIP_TEXT,
        reserved={id_ for id_, attribute in enumerate(attributes) if attribute & HIDDEN},
        unknown=attributes.index(Attribute.UNKNOWN),
        unknown_text=unknown_text.decode(),
    )


def _to_source(path: Path, data: bytes) -> Source:
    fields = _fields(data, MAX_TOKENS + _MAX_OTHER_FIELDS)
    specs = dict(fields)
    trainer, normalizer = (
        dict(_fields(_get(specs, number, b""), _MAX_SPEC_FIELDS))
        for number in (_TRAINER, _NORMALIZER)
    )
    if not (trainer and normalizer):
        raise ValueError("the file ends before its settings")
    _check_supported(path, trainer, normalizer)
    pieces = [_piece(value) for number, value in fields if number == _PIECES]
    reported = Attribute.USER_DEFINED, Attribute.UNUSED
    by_type = {wanted: [text for text, _, kind in pieces if kind is wanted] for wanted in reported}
    texts = [
        text.replace(META_SPACE, " ") if attribute is Attribute.USER_DEFINED else text
        for text, _, attribute in pieces
    ]
    controls = {
        text: id_ for id_, (text, _, kind) in enumerate(pieces) if kind is Attribute.CONTROL
    }
    bos = controls.get(_get(trainer, _BOS_PIECE, b"<s>").decode())
    eos = controls.get(_get(trainer, _EOS_PIECE, b"</s>").decode())
    kinds = [attribute for _, _, attribute in pieces]
    attributes = mark_ends(texts, kinds)
    if eos is not None:
        attributes[eos] |= Attribute.END
    source = Source(
        Kind.SPM,
        texts,
        attributes,
        scores=[score if attribute is Attribute.NORMAL else None for _, score, attribute in pieces],
        bos=bos,
        eos=eos,
        add_bos=bos is not None,
        spacing=Spacing.ADD | Spacing.STRIP if _get(normalizer, _ADD_PREFIX, 1) else Spacing.NONE,
        leftmost_specials=True,
        differences=list(_differences(normalizer, by_type)),
    )
    trims = bool(_get(normalizer, _REMOVE_EXTRA_SPACES, 1))
    symbols = {
        id_: pieces[id_][0] for id_, kind in enumerate(kinds) if kind is Attribute.USER_DEFINED
    }
    # Symbols are matched in text whose spaces are U+2581, so one with a plain space never is.
    source = replace(source, unmatched={id_ for id_, text in symbols.items() if " " in text})
    has_spaced_symbols = any(META_SPACE in text for text in symbols.values())
    if source.spacing or trims or has_spaced_symbols or Attribute.BYTE not in kinds:
        return _with_normalizer(source, trainer, trims=trims)
    return source


def read_sentencepiece(path: Path) -> Source:
    """Return the vocabulary in a `.model` file."""
    try:
        return _to_source(path, read_bounded(path))
    except (LookupError, ValueError, struct.error) as error:
        raise damaged(path) from error
