import random

import pytest

import tokmote
from tests.support import vocabs
from tests.support.masks import walk_together
from tests.support.walks import accepts
from tokmote import Trigger
from tokmote.device.text_check import check_text
from tokmote.replay.oracle import llama_grammar
from tokmote.replay.suite import TriggerSpec

CALL = 'root ::= "<TOOLCALL>" "[" [a-z ]{1,9} "]"'
USUAL = r"(?:<think>[\s\S]*?</think>\s*)?(<TOOLCALL>)[\s\S]*"


def ours(specs):
    return [getattr(Trigger, kind)(value) for spec in specs for kind, value in spec.items()]


def random_cut(rng, text, by_piece):
    tokens = []
    while text:
        size = rng.choice([n for n in range(1, min(len(text), 9) + 1) if text[:n] in by_piece])
        tokens.append(by_piece[text[:size]])
        text = text[size:]
    return tokens


@pytest.mark.parametrize(
    ("gbnf", "specs", "text"),
    [
        (CALL, [{"word": "<TOOLCALL>"}], "so <TOOL, <<TOOLCALL>[a"),
        ('root ::= "the" [a-z]* "."', [{"word": "the"}], "with these"),
        ('root ::= <[1]> [0-9]+ "."', [{"token": 1}], "not <s> but \x0012"),
        ('root ::= (<[1]> | "go") [0-9]+', [{"word": "go"}, {"token": 1}], "g\x007"),
        ('root ::= "#" [0-9]+ "!"', [{"pattern": "#[0-9]{2}"}], "#1 #a ##345"),
        ('root ::= "{" [a-z]* "}"', [{"pattern": r"call:\s*(\{)"}], "{ call {call: \n {ab"),
        ('root ::= "[" " "* "{" [a-z]*', [{"pattern": r"\[\s*\{"}], "[ x [    {ab"),
        ('root ::= "b" [a-z]*', [{"pattern": "(x)?a(b)"}], "ba aabcd"),
        ('root ::= "ab" [a-z]*', [{"pattern": "ab"}, {"pattern": "b"}], "cabin"),
        ('root ::= "é" [0-9]', [{"word": "é"}], "èé"),
        ('root ::= "{" [a-z]*', [{"pattern": r"^\s*(\{)[\s\S]*$"}], " \n{ab"),
        (CALL, [{"full_pattern": USUAL}], "<TOOLCALL>[a"),
        (CALL, [{"full_pattern": USUAL}], "<think>a <TOOLCALL>! </think> b</think>\n\n<TOOLCALL>["),
    ],
)
def test_masks_equal_llama_cpps_from_the_firing_token_on(spm, host, gbnf, specs, text):
    grammar = tokmote.Grammar.from_gbnf(gbnf, spm, triggers=ours(specs))
    pieces, rng = vocabs.pieces(spm), random.Random(text)
    by_piece = {piece: token for token, piece in enumerate(pieces) if token > 2} | {b"\0": 1}
    for _ in range(6):
        theirs = llama_grammar(vocabs.llama("llama-spm"), gbnf, [TriggerSpec(**s) for s in specs])
        host.set_grammar(grammar)
        for token in random_cut(rng, text.encode(), by_piece):
            host.accept(token)
            theirs.accept(token)
            fired = len(theirs.allowed()) < spm.size
            assert (len(host.allowed()) < spm.size // 1.1) == fired
        assert fired
        assert walk_together(rng, host, theirs, spm, pieces, steps=4) > 0


def test_a_long_preamble_needs_no_more_memory():
    vocab = vocabs.toy()
    grammar = tokmote.Grammar.from_gbnf(CALL, vocab, [Trigger.full_pattern(USUAL)])
    thought = f"<think>{'<TOOLCALL> no, ' * 400}</think>{' ' * 700}"
    assert accepts(grammar, vocab, thought + "<TOOLCALL>[on]")
    assert not accepts(grammar, vocab, thought + "<TOOLCALL>[ON]")
    assert check_text(grammar, vocab, thought.encode()).dormant


def test_too_much_whitespace_to_replay_is_an_error_that_changes_nothing():
    vocab = vocabs.toy()
    grammar = tokmote.Grammar.from_gbnf(
        'root ::= "[" " "* "{"', vocab, [Trigger.pattern(r"\[\s*\{")]
    )
    assert accepts(grammar, vocab, "[" + " " * 254 + "{")
    with tokmote.connect("host", vocab) as device:
        device.set_grammar(grammar)
        for byte in b"[" + b" " * 300:
            device.accept(byte)
        with pytest.raises(tokmote.Error, match="over 256 bytes"):
            device.accept(ord("{"))
        assert (device.turn.end_reason, device.turn.tokens) == ("error", 301)


@pytest.mark.parametrize(
    ("triggers", "message"),
    [
        ([], "no trigger"),
        ([Trigger.pattern(r"<a>[\s\S]*?</a>")], "over 256 bytes"),
        ([Trigger.word("x" * 257)], "over 256 bytes"),
        ([Trigger.pattern(r"(a)\1")], "back-references"),
        ([Trigger.pattern("a(?=b)")], "look-ahead"),
        ([Trigger.pattern("(?<=a)b")], "look-behind"),
        ([Trigger.pattern("a*")], "empty text"),
        ([Trigger.pattern("[ab]*a[ab]{40}(c)")], "too large an automaton"),
        ([Trigger.token(999)], "cannot be a trigger"),
        (["<go>"], "Expected a Trigger"),
    ],
)
def test_refused_triggers(triggers, message):
    with pytest.raises(tokmote.Error, match=message):
        tokmote.Grammar.from_gbnf('root ::= "a"', vocabs.toy(), triggers)
