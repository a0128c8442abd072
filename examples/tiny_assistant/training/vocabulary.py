"""Makes the model's vocabulary: whole common words, and short pieces to spell all others."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers

USER, ASSISTANT, END = "<|user|>", "<|assistant|>", "<|endoftext|>"
SPACE = "\u0120"  # how a byte-level vocabulary spells one

# Each fixed part of a call is one token, so an answer is short, and forced text can be cut into
# tokens in only one way. Every digit is a token, so the model can copy a number.
_CALL_PARTS = [
    '{"name": "',
    '", "arguments": {',
    '"room": "',
    '", "level":',
    '"minutes":',
    ', "label": "',
    "}}",
]
_PATTERN = "|".join(
    [
        *(re.sub("[{}]", r"\\\g<0>", part) for part in _CALL_PARTS),
        " ?[A-Za-z_]+",
        " ?[0-9]",
        r"[\s\S]",
    ]
)

_COMMON_WORDS = 800
_WORDS_IN_CAPITALS = 200
_LETTER_PAIRS = 110


def _commonest(items: Iterable[str], count: int) -> list[str]:
    return [item for item, _ in Counter(items).most_common(count)]


def make_tokenizer(sentences: Sequence[str], answers: Sequence[str]) -> Tokenizer:
    """Return a byte-level BPE tokenizer, which looks a whole word up before it merges letters."""
    words = re.findall("[a-z]+", " ".join(sentences).lower())
    common = _commonest(words, _COMMON_WORDS)
    whole = set(common)
    pairs = _commonest(
        (word[at : at + 2] for word in words if word not in whole for at in range(len(word) - 1)),
        _LETTER_PAIRS,
    )
    # The space merges last. So a rare word has the same pieces in a sentence as in a label.
    merges = [(pair[0], pair[1]) for pair in pairs]
    letters = "abcdefghijklmnopqrstuvwxyz"
    merges += [(SPACE, piece) for piece in [*pairs, *letters, *letters.upper(), *"0123456789"]]

    pieces = [USER, ASSISTANT, END, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    pieces += [left + right for left, right in merges]
    pieces += [part.replace(" ", SPACE) for part in _CALL_PARTS]
    written = Counter(re.findall('": "([a-z_]+)', "".join(answers)))
    pieces += [word for word in written if word in whole or "_" in word]
    pieces += [SPACE + word for word in common]
    for word in common[:_WORDS_IN_CAPITALS]:
        pieces += [SPACE + word.capitalize(), SPACE + word.upper()]

    ids = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    tokenizer = Tokenizer(models.BPE(ids, merges, ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_PATTERN), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([AddedToken(text) for text in (USER, ASSISTANT, END)])
    return tokenizer
