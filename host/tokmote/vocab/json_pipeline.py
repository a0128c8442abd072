"""Interprets a `tokenizer.json`'s normalizer, pre-tokenizer, post-processor and decoder."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tokmote.vocab.pretokenizers import DIGIT_PATTERN, GPT2_PATTERN
from tokmote.vocab.source import Kind, Spacing
from tokmote.vocab.spelling import META_SPACE
from tokmote.vocab.split_tables import leaves_no_gaps

JsonObject = dict[str, Any]

_WHOLE_TEXT = r"[\s\S]+"
_ESCAPE_CLASS_OR_END = re.compile(r"\\.|\[(?:\\.|[^\\\]])*\]|(\$)", re.DOTALL)
_MAX_PATTERN_SIZE = 4000
_PREPEND_SCHEMES = {
    "always": Spacing.ADD | Spacing.UNLESS_PRESENT,
    "first": Spacing.ADD | Spacing.UNLESS_PRESENT | Spacing.AT_START_ONLY,
    "never": Spacing.NONE,
}


class UnsupportedError(Exception):
    """Names a feature that the device does not have."""


@dataclass
class Pipeline:
    """The combined effect of a tokenizer.json's stages. Each stage that is read updates it."""

    kind: Kind | None = None  # known once a stage says how a space is spelled
    patterns: list[str] = field(default_factory=list)
    spacing: Spacing = Spacing.NONE
    prepends: bool = False  # the normalizer adds a leading space, to some added tokens as well
    escapes_spaces: bool = False  # the normalizer writes them as U+2581
    composes: bool = False  # the normalizer applies NFC
    splits_at_spaces: bool = False
    bos: int | None = None  # the ids that the post-processor puts around a text
    eos: int | None = None
    differences: list[str] = field(default_factory=list)


def _stages(stage: JsonObject | None, members: str) -> Iterator[JsonObject]:
    """Yield the stages in order, flattening each Sequence, whose list is under `members`."""
    if stage and stage["type"] == "Sequence":
        for member in stage[members]:
            yield from _stages(member, members)
    elif stage:
        yield stage


def _normalize(pipeline: Pipeline, stage: JsonObject) -> None:
    match stage:
        case {"type": "Prepend", "prepend": prefix} if prefix == META_SPACE:
            pipeline.spacing |= Spacing.ADD
            pipeline.prepends = True
        case {"type": "Replace", "pattern": {"String": " "}, "content": to} if to == META_SPACE:
            pipeline.kind = Kind.CHAR_BPE
            pipeline.escapes_spaces = True
        case {"type": "NFC"}:
            pipeline.composes = True
        case _:
            pipeline.differences.append(
                f"The {stage['type']:.40} normalizer is not applied. Text that it would change "
                "gives other ids, so normalize such text first."
            )


def _split_pattern(stage: JsonObject) -> str:
    """Return a Split stage as a pattern, each of whose matches is one pre-token."""
    match stage["pattern"]:
        case {"String": str(text)}:
            pattern = re.escape(text)
        case {"Regex": str(text)} if len(text) <= _MAX_PATTERN_SIZE:
            # In Oniguruma, which `tokenizers` uses, $ also matches at the end of a line.
            pattern = _ESCAPE_CLASS_OR_END.sub(lambda m: r"(?:(?=\n)|$)" if m[1] else m[0], text)
        case other:
            raise UnsupportedError(f"the Split pattern {other!r:.60}")
    keeps_matches = stage["behavior"] == "Removed" and stage.get("invert")
    if stage["behavior"] == "Isolated" or (keeps_matches and leaves_no_gaps(pattern)):
        return pattern
    raise UnsupportedError(f"a Split pre-tokenizer with the behavior {stage['behavior']!r:.40}")


def _byte_level(pipeline: Pipeline, stage: JsonObject) -> None:
    if pipeline.kind or pipeline.prepends:
        raise UnsupportedError("U+2581 for spaces together with a ByteLevel pre-tokenizer")
    if stage.get("add_prefix_space", True):
        if pipeline.patterns:
            raise UnsupportedError("add_prefix_space after another pre-tokenizer")
        pipeline.spacing |= _PREPEND_SCHEMES["always"]
    if stage.get("use_regex", True):
        pipeline.patterns.append(GPT2_PATTERN)
    pipeline.patterns = pipeline.patterns or [_WHOLE_TEXT]
    pipeline.kind = Kind.BYTE_BPE


