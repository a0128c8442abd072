"""Errors as OpenAI's API gives them."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any

from tokmote.chat.conversation import ContextError
from tokmote.support.errors import Error, InputError

# The schema compiler offers this remedy too, but a request has no field for it.
_ADVICE_TO_IGNORE = re.compile(r", or ignore it \(.*?\)")


class ApiError(Error):
    """`code` is for programs to test, and `param` names the request's field that is at fault."""

    def __init__(
        self,
        status: HTTPStatus,
        code: str,
        message: str,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param, self.headers = status, code, param, headers

    @property
    def body(self) -> dict[str, Any]:
        kind = "invalid_request_error"
        if self.status == HTTPStatus.TOO_MANY_REQUESTS:
            kind = "rate_limit_error"
        elif self.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            kind = "server_error"
        fields = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return {"error": fields}


def invalid(param: str | None, message: str) -> ApiError:
    return ApiError(HTTPStatus.BAD_REQUEST, "invalid_value", message, param)


def unsupported(param: str, message: str) -> ApiError:
    return ApiError(HTTPStatus.BAD_REQUEST, "unsupported_parameter", message, param)


def internal(error: Exception) -> ApiError:
    message = f"The server failed: {type(error).__name__}: {error!s:.300}"
    return ApiError(HTTPStatus.INTERNAL_SERVER_ERROR, "internal_error", message)


@contextlib.contextmanager
def blaming(param: str | None) -> Iterator[None]:
    """Turn an InputError into the refusal of a request, for its field `param`."""
    try:
        yield
    except ContextError as error:
        status = HTTPStatus.BAD_REQUEST
        raise ApiError(status, "context_length_exceeded", str(error), "messages") from None
    except InputError as error:
        raise invalid(param, _ADVICE_TO_IGNORE.sub("", str(error))) from None
