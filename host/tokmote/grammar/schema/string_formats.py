"""The values of `format`. Some valid strings are left out, where they are rare and costly."""

import functools
import math

from tokmote.grammar.schema.patterns import keys_matching
from tokmote.grammar.schema.shapes import String
from tokmote.regex.language import spelled

_LEAP = r"(?:0[48]|[2468][048]|[13579][26])"
_DAY_OF_ANY_YEAR = (
    r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
)
_DATE = rf"(?:(?!0000)\d{{4}}-(?:{_DAY_OF_ANY_YEAR})|(?:\d\d{_LEAP}|{_LEAP}00)-02-29)"
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_CLOCK}:[0-5]\d(?:\.\d{{1,9}})?(?:Z|[+-]{_CLOCK})"
_HEX = "[0-9a-fA-F]"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_HOST_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_HOSTNAME = rf"{_HOST_LABEL}(?:\.{_HOST_LABEL})*"
_LONGEST_HOSTNAME = 253
_MAIL_LABEL = r"[A-Za-z0-9]+(?:-+[A-Za-z0-9]+)*"
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_MAILBOX = rf'(?:{_ATOM}(?:\.{_ATOM})*|"[ !#-\[\]-~]+")'
_EMAIL = rf"{_MAILBOX}@(?:{_MAIL_LABEL}(?:\.{_MAIL_LABEL})*|\[{_IPV4}\])"
_GROUP = f"{_HEX}{{1,4}}"
_IRI_CHARACTERS = r"\u00a0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef"
_JSON_POINTER = r"(?:/(?:[^~]|~[01])*)?"
_VARIABLE = r"[A-Za-z0-9_]+(?:\.[A-Za-z0-9_]+)*(?::[1-9]\d{0,2}|\*)?"
_TEMPLATE_TEXT = rf"[!#$&(-;=?-\[\]_a-z~]|%{_HEX}{_HEX}"
_DURATION_TIME = r"T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)"
_DURATION_DATE = r"(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)"


def _uuid(version: str, variant: str) -> str:
    return rf"{_HEX}{{8}}-{_HEX}{{4}}-{version}{_HEX}{{3}}-{variant}{_HEX}{{3}}-{_HEX}{{12}}"


def _groups(least: int, most: int) -> str:
    """A pattern for `least` to `most` groups of an IPv6 address, with colons between them."""
    groups = f"(?:{_GROUP}(?::{_GROUP}){{{max(least - 1, 0)},{most - 1}}})" if most else "(?:)"
    return groups if least else f"{groups}?"


def _ipv6() -> str:
    forms = [_groups(8, 8), f"{_groups(6, 6)}:{_IPV4}"]
    forms += [f"{_groups(n, n)}::{_groups(0, 7 - n)}" for n in range(8)]
    forms += [f"{_groups(n, n)}::(?:{_GROUP}:){{0,{5 - n}}}{_IPV4}" for n in range(6)]
    return "|".join(forms)


def _uri(more: str = "", *, relative: bool = False) -> str:
    """RFC 3986, with `more` characters. It takes only the usual forms of an IPv6 host."""

    def one(others: str) -> str:
        return f"(?:[A-Za-z0-9._~!$&'()*+,;={more}{others}-]|%{_HEX}{_HEX})"

    host = rf"\[(?:{_groups(8, 8)}|{_groups(0, 3)}::{_groups(0, 4)})\]|{one('')}*"
    path = f"(?:/{one(':@/')}*)?"
    rooted = rf"//(?:{one(':')}*@)?(?:{host})(?::\d{{1,5}})?{path}|/(?:{one(':@')}+{path})?"
    forms = [f"[A-Za-z][A-Za-z0-9+.-]*:(?:{rooted}|{one(':@')}+{path})?"]
    forms += [rooted, f"(?:{one('@')}+{path})?"] if relative else []
    return rf"(?:{'|'.join(forms)})(?:\?{one(':@/?')}*)?(?:#{one(':@/?')}*)?"


