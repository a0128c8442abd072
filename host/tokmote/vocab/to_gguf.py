"""Writes a vocabulary as a GGUF with no tensors, so that llama.cpp can load it."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tokmote.support.errors import InputError
from tokmote.support.files import replacing
from tokmote.vocab.gguf_types import TokenType
from tokmote.vocab.merges import scores_from_merges
from tokmote.vocab.pretokenizers import CONTRACTION, JSON_CONTRACTION, PRE_TOKENIZERS, PreTokenizer
from tokmote.vocab.source import Attribute, Kind, Lines, Source, Spacing

if TYPE_CHECKING:
    from gguf.gguf_writer import GGUFWriter

_TYPES_BY_PRIORITY = ("CONTROL", "USER_DEFINED", "UNKNOWN", "BYTE", "UNUSED", "NORMAL")


@functools.cache
def _token_type(attribute: Attribute) -> TokenType:
    return next(TokenType[name] for name in _TYPES_BY_PRIORITY if Attribute[name] in attribute)


def _pre_tokenizer_name(source: Source) -> str:
    """Return llama.cpp's name for the pre-tokenizer with the source's patterns and flags."""
    patterns = tuple(pattern.replace(JSON_CONTRACTION, CONTRACTION) for pattern in source.patterns)
    wanted = PreTokenizer(patterns, source.kind, source.lines, source.ignore_merges)
    for name, known in PRE_TOKENIZERS.items():
        if replace(known, add_bos=False) == wanted:
            return name
    raise InputError("llama.cpp has no name for this pre-tokenizer. Use a GGUF of the model.")


def _add_model(writer: "GGUFWriter", source: Source) -> None:
    if source.kind == Kind.SPM:
        lowest = min((score for score in source.scores if score is not None), default=0.0) - 1
        scores = [lowest if score is None else score for score in source.scores]
    elif source.kind == Kind.CHAR_BPE and source.lines == Lines.JOINED:
        scores = scores_from_merges(source)  # llama.cpp runs such a model as SentencePiece
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_pre_tokenizer_name(source))
        writer.add_token_merges([" ".join(pair) for pair in source.merges])
        return
    writer.add_tokenizer_model("llama")
    writer.add_token_scores(scores)


def write_vocab_gguf(source: Source, path: Path) -> None:
    """Write `source` to `path`, or leave that file as it was."""
    from gguf.gguf_writer import GGUFWriter  # slow to import, and seldom needed

    with replacing(path) as draft:
        writer = GGUFWriter(draft, "llama")
        _add_model(writer, source)
        writer.add_token_list(list(source.texts))
        writer.add_token_types([_token_type(attribute) for attribute in source.attributes])
        ends = (token for token, flags in enumerate(source.attributes) if Attribute.END in flags)
        eos = next(ends, 0) if source.eos is None else source.eos
        writer.add_eos_token_id(eos)
        writer.add_bos_token_id(eos if source.bos is None else source.bos)
        writer.add_add_bos_token(source.add_bos)
        writer.add_add_eos_token(source.add_eos)
        writer.add_add_space_prefix(Spacing.ADD in source.spacing)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
