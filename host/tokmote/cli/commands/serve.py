"""`tokmote serve`: answers OpenAI's chat API, with a device doing all but the arithmetic."""

import contextlib
from typing import Annotated

import typer

from tokmote.cli.common import BaudOption, KeepDtrRtsOption, TargetOption
from tokmote.cli.console import note, say
from tokmote.cli.constraints import FormatOption
from tokmote.device.connect import connect
from tokmote.device.ports import DEFAULT_BAUD
from tokmote.device.target import Target
from tokmote.models.model import DEFAULT_MODEL, load_model
from tokmote.models.optional import import_optional
from tokmote.serve.access import KEY_VARIABLE, Access
from tokmote.serve.link import Link
from tokmote.sources.vocabularies import pack
from tokmote.toolcalls.formats import find_format


def serve(
    model: Annotated[
        str, typer.Argument(help="A GGUF, a model folder, a hub name or a sample.")
    ] = DEFAULT_MODEL,
    on: TargetOption = "host",
    baud: BaudOption = DEFAULT_BAUD,
    keep_dtr_rts: KeepDtrRtsOption = False,
    tool_format: FormatOption = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8080,
    api_key: Annotated[
        str | None,
        typer.Option(
            envvar=KEY_VARIABLE,
            metavar="KEY",
            help="The key that clients must send. The variable keeps it out of process lists.",
        ),
    ] = None,
) -> None:
    """Serve OpenAI's chat API. The device tokenizes, samples, constrains and detokenizes."""
    Target.parse(on, baud)
    if tool_format is not None:
        find_format(tool_format)
    for module in ("starlette", "uvicorn"):
        import_optional(module, "serve")
    from tokmote.serve.engine import Engine
    from tokmote.serve.server import Server, base_url, listen

    with listen(host, port) as listener:  # before the model, which is slow to load
        access = Access(listener.getsockname()[0], api_key)
        if access.warning:
            note((access.warning, "yellow"))
        loaded = load_model(model)
        vocab = pack(loaded.vocab_source)
        with contextlib.closing(
            Link(lambda: connect(on, vocab, baud=baud, keep_dtr_rts=keep_dtr_rts))
        ) as link:
            server = Server(Engine(loaded, vocab, link, tool_format), access)
            say(f"Serving {loaded.name} on {on} at {base_url(listener)}")
            with contextlib.suppress(KeyboardInterrupt):  # the usual way to stop a server
                server.run([listener])
