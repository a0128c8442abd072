"""The sampler's numeric options.

Each has a number, its key, which names it in the protocol and in a vocabulary image's defaults.
The tables are in the C headers. They are read as text, so that no compiler is needed.
"""

import math
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass

from tokmote.support.files import packaged, read_text

BREAKERS_KEY = 22
BIAS_KEY = 0x80000000

# How a vocabulary image stores top-k off. A stored 0 stands for defaults that cannot be run.
STORED_TOP_K_OFF = 0xFFFFFFFF

_HEADERS = ("sampler.h", "protocol.h")
_ROW = re.compile(r"^ *X\(TKM_SET_\w+,(.*)\)", re.MULTILINE)
_TYPES: dict[str, type[bool | int | float]] = {"FLAG": bool, "COUNT": int, "REAL": float}
_LARGEST_COUNT = 0xFFFFFFFF


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    includes_low: bool = True

    def __contains__(self, value: float) -> bool:
        return self.low < value <= self.high or (self.includes_low and value == self.low)

    def __str__(self) -> str:
        if not self.includes_low:
            return f"a number above {self.low:g}"
        if self.high == math.inf:
            return f"{self.low:g} or more"
        return f"{self.low:g} to {self.high:,.15g}"


@dataclass(frozen=True)
class Option:
    key: int
    default: bool | int | float  # llama.cpp's; it also gives the type
    range: Range

    @property
    def _layout(self) -> str:
        return "<f" if isinstance(self.default, float) else "<I"

    def pack(self, value: float) -> bytes:
        """Return the key and then the value, in a 32-bit word each."""
        return struct.pack("<I", self.key) + struct.pack(self._layout, value)

    def unpack(self, word: bytes) -> bool | int | float:
        return type(self.default)(struct.unpack(self._layout, word)[0])


def _read_range(rule: str, bounds: list[float], kind: str) -> Range:
    low, high = (-math.inf, math.inf) if kind == "REAL" else (0, _LARGEST_COUNT)
    match rule, bounds:
        case "ANY", []:
            return Range(low, high)
        case "AT_LEAST" | "ABOVE", [low]:
            return Range(low, high, includes_low=rule == "AT_LEAST")
        case "BETWEEN" | "ADVISED", [low, high]:
            return Range(low, high)
    raise ValueError(f"{rule}{bounds} is not one of the ranges that tokmote/sampler.h lists.")


def _read_row(row: str) -> tuple[str, Option]:
    """Return the name and the option that the arguments of one X(...) in a header describe."""
    key, name, kind, default, rule, *bounds = re.findall(r"[^\s(),]+", row)
    allowed = _read_range(rule, [float(bound) for bound in bounds], kind)
    return name, Option(int(key), _TYPES[kind](float(default)), allowed)


def _read_tables() -> dict[str, Option]:
    folder = packaged("firmware") / "include" / "tokmote"
    text = "".join(read_text(folder / header) for header in _HEADERS)
    return dict(map(_read_row, _ROW.findall(text)))


OPTIONS = _read_tables()


def with_defaults(options: Mapping[str, float]) -> dict[str, float]:
    return {name: options.get(name, option.default) for name, option in OPTIONS.items()}


def stages_needing_top_k(options: Mapping[str, float]) -> list[str]:
    """Return the options that turn on a stage which needs all of its candidates at once."""
    chosen = with_defaults(options)
    is_on = {
        "typical_p": chosen["typical_p"] < 1,
        "xtc_probability": chosen["xtc_probability"] > 0 and chosen["xtc_threshold"] <= 0.5,
        "dynatemp_range": chosen["dynatemp_range"] > 0,
        "min_keep": chosen["min_keep"] > 1,
    }
    return [name for name, on in is_on.items() if on]
