"""Listens on an address, and runs the API there with uvicorn."""

import socket

import uvicorn

from tokmote.serve.access import Access
from tokmote.serve.app import create_app
from tokmote.serve.engine import Engine
from tokmote.support.errors import InputError

_SHUTDOWN_SECONDS = 5  # for a client that has stalled; turns end at their next step


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket. Port 0 takes any that is free."""
    if not host:  # which a socket would take for every address
        raise InputError("--host is empty. Give an address, or leave it out for loopback.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # the latter is for a name that cannot be encoded
        raise InputError(
            f"Cannot listen on port {port} of {host!r:.60}: {error}. Use another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # each token goes at once
    return listener


def base_url(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}/v1" if ":" in address else f"http://{address}:{port}/v1"


class Server(uvicorn.Server):
    def __init__(self, engine: Engine, access: Access) -> None:
        config = uvicorn.Config(
            create_app(engine, access),
            lifespan="off",
            ws="none",
            log_level="warning",
            proxy_headers=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        super().__init__(config)
        self._engine = engine

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._engine.stop()
        await super().shutdown(sockets)
