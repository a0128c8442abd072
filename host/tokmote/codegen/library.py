"""The C library's own files, laid out as an export has them.

The repository has a folder for each part of the core, but builds name an export's sources as
`core/*.c`. So there the core is flat, and every private header is under `include`, where a source
finds it from any folder.
"""

import re
from collections.abc import Collection

from tokmote.assistant.image import Compiled
from tokmote.boards.board import FIRMWARE, kernel_names
from tokmote.codegen.render import render
from tokmote.support.files import packaged, read_text
from tokmote.vocab.vocab import Vocab, contents_of

_PRIVATE = "tokmote/internal"
_PRIVATE_INCLUDE = re.compile(r'(?m)^#include "(?!tokmote/)(?:[\w./]+/)?(\w+\.h)"')
_EXAMPLE_GRAMMAR = "grammar_tools"
_OPTION_HEADERS = {
    "TOKMOTE_NORMALIZER": "normalizer_tables.h",
    "TOKMOTE_COMPACT": "compact.h",
    "TOKMOTE_CALL_PARTS": "call_parts.h",
    "TOKMOTE_PROMPT_PARTS": "assistant_image.h",
}


def build_options(vocab: Vocab, assistant: Compiled | None = None) -> dict[str, int]:
    """The macros that leave out the optional parts which these images do not need."""
    contents = contents_of(vocab)
    options = {
        "TOKMOTE_NORMALIZER": int(contents.has_normalizer),
        "TOKMOTE_COMPACT": int(contents.is_compact),
    }
    if assistant:
        options["TOKMOTE_CALL_PARTS"] = assistant.typed.reader_parts
        options["TOKMOTE_PROMPT_PARTS"] = assistant.prompt_parts
    return options


def library_files(vocab: Vocab, assistant: Compiled | None) -> dict[str, str]:
    """The headers and sources, by their paths in an export, with build_options() as defaults."""
    files = {
        f"include/tokmote/{path.name}": read_text(path)
        for path in sorted(FIRMWARE.glob("include/tokmote/*.h"))
    }
    for part in ("core", "server"):
        for path in sorted((FIRMWARE / part).rglob("*.[ch]")):
            folder = part if path.suffix == ".c" else f"include/{_PRIVATE}"
            text = _PRIVATE_INCLUDE.sub(rf'#include "{_PRIVATE}/\1"', read_text(path))
            files[f"{folder}/{path.name}"] = text
    for macro, value in build_options(vocab, assistant).items():
        name = f"include/{_PRIVATE}/{_OPTION_HEADERS[macro]}"
        files[name] = re.sub(rf"(?<=#define {macro} )\d+", str(value), files[name])
    return files | {f"kernels/scan_{n}.c": render("kernel.c", name=n) for n in kernel_names()}


def example_files(grammars: Collection[str]) -> dict[str, str]:
    """The example, for the grammar named `tools` or else the first. With none it is left out."""
    if not grammars:
        return {}
    name = _EXAMPLE_GRAMMAR if _EXAMPLE_GRAMMAR in grammars else next(iter(grammars))
    return {
        f"examples/{path.name}": read_text(path)
        .replace(_EXAMPLE_GRAMMAR, name)
        .replace(_EXAMPLE_GRAMMAR.upper(), name.upper())
        for path in sorted(packaged("examples").glob("tool_call/*.[ch]"))
    }
