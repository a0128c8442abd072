"""NFC and the options of added tokens, against the `tokenizers` library."""

import functools
import itertools
import random
import unicodedata

import pytest
import unicodedata2
from tokenizers import AddedToken, decoders, normalizers, pre_tokenizers

import tokmote
from tests.support.core import OpenVocab, Untrusted, encode, lib
from tests.support.texts import cut_anywhere
from tests.support.vocab_files import byte_level_tokenizer, character_tokenizer, revealing_merges
from tokmote.regex.unicode import added_later

PARSE = lib.TKM_ENCODE_PARSE_SPECIAL

# Letters, and what can follow them: marks of several classes, and vowels that compose.
SCRIPTS = {
    "Latin": (
        "aeuoAs<>\xe9\u01d6\u1ea1\u1e69\u212b\u212a",
        "\u0301\u0308\u0323\u0307\u031b\u0338\u0344",
    ),
    "Hangul": (
        "\u1100\u1112\u1113\uac00\uac01\ud788",
        "\u1161\u1175\u1176\u11a7\u11a8\u11c2\u302e",
    ),
    "Devanagari": ("\u0915\u0928\u0929\u0930\u0958\u095f", "\u093c\u094d\u0951\u0952\u093f\u200d"),
    "Bengali": ("\u0995\u09a1\u09dc\u09df\u09c7\u09cb", "\u09bc\u09be\u09c7\u09d7\u09cd\u09fe"),
}
ADDED = ("<m>", "<m>>", "cat", "at", "caf\xe9", "\u0995\u09cb", "\uac01", " b", "  ", "\n")
OTHERS = (
    *(" ", " ", "   ", "\t", "\xa0", "\u2000", "\u3000", "\x1c", "_", "1", "-", "▁", "<s>", "<m"),
    *("cafe\u0301", "\u0995\u09c7\u09be", "\u1100\u1161\u11a8", "dim the hall", "s", "c"),
)
FLAGS = ("lstrip", "rstrip", "single_word", "normalized", "special")


def packed(theirs, folder):
    theirs.save(str(folder / "tokenizer.json"))
    return OpenVocab(tokmote.pack(folder / "tokenizer.json"))


def with_nfc(*added):
    theirs = byte_level_tokenizer()
    theirs.normalizer = normalizers.NFC()
    theirs.add_tokens(list(added))
    return theirs


def assert_same(ours, theirs, texts):
    expected = [encoding.ids for encoding in theirs.encode_batch_fast(texts)]
    for text, ids in zip(texts, expected, strict=True):
        assert ours.ids(text.encode(), PARSE) == ids, ascii(text)
    return expected


@functools.cache
def mixed_texts():
    rng = random.Random(15)

    def fragment():
        letters, marks = rng.choice(list(SCRIPTS.values()))
        cluster = rng.choice(letters) + "".join(rng.choices(marks, k=rng.randint(0, 4)))
        return rng.choice((cluster, rng.choice(marks), *rng.choices(ADDED + OTHERS, k=3)))

    return ["".join(fragment() for _ in range(rng.randint(0, 8))) for _ in range(20_000)]


def layout(name):
    if name == "byte-level":
        return byte_level_tokenizer(revealing_merges()[:2000]), []
    theirs = character_tokenizer()
    unescape = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    if name == "gemma":
        theirs.decoder = decoders.Sequence(unescape)
        return theirs, [normalizers.Replace(" ", "▁")]
    theirs.decoder = decoders.Sequence([*unescape, decoders.Strip(" ", 1, 0)])
    theirs.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="always", split=False)
    return theirs, []


@pytest.mark.parametrize("seed", range(16))
def test_any_mix_of_options_gives_the_librarys_ids_and_text(tmp_path, caplog, seed):
    rng = random.Random(seed)
    theirs, stages = layout(("byte-level", "byte-level", "gemma", "metaspace")[seed % 4])
    theirs.normalizer = normalizers.Sequence([normalizers.NFC()] * (seed < 12) + stages)
    for text in ADDED:
        flags = {flag: rng.random() < 0.4 for flag in FLAGS}
        # The library panics if such a token lies in whitespace that an earlier one has swallowed.
        flags["lstrip"] &= not text.isspace()
        theirs.add_tokens([AddedToken(text, **flags)])
    ours, texts = packed(theirs, tmp_path), mixed_texts()
    expected = assert_same(ours, theirs, texts)
    decoded = theirs.decode_batch(expected, skip_special_tokens=False)
    for ids, text in zip(expected, decoded, strict=True):
        # The library's byte-level decoder takes the é of an added token for the byte E9.
        assert "\ufffd" in text or ours.text(ids, lib.TKM_DECODE_SPECIAL) == text.encode()
    for text, ids in zip(texts[seed::40], expected[seed::40], strict=True):
        got = encode(ours, cut_anywhere(rng, text.encode()), options=PARSE, room=rng.randint(1, 3))
        assert got == (lib.TKM_OK, ids), ascii(text)
    assert not caplog.messages


