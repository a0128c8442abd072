"""Real vocabularies, and small made-up ones."""

import functools

import tokmote
from tokmote.replay.cases import BUNDLED
from tokmote.replay.oracle import load_llama_vocab
from tokmote.sources.downloads import llama_cpp_data
from tokmote.sources.vocabularies import find_source, load_vocab
from tokmote.vocab.pretokenizers import GPT2_PATTERN
from tokmote.vocab.source import SPECIAL, Attribute, Kind, Source
from tokmote.vocab.spelling import ALPHABET
from tokmote.vocab.vocab import contents_of
from tokmote.vocab.writer import write_image

QEMU = "qemu:mps2-an386"
QEMU_UART = "qemu-uart:mps2-an386"
NFC, SPACES = BUNDLED / "vocabs" / "nfc.json", BUNDLED / "vocabs" / "spaces.model"
FOUR_VOCABS = ("llama-spm", "llama-bpe", "qwen2", "gemma-4")

real = functools.cache(load_vocab)


@functools.cache
def llama(name):
    return load_llama_vocab(find_source(name))


def pieces(vocab):
    return contents_of(vocab).pieces


def shipped_gguf(name):
    return llama_cpp_data() / "models" / f"ggml-vocab-{name}.gguf"


def special_pieces(vocab):
    return [contents_of(vocab).piece(token) for token in contents_of(vocab).having(SPECIAL)]


def expected_ids(name):
    """The (text, ids) pairs that llama.cpp ships beside a vocabulary."""
    stem = shipped_gguf(name)
    separator = b"\n__ggml_vocab_test__\n"
    texts = stem.with_suffix(".gguf.inp").read_bytes().removesuffix(separator).split(separator)
    lines = stem.with_suffix(".gguf.out").read_text().splitlines()
    return [(text, list(map(int, line.split()))) for text, line in zip(texts, lines, strict=True)]


def toy_source(words=(), specials=("<|endoftext|>",), patterns=(GPT2_PATTERN,)):
    """Ids 0 to 255 are the bytes, then come `words`, then `specials`. The first of those ends."""
    spelled = ["".join(ALPHABET[byte] for byte in word.encode()) for word in words]
    attributes = [Attribute.NORMAL] * (256 + len(words)) + [Attribute.CONTROL] * len(specials)
    attributes[256 + len(words)] |= Attribute.END
    texts = [*ALPHABET, *spelled, *specials]
    return Source(Kind.BYTE_BPE, texts, attributes, patterns=patterns, ignore_merges=True)


def toy(*arguments, **options):
    return tokmote.Vocab(write_image(toy_source(*arguments, **options)))


@functools.cache
def of_size(size):
    return toy([f"w{number}" for number in range(size - 257)])
