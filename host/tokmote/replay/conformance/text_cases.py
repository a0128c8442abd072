"""The cases that tokenize and detokenize."""

from collections.abc import Iterator

from tokmote.replay.conformance.rows import Table, evenly_spaced
from tokmote.vocab.reader import Contents
from tokmote.vocab.source import SPECIAL

_SENTENCE = "Dim the hall light to 30, and don't wake the cat. "

_TEXTS = {
    "English": _SENTENCE + "WE'LL see; it's 21.5 degrees!",
    "Latin with accents": "Größe, déjà vu, mañana, Łódź, güneş, đèn phòng, cafe\u0301 A\u030a",
    "Greek and Cyrillic": "Άναψε το φως. Включи свет в прихожей.",
    "Arabic and Hebrew": "أطفئ الضوء ٣٠ הדלק את האור",
    "Devanagari, Bengali and Thai": "बत्ती जलाओ क़ि আলো জ্বালো เปิด ไฟ",
    "Chinese and Japanese": "把灯 调暗。 廊下の 電気を つけて ライト",
    "Korean": "복도 불을 켜 줘 \u1112\u1161\u11ab",
    "emoji": "🔔 👍🏽 🇫🇮 👩\u200d🔧 ❤\ufe0f",
    "numbers and code": 'x[12]=-3.5e+10; 1234567 0x1F {"on":true} // a_b->c',
    "whitespace": "  a  b\n\n\tc   \r\n d\u00a0e\u3000 \n",
    "nothing": "",
}

# A lone continuation, cut characters, a NUL, and the two bytes that a frame must escape.
_BROKEN_UTF8 = b"a\x80 b\xe2\x82 c\x00 \xc0\xdb \xff \xf0\x9f"

_SAMPLED_PIECES = 200
_SAMPLED_SPECIALS = 12
_LONGEST_RUN = 400
_LONG_TEXT_SIZE = 6000  # more than a frame of any bundled board


def _own_pieces(vocab: Contents, max_run: int) -> bytes:
    """Return a text of pieces from the whole range of ids, to read all parts of the tables."""
    pieces = map(vocab.piece, evenly_spaced(range(vocab.head.size), _SAMPLED_PIECES))
    short = (piece for piece in pieces if len(piece) <= max_run // 4)
    return b" a ".join(short)[:_LONG_TEXT_SIZE].decode(errors="ignore").encode()


def text_cases(vocab: Contents, max_run: int) -> Iterator[Table]:
    """`max_run` is the longest run with no safe cut that the device can tokenize."""
    for name, text in _TEXTS.items():
        yield {"name": f"text: {name}", "text": text}
    yield {"name": "text: broken UTF-8", "hex": _BROKEN_UTF8.hex()}
    yield {"name": "text: BOS and EOS", "text": _SENTENCE, "add_special": True}
    specials = evenly_spaced(vocab.having(SPECIAL), _SAMPLED_SPECIALS)
    spelled = b" a b".join(map(vocab.piece, specials)).hex()
    yield {"name": "text: special tokens", "hex": spelled, "parse_special": True}
    yield {"name": "text: special tokens as plain text", "hex": spelled}
    yield {"name": "text: the vocabulary's own pieces", "hex": _own_pieces(vocab, max_run).hex()}
    run = ("thermostat" * _LONGEST_RUN)[: min(max_run // 2, _LONGEST_RUN)]
    yield {"name": "text: a long word", "text": run}
    yield {"name": "text: many frames", "text": _SENTENCE * (_LONG_TEXT_SIZE // len(_SENTENCE))}
