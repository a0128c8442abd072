"""Lays a vocabulary out as an image."""

import collections
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from tokmote.formats import vocab_image
from tokmote.formats.image import words
from tokmote.formats.vocab_image import NO_TOKEN, Flag
from tokmote.support.errors import InputError
from tokmote.vocab import spelling
from tokmote.vocab.index import index_sections
from tokmote.vocab.inputs import require_token_count
from tokmote.vocab.merges import merge_ranks
from tokmote.vocab.normalizer import Normalizer
from tokmote.vocab.sampler_defaults import pack_defaults
from tokmote.vocab.source import SPECIAL, Attribute, Kind, Lines, Source
from tokmote.vocab.split_tables import compile_patterns
from tokmote.vocab.tables import pack_bitmap, pack_bits, pack_runs, pack_spans


def _check(source: Source, pieces: Sequence[bytes]) -> None:
    """Raise InputError if an image cannot hold this vocabulary."""
    require_token_count(len(pieces))
    if (longest := max(map(len, pieces))) > vocab_image.MAX_PIECE_SIZE:
        problem = f"has a token of {longest:,} bytes; the limit is {vocab_image.MAX_PIECE_SIZE:,}"
    elif "" in source.texts:
        problem = "has an empty token"
    elif len(set(source.texts)) < len(pieces):
        ((repeated, _),) = collections.Counter(source.texts).most_common(1)
        problem = f"has the token {repeated!r:.60} twice"
    elif any(score != score for score in source.scores):
        problem = "has a score that is not a number"
    elif (source.add_bos and source.bos is None) or (source.add_eos and source.eos is None):
        problem = "asks for a BOS or EOS token that it does not name"
    elif source.kind != Kind.BYTE_BPE and spelling.META_SPACE not in source.texts:
        problem = "has no token for a space (U+2581)"
    else:
        return
    raise InputError(f"The vocabulary {problem}. Repair it, or use another model.")


def _indexed_tokens(
    source: Source, pieces: Sequence[bytes], mergeable: Collection[int]
) -> list[int]:
    """Return the tokens that go into the hash index: those that ordinary text can encode to."""
    found = []
    for token, text in enumerate(source.texts):
        only_breaks = source.lines == Lines.WHOLE_BREAKS and not text.strip("\n")
        taken_whole = source.ignore_merges or only_breaks
        essential = token in mergeable or (len(text) == 1 and source.kind != Kind.BYTE_BPE)
        if not (essential or taken_whole or len(text) == 1) or token in source.reserved:
            continue
        matched = spelling.input_bytes(source.kind, text)
        if matched == pieces[token]:
            found.append(token)
        elif matched is not None and essential:
            raise InputError(
                f"The token {text!r} can come from ordinary text but decodes to other bytes, "
                "which tokmote cannot store. Give it the normal token type."
            )
    if not found:
        raise InputError("No text gives any of the tokens. Repair the source.")
    return found


def _rank_sections(ranks: Mapping[int, int], size: int) -> dict[str, bytes]:
    """Return the RANK section, or nothing if the ids are already in merge order.

    The first tokens to merge are usually in id order. They store 0, which means that the id is the
    rank. From the first that is not, each stores its rank among the rest, counted from 1.
    """
    tokens, values = (np.fromiter(side, np.int64) for side in (ranks, ranks.values()))
    order = np.argsort(values, kind="stable")
    tokens, values = tokens[order], values[order]
    out_of_order = np.flatnonzero((np.diff(tokens) < 0) | (np.diff(values) == 0))
    if len(out_of_order) == 0:
        return {}
    rest = slice(out_of_order[0], None)
    stored = np.zeros(size, np.int64)
    stored[tokens[rest]] = np.unique(values[rest], return_inverse=True)[1] + 1
    return {"RANK": pack_bits(stored)}


