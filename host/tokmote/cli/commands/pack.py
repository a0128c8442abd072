"""`tokmote pack`: packs a model's vocabulary into an image."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from tokmote.boards.board import board_names, load_board
from tokmote.boards.images import join_images
from tokmote.cli.common import JsonOption
from tokmote.cli.console import say, say_json
from tokmote.codegen.c_array import c_source, symbol_for
from tokmote.sources.hub import HubModel
from tokmote.sources.resolver import resolve
from tokmote.sources.samples import SAMPLES
from tokmote.sources.vocabularies import find_source
from tokmote.support.errors import InputError
from tokmote.support.files import require_distinct, write_bytes
from tokmote.vocab.compact import compacted
from tokmote.vocab.model_folder import source_files
from tokmote.vocab.pack import Packed, pack_path
from tokmote.vocab.source import Attribute
from tokmote.vocab.vocab import contents_of

_SOURCE_HELP = (
    "A GGUF, tokenizer.json, SentencePiece .model or llama2.c tokenizer.bin; a model's folder; "
    f"a Hub name, as owner/repo[:QUANT]; or a sample: {', '.join(SAMPLES)}."
)
_MAX_LISTED = 12


def _default_output(source: str, found: Path) -> Path:
    """Return NAME.tkv for a source. Only a file's suffix is dropped, so Qwen2.5 keeps its .5."""
    model = resolve(source)
    if isinstance(model, HubModel) and model.quantisation:
        source = model.repository
    name = Path(os.path.abspath(source))  # noqa: PTH100
    return Path(f"{name.stem if name.name == found.name and found.is_file() else name.name}.tkv")


def _report(packed: Packed, output: Path) -> dict[str, Any]:
    contents, size = contents_of(packed.vocab), len(bytes(packed.vocab))
    flashed = len(join_images(bytes(packed.vocab), []))
    rooms = {name: load_board(name).images_size for name in board_names()}
    return {
        "output": str(output),
        "tokens": packed.vocab.size,
        "bytes": size,
        "checksum": f"{packed.vocab.checksum:08x}",
        "sections": {tag: len(data) for tag, data in contents.sections.items()},
        "boards": {name: {"fits": flashed <= room, "room": room} for name, room in rooms.items()},
        "end_tokens": packed.vocab.end_tokens,
        "user_defined": {
            token: contents.piece(token).decode(errors="replace")
            for token in contents.having(Attribute.USER_DEFINED)
        },
        "bytes_without_token": contents.bytes_without_token(),
        "sampler_defaults": {k: round(v, 6) for k, v in contents.sampler_defaults.items()},
        "differences": packed.differences,
    }


def _say_list(title: str, items: list[str]) -> None:
    if items:
        rest = len(items) - _MAX_LISTED
        more = f" and {rest:,} more, which --json lists" if rest > 0 else ""
        say((f"{title}: ", "bold"), ", ".join(items[:_MAX_LISTED]) + more)


def _say_report(report: dict[str, Any]) -> None:
    say("{output}: {tokens:,} tokens, {bytes:,} bytes, checksum {checksum}".format_map(report))
    for tag, size in sorted(report["sections"].items(), key=lambda item: -item[1]):
        say(f"  {tag}  {size:>10,}")
    for title, fits in (("Fits", True), ("Too large for", False)):
        boards = [item for item in report["boards"].items() if item[1]["fits"] == fits]
        _say_list(title, [f"{name} ({board['room'] >> 10:,} KiB)" for name, board in boards])
    _say_list("End tokens", [str(token) for token in report["end_tokens"]] or ["none"])
    _say_list(
        "User-defined tokens, which are matched in any text",
        [f"{token} {text!r}" for token, text in report["user_defined"].items()],
    )
    _say_list("Sampler defaults", [f"{k} {v}" for k, v in report["sampler_defaults"].items()])
    for difference in report["differences"]:
        say(("Differs: ", "yellow"), difference)
    if array := report.get("c_array"):
        say("{output}: const uint32_t {symbol}[], const size_t {symbol}_size".format_map(array))


def pack(
    source: Annotated[str, typer.Argument(help=_SOURCE_HELP)],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The image to write. [default: SOURCE's name, as .tkv]"
        ),
    ] = None,
    c_array: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the image as an array, for C or C++."),
    ] = None,
    compact: Annotated[
        bool,
        typer.Option(
            "--compact", help="Write a smaller image, which gives the same ids more slowly."
        ),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Pack a model's vocabulary into an image for flash."""
    found = find_source(source)
    output = output or _default_output(source, found)
    if c_array and os.path.realpath(c_array) == os.path.realpath(output):
        raise InputError(f"The image and the C array would both be {output}. Name two files.")
    for file in source_files(found):
        for target in filter(None, (output, c_array)):
            require_distinct(file, target)
    packed = pack_path(found)
    if compact:
        packed = packed._replace(vocab=compacted(packed.vocab))
    packed.vocab.save(output)
    report = _report(packed, output)
    if c_array:
        symbol = symbol_for(c_array.stem)
        write_bytes(c_array, c_source(packed.vocab, symbol).encode())
        report["c_array"] = {"output": str(c_array), "symbol": symbol}
    if as_json:
        say_json(report)
    else:
        _say_report(report)