def _regex(depth: int = 2) -> str:
    """Plain regular expressions, which every engine reads, with groups nested up to `depth`."""
    escape = r"\\[dDwWsSnrt$()*+./?\[\\\]^{|}]"
    members = rf"(?:a-z|A-Z|a-f|A-F|[01]-9|[ !#-%'-,./0-9:-Z_a-z]|{escape})+"
    atoms = [r"[ !\"#%&',-9:->@-Z_-z~]", escape, rf"\[\^?{members}-?\]"]
    atoms += [rf"\((?:\?:)?{_regex(depth - 1)}\)"] if depth else []
    count = r"[*+?]\??|\{(?:[1-9]?\d,?|\d,[1-9]\d|[0-2],[2-9]|[3-5],[5-9])\}"
    return rf"(?:[$^|]|(?:{'|'.join(atoms)})(?:{count})?)*"


_ANYTHING = ""
_HAS_SCHEME = "^[A-Za-z][A-Za-z0-9+.-]*:"

# For each format, a pattern for the whole of a valid string, and one that every valid string has.
_PATTERNS = {
    "date": (_DATE, r"^\d{4}-\d\d-\d\d$"),
    "time": (_TIME, r"^\d\d:\d\d:\d\d"),
    "date-time": (f"{_DATE}T{_TIME}", r"^\d{4}-\d\d-\d\d[Tt ]"),
    "duration": (rf"P(?:{_DURATION_DATE}(?:{_DURATION_TIME})?|{_DURATION_TIME}|\d+W)", "^[-+]?P"),
    "uuid": (_uuid(_HEX, _HEX), "^.{8}-.{4}-.{4}-.{4}-"),
    **{f"uuid{n}": (_uuid(n, "[89abAB]"), _ANYTHING) for n in "1345678"},  # Pydantic's
    **dict.fromkeys(("email", "idn-email"), (_EMAIL, "@")),
    "hostname": (_HOSTNAME, r"^[\w.-]+$"),
    "idn-hostname": (rf"(?!(?:.*\.)?[^.][^.]--){_HOSTNAME}", _ANYTHING),
    "ipv4": (_IPV4, r"^\d+\.\d+\.\d+\.\d+$"),
    "ipv6": (_ipv6(), "^[0-9a-fA-F]*:[0-9a-fA-F]*:"),
    "uri": (_uri(), _HAS_SCHEME),
    "uri-reference": (_uri(relative=True), _ANYTHING),
    "iri": (_uri(_IRI_CHARACTERS), _HAS_SCHEME),
    "iri-reference": (_uri(_IRI_CHARACTERS, relative=True), _ANYTHING),
    "uri-template": (
        rf"(?:{_TEMPLATE_TEXT}|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*",
        _ANYTHING,
    ),
    "json-pointer": (_JSON_POINTER, "^(?:/|$)"),
    "relative-json-pointer": (rf"(?:0|[1-9]{{1,3}}0?)(?:#|{_JSON_POINTER})", r"^\d"),
    "regex": (_regex(), _ANYTHING),
}

NAMES = _PATTERNS.keys()  # any other format is an annotation

# These are enforced even where the user has asked to ignore `format`.
BASIC = {"date", "time", "date-time", "duration", "email", "ipv4", "uri"}
BASIC |= {name for name in NAMES if name.startswith("uuid")}

# Minimizing would renumber the states of the others, and so change the images of stored suites.
_MINIMIZED = ("email", "hostname", "ipv6", "uri", "iri", "regex")


@functools.cache
def strings_of(name: str, *, wide: bool) -> String:
    """Only valid strings or, if `wide`, all the valid ones and more."""
    whole, part = _PATTERNS[name]
    if wide:
        return String(language=keys_matching(part, wide=True))
    texts = spelled(whole)
    return String(
        most=_LONGEST_HOSTNAME if name.endswith("hostname") else math.inf,
        language=texts.minimized() if any(word in name for word in _MINIMIZED) else texts,
    )
