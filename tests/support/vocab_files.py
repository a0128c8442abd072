"""Source files of each kind, written by their own libraries where those can."""

import functools
import io
import itertools
import random
import struct

import gguf
import sentencepiece
import tokenizers

from tests.support.texts import awkward_texts

BYTE_ALPHABET = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


@functools.cache
def revealing_merges():
    """Return a merge for each byte pair in the test texts, so that a wrong cut changes the ids."""
    texts = b"".join(awkward_texts(0, 3000, [b"<|end|>"], broken=False)).decode()
    speller = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    ((spelled, _),) = speller.pre_tokenize_str(texts)
    merges = sorted(set(itertools.pairwise(spelled)))
    random.Random(0).shuffle(merges)
    return merges


def write_gguf(path, keys, tensor=None):
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in keys.items():
        kind = gguf.GGUFValueType.get_type(value)
        writer.add_key_value(key, value, kind.UINT32 if key.endswith("_id") else kind)
    if tensor is not None:
        writer.add_tensor("weights", tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def bpe_keys(pre="gpt-2", merges=(("a", "b"),), alphabet=BYTE_ALPHABET, whole=("ba",)):
    """Return a small BPE vocabulary's GGUF keys. No merge gives the tokens in `whole`."""
    tokens = list(dict.fromkeys([*alphabet, *map("".join, merges), *whole]))
    types = [6 if token in BYTE_TOKENS else 1 for token in tokens]
    keys = {
        "model": "gpt2",
        "pre": pre,
        "tokens": [*tokens, "<|begin|>", "<|end|>", "<user>"],
        "token_type": [*types, 3, 3, 4],
        "merges": [" ".join(pair) for pair in merges],
        "bos_token_id": len(tokens),
        "eos_token_id": len(tokens) + 1,
    }
    return {f"tokenizer.ggml.{name}": value for name, value in keys.items()}


@functools.cache
def sentencepiece_model(**changes):
    """Train a model with Llama 2's options, apart from `changes`, and return its file."""
    options = {
        "model_type": "bpe",
        "vocab_size": 2500,
        "byte_fallback": True,
        "character_coverage": 0.98,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
        "split_digits": True,
    }
    model, texts = io.BytesIO(), awkward_texts(0, 600, [b"<s>"], broken=False)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text.decode() for text in texts),
        model_writer=model,
        **{**options, **changes, "num_threads": 1, "minloglevel": 2},
    )
    return model.getvalue()


def sentencepiece_pieces(model):
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    return [(processor.id_to_piece(i), processor.get_score(i)) for i in range(len(processor))]


def llama2c_file(model):
    """Return a SentencePiece model as llama2.c's exporter writes it."""
    entries = [
        ((f"\n{text}\n" if text in ("<s>", "</s>") else text).replace("▁", " ").encode(), score)
        for text, score in sentencepiece_pieces(model)
    ]
    body = b"".join(struct.pack("<fI", score, len(text)) + text for text, score in entries)
    return struct.pack("<I", max(len(text) for text, _ in entries)) + body


def byte_level_tokenizer(merges=(("a", "b"),), **options):
    tokens = dict.fromkeys([*BYTE_ALPHABET, *map("".join, merges), "the"])
    model = tokenizers.models.BPE(dict(zip(tokens, itertools.count())), list(merges), **options)
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(["<s>", "</s>", "<|im_end|>"])
    return tokenizer


def character_tokenizer():
    """Convert a SentencePiece model as transformers does: each split of a token is a merge."""
    pieces = sentencepiece_pieces(sentencepiece_model(split_by_whitespace=False))
    ids = {text: id_ for id_, (text, _) in enumerate(pieces)}
    halves = ((text[:cut], text[cut:]) for text, _ in pieces[259:] for cut in range(1, len(text)))
    merges = [(left, right) for left, right in halves if left in ids and right in ids]
    model = tokenizers.models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    return tokenizer
