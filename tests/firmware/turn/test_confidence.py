"""A turn's confidence, against softmax worked out in double precision."""

import json
import math

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tokmote import Grammar
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import HOST_LIMITS, ReferencePort, host_client
from tokmote.device.rows import Row
from tokmote.device.target import Target
from tokmote.formats.protocol import REQUEST_HEADER, Opcode, RequestHeader
from tokmote.replay.cases import BUNDLED, load_suite
from tokmote.replay.comparing_channel import ComparingChannel
from tokmote.replay.runner import plan_passes, run_suite
from tokmote.replay.suite import read_suite

VOCAB = vocabs.toy(specials=("<end>", "<tool_call>"))
END, MARKER = 256, 257
WIDE_AND_NARROW = 'root ::= ([ -~] [0-9] "=" [xy])+'
TOOLS = json.loads((BUNDLED / "tools" / "home.json").read_text())
SAMPLERS = [{"temp": 0}, {"top_k": 1}, {"top_k": 3, "temp": 5}, {"temp": 9, "top_p": 1, "min_p": 0}]


@pytest.fixture
def device():
    with tokmote.connect("host", VOCAB) as connected:
        connected.set_sampler(temp=0)
        yield connected


def row_of(probabilities):
    row = np.full(VOCAB.size, -np.inf, np.float32)
    for token, probability in probabilities.items():
        row[ord(token) if isinstance(token, str) else token] = math.log(probability)
    return row


def choose(device, probabilities):
    step = device.sample(row_of(probabilities))
    device.accept(step.token)
    return step.odds


def follow(device, rule):
    device.set_grammar(Grammar.from_gbnf(f"root ::= {rule}", VOCAB))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_it_is_the_product_of_softmax_among_the_best_four_from_any_kind_of_row(sampler):
    rng, grammar, results = np.random.default_rng(1), Grammar.from_gbnf(WIDE_AND_NARROW, VOCAB), []
    rows = rng.normal(0, 2, (12, VOCAB.size)).astype(np.float32)
    for kind in ("dense", "sparse", "allowed"):
        with tokmote.connect("host", VOCAB) as device:
            device.set_sampler(seed=1, logit_bias={END: -math.inf}, **sampler)
            device.set_grammar(grammar)
            expected, odds = [], []
            for row in rows:
                ids = [token for token in device.allowed() if token != END]
                if kind == "allowed":
                    step = device.sample(row[ids], ids=ids)
                else:
                    step = device.sample(row, sparse=kind == "sparse")
                best = sorted(ids, key=lambda token, row=row: -row[token])[:4]
                weights = {token: math.exp(row[token]) for token in (*best, step.token)}
                total = sum(weights.values())
                runner_up = next((token for token in best if token != step.token), None)
                assert step.odds.runner_up == runner_up
                assert step.odds.runner_up_probability == pytest.approx(
                    weights.get(runner_up, 0) / total, rel=1e-5
                )
                expected.append(weights[step.token] / total)
                odds.append(step.odds)
                device.accept(step.token)
            turn = device.turn
        assert turn.confidence == pytest.approx(math.prod(expected), rel=1e-4)
        assert turn.weakest == pytest.approx(min(expected), rel=1e-5)
        assert turn.weakest_step == np.argmin(expected)
        results.append((odds, turn.confidence))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_it_changes_no_choice_and_needs_no_more_work_area(sampler):
    options = {"seed": 2, "top_k": 1, "repeat_penalty": 1.3, **sampler}
    top_k = options["top_k"]
    limits = HOST_LIMITS._replace(top_k=top_k, few_ids=1)
    weighing = Client(PortChannel(ReferencePort(bytes(VOCAB), limits=limits)), VOCAB)
    weighing.track_confidence(on=True)
    clients = (weighing, host_client(VOCAB))
    for client in clients:
        client.set_sampler(options)
        client.set_grammar(bytes(Grammar.from_gbnf("root ::= [a-z]+", VOCAB)))
    for row in np.random.default_rng(2).normal(0, 2, (20, VOCAB.size)):
        weighed, plain = (client.sample_dense(Row.of(row), stats=True) for client in clients)
        assert weighed == plain
        assert 0 < weighed.odds.probability < 1
        assert plain.odds is None
        for client in clients:
            client.accept(plain.token)


def test_a_rival_with_too_many_readings_does_not_fail_the_row():
    ways = " | ".join(f'"b" x{n} "{n}"' for n in range(3))
    rules = "".join(f'\nx{n} ::= "(" x{n}? ")" "{n}"' for n in range(3))
    vocab = vocabs.toy(["b("])
    limits = HOST_LIMITS._replace(alternatives=2, few_ids=1)
    client = Client(PortChannel(ReferencePort(bytes(vocab), limits=limits)), vocab)
    client.set_sampler({"top_k": 1})
    client.set_grammar(bytes(Grammar.from_gbnf(f"root ::= [A-Za] | {ways}{rules}", vocab)))
    client.track_confidence(on=True)
    assert client.sample_only(np.array([97, 256]), Row.of([2.0, 1.0])).token == 97
    with pytest.raises(tokmote.Error, match="live readings"):
        client.sample_only(np.array([97, 256]), Row.of([1.0, 2.0]))


