"""What the grammar compiler refuses, and how the automaton meets its limits."""

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.core import lib
from tests.support.matcher import Matcher
from tests.support.vocabs import QEMU
from tokmote.replay.cases import BUNDLED

JSON = (BUNDLED / "grammars" / "json.gbnf").read_text()


def first_refusal(gbnf, text, nesting, alternatives):
    """The index and status of the first byte that the C matcher does not take, or None."""
    grammar = tokmote.Grammar.from_gbnf(gbnf, vocabs.toy())
    return Matcher(grammar, vocabs.toy(), nesting, alternatives).first_refusal(text)


@pytest.mark.parametrize(
    ("gbnf", "complaint"),
    [
        ('start ::= "a"', "no rule named 'root'"),
        ("root ::= valu\nvalue ::= [a]", "Line 1, column 10.*Did you mean 'value'"),
        ('root ::= "a"\n  | "b"', "Line 2, column 3.*bar"),
        ("root ::= my_rule", "only letters, digits"),
        ('root ::= "a', "never closed"),
        ('root ::= ("a"', "never closed"),
        ('root ::= "\\q"', "not an escape"),
        ('root ::= "a"{3,2}', "below the minimum"),
        ('root ::= "a"{2001}', "highest repeat count"),
        ("root ::= <nothing>", "not one token"),
        ('root ::= "a"\nb ::= c "x"\nc ::= b', "left-recursive: 'b', 'c'"),
        ("root ::= " + "(" * 300 + '"a"' + ")" * 300, "nest over 256"),
    ],
)
def test_a_bad_grammar_is_refused_with_its_place(gbnf, complaint):
    with pytest.raises(tokmote.Error, match=complaint):
        tokmote.Grammar.from_gbnf(gbnf, vocabs.toy())


def test_json_needs_a_level_for_each_bracket_and_two_alternatives():
    text = '{"a":' + "[" * 31 + '-1.5e3, "\\u00e9é"' + "]" * 31 + "}"
    assert first_refusal(JSON, text, nesting=33, alternatives=2) is None
    assert first_refusal(JSON, text, nesting=16, alternatives=2)[1] == lib.TKM_ERR_FORBIDDEN


def test_a_token_that_would_nest_too_deep_is_masked_in_allowed_and_sample_alike():
    vocab = vocabs.toy(["(("])
    row = np.zeros(vocab.size)
    row[[256, ord("(")]] = 9, 5
    with tokmote.connect(QEMU, vocab) as device:
        device.set_sampler(temp=0)
        device.set_grammar(tokmote.Grammar.from_gbnf('root ::= "(" root ")" | "x"', vocab))
        depth = 0
        while (token := device.sample(row).token) != ord("x"):
            assert token == max(set(device.allowed()) - {ord("x")})
            device.accept(token)
            depth += len(vocabs.pieces(vocab)[token])
        assert depth == 128
        assert device.allowed() == [ord("x")]


def test_too_many_live_readings_is_a_status_and_not_a_smaller_mask():
    gbnf = 'root ::= "a" root "b" | "a" root "c" root | "a" other\nother ::= "a" other "d" | "x"'
    assert first_refusal(gbnf, "a" * 9 + "x" + "d" * 8, nesting=32, alternatives=64) is None
    assert first_refusal(gbnf, "a" * 9, nesting=32, alternatives=3)[1] == lib.TKM_ERR_ALTERNATIVES


def test_long_repeats_are_counted_and_not_unrolled():
    gbnf = 'root ::= [^"]{1500,2000} "\\""'
    assert len(bytes(tokmote.Grammar.from_gbnf(gbnf, vocabs.toy()))) < 500
    for count, refusal in ((1499, 1499), (1500, None), (2000, None), (2001, 2000)):
        result = first_refusal(gbnf, "x" * count + '"', nesting=2, alternatives=2)
        assert result == (refusal and (refusal, lib.TKM_ERR_FORBIDDEN))


def test_a_forbidden_accept_or_a_foreign_grammar_changes_nothing(host, spm):
    host.set_grammar(tokmote.Grammar.from_gbnf('root ::= "ab"', spm))
    allowed = host.allowed()
    with pytest.raises(tokmote.Error, match="does not allow token 278"):
        host.accept(278)
    with pytest.raises(tokmote.Error, match="another vocabulary"):
        host.set_grammar(tokmote.Grammar.from_gbnf('root ::= "x"', vocabs.toy()))
    assert host.allowed() == allowed
    host.set_grammar(None)
    assert host.allowed() == list(range(spm.size))