def _metaspace(pipeline: Pipeline, stage: JsonObject) -> None:
    if stage["replacement"] != META_SPACE:
        raise UnsupportedError(f"{stage['replacement']!r:.20} for spaces")
    if stage.get("add_prefix_space", True) and not pipeline.prepends:
        pipeline.spacing |= _PREPEND_SCHEMES[stage.get("prepend_scheme", "always")]
    pipeline.splits_at_spaces = bool(stage.get("split", True))
    pipeline.kind = Kind.CHAR_BPE


def _pre_tokenize(pipeline: Pipeline, stage: JsonObject) -> None:
    if pipeline.kind == Kind.BYTE_BPE:
        raise UnsupportedError(f"the {stage['type']:.40} pre-tokenizer after ByteLevel")
    match stage:
        case {"type": "ByteLevel"}:
            _byte_level(pipeline, stage)
        case {"type": "Metaspace"}:
            _metaspace(pipeline, stage)
        case {"type": "Split", "pattern": {"String": " "}, "invert": False} if pipeline.kind:
            pass  # Gemma has this, but it never matches: every space is U+2581 by now
        case {"type": "Split"}:
            pipeline.patterns.append(_split_pattern(stage))
        case {"type": "Digits", "individual_digits": individual}:
            pipeline.patterns.append(DIGIT_PATTERN + ("" if individual else "+"))
        case _:
            raise UnsupportedError(f"the {stage['type']:.40} pre-tokenizer")


def _apply_template(pipeline: Pipeline, stage: JsonObject) -> None:
    """Take BOS and EOS from the tokens that a TemplateProcessing stage puts around a text."""
    sides: list[list[int]] = [[]]
    for item in stage["single"]:
        if "Sequence" in item:
            sides.append([])
        else:
            sides[-1] += stage["special_tokens"][item["SpecialToken"]["id"]]["ids"][:2]
    before, after = sides
    if len(before) > 1 or len(after) > 1:
        pipeline.differences.append(
            "The post-processor puts several tokens before or after a text. add_special adds "
            "only the first and the last, so add the others yourself."
        )
    pipeline.bos = before[0] if before else None
    pipeline.eos = after[-1] if after else None


def _post_process(pipeline: Pipeline, stage: JsonObject) -> None:
    match stage["type"]:
        case "TemplateProcessing":
            _apply_template(pipeline, stage)
        case "RobertaProcessing" | "BertProcessing":
            pipeline.bos, pipeline.eos = stage["cls"][1], stage["sep"][1]
        case "ByteLevel":
            pass  # it only trims offsets
        case other:
            raise UnsupportedError(f"the {other:.40} post-processor")


def _strips_space(decoder: JsonObject) -> bool:
    """Return whether this decoder drops the space at the start of its output."""
    if decoder["type"] == "Metaspace":
        return decoder.get("add_prefix_space", True) and decoder.get("prepend_scheme") != "never"
    return bool(decoder["type"] == "Strip" and decoder["content"] == " " and decoder["start"])


def read_pipeline(document: JsonObject) -> Pipeline:
    """Return what the document's stages do, or raise UnsupportedError."""
    pipeline = Pipeline()
    for stage in _stages(document.get("normalizer"), "normalizers"):
        _normalize(pipeline, stage)
    for stage in _stages(document.get("pre_tokenizer"), "pretokenizers"):
        _pre_tokenize(pipeline, stage)
    for stage in _stages(document.get("post_processor"), "processors"):
        _post_process(pipeline, stage)
    if any(map(_strips_space, _stages(document.get("decoder"), "decoders"))):
        pipeline.spacing |= Spacing.STRIP
    if pipeline.kind == Kind.CHAR_BPE and pipeline.patterns:
        raise UnsupportedError("U+2581 for spaces together with a pre-tokenizer that splits text")
    return pipeline
