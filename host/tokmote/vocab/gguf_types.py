"""The numbers that GGUF gives to types. The package gguf has them too, but is slow to import."""

import enum


class GGUFValueType(enum.IntEnum):
    UINT8, INT8, UINT16, INT16, UINT32, INT32, FLOAT32 = range(7)
    BOOL, STRING, ARRAY, UINT64, INT64, FLOAT64 = range(7, 13)


class TokenType(enum.IntEnum):
    """SentencePiece numbers the types of its pieces in the same way."""

    NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
