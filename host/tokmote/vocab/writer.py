"""Lays a vocabulary out as an image."""

import collections
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from tokmote.formats import vocab_image
from tokmote.formats.image import words
from tokmote.formats.options import OPTIONS
from tokmote.formats.vocab_image import NO_TOKEN, Flag
from tokmote.support.errors import InputError
from tokmote.vocab import spelling
from tokmote.vocab.index import index_sections
from tokmote.vocab.inputs import require_token_count
from tokmote.vocab.merges import merge_ranks
from tokmote.vocab.source import SPECIAL, Kind, Lines, Source
from tokmote.vocab.split_tables import compile_patterns
from tokmote.vocab.tables import pack_bitmap, pack_bits, pack_runs, pack_spans


def _check(source: Source, pieces: Sequence[bytes]) -> None:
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


def _findable(source: Source, pieces: Sequence[bytes], mergeable: Collection[int]) -> list[int]:
    """The tokens that the encoder looks up by their pieces: those that their own text gives."""
    found = []
    for token, text in enumerate(source.texts):
        only_breaks = source.lines == Lines.WHOLE_BREAKS and not text.strip("\n")
        taken_whole = source.ignore_merges or only_breaks
        essential = token in mergeable or (len(text) == 1 and source.kind != Kind.BYTE_BPE)
        if not (essential or taken_whole or len(text) == 1):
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
    """The best tokens rank as their ids, for as long as that is right. The rest get places."""
    tokens, values = (np.fromiter(side, np.int64) for side in (ranks, ranks.values()))
    order = np.argsort(values, kind="stable")
    tokens, values = tokens[order], values[order]
    disorder = np.flatnonzero((np.diff(tokens) < 0) | (np.diff(values) == 0))
    if len(disorder) == 0:
        return {}
    places = np.zeros(size, np.int64)
    places[tokens[disorder[0] :]] = np.unique(values[disorder[0] :], return_inverse=True)[1] + 1
    return {"RANK": pack_bits(places)}


def _special_leads(specials: Iterable[bytes]) -> list[int]:
    """For each first byte, a bit for each group of second bytes."""
    leads = [0] * 256
    for piece in specials:
        leads[piece[0]] |= 1 << (piece[1] // 4 % 32) if len(piece) > 1 else 0xFFFFFFFF
    return leads


def _byte_tokens(source: Source) -> list[int]:
    ids = {text: token for token, text in enumerate(source.texts)}
    if source.kind == Kind.BYTE_BPE:
        return [ids.get(character, NO_TOKEN) for character in spelling.ALPHABET]
    ids[" "] = ids[spelling.META_SPACE]
    return [
        ids.get(f"<0x{byte:02X}>", ids.get(chr(byte), NO_TOKEN) if byte < 0x80 else NO_TOKEN)
        for byte in range(256)
    ]


def _joins(pieces: Iterable[bytes]) -> bytes:
    """Which pairs of bytes meet, inside some token, at the start of a character."""
    pairs = {pair for piece in pieces for pair in itertools.pairwise(piece)}
    return pack_bitmap({left << 8 | right for left, right in pairs if right >> 6 != 2}, 1 << 16)


def _special_window(specials: Sequence[bytes], source: Source) -> int:
    """How far the encoder may have to look ahead to settle one special token.

    A match can lose to a longer one that starts inside it, and that one to a longer one still.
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


def _head(source: Source, pieces: Sequence[bytes], specials: Sequence[int]) -> vocab_image.Head:
    flags = {
        Flag.ADD_BOS: source.add_bos,
        Flag.ADD_EOS: source.add_eos,
        Flag.LEFTMOST_SPECIALS: source.leftmost_specials,
    }
    return vocab_image.Head(
        size=len(pieces),
        kind=source.kind,
        flags=sum(flag for flag, wanted in flags.items() if wanted) | source.spacing.value,
        bos=NO_TOKEN if source.bos is None else source.bos,
        eos=NO_TOKEN if source.eos is None else source.eos,
        longest_piece=max(map(len, pieces)),
        special_window=_special_window([pieces[token] for token in specials], source),
    )


def write_image(source: Source) -> bytes:
    pieces = [
        spelling.piece(source.kind, text, attribute)
        for text, attribute in zip(source.texts, source.attributes, strict=True)
    ]
    _check(source, pieces)
    pattern_sections = compile_patterns(*source.patterns) if source.kind == Kind.BYTE_BPE else {}
    ranks = merge_ranks(source)
    findable = _findable(source, pieces, ranks)
    by_piece = sorted(filter(pieces.__getitem__, range(len(pieces))), key=pieces.__getitem__)
    attributes = np.array(source.attributes, np.int64)
    specials = [token for token in by_piece if attributes[token] & SPECIAL.value]
    sections = {
        "HEAD": words(_head(source, pieces, specials)),
        "TEXT": b"".join(pieces),
        "OFFS": pack_spans([len(piece) for piece in pieces]),
        "ATTR": pack_runs(np.arange(len(pieces)), attributes, vocab_image.ATTRIBUTE_BITS),
        "SORT": pack_bits(by_piece),
        "SPEC": pack_bits(specials),
        "LEAD": words(_special_leads(pieces[token] for token in specials)),
        "BYTE": words(_byte_tokens(source)),
        **index_sections(pieces, findable, ranks),
        **_rank_sections(ranks, len(pieces)),
        **pattern_sections,
    }
    if source.kind != Kind.BYTE_BPE:
        sections["JOIN"] = _joins(pieces[token] for token in findable)
    if defaults := source.sampler_defaults:
        sections["dflt"] = b"".join(OPTIONS[name].pack(value) for name, value in defaults.items())
    return vocab_image.VOCAB_IMAGE.build(sections)
