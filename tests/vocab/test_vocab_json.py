"""Each layout of tokenizer.json, against the tokenizers library."""

import json

import pytest
import tokenizers
from tokenizers import AddedToken, Regex, decoders, normalizers, processors
from tokenizers import pre_tokenizers as pre

import tokmote
from tests.support import vocabs
from tests.support.texts import awkward_texts
from tests.support.vocab_files import byte_level_tokenizer, character_tokenizer, revealing_merges
from tokmote.regex import unicode
from tokmote.regex.ranges import contains
from tokmote.replay.oracle import load_llama_vocab
from tokmote.sources.vocabularies import find_source

CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
LEAD, UPPER, LOWER = (
    r"[^\r\n\p{L}\p{N}]?",
    r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]",
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]",
)
SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
QWEN2 = rf"{CONTRACTION}|{LEAD}\p{{L}}+|\p{{N}}|{SYMBOLS}[\r\n]*|{SPACES}"
LLAMA3 = QWEN2.replace(r"|\p{N}|", r"|\p{N}{1,3}|")
WORDS = (f"{LEAD}{UPPER}*{LOWER}+", f"{LEAD}{UPPER}+{LOWER}*")
TEKKEN = "|".join([*WORDS, r"\p{N}", SYMBOLS + r"[\r\n/]*", SPACES])
GPT4O = "|".join(
    [*(f"{word}{CONTRACTION}?" for word in WORDS), r"\p{N}{1,3}", SYMBOLS + r"[\r\n/]*", SPACES]
)
DEEPSEEK_V3 = (
    r"\p{N}{1,3}",
    "[一-龥぀-ゟ゠-ヿ]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+|"
    + " ?[\\p{P}\\p{S}]+[\r\n]*|"
    + SPACES,
)
BYTES = pre.ByteLevel(add_prefix_space=False, use_regex=False)
ESCAPE = normalizers.Replace(" ", "▁")
UNESCAPE = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]


def splits(*patterns, then=()):
    return pre.Sequence(
        [*(pre.Split(Regex(pattern), "isolated") for pattern in patterns), *then, BYTES]
    )


BYTE_LEVEL = {
    "gpt-2": pre.ByteLevel(add_prefix_space=False),
    "prefix space": pre.ByteLevel(add_prefix_space=True),
    "no pattern": BYTES,
    "qwen2": splits(QWEN2),
    "llama 3": splits(LLAMA3),
    "tekken": splits(TEKKEN),
    "gpt-4o": pre.Sequence([pre.Split(Regex(GPT4O), "removed", invert=True), BYTES]),
    "deepseek v3": splits(*DEEPSEEK_V3),
    "deepseek coder": splits(
        "[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥ࠀ-一가-퟿]+", then=[pre.Digits(True)]
    ),
    "line ends": splits(r"[ \t]+$"),
    "a string": pre.Sequence([pre.Split(".", "isolated"), BYTES]),
}
BY_CHARACTER = {
    "llama 2": (normalizers.Sequence([normalizers.Prepend("▁"), ESCAPE]), None),
    "mistral": (None, pre.Metaspace(prepend_scheme="first", split=False)),
    "always, by word": (None, pre.Metaspace(prepend_scheme="always", split=True)),
    "gemma": (ESCAPE, pre.Split(" ", "merged_with_previous")),
}


def saved(tokenizer, folder):
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


def adding_bos(tokenizer):
    bos = [("<s>", tokenizer.token_to_id("<s>"))]
    template = processors.TemplateProcessing(single="<s> $A", special_tokens=bos)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return tokenizer


def is_assigned(text):
    """Return whether Unicode 15.1 has all of `text`. `tokenizers` also knows later letters."""
    return not any(contains(unicode.category("Cn"), ord(c)) for c in text.decode())


def assert_same_ids(vocab, theirs, count=1500, left_out=frozenset()):
    with tokmote.connect("host", vocab) as device:
        texts = filter(
            is_assigned, awkward_texts(3, count, vocabs.special_pieces(vocab), broken=False)
        )
        for number, text in enumerate(filter(left_out.isdisjoint, texts)):
            add_special = bool(number & 1)
            expected = theirs.encode(text.decode(), add_special_tokens=add_special).ids
            assert device.tokenize(text, add_special, parse_special=True) == expected, text
            decoded = theirs.decode(expected, skip_special_tokens=False) if theirs.decoder else None
            assert decoded in (None, device.detokenize(expected, special=True).decode()), text


@pytest.mark.parametrize("layout", BYTE_LEVEL)
def test_byte_level_layouts(tmp_path, caplog, layout):
    theirs = byte_level_tokenizer(revealing_merges(), ignore_merges=layout in ("llama 3", "tekken"))
    theirs.pre_tokenizer = BYTE_LEVEL[layout]
    theirs.add_tokens(["<think>"])
    assert_same_ids(tokmote.pack(saved(adding_bos(theirs), tmp_path)), theirs)
    assert not caplog.messages