def test_forced_text_and_the_end_of_a_finished_text_are_certain(device):
    follow(device, '"ab" [cd] "ef"')
    assert device.turn.confidence is None
    for token in device.forced():
        device.accept(token)
    assert device.turn.confidence == 1
    choose(device, {"c": 0.3, "d": 0.1, "x": 0.6})
    for token in [*device.forced(), END]:
        device.accept(token)
    turn = device.turn
    assert (turn.tokens, turn.confidence, turn.weakest_step) == (6, pytest.approx(0.75), 2)


def test_it_is_unknown_after_a_token_that_was_neither_chosen_nor_forced(device):
    follow(device, '"a" [cd] "e"')
    device.accept(*device.forced())
    device.sample(row_of({"c": 0.9, "d": 0.1}))
    device.accept(ord("d"))
    choose(device, {"e": 1})
    assert device.turn.confidence is None
    device.set_grammar(None)
    assert choose(device, {"e": 1}) is None
    assert device.turn.confidence is None


def test_whether_to_call_is_a_choice_but_the_wording_of_a_reply_is_not(device):
    grammar = Grammar.from_tools(TOOLS, VOCAB)
    device.set_grammar(grammar)
    odds = choose(device, {"I": 0.4, MARKER: 0.3, "W": 0.2, END: 0.1})
    assert (odds.probability, odds.runner_up) == (pytest.approx(0.7), MARKER)
    assert choose(device, {"a": 0.4, "b": 0.3, END: 0.3}).runner_up is None
    assert device.turn.confidence == pytest.approx(0.7)
    for opener in (MARKER, "<"):
        device.set_grammar(grammar)
        assert choose(device, {opener: 0.6, "I": 0.4}).probability == pytest.approx(0.6)


def test_reasoning_costs_no_confidence(device):
    device.set_grammar(Grammar.from_tools(TOOLS, VOCAB))
    for character in "<think>":
        choose(device, {character: 1})
    for character in "hm</think>":
        choose(device, {character: 0.6, "x": 0.4})
    assert device.turn.confidence == 1


class OlderFirmware(PortChannel):
    """Refuses what came with confidence, by spoiling those requests with an unknown option."""

    def exchange(self, request):
        header = RequestHeader.parse(request)
        newer = {Opcode.TURN: 1, Opcode.SAMPLE: 8}.get(header.opcode, 0) & header.options
        if newer or header.opcode == Opcode.FORCED:
            header = header._replace(options=0x8000)
        return super().exchange(REQUEST_HEADER.pack(*header) + request[REQUEST_HEADER.size :])


def test_older_firmware_samples_with_no_confidence_and_names_what_it_lacks():
    board = OlderFirmware(ReferencePort(bytes(VOCAB)))
    client = Client(ComparingChannel(board, Client(board, VOCAB).greeting, bytes(VOCAB)), VOCAB)
    client.set_grammar(bytes(Grammar.from_gbnf('root ::= "a"', VOCAB)))
    client.track_confidence(on=True)
    with pytest.raises(tokmote.Error, match="too old to have forced text"):
        client.forced()
    client.accept(client.sample_sparse(Row.of(row_of({"a": 1}))).token)
    assert (client.turn().end_reason, client.turn().confidence) == ("complete", None)


@pytest.mark.parametrize("board", ["mps2-an386", "hifive1"])
def test_a_board_gives_the_hosts_bytes(board):
    suite = load_suite(BUNDLED / "confidence.toml")
    result = run_suite(suite, plan_passes(Target.parse(f"qemu:{board}"), dense=False))
    assert (result.describe_failures(), result.passed) == ([], suite.weight)


def write_case(folder, keys, version=2):
    path = folder / "suite.toml"
    vocab = json.dumps(str(BUNDLED / "vocabs" / "small.json"))
    case = "name = 'a'\nsteps = 1\ngrammar = 'root ::= \"x\" [01]'\nlogits = { spread = 0.0 }"
    path.write_text(f"version = {version}\nvocab = {vocab}\n[[case]]\n{case}\n{keys}")
    return path


@pytest.mark.parametrize(
    ("key", "field"), [("expect_confidence = 0.51", "confidence"), ("expect_forced = []", "forced")]
)
def test_a_suite_notices_another_confidence_or_forced_text(tmp_path, key, field):
    suite = load_suite(write_case(tmp_path, f"confidence = true\nforced = true\n{key}"))
    (failure,) = run_suite(
        suite, plan_passes(Target.parse("host"), dense=False)
    ).describe_failures()
    assert f"\n  {field}" in failure


@pytest.mark.parametrize(
    ("keys", "version", "message"),
    [
        ("forced = true", 1, "not in version 1"),
        ("expect_confidence = 0.5", 2, "not 'confidence = true'"),
        ("forced = true\nexpect_channels = { call = 'x' }", 2, "both 'forced' and"),
    ],
)
def test_a_suite_that_cannot_mean_what_it_says_is_refused(tmp_path, keys, version, message):
    with pytest.raises(tokmote.Error, match=message):
        read_suite(write_case(tmp_path, keys, version))