@pytest.mark.parametrize("script", SCRIPTS)
def test_marks_in_every_order(tmp_path, script):
    theirs, (letters, marks) = with_nfc(), SCRIPTS[script]
    orders = [order for size in range(4) for order in itertools.product(marks, repeat=size)]
    texts = [letter + "".join(order) for letter in letters for order in orders]
    ours = packed(theirs, tmp_path)
    for ids in assert_same(ours, theirs, texts):
        assert ours.text(ids).decode() == theirs.decode(ids)


def assigned_characters():
    later = added_later()
    characters = (chr(code) for code in range(0x110000) if code not in later)
    return [c for c in characters if unicodedata2.category(c) not in ("Cn", "Co", "Cs")]


def test_every_character_normalizes_as_in_the_librarys_version_of_unicode(tmp_path):
    theirs = with_nfc()
    ours, characters = packed(theirs, tmp_path), assigned_characters()
    marks = [c for c in characters if unicodedata2.category(c).startswith("M")]
    changed = [c for c in characters if unicodedata2.normalize("NFD", c) != c]
    texts = [
        *changed,
        *(unicodedata2.normalize("NFD", c) for c in changed),
        *(f"a\u0345{mark}\u0334\u0301" for mark in marks),
        *map("".join, zip(*[iter(filter(unicodedata2.combining, marks))] * 2, strict=False)),
        *map("".join, itertools.pairwise(filter(unicodedata2.combining, reversed(marks)))),
    ]
    for at in range(0, len(texts), 100):
        text = " ".join(texts[at : at + 100])
        got = ours.text(ours.ids(text.encode())).decode()
        assert got.split(" ") == theirs.normalizer.normalize_str(text).split(" ")


def test_words_and_whitespace_are_the_librarys(tmp_path):
    theirs = byte_level_tokenizer()
    theirs.add_tokens(
        [AddedToken("@", single_word=True), AddedToken("#", lstrip=True, rstrip=True)]
    )
    runs = itertools.groupby(assigned_characters(), unicodedata2.category)
    edges = [c for _, run in runs for c in (lambda run: {run[0], run[-1]})(list(run))]
    texts = [f"{c}@ @{c} {c}#{c}" for c in sorted(edges)]
    assert_same(packed(theirs, tmp_path), theirs, texts)


def test_a_decomposed_umlaut_is_composed(tmp_path):
    theirs = with_nfc()
    ours = packed(theirs, tmp_path)
    assert ours.ids("Ku\u0308che".encode()) == theirs.encode("K\xfcche").ids


def test_tokens_in_raw_text_are_cut_out_before_those_in_normalized_text(tmp_path):
    theirs = byte_level_tokenizer()
    theirs.add_tokens([AddedToken("xy", normalized=True), AddedToken("yz", normalized=False)])
    assert_same(packed(theirs, tmp_path), theirs, ["xyz", "xy yz"])


@pytest.mark.parametrize("normalizer", [None, normalizers.NFC()], ids=["plain", "nfc"])
def test_a_control_token_before_the_text_does_not_keep_its_space(tmp_path, normalizer):
    theirs, _ = layout("metaspace")
    theirs.normalizer = normalizer
    ids = theirs.encode("<s>open the vent").ids
    assert packed(theirs, tmp_path).text(ids).decode() == theirs.decode(ids) == "open the vent"


@pytest.mark.parametrize("unit", ["\u0301\u0323", "\u0344", " ", "\u3000"])
def test_what_must_be_held_is_refused_or_right_but_never_wrong(tmp_path, unit):
    theirs, outcomes = with_nfc(AddedToken("<mask>", lstrip=True)), set()
    ours = packed(theirs, tmp_path)
    for count in range(0, 200, 3):
        text = f"so a{unit * count}<mask> then"
        status, ids = encode(ours, [text.encode()], run=64)
        expected = theirs.encode(text).ids
        assert ids == (expected if status == lib.TKM_OK else expected[: len(ids)]), count
        assert status == lib.TKM_OK or len(unicodedata.normalize("NFD", unit).encode()) * count > 64
        outcomes.add(status)
    assert outcomes == {lib.TKM_OK, lib.TKM_ERR_RUN_TOO_LONG}


def test_untrusted_text_never_normalizes_to_a_marker(tmp_path):
    theirs = with_nfc(AddedToken("<K\xe9>", normalized=True, special=True), AddedToken("\xfc"))
    ours, marker = packed(theirs, tmp_path), theirs.token_to_id("<K\xe9>")
    for text in (b"<K\xc3\xa9>", "<\u212ae\u0301>".encode()):
        assert ours.ids(text, PARSE) == [marker]
        assert marker not in ours.ids(text)
        for start, end in itertools.combinations(range(len(text) + 1), 2):
            chunks = [text[:start], Untrusted(text[start:end]), text[end:]]
            _, ids = encode(ours, chunks, options=PARSE)
            assert marker not in ids, chunks
            assert ours.text(ids) == "<K\xe9>".encode()
    chunks = [b"<s>u", Untrusted("\u0308 a\u0301".encode()), b"</s>"]
    assert encode(ours, chunks, options=PARSE)[1] == theirs.encode(b"".join(chunks).decode()).ids
