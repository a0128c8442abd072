"""The API's routes."""

import time
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tokmote.serve.access import Access
from tokmote.serve.engine import Engine
from tokmote.serve.errors import ApiError, internal
from tokmote.serve.request import read_request
from tokmote.serve.responses import AnswerResponse, error_response

MAX_BODY_SIZE = 1 << 20


def _require_within_limit(size: int) -> None:
    if size > MAX_BODY_SIZE:
        message = f"The body is over the limit of {MAX_BODY_SIZE:,} bytes. Send less."
        raise ApiError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "body_too_large", message)


async def _json_body(request: Request) -> bytes:
    _require_within_limit(int(request.headers.get("content-length", 0)))
    # A browser lets a page from another site send this type only if the server agrees to it.
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind != "application/json":
        message = f"The body's type is {kind!r:.60}. Send 'Content-Type: application/json'."
        raise ApiError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "invalid_content_type", message)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _require_within_limit(len(body))
    return bytes(body)


async def _refused(_: Request, error: Exception) -> Response:
    return error_response(error if isinstance(error, ApiError) else internal(error))


async def _hung_up(_: Request, __: Exception) -> Response:
    return Response(status_code=HTTPStatus.BAD_REQUEST)  # which nobody is left to read


async def _not_routed(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    status = HTTPStatus(error.status_code)
    message = (
        f"There is no {request.method} {request.scope['path']:.100}. "
        "Use GET /v1/models or POST /v1/chat/completions."
    )
    return error_response(ApiError(status, status.name.lower(), message, None, error.headers))


def create_app(engine: Engine, access: Access) -> Starlette:
    name = engine.model.name
    card = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "tokmote"}

    async def list_models(request: Request) -> Response:
        access.check(request.headers)
        return JSONResponse({"object": "list", "data": [card]})

    async def get_model(request: Request) -> Response:
        access.check(request.headers)
        if request.path_params["name"] != name:
            message = f"There is no such model. Use {name}."
            raise ApiError(HTTPStatus.NOT_FOUND, "model_not_found", message, "model")
        return JSONResponse(card)

    async def complete(request: Request) -> Response:
        access.check(request.headers)
        return AnswerResponse(engine, read_request(await _json_body(request)))

    app = Starlette(
        routes=[
            Route("/v1/models", list_models),
            Route("/v1/models/{name:path}", get_model),
            Route("/v1/chat/completions", complete, methods=["POST"]),
        ],
        exception_handlers={
            ApiError: _refused,
            Exception: _refused,
            ClientDisconnect: _hung_up,
            HTTPException: _not_routed,
        },
    )
    app.router.redirect_slashes = False
    return app
