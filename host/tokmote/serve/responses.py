"""Sends an answer or an error over HTTP, and gives the answer up if the client hangs up."""

import json
import logging
import math
import traceback

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from tokmote.chat.conversation import Answer
from tokmote.serve.completion import Completion, Json, finish_reason
from tokmote.serve.engine import Engine
from tokmote.serve.errors import ApiError, internal
from tokmote.serve.request import ChatRequest
from tokmote.toolcalls.parser import Part

_log = logging.getLogger(__name__)

_Event = Part | Answer | ApiError
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
]


def error_response(error: ApiError) -> Response:
    _log.warning("[%d %s] %s", error.status, error.code, error)
    return JSONResponse(error.body, error.status, error.headers)


def _event(data: Json) -> bytes:
    """The JSON is ASCII, because some clients also end a line at U+2028 or U+0085."""
    return f"data: {json.dumps(data)}\n\n".encode()


class AnswerResponse(Response):
    """Its status waits for the start of the turn, so that a stream too is refused with one."""

    def __init__(self, engine: Engine, request: ChatRequest) -> None:
        super().__init__()
        self._engine, self._request = engine, request
        self._completion = Completion(engine.model.name, streams_usage=request.streams_usage)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The buffer takes a whole answer, so a client that reads slowly does not hold the device.
        sink, events = anyio.create_memory_object_stream[_Event](math.inf)
        with sink, events:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_cancel_at_hang_up, receive, tasks.cancel_scope)
                tasks.start_soon(self._produce, sink)
                event = await events.receive()
                if isinstance(event, ApiError):
                    await error_response(event)(scope, receive, send)
                elif isinstance(event, Answer) and not self._request.stream:
                    await JSONResponse(self._completion.whole(event))(scope, receive, send)
                else:
                    await self._stream(event, events, send)
                tasks.cancel_scope.cancel()

    async def _produce(self, sink: MemoryObjectSendStream[_Event]) -> None:
        """Send any parts to stream, and then either the answer or an error."""
        show = sink.send_nowait if self._request.stream else lambda _: None
        try:
            answer = await self._engine.answer(self._request, show)
        except ApiError as error:
            sink.send_nowait(error)
        except Exception as error:  # a fault of the server's own must still end the response
            _log.error("%s", traceback.format_exc())
            sink.send_nowait(internal(error))
        else:
            ending = finish_reason(answer)
            _log.info("[%s after %d tokens, seed %d]", ending, len(answer.tokens), answer.seed)
            sink.send_nowait(answer)

    async def _stream(
        self, event: _Event, later: MemoryObjectReceiveStream[_Event], send: Send
    ) -> None:
        async def write(data: bytes, *, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": more})

        await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        await write(_event(self._completion.opening_chunk()))
        while isinstance(event, Part):
            if event.text:
                await write(_event(self._completion.text_chunk(event)))
            event = await later.receive()
        if isinstance(event, ApiError):
            _log.warning("[%s in mid-stream] %s", event.code, event)
            await write(_event(event.body), more=False)
        else:
            closing = b"".join(map(_event, self._completion.closing_chunks(event)))
            await write(closing + b"data: [DONE]\n\n", more=False)


async def _cancel_at_hang_up(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
