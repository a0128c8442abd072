"""Reduces merge rules to one rank for each token.

BPE repeatedly joins the adjacent pair with the lowest rank. The merges inside a stretch of text
happen in the same order whatever surrounds it, until one crosses its edge. So a token always forms
by the same last merge as when its own text is tokenized, and the rank of that merge is all that
the device needs. If its own text does not merge into a token, no text does.
"""

import itertools
import logging
from collections.abc import Callable

from tokmote.support.errors import InputError
from tokmote.vocab.source import Kind, Lines, Source

_NEVER = 1 << 62
_TOKENS_PER_REPORT = 50_000

_log = logging.getLogger(__name__)

_RankOf = Callable[[tuple[str, str]], int]


def _rank_function(source: Source) -> _RankOf:
    """Return a function that gives the rank of merging a pair, or _NEVER if it cannot merge."""
    if source.kind == Kind.SPM:
        scores = {t: s for t, s in zip(source.texts, source.scores, strict=True) if s is not None}
        score_ranks = {
            score: i for i, score in enumerate(sorted(set(scores.values()), reverse=True))
        }
        by_text = {text: score_ranks[score] for text, score in scores.items()}
        return lambda pair: by_text.get(pair[0] + pair[1], _NEVER)

    texts = set(source.texts)
    by_pair: dict[tuple[str, str], int] = {}
    for rank, (left, right) in enumerate(source.merges):
        if left + right not in texts:
            raise InputError(
                f"The merge of {left!r:.60} and {right!r:.60} gives no token. Repair the source."
            )
        if source.lines == Lines.JOINED or left.endswith("\n") == right.startswith("\n"):
            by_pair.setdefault((left, right), rank)
    return lambda pair: by_pair.get(pair, _NEVER)


def _last_merge(text: str, rank_of: _RankOf) -> int:
    """Run BPE on `text`. Return the rank of the merge that leaves one symbol, or _NEVER."""
    symbols = list(text)
    ranks = list(map(rank_of, itertools.pairwise(symbols)))
    while len(ranks) > 1 and (lowest := min(ranks)) != _NEVER:
        at = ranks.index(lowest)
        symbols[at] += symbols.pop(at + 1)
        del ranks[at]
        if at > 0:
            ranks[at - 1] = rank_of((symbols[at - 1], symbols[at]))
        if at < len(ranks):
            ranks[at] = rank_of((symbols[at], symbols[at + 1]))
    return min(ranks, default=_NEVER)


def merge_ranks(source: Source) -> dict[int, int]:
    """Return the rank of each token that merging can form, in id order. Low ranks go first."""
    rank_of = _rank_function(source)
    ranks = {}
    for token, text in enumerate(source.texts):
        if token and token % _TOKENS_PER_REPORT == 0:
            _log.info("Ranked %s of %s tokens", f"{token:,}", f"{len(source.texts):,}")
        if (rank := _last_merge(text, rank_of)) != _NEVER:
            ranks[token] = rank
    return ranks


def scores_from_merges(source: Source) -> list[float]:
    """Return SentencePiece scores that order the tokens by the first merge that forms each."""
    ranks = {left + right: rank for rank, (left, right) in reversed([*enumerate(source.merges)])}
    return [-float(ranks.get(text, len(source.merges))) for text in source.texts]
