"""Applies what a model folder's configuration files say about its tokens and its sampler."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokmote.support.errors import InputError
from tokmote.vocab.added_tokens import AddedToken, in_id_order, require_ids
from tokmote.vocab.generation_config import read_generation_config
from tokmote.vocab.inputs import MALFORMED, read_json_object
from tokmote.vocab.roles import mark_ends
from tokmote.vocab.source import SPECIAL, Attribute, Kind, Source

CONFIG_FILES = (
    "added_tokens.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    "config.json",
    "generation_config.json",
)

_Config = dict[str, Any]


@contextlib.contextmanager
def _config(path: Path) -> Iterator[_Config]:
    """Yield the file's JSON, or {} if it is absent. A type error in the block blames the file."""
    try:
        yield read_json_object(path) if path.exists() else {}
    except MALFORMED as error:
        raise InputError(
            f"{path} has a token entry of the wrong type. Correct it, or download it again."
        ) from error


def _with_added(source: Source, added: dict[int, AddedToken]) -> Source:
    """Add tokens to a SentencePiece model, whose own file predates them. Others are unchanged."""
    if source.kind != Kind.SPM or not added:
        return source
    tokens = dict(enumerate(zip(source.texts, source.attributes, strict=True)))
    for id_, token in added.items():
        text, attribute = tokens.get(id_, (token.text, token.attribute))
        if attribute & SPECIAL and Attribute.CONTROL in token.attribute:
            text, attribute = token.text, token.attribute | attribute & Attribute.END
        tokens[id_] = (text, attribute)
    texts, attributes = in_id_order(tokens)
    return replace(
        source,
        texts=texts,
        attributes=mark_ends(texts, attributes),
        scores=[*source.scores, *[None] * (len(texts) - len(source.scores))],
    )


def _named_token(source: Source, config: _Config, key: str, path: Path) -> int | None:
    """Return the id of the token that `config[key]` spells, or None if the key is not set."""
    if not (entry := config.get(key)):
        return None
    text = entry if isinstance(entry, str) else entry["content"]
    if text not in source.texts:
        raise InputError(
            f"{path} gives {key} as {text!r:.60}, which is not a token. "
            "Use the tokenizer and the configuration of one model."
        )
    return source.texts.index(text)


def _flag(config: _Config, key: str, default: bool) -> bool:
    if (value := config.get(key)) is not None and not isinstance(value, bool):
        raise TypeError(f"{key} is not true or false")
    return default if value is None else value


def _with_warnings(source: Source, *sentences: str) -> Source:
    return replace(source, differences=[*source.differences, *sentences])


def _with_flags(source: Source, config: _Config, path: Path, *, is_overruled: bool) -> Source:
    """Apply add_bos_token and add_eos_token or, if tokenizer.json overrules them, say so."""
    own = {"add_bos_token": source.add_bos, "add_eos_token": source.add_eos}
    add_bos, add_eos = asked = [_flag(config, key, default) for key, default in own.items()]
    if not is_overruled:
        return replace(source, add_bos=add_bos, add_eos=add_eos)
    sentences = (
        f"{path.name} gives {key} as {str(wanted).lower()}, but tokenizer.json adds "
        f"{'no such' if wanted else 'that'} token. As in transformers 5, tokenizer.json decides."
        for key, wanted in zip(own, asked, strict=True)
        if wanted != own[key]
    )
    return _with_warnings(source, *sentences)


def _with_token_texts(source: Source, config: _Config, path: Path) -> Source:
    """Apply the BOS and EOS that a tokenizer's configuration gives as text.

    If tokenizer.json's post-processor already adds a BOS or an EOS, that token is kept.
    """
    bos, eos = (_named_token(source, config, key, path) for key in ("bos_token", "eos_token"))
    keeps_bos = bos is None or (source.add_bos and source.kind != Kind.SPM)
    return replace(
        _with_end_tokens(source, [] if eos is None else [eos]),
        bos=source.bos if keeps_bos else bos,
        eos=source.eos if eos is None or source.add_eos else eos,
    )


def _with_end_tokens(source: Source, ends: list[int]) -> Source:
    attributes = list(source.attributes)
    for token in ends:
        attributes[token] |= Attribute.END
    return replace(source, attributes=attributes)


def _ids(config: _Config, key: str, path: Path) -> list[int]:
    """Return `config[key]` as a list of ids. It may be one id, a list, -1 or absent."""
    value = config.get(key)
    ids = [] if value in (None, -1) else value if isinstance(value, list) else [value]
    if not all(type(id_) is int and id_ >= 0 for id_ in ids):
        raise InputError(
            f"{path} gives {key} as {value!r:.60}. Write a token's id, such as 2, or a list of ids."
        )
    return ids


def _with_token_ids(source: Source, config: _Config, path: Path) -> Source:
    """Apply the BOS and EOS that a model's configuration gives as ids.

    A model that is trained from another's configuration often keeps that one's ids.
    """
    size = len(source.texts)
    given = {key: _ids(config, key, path) for key in ("bos_token_id", "eos_token_id")}
    starts, ends = ([id_ for id_ in ids if id_ < size] for ids in given.values())
    stale = (
        f"{path.name} gives {key} as {id_}, but there are only {size:,} tokens. It is left out, "
        "and the tokenizer's own token counts."
        for key, ids in given.items()
        for id_ in ids
        if id_ >= size
    )
    ordinary = (
        f"{path.name} gives eos_token_id as {id_}, so the ordinary token "
        f"{source.texts[id_]!r:.40} ends generation. Check that the id is this tokenizer's."
        for id_ in ends
        if not source.attributes[id_] & (SPECIAL | Attribute.END)
    )
    source = _with_warnings(source, *stale, *ordinary)
    return replace(
        _with_end_tokens(source, ends),
        bos=next(iter(starts), None) if source.bos is None else source.bos,
        eos=next(iter(ends), None) if source.eos is None else source.eos,
    )


def _with_sampler_defaults(source: Source, config: _Config, path: Path) -> Source:
    defaults, unmet = read_generation_config(config, path.name)
    return replace(_with_warnings(source, *unmet), sampler_defaults=defaults)


def apply_configs(source: Source, folder: Path, *, legacy: bool) -> Source:
    """Return `source` with the added tokens, BOS, end tokens and defaults that `folder` gives.

    With `legacy`, the folder is read as suites of version 1 expect: it gives no sampler
    defaults, and its add_bos_token and add_eos_token overrule tokenizer.json.
    """
    is_overruled = (folder / "tokenizer.json").exists() and not legacy
    added_path, map_path, tokenizer_path, model_path, generation_path = (
        folder / name for name in CONFIG_FILES
    )
    with _config(added_path) as config:
        require_ids(config.values())
        added = {id_: AddedToken.parse({"content": text}) for text, id_ in config.items()}
    with _config(tokenizer_path) as config:
        entries = config.get("added_tokens_decoder") or {}
        added |= {int(id_): AddedToken.parse(entry) for id_, entry in entries.items()}
        source = _with_added(source, added)
    for path in (map_path, tokenizer_path):
        with _config(path) as config:
            source = _with_token_texts(source, config, path)
            source = _with_flags(source, config, path, is_overruled=is_overruled)
    path = generation_path if generation_path.exists() else model_path
    with _config(path) as config:
        source = _with_token_ids(source, config, path)
        return source if legacy else _with_sampler_defaults(source, config, path)
