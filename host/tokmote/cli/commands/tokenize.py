"""`tokmote tokenize`: prints the token ids of a text."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from tokmote.cli.common import BaudOption, JsonOption, KeepDtrRtsOption, TargetOption, VocabOption
from tokmote.cli.console import say, say_json, standard_input
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.ports import DEFAULT_BAUD
from tokmote.device.target import Target
from tokmote.sources.vocabularies import load_vocab
from tokmote.support.errors import InputError
from tokmote.support.files import decode_text, read_bytes

_log = logging.getLogger(__name__)


def _piped_bytes() -> bytes:
    with standard_input() as stream:
        if stream.isatty():
            raise InputError("There is no text. Give a TEXT or a --file, or pipe some in.")
        return stream.read()


def _read_input(text: str | None, file: Path | None, raw: bool) -> bytes:
    if text is not None and file is not None:
        raise InputError("There is both a TEXT and a --file. Give one of them.")
    if text is not None:
        return os.fsencode(text)
    data = _piped_bytes() if file is None else read_bytes(file)
    try:
        return data if raw else decode_text(data, file or "Standard input").encode()
    except InputError as error:
        raise InputError(f"{error} Or pass --raw, to take the bytes as they are.") from None


def tokenize(
    vocab: VocabOption,
    text: Annotated[str | None, typer.Argument(help="[default: standard input]")] = None,
    file: Annotated[Path | None, typer.Option(help="Read the text from this file.")] = None,
    raw: Annotated[
        bool,
        typer.Option("--raw", help="Take a file's bytes as they are: keep a BOM, CRLF, bad UTF-8."),
    ] = False,
    add_special: Annotated[
        bool, typer.Option("--add-special", help="Add BOS and EOS if the vocabulary wants them.")
    ] = False,
    parse_special: Annotated[
        bool, typer.Option("--parse-special", help="Let the text spell control tokens.")
    ] = False,
    on: TargetOption = "host",
    baud: BaudOption = DEFAULT_BAUD,
    keep_dtr_rts: KeepDtrRtsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Print the token ids of a text."""
    target = Target.parse(on, baud, keep_dtr_rts=keep_dtr_rts)
    data = _read_input(text, file, raw)
    packed = load_vocab(vocab)
    with target.open(bytes(packed)) as port:
        client = Client(PortChannel(port), packed)
        ids, dropped = client.tokenize(data, add_special=add_special, parse_special=parse_special)
    if dropped:
        _log.warning("Bytes dropped because the vocabulary has no token for them: %d", dropped)
    if as_json:
        say_json({"ids": ids, "dropped": dropped})
    else:
        say(" ".join(map(str, ids)))
