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

_PRIVATE = "tokmote/internal"
_PRIVATE_INCLUDE = re.compile(r'(?m)^#include "(?!tokmote/)(?:[\w./]+/)?(\w+\.h)"')
_EXAMPLE_GRAMMAR = "grammar_tools"


def library_files(
    assistant: Compiled | None = None, *, normalizer: bool = True, compact: bool = True
) -> dict[str, str]:
    """The headers and sources, by their paths in an export.

    With an `assistant`, only the optional parts that it needs are built by default. The
    tokenizer's normalizer is built by default only with `normalizer`, and the reader of compact
    images only with `compact`.
    """
    files = {
        f"include/tokmote/{path.name}": read_text(path)
        for path in sorted(FIRMWARE.glob("include/tokmote/*.h"))
    }
    for part in ("core", "server"):
        for path in sorted((FIRMWARE / part).rglob("*.[ch]")):
            folder = part if path.suffix == ".c" else f"include/{_PRIVATE}"
            text = _PRIVATE_INCLUDE.sub(rf'#include "{_PRIVATE}/\1"', read_text(path))
            files[f"{folder}/{path.name}"] = text
    options = [
        ("normalizer_tables.h", "TOKMOTE_NORMALIZER", int(normalizer)),
        ("compact.h", "TOKMOTE_COMPACT", int(compact)),
    ]
    if assistant:
        options.append(("call_parts.h", "TOKMOTE_CALL_PARTS", assistant.typed.reader_parts))
        options.append(("assistant_image.h", "TOKMOTE_PROMPT_PARTS", assistant.prompt_parts))
    for header, macro, value in options:
        name = f"include/{_PRIVATE}/{header}"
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
