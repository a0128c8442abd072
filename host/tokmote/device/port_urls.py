"""Checks the URLs that name a serial port, since pyserial fails on a bad one in obscure ways."""

import re
from urllib.parse import parse_qsl, urlsplit

from tokmote.support.errors import LinkError

_LOGGING = {"logging": "debug|info|warning|error"}

# For each scheme that reaches a host, its options and the pattern of each one's value.
_NETWORK_OPTIONS = {
    "socket": _LOGGING,
    "rfc2217": _LOGGING | {"ign_set_control": ".*", "poll_modem": ".*", "timeout": r"\d*\.?\d+"},
}


def scheme_of(url: str) -> str | None:
    """Return the scheme in lower case, or None for a plain port such as /dev/ttyUSB0 or COM3."""
    scheme, separator, _ = url.partition("://")
    return scheme.lower() if separator else None


def _fault_in(url: str, options: dict[str, str]) -> str | None:
    try:
        parts = urlsplit(url)
        if not parts.port:
            return "it has no port number"
        (parts.hostname or "").encode("idna")
    except ValueError:
        return "its host or port number is malformed"
    for name, value in parse_qsl(parts.query, keep_blank_values=True):
        if name not in options:
            return f"it has the unknown option {name!r}"
        if not re.fullmatch(options[name], value):
            return f"its option {name} cannot be {value!r}"
    return None


def require_usable_url(url: str) -> None:
    """Raise LinkError for a malformed network URL, and for a URL that can reach no board."""
    scheme = scheme_of(url)
    if scheme == "loop":
        raise LinkError(
            f"{url} is a loopback: it returns what is sent, and no board is behind it. Name a "
            "board's port, or use the target host."
        )
    if scheme in _NETWORK_OPTIONS and (fault := _fault_in(url, _NETWORK_OPTIONS[scheme])):
        raise LinkError(
            f"Cannot open {url}: {fault}. Write {scheme}://HOST:PORT. Its options are: "
            f"{', '.join(_NETWORK_OPTIONS[scheme])}."
        )
