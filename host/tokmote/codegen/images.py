"""Writes a user's images as C arrays, with a header that declares them and sizes the work areas."""

import dataclasses
import logging
import re
import struct
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from tokmote.assistant.image import Compiled
from tokmote.codegen.c_array import c_words
from tokmote.codegen.render import render
from tokmote.codegen.tools_header import tools_header
from tokmote.formats.options import OPTIONS
from tokmote.grammar.sizing import Sizing, sizing_of
from tokmote.grammar.writer import GRAMMAR_IMAGE
from tokmote.support.errors import InputError
from tokmote.vocab.source import Kind
from tokmote.vocab.vocab import Vocab, contents_of

# The limits where a grammar does not settle them: it is recursive, too ambiguous to search to the
# end, or not part of the export.
_NESTING, _ALTERNATIVES = 40, 16

FEW_IDS = 512  # the default of TOKMOTE_FEW_IDS

_log = logging.getLogger(__name__)


def c_names(paths: Iterable[Path]) -> dict[str, Path]:
    """Names each grammar after its file, as `grammar_NAME`. Refuses two with the same name."""
    names: dict[str, Path] = {}
    for path in paths:
        plain = unicodedata.normalize("NFKD", path.stem.casefold()).encode("ascii", "ignore")
        name = "_".join(["grammar", *re.findall("[a-z0-9]+", plain.decode())])
        if names.setdefault(name, path) != path:
            raise InputError(f"{names[name]} and {path} would both be tokmote_{name}. Rename one.")
    return names


def export_sizing(name: str, image: bytes) -> Sizing:
    try:
        sizing = sizing_of(image, _NESTING)
    except (LookupError, ValueError, struct.error) as error:  # tables that contradict each other
        raise GRAMMAR_IMAGE.damaged(f"The file for tokmote_{name}") from error
    if sizing.complete:
        return sizing
    alternatives = max(sizing.alternatives, _ALTERNATIVES)
    _log.warning(
        "tokmote_%s may need more than the %d alternatives that it is given. If a turn fails with "
        "TKM_ERR_ALTERNATIVES, define TOKMOTE_ALTERNATIVES as more.",
        name,
        alternatives,
    )
    return dataclasses.replace(sizing, alternatives=alternatives)


def _images(
    vocab: Vocab, grammars: Mapping[str, bytes], assistant: Compiled | None
) -> dict[str, bytes]:
    return {"vocab": bytes(vocab), **grammars} | (
        {"assistant": assistant.image} if assistant else {}
    )


def images_header(
    vocab: Vocab, grammars: Mapping[str, bytes], assistant: Compiled | None = None
) -> str:
    """The text of images.h. The keys of `grammars` come from `c_names`."""
    contents = contents_of(vocab)
    options = {name: option.default for name, option in OPTIONS.items()} | contents.sampler_defaults
    sizings = {name: export_sizing(name, image) for name, image in grammars.items()}
    return render(
        "images.h",
        images=_images(vocab, grammars, assistant),
        assistant=assistant,
        head=contents.head,
        piece=0 if contents.head.kind == Kind.BYTE_BPE else contents.head.longest_piece,
        top_k=options["top_k"] or OPTIONS["top_k"].default,
        few_ids=FEW_IDS,
        repeat_last_n=options["repeat_last_n"],
        # As tkm_stages_has_xtc(): no two tokens can both pass a threshold above one half.
        has_xtc=options["xtc_probability"] > 0 and options["xtc_threshold"] <= 0.5,
        sizings=sizings,
        nesting=max((each.nesting for each in sizings.values()), default=_NESTING),
        alternatives=max((each.alternatives for each in sizings.values()), default=_ALTERNATIVES),
    )


def image_files(
    vocab: Vocab, grammars: Mapping[str, bytes], assistant: Compiled | None = None
) -> dict[str, str]:
    """That header and the images' other files, by their paths in an export."""
    headers = {"include/tokmote/images.h": images_header(vocab, grammars, assistant)}
    if assistant:
        unhandled = {*filter(None, [assistant.script.declining_tool])}
        tools = tools_header(assistant.typed, unhandled, for_assistant=True)
        headers["include/tokmote/tools.h"] = tools
    return headers | {
        f"images/{name}.c": render(
            "image.c", name=name, word_count=len(image) // 4, initializer=c_words(image)
        )
        for name, image in _images(vocab, grammars, assistant).items()
    }
