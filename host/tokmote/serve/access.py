"""Decides who may use the server."""

import hmac
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

from tokmote.serve.errors import ApiError
from tokmote.support.errors import InputError

KEY_VARIABLE = "TOKMOTE_API_KEY"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


@dataclass(frozen=True)
class Access:
    address: str  # that the server listens on
    key: str | None

    def __post_init__(self) -> None:
        if self.key is not None and not re.fullmatch("[!-~]+", self.key):
            raise InputError(
                "The API key is empty, or has a character that no client can send. Use printable "
                "ASCII with no space."
            )

    @property
    def warning(self) -> str | None:
        if self.key or _is_loopback(self.address):
            return None
        return (
            f"Warning: there is no API key, so anyone who can reach {self.address} can use the "
            f"device. Set {KEY_VARIABLE}."
        )

    def check(self, headers: Mapping[str, str]) -> None:
        """Raise unless a request with these headers, named in lower case, may be answered."""
        if self.key:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            matches = hmac.compare_digest(given.strip().encode("latin-1"), self.key.encode())
            if scheme.lower() != "bearer" or not matches:
                raise ApiError(
                    HTTPStatus.UNAUTHORIZED,
                    "invalid_api_key",
                    "The API key is missing or wrong. Send it as 'Authorization: Bearer KEY'.",
                    headers={"WWW-Authenticate": "Bearer"},
                )
        elif _is_loopback(self.address):
            # A web page can point its own name at this machine, but its requests carry that name.
            host = _without_port(headers.get("host", "localhost").lower())
            if not _is_loopback(host):
                raise ApiError(
                    HTTPStatus.FORBIDDEN,
                    "invalid_host",
                    f"A server with no API key does not answer to the name {host!r:.60}. Use "
                    f"localhost, or start it with {KEY_VARIABLE} set.",
                )