@pytest.mark.parametrize("layout", BY_CHARACTER)
def test_sentencepiece_style_layouts(tmp_path, caplog, layout):
    theirs = adding_bos(character_tokenizer())
    theirs.normalizer, theirs.pre_tokenizer = BY_CHARACTER[layout]
    strip = [] if layout == "gemma" else [decoders.Strip(" ", 1, 0)]
    theirs.decoder = decoders.Sequence(UNESCAPE + strip)
    theirs.add_tokens(
        [AddedToken(text, normalized=False) for text in ("\n", "\n\n", "\t\t", "<b>")]
    )
    assert_same_ids(tokmote.pack(saved(theirs, tmp_path)), theirs)
    assert not caplog.messages


@pytest.mark.parametrize("name", ["granite", "smollm2", "smolvlm2"])
def test_real_files_give_the_librarys_ids_where_every_byte_has_a_token(name):
    source = find_source(name)
    theirs = tokenizers.Tokenizer.from_file(
        str(source / "tokenizer.json" if source.is_dir() else source)
    )
    left_out = frozenset(vocabs.contents_of(vocabs.real(name)).bytes_without_token())
    assert_same_ids(vocabs.real(name), theirs, 3000, left_out)


def test_of_overlapping_added_tokens_the_first_wins(tmp_path):
    theirs = byte_level_tokenizer()
    theirs.add_tokens(["xy", "yz!", "xyz?"])
    with tokmote.connect("host", tokmote.pack(saved(theirs, tmp_path))) as device:
        for text in ("xyz!", "xyz?", "yz!xyz"):
            assert device.tokenize(text) == theirs.encode(text).ids


def test_a_tokenizer_json_of_a_known_family_converts_for_llama_cpp(tmp_path):
    theirs, text = byte_level_tokenizer(revealing_merges()), "WE'LL dim it to 30.\n"
    theirs.pre_tokenizer = BYTE_LEVEL["qwen2"]
    converted = load_llama_vocab(saved(theirs, tmp_path))
    assert converted.tokenize(text.encode()) == theirs.encode(text).ids


def edited(folder, tokenizer, **changes):
    """Save `tokenizer` with some keys of the document, or of its model, replaced."""
    document = json.loads(tokenizer.to_str())
    for key, value in changes.items():
        (document if key in document else document["model"])[key] = value
    (folder / "tokenizer.json").write_text(json.dumps(document))
    return folder / "tokenizer.json"


def added(content, id_=258, **options):
    flags = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return [{"id": id_, "content": content, **dict.fromkeys(flags, False), **options}]


@pytest.mark.parametrize(
    ("changes", "report"),
    [
        ({"normalizer": {"type": "NFKC"}}, "The NFKC normalizer is not applied"),
        ({"dropout": 0.1}, "dropout"),
        ({"added_tokens": added("<late>", 999)}, "ids of '<late>' are the tokenizers library's"),
        ({"vocab": {"a": 0, "b": 1, "ab": 2}, "added_tokens": []}, "of their own: 00-60 63-ff"),
    ],
)
def test_a_difference_is_reported(tmp_path, caplog, changes, report):
    tokmote.pack(edited(tmp_path, byte_level_tokenizer(), **changes))
    (message,) = caplog.messages
    assert report in message


def test_gemmas_added_runs_of_spaces_stay_ordinary_tokens(tmp_path, caplog):
    theirs = character_tokenizer()
    theirs.normalizer = ESCAPE
    theirs.add_tokens([AddedToken("▁▁", normalized=False)])
    with tokmote.connect("host", tokmote.pack(saved(theirs, tmp_path))) as device:
        assert device.tokenize("a      b") == theirs.encode("a      b").ids
        assert device.detokenize([theirs.token_to_id("▁▁")]) == b"  "
    assert "cuts out '▁▁' before merging" in caplog.text


def test_an_id_with_no_token_is_unused(tmp_path):
    vocab = {**byte_level_tokenizer().get_vocab(), "far": 300}
    with tokmote.connect(
        "host", tokmote.pack(edited(tmp_path, byte_level_tokenizer(), vocab=vocab))
    ) as device:
        assert device.detokenize([299, 300]) == b"far"


@pytest.mark.parametrize(
    ("stage", "complaint"),
    [
        (pre.Whitespace(), "the Whitespace pre-tokenizer"),
        (None, "neither a ByteLevel"),
        (pre.Sequence([BYTES, pre.Digits()]), "Digits pre-tokenizer after ByteLevel"),
        (pre.Sequence([pre.Split(Regex("a+"), "removed", invert=True), BYTES]), "'Removed'"),
        (splits(r"\d(?=\d\d)"), "more than one character ahead"),
        (splits(r"\p{Han}+"), "Han is not a general category"),
        (splits("[ab]*a[ab]{30}"), "too large an automaton"),
    ],
)
def test_a_pre_tokenizer_that_the_device_lacks_is_refused_by_name(tmp_path, stage, complaint):
    theirs = byte_level_tokenizer()
    theirs.pre_tokenizer = stage
    with pytest.raises(tokmote.Error, match=complaint):
        tokmote.pack(saved(theirs, tmp_path))


@pytest.mark.parametrize("kind", ["WordPiece", "Unigram", "WordLevel"])
def test_another_kind_of_model_is_refused_by_name(tmp_path, kind):
    with pytest.raises(tokmote.Error, match=f"has a {kind} tokenizer"):
        tokmote.pack(saved(tokenizers.Tokenizer(getattr(tokenizers.models, kind)()), tmp_path))
