"""Reads a Hugging Face `tokenizer.json`, as the `tokenizers` library runs it."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokmote.formats.vocab_image import Flag
from tokmote.support.errors import InputError
from tokmote.vocab.added_tokens import (
    AddedToken,
    Token,
    in_id_order,
    require_ids,
)
from tokmote.vocab.inputs import MALFORMED, read_json_object, require_token_count
from tokmote.vocab.json_pipeline import JsonObject, Pipeline, UnsupportedError, read_pipeline
from tokmote.vocab.roles import mark_ends
from tokmote.vocab.source import SPECIAL, Attribute, Kind, Source, Spacing, listed
from tokmote.vocab.spelling import BYTE_TOKEN, META_SPACE


def _model_type(model: JsonObject) -> str:
    """Return the tokenizer's algorithm. Old files do not state it, so their fields decide."""
    if "merges" in model:
        return str(model.get("type", "BPE"))
    return str(model.get("type", "Unigram" if isinstance(model["vocab"], list) else "WordPiece"))


def _check_model(model: JsonObject) -> None:
    require_token_count(len(model["vocab"]))
    for option in ("continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise UnsupportedError(option)


def _model_tokens(model: JsonObject, kind: Kind) -> dict[int, Token]:
    has_bytes = kind == Kind.CHAR_BPE and model.get("byte_fallback")
    tokens = {
        id_: (
            text,
            Attribute.BYTE if has_bytes and BYTE_TOKEN.fullmatch(text) else Attribute.NORMAL,
        )
        for text, id_ in model["vocab"].items()
    }
    if len(tokens) < len(model["vocab"]):
        raise UnsupportedError("one id for two tokens")
    return tokens


def _merges(model: JsonObject, pipeline: Pipeline) -> list[tuple[str, str]]:
    """Return the merges that can apply, best first."""
    ranked: dict[tuple[str, str], None] = {}
    for merge in model["merges"]:
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        if left not in model["vocab"] or right not in model["vocab"]:
            raise UnsupportedError(f"a merge of {left!r:.40} and {right!r:.40}, not both tokens")
        ranked.pop((left, right), None)  # of two equal merges, the later one counts
        if not (pipeline.splits_at_spaces and right.startswith(META_SPACE)):
            ranked[left, right] = None
    return list(ranked)


def _added_entries(document: JsonObject) -> list[JsonObject]:
    return [entry for entry in document.get("added_tokens") or () if entry["content"]]


def _searches_can_clash(added: Sequence[AddedToken]) -> bool:
    """Return whether it matters that the `normalized` tokens are searched for after the others.

    It can matter if another token starts inside a normalized one, or is a prefix of it.
    """
    raw = tuple(token.text for token in added if "normalized" not in token.options)
    initials = {text[0] for text in raw}
    return any(
        text.startswith(raw, at) or (at > 0 and any(each.startswith(text[at:]) for each in raw))
        for text in (token.text for token in added if "normalized" in token.options)
        for at, character in enumerate(text)
        if character in initials
    )


def _needs_normalizer(document: JsonObject, pipeline: Pipeline) -> bool:
    added = list(map(AddedToken.parse, _added_entries(document)))
    has_options = any(token.attribute & ~SPECIAL for token in added)
    return pipeline.composes or has_options or _searches_can_clash(added)


def _normalized(token: AddedToken, pipeline: Pipeline) -> Token:
    """Return an added token as the normalizer must match it, which is also how it decodes."""
    if "normalized" not in token.options:
        return token.text, token.attribute
    text = unicodedata.normalize("NFC", token.text) if pipeline.composes else token.text
    text = text.replace(META_SPACE, " ") if pipeline.escapes_spaces else text
    return text, token.attribute | Attribute.NORMALIZED


def _rules(pipeline: Pipeline, *, normalizes: bool) -> Flag:
    """Return the flags for normalizing and decoding. STRIP_TEXT needs no normalizer."""
    return Flag(
        pipeline.composes * Flag.NFC
        | (normalizes and pipeline.escapes_spaces) * Flag.META_SPACES
        | (Spacing.STRIP in pipeline.spacing) * Flag.STRIP_TEXT
    )


def _add_tokens(
    tokens: dict[int, Token], document: JsonObject, pipeline: Pipeline, *, normalizes: bool
) -> Iterator[str]:
    """Put the added tokens into `tokens`, and yield how the device will treat them differently.

    They are numbered as the `tokenizers` library numbers them, whatever ids the file states.
    """
    entries = _added_entries(document)
    added = [AddedToken.parse(entry) for entry in entries]
    ids, next_id = dict(document["model"]["vocab"]), len(tokens)
    texts = {id_: text for text, id_ in ids.items()}
    merged, renumbered = [], []
    for entry, token in zip(entries, added, strict=True):
        id_ = ids.setdefault(token.text, next_id)
        next_id = max(next_id, id_ + 1)
        if texts.setdefault(id_, token.text) != token.text:
            raise UnsupportedError("one id for two tokens")
        if id_ != entry["id"]:
            renumbered.append(token.text)
        is_spaced = pipeline.kind == Kind.CHAR_BPE and META_SPACE in token.text
        if is_spaced and id_ in tokens and Attribute.USER_DEFINED in token.attribute:
            merged.append(token.text)
        else:
            tokens[id_] = _normalized(token, pipeline) if normalizes else token[:2]

    yield from _normalized_differences(added, pipeline)
    if merged:
        yield f"The source cuts out {listed(merged)} before merging. The device merges up to them."
    if renumbered:
        yield f"The ids of {listed(renumbered)} are the tokenizers library's, not the file's."


def _normalized_differences(added: Sequence[AddedToken], pipeline: Pipeline) -> Iterator[str]:
    texts = [token.text for token in added if "normalized" in token.options]
    if texts and pipeline.prepends:
        yield (
            f"The source matches {listed(texts)} only after a space, which they swallow. "
            "The device matches them anywhere."
        )


def _to_source(document: JsonObject) -> Source:
    model = document["model"]
    _check_model(model)
    pipeline = read_pipeline(document)
    if pipeline.kind is None:
        raise UnsupportedError("neither a ByteLevel pre-tokenizer nor U+2581 for spaces")
    if pipeline.kind == Kind.CHAR_BPE and model.get("ignore_merges"):
        raise UnsupportedError("ignore_merges without a ByteLevel pre-tokenizer")
    tokens = _model_tokens(model, pipeline.kind)
    normalizes = _needs_normalizer(document, pipeline)
    differences = list(dict.fromkeys(pipeline.differences))
    differences += _add_tokens(tokens, document, pipeline, normalizes=normalizes)
    if model.get("dropout"):
        differences.append("The source skips merges at random (dropout). The device skips none.")
    bos_and_eos = [id_ for id_ in (pipeline.bos, pipeline.eos) if id_ is not None]
    require_ids(bos_and_eos)
    if not tokens.keys() >= set(bos_and_eos):
        raise UnsupportedError("a post-processor that adds an id with no token")
    texts, attributes = in_id_order(tokens)
    return Source(
        pipeline.kind,
        texts,
        mark_ends(texts, attributes),
        merges=_merges(model, pipeline),
        patterns=pipeline.patterns,
        ignore_merges=bool(model.get("ignore_merges")),
        bos=pipeline.bos,
        eos=pipeline.eos,
        add_bos=pipeline.bos is not None,
        add_eos=pipeline.eos is not None,
        spacing=pipeline.spacing,
        leftmost_specials=True,
        rules=_rules(pipeline, normalizes=normalizes),
        reserved=tokens.keys() - model["vocab"].values() if normalizes else frozenset(),
        differences=differences,
    )


def read_tokenizer_json(path: Path) -> Source:
    """Return the vocabulary in a `tokenizer.json`."""
    document = read_json_object(path)
    try:
        if (model_type := _model_type(document["model"])) != "BPE":
            raise InputError(
                f"{path} has a {model_type:.40} tokenizer, which tokmote does not run. "
                "Use a model with a BPE or SentencePiece BPE tokenizer."
            )
        return _to_source(document)
    except UnsupportedError as feature:
        raise InputError(
            f"{path} uses {feature}, which tokmote cannot take from a tokenizer.json. "
            "Pack a GGUF of the model instead."
        ) from None
    except MALFORMED as error:
        raise InputError(
            f"{path} does not have the fields of a tokenizer.json. "
            "Use the file of that name from the model's folder, or name the folder."
        ) from error
