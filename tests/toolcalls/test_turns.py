"""Reasoning blocks, and the ways in which a turn ends."""

import json

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.schemas import FLAG, INT, TEXT, record, tool
from tests.support.walks import accepts, calls_in, follow

BYTES = vocabs.toy()
HALT = [{"name": "halt"}]
CALL = '<tool_call>\n{"name": "halt", "arguments": {}}\n</tool_call>'


@pytest.fixture
def device():
    with tokmote.connect("host", BYTES) as connected:
        connected.set_sampler(temp=0)
        yield connected


def text_of(device, steps, channel=None):
    return device.detokenize(s.token for s in steps if channel in (None, s.channel)).decode()


def test_numbers_stay_in_range_and_never_dead_end(spm, host):
    grammar = tokmote.Grammar.from_json_schema({**INT, "minimum": 10, "maximum": 20}, spm)
    assert [n for n in range(-5, 250) if accepts(grammar, spm, str(n))] == list(range(10, 21))
    assert not accepts(grammar, spm, "010")
    host.set_grammar(grammar)
    assert {vocabs.pieces(spm)[token] for token in host.allowed()} == {b"1", b"2"}


def test_strings_refuse_control_bytes_and_count_escapes_as_one(spm):
    grammar = tokmote.Grammar.from_json_schema({**TEXT, "maxLength": 3}, spm)
    texts = ('"a\tb"', r'"a\"b"', r'"a\/b"', '"abcd"', r'"a\ud83d\udd14b"', r'"\ud83d"')
    assert [accepts(grammar, spm, t) for t in texts] == [False, True, True, False, True, False]


def test_similar_keys_and_a_tool_with_no_arguments(spm):
    tools = [tool("fit", record(größe=INT, grüße=INT)), *HALT]
    grammar = tokmote.Grammar.from_tools(tools, spm, "json", "required")

    def takes(name, arguments):
        return accepts(grammar, spm, f'{{"name": "{name}", "arguments": {{{arguments}}}}}')

    assert takes("fit", '"größe": 1, "grüße": 2')
    assert takes("halt", "")
    assert not takes("fit", '"größe": 1, "größe": 2')
    assert not takes("fit", '"größe": 1')
    assert not takes("halt", '"größe": 1')


@pytest.mark.parametrize(("limit", "end"), [(32, "complete"), (2, "truncated")])
@pytest.mark.parametrize("as_tool", [False, True])
def test_whitespace_cannot_keep_generation_alive(spm, host, limit, end, as_tool):
    tools, pieces = [tool("f", record(on=FLAG))], vocabs.pieces(spm)
    row = np.array([len(piece) / 100 for piece in pieces], "f4")
    for rank, space in enumerate((b" ", b"\t", b"\n"), start=1):
        row[[token for token, piece in enumerate(pieces) if piece == space]] = rank
    host.set_sampler(temp=0, max_tokens=limit)
    if as_tool:
        host.set_grammar(tokmote.Grammar.from_tools(tools, spm, "json", "required"))
    else:
        host.set_grammar(tokmote.Grammar.from_json_schema(record(on=FLAG), spm))
    text = text_of(host, follow(host, spm, [], lead=0, noise=row))
    assert host.turn.end_reason == end
    if as_tool:
        assert len(calls_in(text, "json", tools)) == (end == "complete")
    elif end == "complete":
        assert json.loads(text).keys() == {"on"}


def test_a_token_that_would_fire_and_then_break_the_grammar_is_masked():
    vocab = vocabs.toy(["<g", "o>7", "oat"])
    grammar = tokmote.Grammar.from_gbnf(
        'root ::= "<go>" [0-9]', vocab, [tokmote.Trigger.word("<go")]
    )
    with tokmote.connect("host", vocab) as device:
        device.set_grammar(grammar)
        assert device.allowed() == list(range(vocab.size))
        device.accept(256)
        assert set(range(vocab.size)) - set(device.allowed()) == {258}
        with pytest.raises(tokmote.Error, match="does not allow"):
            device.accept(258)
        device.accept(257)
        assert device.turn.end_reason == "complete"


