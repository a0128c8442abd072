"""Masks against llama.cpp's, along random walks."""

import random

import pytest

import tokmote
from tests.support import vocabs
from tests.support.masks import walk_together
from tokmote.models.llama_sampler import LlamaGrammar
from tokmote.models.llama_vocab import LlamaVocab
from tokmote.sources.downloads import llama_cpp_data
from tokmote.vocab.source import Source
from tokmote.vocab.to_gguf import write_vocab_gguf

SAMPLE_GRAMMARS = sorted((llama_cpp_data() / "grammars").glob("*.gbnf"))


def compare_walks(vocab, llama_vocab, gbnf, walks, steps):
    rng, grammar = random.Random(gbnf), tokmote.Grammar.from_gbnf(gbnf, vocab)
    compared = 0
    with tokmote.connect("host", vocab) as device:
        for _ in range(walks):
            device.set_grammar(grammar)
            theirs = LlamaGrammar(llama_vocab, gbnf)
            compared += walk_together(rng, device, theirs, vocab, vocabs.pieces(vocab), steps)
    return compared


def test_there_are_eight_sample_grammars():
    assert len(SAMPLE_GRAMMARS) == 8


@pytest.mark.parametrize("path", SAMPLE_GRAMMARS, ids=lambda path: path.stem)
@pytest.mark.parametrize(("name", "walks"), [("llama-spm", 5), ("qwen2", 1)])
def test_sample_grammars(path, name, walks):
    gbnf = path.read_text()
    assert compare_walks(vocabs.real(name), vocabs.llama(name), gbnf, walks, 30) >= 2 * walks


@pytest.mark.parametrize(
    "gbnf",
    [
        'root ::= <s> [a-z]+ <[13]> "."',
        'root ::= <[278,1722-1730]>+ " the"',
        'root ::= "a" !<[13]>* <[13]> .*',
        'root ::= ("x" | <[29916]>) "y"\nunused ::= <[29891]>',
        'root ::= [\\x00-\\x7F]{3,40} "é"? [α-ω]{2}',
        'root ::= [] "a" [^] [b-] [\\]\\[\\\\]  # a comment\nroot ::= root2 | "q"\nroot2 ::= "z"+?',
    ],
)
def test_token_references_and_odd_syntax(spm, gbnf):
    assert compare_walks(spm, vocabs.llama("llama-spm"), gbnf, 4, 10) >= 8


def random_expression(rng, depth):
    """Never nullable and never left-recursive, so that llama.cpp loads it."""
    if depth == 0:
        return rng.choice(('"a"', '"b"', '"ab"', "[ab]", "[b-c]", '"c"', '"é"'))
    first, second = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
    rule = rng.choice(("root", "x", "y"))
    least = rng.randint(1, 4)
    return rng.choice(
        (
            *(f"({first} | {second})", f"({first} {second})", f"({first} {second}?)"),
            *(f"({first} {rule})", f"({first} {rule}? {second})", f"({first}* {second})"),
            *(f"({first}+)", f"({first}{{{least},{least + rng.randint(0, 12)}}})"),
            *(f"({first}{{{least},}})", first),
        )
    )


def test_random_recursive_and_ambiguous_grammars(tmp_path):
    words = ["aa", "ab", "ba", "bb", "bc", "ca", "abc", "aab", "cab", "aaaa", "é", "éa", "bé"]
    source = vocabs.toy_source(words)
    write_vocab_gguf(
        Source(**{**vars(source), "merges": [("a", "a")], "ignore_merges": False}),
        tmp_path / "toy.gguf",
    )
    vocab, theirs, rng = vocabs.toy(words), LlamaVocab(tmp_path / "toy.gguf"), random.Random(13)
    compared = 0
    for _ in range(300):
        rules = (f"{name} ::= {random_expression(rng, 2)}" for name in ("root", "x", "y"))
        compared += compare_walks(vocab, theirs, "\n".join(rules), 2, 7)
    assert compared > 2000
