"""Turns a user's names into identifiers that are legal in C and C++, and its text into comments."""

import itertools
import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterable

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    contract_assert decltype default delete do double dynamic_cast else enum explicit export extern
    false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr
    operator or or_eq private protected public register reinterpret_cast requires restrict return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void
    volatile while xor xor_eq
"""

# Macros that start in lower case and take no arguments: of compilers, libc, POSIX and Arduino.
_MACROS = """
    complex errno h_addr h_errno i386 imaginary linux math_errhandling mips noreturn s6_addr
    sa_handler sa_sigaction sched_priority sparc st_atime st_ctime st_mtime stderr stdin stdout sun
    unix interface near far pascal cdecl d_fileno basename si_addr si_code si_int si_pid si_ptr
    si_status si_uid si_value
"""

_RESERVED = frozenset((_KEYWORDS + _MACROS).split())


def _words_of(name: str) -> str:
    """Return `name` in ASCII letters and digits, with single underscores between its words.

    A letter loses its accents, or is spelled as `u4e2d`. A name of nothing but signs is spelled
    out, as `plus_sign`.
    """
    plain = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
    kept = (c for c in plain if not unicodedata.combining(c))
    spelled = "".join(f" u{ord(c):04x} " if c.isalnum() and not c.isascii() else c for c in kept)
    words = re.findall("[A-Za-z0-9]+", re.sub(r"^-(?=\d)", "minus ", spelled))
    signs = " ".join(unicodedata.name(c, f"u{ord(c):04x}") for c in name[:3]).lower()
    return "_".join(words or re.findall("[a-z0-9]+", signs) or ["empty"])


def snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", _words_of(name)).lower()


def member_name(name: str) -> str:
    """Return a key's member name. It keeps its case, unless a capital starts it, as in a macro."""
    words = _words_of(name)
    words = snake_case(name) if words[0].isupper() else words
    words = f"n{words}" if words[0].isdigit() else words
    return f"{words}_" if words in _RESERVED or words.endswith("_t") else words


class Scope:
    """The identifiers that are in use. A clash is resolved with a number, as in `name_2`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)

    def claim(self, wanted: str, avoiding: Collection[str] = ()) -> str:
        """Take `wanted` if it is free, or else the first numbered name not among `avoiding`."""
        numbered = (f"{wanted.rstrip('_')}_{number}" for number in itertools.count(2))
        options = itertools.chain([wanted], (name for name in numbered if name not in avoiding))
        name = next(name for name in options if name not in self.taken)
        self.taken.add(name)
        return name


def _comment_text(text: str) -> str:
    """Return `text` as one line that cannot end a comment, start one, or join the next line."""
    line = "".join(c if c.isprintable() else f"<U+{ord(c):04X}>" for c in " ".join(text.split()))
    line = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?\?)(?=/)", " ", line)
    return re.sub(r"\\(?= |$)", "<U+005C>", line)


def comment(text: str, indent: str = "", width: int = 100) -> str:
    """Return a whole comment, wrapped to `width`."""
    room = width - len(f"{indent}/*  */")
    lines = textwrap.wrap(_comment_text(text), room, break_long_words=False, break_on_hyphens=False)
    return f"{indent}/* " + f"\n{indent} * ".join(lines) + " */"