def _special_prefix_filter(specials: Iterable[bytes]) -> list[int]:
    """Return the LEAD section, a filter on the first two bytes of the special tokens.

    It has a word for each first byte, in which bit `second byte // 4 % 32` is set.
    """
    leads = [0] * 256
    for piece in specials:
        leads[piece[0]] |= 1 << (piece[1] // 4 % 32) if len(piece) > 1 else 0xFFFFFFFF
    return leads


def _byte_tokens(source: Source) -> list[int]:
    """Return the token for each byte value, or NO_TOKEN."""
    ids = {text: token for token, text in enumerate(source.texts) if token not in source.reserved}
    if source.kind == Kind.BYTE_BPE:
        return [ids.get(character, NO_TOKEN) for character in spelling.ALPHABET]
    ids[" "] = ids[spelling.META_SPACE]
    return [
        ids.get(f"<0x{byte:02X}>", ids.get(chr(byte), NO_TOKEN) if byte < 0x80 else NO_TOKEN)
        for byte in range(256)
    ]


def _joined_pairs(pieces: Iterable[bytes]) -> bytes:
    """Return the JOIN bitmap: the byte pairs that some token holds across two characters.

    Between any other pair, the encoder can cut the text without changing the ids.
    """
    pairs = {pair for piece in pieces for pair in itertools.pairwise(piece)}
    return pack_bitmap({left << 8 | right for left, right in pairs if right >> 6 != 2}, 1 << 16)


def _special_window(specials: Sequence[bytes], source: Source) -> int:
    """Return how many bytes of look-ahead the encoder needs to decide on a special token.

    Where the longest match wins, a match can lose to a longer one that starts inside it, and that
    one to a longer one still, so their lengths add up.
    """
    longest_from = {piece[0]: len(piece) for piece in sorted(specials, key=len)}
    can_lose = {
        len(piece)
        for piece in specials
        if any(longest_from.get(byte, 0) > len(piece) for byte in piece[1:])
    }
    window = max(longest_from.values(), default=1)
    window += 0 if source.leftmost_specials else sum(can_lose)
    if window > vocab_image.MAX_SPECIAL_WINDOW:
        raise InputError("Too many of the special tokens can overlap. Use another model.")
    return window


def _head(source: Source, pieces: Sequence[bytes], specials: Sequence[bytes]) -> vocab_image.Head:
    flags = {
        Flag.ADD_BOS: source.add_bos,
        Flag.ADD_EOS: source.add_eos,
        Flag.LEFTMOST_SPECIALS: source.leftmost_specials,
    }
    return vocab_image.Head(
        size=len(pieces),
        kind=source.kind,
        flags=sum(flag for flag, wanted in flags.items() if wanted)
        | source.spacing.value
        | source.rules.value,
        bos=NO_TOKEN if source.bos is None else source.bos,
        eos=NO_TOKEN if source.eos is None else source.eos,
        longest_piece=max(map(len, pieces)),
        special_window=_special_window(specials, source),
    )


def write_image(source: Source) -> bytes:
    """Return the image of `source`. docs/formats.md describes its sections."""
    pieces = [
        spelling.piece(source.kind, text, attribute)
        for text, attribute in zip(source.texts, source.attributes, strict=True)
    ]
    _check(source, pieces)
    pattern_sections = compile_patterns(*source.patterns) if source.kind == Kind.BYTE_BPE else {}
    ranks = merge_ranks(source)
    indexed = _indexed_tokens(source, pieces, ranks)
    by_piece = sorted(filter(pieces.__getitem__, range(len(pieces))), key=pieces.__getitem__)
    attributes = np.array(source.attributes, np.int64)
    if source.unknown is not None:  # a folder may call it a control token, but any text can give it
        attributes[source.unknown] &= ~Attribute.CONTROL.value
        attributes[source.unknown] |= Attribute.UNKNOWN.value
    specials = [token for token in by_piece if attributes[token] & SPECIAL.value]
    specials = [token for token in specials if token not in source.unmatched]
    special_pieces = [pieces[token] for token in specials]
    head, normalizer = _head(source, pieces, special_pieces), Normalizer(source, special_pieces)
    if normalizer.is_needed:
        head = head._replace(flags=head.flags | normalizer.flags, special_window=normalizer.window)
    sections = {
        "HEAD": words(head),
        "TEXT": b"".join(pieces),
        "OFFS": pack_spans([len(piece) for piece in pieces]),
        "ATTR": pack_runs(np.arange(len(pieces)), attributes, vocab_image.ATTRIBUTE_BITS),
        "SORT": pack_bits(by_piece),
        "SPEC": pack_bits(specials),
        "LEAD": words(_special_prefix_filter(special_pieces)),
        "BYTE": words(_byte_tokens(source)),
        **index_sections(pieces, indexed, ranks),
        **_rank_sections(ranks, len(pieces)),
        **pattern_sections,
    }
    if source.kind != Kind.BYTE_BPE:
        sections["JOIN"] = _joined_pairs(pieces[token] for token in indexed)
    if normalizer.is_needed:
        sections["NORM"] = normalizer.section()
    if defaults := source.sampler_defaults:
        sections["dflt"] = pack_defaults(defaults)
    return vocab_image.VOCAB_IMAGE.build(sections, 2 if normalizer.is_needed or source.rules else 1)