@pytest.mark.parametrize("prompt", ["", "<think>"])
def test_a_drafted_call_stays_reasoning_and_the_turn_cannot_end_there(device, prompt):
    device.set_grammar(tokmote.Grammar.from_tools(HALT, BYTES, reasoning_budget=90))
    device.prime(list(prompt.encode()))
    draft = f"<think>{CALL}".removeprefix(prompt)
    steps = follow(device, BYTES, draft.encode())
    assert text_of(device, steps).startswith(draft)
    assert text_of(device, steps, "reasoning").endswith("</think>")
    assert device.turn.end_reason == "no_call"


@pytest.mark.parametrize("prompt", ["", "<think>"])
def test_a_drafted_call_can_close_the_block_and_count(device, prompt):
    device.set_grammar(tokmote.Grammar.from_tools(HALT, BYTES, reasoning="close"))
    device.prime(list(prompt.encode()))
    text = text_of(device, follow(device, BYTES, f"<think>so{CALL}".removeprefix(prompt).encode()))
    assert device.turn.end_reason == "complete"
    assert len(calls_in(text, "hermes", HALT, reasoning="close", in_reasoning=bool(prompt))) == 1


@pytest.mark.parametrize(("budget", "kept"), [(0, ""), (2, "ab"), (3, "ab🔔"), (7, "ab🔔c")])
def test_the_budget_is_exact_but_waits_for_a_whole_character(device, budget, kept):
    device.set_grammar(tokmote.Grammar.from_tools(HALT, BYTES, reasoning_budget=budget))
    steps = follow(device, BYTES, "<think>ab🔔cd".encode())
    assert text_of(device, steps) == f"<think>{kept}</think>"


@pytest.mark.parametrize("penalize_calls", [False, True])
def test_penalties_leave_a_path_inside_a_call_alone(spm, host, penalize_calls):
    path, tools = "/srv/hall/lamp.cfg", [tool("read", record(path=TEXT))]
    host.set_sampler(temp=0, dry_multiplier=0.8, penalize_calls=penalize_calls, max_tokens=60)
    host.set_grammar(tokmote.Grammar.from_tools(tools, spm, "json"))
    host.prime(host.tokenize(f"Read ({path}) and again ({path})"))
    call = json.dumps({"name": "read", "arguments": {"path": path}})
    text = text_of(host, follow(host, spm, host.tokenize(call), lead=1.0))
    assert (text == call) != penalize_calls


def test_the_log_probability_is_that_of_the_calls_raw_logits(device):
    noise = np.random.default_rng(1).normal(0, 1, BYTES.size).astype("f4")
    grammar = tokmote.Grammar.from_tools(HALT, BYTES)
    device.set_sampler(temp=0, logit_bias={ord("a"): 0.5})
    device.set_grammar(grammar)
    steps = follow(device, BYTES, f"Yes.{CALL}".encode(), lead=9, noise=noise, stats=True)
    assert text_of(device, steps, "call") == CALL.removeprefix("<tool_call")
    expected = 0
    for step in (step for step in steps if step.channel == "call"):
        row = noise.astype(float)
        row[step.token] += 9
        expected += row[step.token] - np.logaddexp.reduce(row)
    assert device.turn.logprob == pytest.approx(expected, rel=1e-4)
    device.set_grammar(grammar)
    follow(device, BYTES, CALL.encode())
    assert device.turn.logprob is None


def test_a_failed_row_ends_the_turn_as_an_error_and_a_spent_turn_takes_no_more(device):
    device.set_sampler(max_tokens=1)
    with pytest.raises(tokmote.Error, match="NaN"):
        device.sample(np.full(BYTES.size, np.nan))
    assert device.turn.end_reason == "error"
    device.accept(1)
    assert device.turn.end_reason == "truncated"
    with pytest.raises(tokmote.Error, match="max_tokens"):
        device.sample(np.zeros(BYTES.size))
