"""Spells an image as a C source file, for firmware that links its vocabulary in."""

import re

import numpy as np

from tokmote.vocab.vocab import Vocab

_WORDS_PER_LINE = 8

# Words and not bytes, because they are aligned with no help from a compiler extension.
_TEMPLATE = """\
/* A vocabulary of {tokens} tokens, checksum {checksum:08x}, written by `tokmote pack`.
 * Open it with tkm_vocab_open(&vocab, {symbol}, {symbol}_size). */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif
extern const uint32_t {symbol}[{count}];
extern const size_t {symbol}_size;
#ifdef __cplusplus
}}
#endif

const uint32_t {symbol}[{count}] = {{
{lines}
}};
const size_t {symbol}_size = sizeof {symbol};
"""


def symbol_for(name: str) -> str:
    """An identifier that is valid whatever `name` holds."""
    return "_".join(["tkv", *re.findall("[0-9A-Za-z]+", name)])


def c_words(image: bytes) -> str:
    """The lines of an array's initializer."""
    words = [f"0x{word:08x}," for word in np.frombuffer(image, "<u4").tolist()]
    rows = (words[at : at + _WORDS_PER_LINE] for at in range(0, len(words), _WORDS_PER_LINE))
    return "\n".join(f"    {' '.join(row)}" for row in rows)


def c_source(vocab: Vocab, symbol: str) -> str:
    """A C file that defines the image as the array `symbol`, which comes from `symbol_for`."""
    image = bytes(vocab)
    return _TEMPLATE.format(
        tokens=vocab.size,
        checksum=vocab.checksum,
        symbol=symbol,
        count=len(image) // 4,
        lines=c_words(image),
    )
