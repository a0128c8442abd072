"""The sampler's numeric options. Their keys serve the protocol and a vocabulary's defaults."""

import struct
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    key: int
    default: bool | int | float  # llama.cpp's; it also gives the type

    @property
    def _layout(self) -> str:
        return "<f" if isinstance(self.default, float) else "<I"

    def pack(self, value: float) -> bytes:
        return struct.pack("<I", self.key) + struct.pack(self._layout, value)

    def unpack(self, word: bytes) -> bool | int | float:
        return type(self.default)(struct.unpack(self._layout, word)[0])


OPTIONS = {
    "seed": Option(1, 0),
    "top_k": Option(2, 40),
    "top_p": Option(3, 0.95),
    "min_p": Option(4, 0.05),
    "temp": Option(5, 0.8),
    "repeat_last_n": Option(6, 64),
    "repeat_penalty": Option(7, 1.0),
    "frequency_penalty": Option(8, 0.0),
    "presence_penalty": Option(9, 0.0),
    "typical_p": Option(10, 1.0),
    "min_keep": Option(11, 0),
    "xtc_probability": Option(12, 0.0),
    "xtc_threshold": Option(13, 0.1),
    "dynatemp_range": Option(14, 0.0),
    "dynatemp_exp": Option(15, 1.0),
    "dry_multiplier": Option(16, 0.0),
    "dry_base": Option(17, 1.75),
    "dry_allowed_length": Option(18, 2),
    "dry_penalty_last_n": Option(19, 64),
    "ignore_eos": Option(20, False),
    "softcap": Option(21, 0.0),
    "max_tokens": Option(23, 0),
    "penalize_calls": Option(24, False),
}

BREAKERS_KEY = 22
BIAS_KEY = 0x80000000
