"""Rewrites a vocabulary image with smaller tables, which docs/formats.md describes.

The new image keeps the old one's checksum, because it answers every call as that does. So the
grammars, assistants, suites and boards of either one work with the other.
"""

from collections.abc import Mapping

import numpy as np

from tokmote.formats import vocab_image
from tokmote.formats.image import with_checksum, words
from tokmote.formats.vocab_image import VOCAB_IMAGE
from tokmote.support.errors import InputError
from tokmote.vocab.pool import pool_pieces
from tokmote.vocab.reader import Contents
from tokmote.vocab.tables import pack_places, pack_runs
from tokmote.vocab.vocab import Vocab, contents_of

_Changes = dict[str, bytes | None]  # None removes a section

_SMALL = 1024  # up to this many tokens, JOIN would be about half of the image or more
_ASCII_LEADS_SIZE = 128 * 4


def _pairs_by_class(joins: bytes) -> bytes:
    """Return the PAIR section for a JOIN bitmap. Bytes that join alike share a class."""
    joined = np.unpackbits(np.frombuffer(joins, np.uint8), bitorder="little").reshape(256, 256)
    _, members, classes = np.unique(
        np.hstack([joined, joined.T]), axis=0, return_index=True, return_inverse=True
    )
    bitmap = np.packbits(joined[np.ix_(members, members)], bitorder="little").tobytes()
    padding = bytes(-len(bitmap) % 4)
    return words([len(members)]) + classes.astype(np.uint8).tobytes() + bitmap + padding


def _joins_of(pairs: bytes) -> bytes:
    """Return the JOIN bitmap for a PAIR section."""
    count, classes = pairs[0], np.frombuffer(pairs, np.uint8, count=256, offset=4)
    bits = np.unpackbits(np.frombuffer(pairs, np.uint8, offset=4 + 256), bitorder="little")
    joined = bits[: count * count].reshape(count, count)
    return np.packbits(joined[np.ix_(classes, classes)], bitorder="little").tobytes()


def _short_tables(sections: Mapping[str, bytes]) -> _Changes:
    """Return shorter forms of the tables whose size does not depend on the number of tokens."""
    changes: _Changes = {}
    if not any(sections["LEAD"][_ASCII_LEADS_SIZE:]):
        changes["LEAD"] = sections["LEAD"][:_ASCII_LEADS_SIZE]
    if (joins := sections.get("JOIN")) and len(pairs := _pairs_by_class(joins)) < len(joins):
        changes |= {"JOIN": None, "PAIR": pairs}
    return changes


def _pooled_pieces(contents: Contents) -> _Changes:
    pool, starts = pool_pieces(contents.pieces)
    if len(pool) >= vocab_image.MAX_POOL_SIZE:
        raise InputError(
            f"The tokens have {len(pool):,} bytes of text, and a compact image holds under "
            f"{vocab_image.MAX_POOL_SIZE:,}. Pack this vocabulary without --compact."
        )
    roles = contents.roles
    return {
        **dict.fromkeys(("OFFS", "PILO", "SLOT")),
        "TEXT": pool,
        "PLAC": pack_places(starts, [len(piece) for piece in contents.pieces]),
        "ROLE": pack_runs(np.arange(len(roles)), roles, vocab_image.ROLE_BITS),
    }


def _rewritten(vocab: Vocab, changes: _Changes, version: int = 2) -> Vocab:
    sections = {**contents_of(vocab).sections, **changes, "same": None}
    kept = {tag: data for tag, data in sections.items() if data is not None}
    image = VOCAB_IMAGE.build(kept | {"same": bytes(4)}, version)
    return Vocab(with_checksum(image, vocab.checksum))


def shortened_if_small(vocab: Vocab) -> Vocab:
    """Give a small vocabulary the short tables. Any other stays readable to older firmware."""
    sections = contents_of(vocab).sections
    is_small = vocab.size <= _SMALL and "JOIN" in sections
    return _rewritten(vocab, _short_tables(sections)) if is_small else vocab


def for_older_firmware(vocab: Vocab) -> Vocab:
    """Undo shortened_if_small(), where nothing else keeps release 0.1 from reading the image."""
    contents = contents_of(vocab)
    sections = contents.sections
    if "PAIR" not in sections or contents.is_compact or contents.has_newer_rules:
        return vocab
    try:
        joins = _joins_of(sections["PAIR"])
        leads = sections["LEAD"].ljust(2 * _ASCII_LEADS_SIZE, b"\0")
    except (ValueError, LookupError) as error:
        raise VOCAB_IMAGE.damaged("The source") from error
    return _rewritten(vocab, {"PAIR": None, "JOIN": joins, "LEAD": leads}, version=1)


def compacted(vocab: Vocab) -> Vocab:
    """Return the vocabulary with the short tables, pieces that overlap, and no hash index."""
    contents = contents_of(vocab)
    if contents.is_compact:
        return vocab
    try:
        return _rewritten(vocab, _short_tables(contents.sections) | _pooled_pieces(contents))
    except (ValueError, LookupError) as error:  # loading an image does not check these tables
        raise VOCAB_IMAGE.damaged("The source") from error
