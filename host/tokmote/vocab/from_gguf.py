"""Interprets a GGUF's tokenizer keys, with llama.cpp's defaults."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tokmote.support.errors import InputError
from tokmote.vocab.gguf_file import read_metadata
from tokmote.vocab.gguf_types import TokenType
from tokmote.vocab.inputs import require_token_count
from tokmote.vocab.pretokenizers import PRE_TOKENIZERS, PreTokenizer
from tokmote.vocab.roles import ROLES, assign_roles, strip_after_specials
from tokmote.vocab.sampler_defaults import read_sampler_defaults
from tokmote.vocab.source import Attribute, Kind, Source, Spacing

_T = TypeVar("_T")

_KINDS = {"gpt2": Kind.BYTE_BPE, "llama": Kind.SPM, "gemma4": Kind.CHAR_BPE}
_OTHER_KINDS = {"bert": "WordPiece", "t5": "unigram"}
_ATTRIBUTES = {token_type.value: Attribute[token_type.name] for token_type in TokenType}
_DEFAULT_IDS = {Kind.BYTE_BPE: {"bos": 11, "eos": 11}, Kind.SPM: {"bos": 1, "eos": 2}}
_STRIPS_BEFORE_MASK_TOKEN = ("nomic-bert-moe", "jina-bert-v3")
_OLD_ROLE_NAMES = {"prefix": "fim_pre", "suffix": "fim_suf", "middle": "fim_mid"}


@dataclass(frozen=True)
class _Keys:
    """The `tokenizer.ggml.` keys of one file, with their types checked."""

    path: Path
    metadata: dict[str, Any]

    def malformed(self, name: str) -> InputError:
        return InputError(
            f"{self.path} has no usable tokenizer.ggml.{name}. Convert the model again."
        )

    def get(self, name: str, default: _T) -> _T:
        value = self.metadata.get(f"tokenizer.ggml.{name}", default)
        if not isinstance(value, type(default)):
            raise self.malformed(name)
        return value

    def strings(self, name: str) -> list[str]:
        """Return a list of strings, each cut at its first NUL as llama.cpp's C strings are."""
        values: list[str] | None = self.metadata.get(f"tokenizer.ggml.{name}")
        if not isinstance(values, list) or (values and not isinstance(values[0], str)):
            raise self.malformed(name)
        return [text.partition("\0")[0] for text in values]

    def per_token(self, name: str, default: _T, count: int) -> list[_T]:
        """Return a number for each of `count` tokens, all `default` if the key is absent."""
        values = self.get(name, [default] * count)
        if len(values) < count or (values and isinstance(values[0], str)):
            raise self.malformed(name)
        return values[:count]


def _kind(keys: _Keys) -> Kind:
    model = keys.get("model", "")
    if not model:
        raise InputError(f"{keys.path} holds no tokenizer. Pack the model's main GGUF file.")
    if model not in _KINDS:
        raise InputError(
            f"{keys.path} has a {_OTHER_KINDS.get(model, repr(model[:60]))} tokenizer, which "
            "tokmote does not run. Use a model with a BPE or SentencePiece BPE tokenizer."
        )
    if _KINDS[model] != Kind.SPM and keys.get("metaspace.prepend_scheme", "never") != "never":
        raise InputError(
            f"{keys.path} sets metaspace.prepend_scheme, which tokmote does not apply. "
            "Use another model."
        )
    return _KINDS[model]


def _pre_tokenizer(keys: _Keys, kind: Kind) -> PreTokenizer:
    if kind == Kind.SPM:
        return PreTokenizer(kind=kind, add_bos=True)
    name = "gemma4" if kind == Kind.CHAR_BPE else keys.get("pre", "")
    if not name:
        raise InputError(
            f"{keys.path} does not name its pre-tokenizer, and tokmote does not guess. "
            "Convert the model again, or pack its tokenizer.json."
        )
    if name not in PRE_TOKENIZERS:
        raise InputError(
            f"{keys.path} uses the pre-tokenizer {name!r:.60}, which tokmote does not have. "
            "Pack the model's tokenizer.json, which spells its patterns out."
        )
    return PRE_TOKENIZERS[name]


def _spacing(keys: _Keys, kind: Kind) -> Spacing:
    if not keys.get("add_space_prefix", kind == Kind.SPM):
        return Spacing.NONE
    return Spacing.ADD | Spacing.STRIP if kind == Kind.SPM else Spacing.STRIP


def _differences(keys: _Keys, model_name: str) -> Iterator[str]:
    """Yield a warning for each thing that llama.cpp does for this model and the device does not."""
    pre = keys.get("pre", "")
    if pre == "nemotron-3.5-embed":
        yield "llama.cpp drops U+200C after '[' or '<'. The device keeps it."
    architecture = str(keys.metadata.get("general.architecture"))
    if "jina-v2" in pre or "modern-bert" in model_name or architecture in _STRIPS_BEFORE_MASK_TOKEN:
        yield "llama.cpp drops the whitespace before the mask token. The device keeps it."
    if keys.metadata.get("tokenizer.ggml.suppress_tokens"):
        yield "The model's suppress_tokens are not banned. Ban them with logit_bias."


def _role_ids(keys: _Keys, kind: Kind, count: int) -> dict[str, int]:
    """Return the id of each special role, such as `eos`, that the file or llama.cpp gives."""
    ids = {role: token for role, token in _DEFAULT_IDS.get(kind, {}).items() if token < count}
    for name in ("bos", *ROLES, *_OLD_ROLE_NAMES):
        if 0 <= (token := keys.get(f"{name}_token_id", -1)) < count:
            ids[_OLD_ROLE_NAMES.get(name, name)] = token
    return ids


def _split_merge(merge: str) -> tuple[str, str]:
    """Split `left right` in two. A space at the very start belongs to the left half."""
    rest, _, right = merge[1:].partition(" ")
    return merge[:1] + rest, right


def read_gguf(path: Path) -> Source:
    """Return the vocabulary in a GGUF's metadata."""
    keys = _Keys(path, read_metadata(path))
    kind = _kind(keys)
    pre = _pre_tokenizer(keys, kind)
    texts = [text or f"[EMPTY_{token}]" for token, text in enumerate(keys.strings("tokens"))]
    require_token_count(len(texts))
    types = keys.per_token("token_type", TokenType.NORMAL.value, len(texts))
    roles = _role_ids(keys, kind, len(texts))
    attributes = assign_roles(texts, [_ATTRIBUTES.get(t, Attribute(0)) for t in types], roles)
    model_name = str(keys.metadata.get("general.name", "")).lower()
    if "phi-3" in model_name or "phi3" in model_name:
        attributes = strip_after_specials(texts, attributes)
    defaults, sampler_differences = read_sampler_defaults(keys.metadata)
    return Source(
        pre.kind,
        texts,
        attributes,
        merges=() if kind == Kind.SPM else [_split_merge(m) for m in keys.strings("merges")],
        scores=keys.per_token("scores", 0.0, len(texts)) if kind == Kind.SPM else (),
        patterns=pre.patterns,
        ignore_merges=pre.ignore_merges,
        bos=roles.get("bos"),
        eos=roles.get("eos"),
        add_bos=pre == PRE_TOKENIZERS["gemma4"] or keys.get("add_bos_token", pre.add_bos),
        add_eos=keys.get("add_eos_token", False),
        spacing=_spacing(keys, kind),
        lines=pre.lines,
        ascii_rstrip=True,
        sampler_defaults=defaults,
        differences=[*_differences(keys, model_name), *sampler_differences],
    )
