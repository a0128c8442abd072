"""Forced text, against llama.cpp's tokenization of the whole texts that it is part of."""

import itertools
import json
import random

import pytest

import tokmote
from tests.support import vocabs
from tokmote import Grammar
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import HOST_LIMITS, ReferencePort
from tokmote.replay.cases import BUNDLED

TOOLS = json.loads((BUNDLED / "tools" / "home.json").read_text())
SMALL = str(BUNDLED / "vocabs" / "small.json")
ARGUMENTS = '{"room": "kitchen", "level": 30}'
CALL = f'{{"name": "dim_light", "arguments": {ARGUMENTS}}}'
FRAGMENTS = [
    *(
        "the",
        "therm",
        "ostat",
        "light",
        "ing",
        "s",
        "Set",
        "ROOM",
        "'",
        "ll",
        "é",
        "è",
        "日本",
        "🔔",
    ),
    *('"', '": ', '", "', "{", "}", "_", "-", ".", "(", " ", "  ", "\n", "1", "20", "345"),
]


def reference_ids(name, text):
    """llama.cpp's ids for `text` in mid-reply, where SentencePiece adds no space."""
    before = "\n" if name == "llama-spm" else ""
    skipped = len(vocabs.llama(name).tokenize(before.encode(), False, True))
    return vocabs.llama(name).tokenize((before + text).encode(), False, True)[skipped:]


def literal(text):
    return json.dumps(text, ensure_ascii=False)


def text_of(vocab, ids):
    return b"".join(vocabs.pieces(vocab)[token] for token in ids)


def common_start(lists):
    columns = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*lists, strict=False))
    return [column[0] for column in columns]


def take_forced(device):
    ids = device.forced()
    for token in ids:
        device.accept(token)
    return ids


def forced_texts(vocab, grammar, accepted=""):
    with tokmote.connect("host", vocab) as device:
        device.set_grammar(grammar)
        for byte in accepted.encode():
            device.accept(vocabs.pieces(vocab).index(bytes([byte])))
        return [vocabs.pieces(vocab)[token] for token in take_forced(device)]


def count_choices(device, ids):
    """Follow `ids`, with which the forced ids must agree, and count those that were not forced."""
    choices = 0
    while ids:
        forced = take_forced(device)
        assert forced == ids[: len(forced)]
        assert device.forced() == []
        if ids := ids[len(forced) :]:
            device.accept(ids.pop(0))
            choices += 1
    return choices


@pytest.mark.parametrize("name", ["smollm2", *vocabs.FOUR_VOCABS])
def test_it_is_what_the_tokens_of_every_possible_text_have_in_common(name):
    rng, vocab = random.Random(name), vocabs.real(name)
    steps = needless = 0

    def phrase(most):
        return "".join(rng.choices(FRAGMENTS, k=rng.randint(1, most)))

    with tokmote.connect("host", vocab) as device:
        for _ in range(40):
            parts = [[phrase(3) for _ in range(options)] for options in (1, 2, 1, 3, 1)]
            rule = " ".join(f"({' | '.join(map(literal, part))})" for part in parts)
            device.set_grammar(Grammar.from_gbnf(f"root ::= {rule}", vocab))
            texts = list(map("".join, itertools.product(*parts)))
            chosen, done = reference_ids(name, rng.choice(texts)), []
            while done != chosen:
                so_far = text_of(vocab, done)
                left = [text for text in texts if text.encode().startswith(so_far)]
                spellings = [reference_ids(name, text) for text in left]
                common = common_start(spellings)
                forced = take_forced(device)
                if all(ids[: len(done)] == done for ids in spellings):
                    assert done + forced == common[: len(done + forced)], (rule, so_far)
                    needless += done + forced != common
                    steps += 1
                elif done + forced != chosen[: len(done + forced)]:
                    break  # the tokens so far are not those of every text that is left
                done += forced
                for token in chosen[len(done) :][:1]:
                    device.accept(token)
                    done.append(token)
    assert steps > 40
    assert needless <= steps * 0.1


@pytest.mark.parametrize(
    ("name", "layout", "text"),
    [
        *((name, "json", CALL) for name in ("smollm2", *vocabs.FOUR_VOCABS)),
        ("smollm2", "hermes", f"<tool_call>\n{CALL}\n</tool_call>"),
        ("qwen2", "hermes", f"<think>\nHm.\n</think>\n\n<tool_call>\n{CALL}\n</tool_call>"),
        (
            "gemma-4",
            "gemma4",
            '<|tool_call>call:dim_light{room:<|"|>kitchen<|"|>,level:30}<tool_call|>',
        ),
        (SMALL, "ministral3", f"[TOOL_CALLS]dim_light[ARGS]{ARGUMENTS}"),
        (
            SMALL,
            "kimi-k2",
            "<|tool_calls_section_begin|><|tool_call_begin|>functions.dim_light:0"
            f"<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
        ),
    ],
)
def test_most_of_a_call_is_forced_in_the_models_own_tokens(name, layout, text):
    vocab, ids = vocabs.real(name), reference_ids(name, text)
    choices = {}
    with tokmote.connect("host", vocab) as device:
        for order in ("schema", "any"):
            options = {"key_order": order, "spacing": "fixed"}
            device.set_grammar(Grammar.from_tools(TOOLS, vocab, layout, "required", **options))
            choices[order] = count_choices(device, ids)
            assert device.turn.end_reason == "complete"
    assert choices["schema"] <= 0.4 * len(ids)
    assert choices["any"] <= choices["schema"] + 2


def test_a_token_is_held_back_only_if_what_is_allowed_next_could_merge_with_it():
    vocab = vocabs.real("llama-bpe")

    def before(rule):
        return forced_texts(vocab, Grammar.from_gbnf(f'root ::= "room: \\"" {rule}', vocab))

    assert b'"h' in vocabs.pieces(vocab)  # but the pre-tokenizer gives the quote to the space
    assert before('("hall" | "kitchen")') == [b"room", b":", b' "']
    assert before('[^"]*') == [b"room", b":"]


def test_it_goes_on_with_a_word_that_the_accepted_tokens_began():
    vocab = vocabs.real("llama-bpe")
    grammar = Grammar.from_gbnf('root ::= "(" "_id there"', vocab)
    assert text_of(vocab, reference_ids("llama-bpe", "_id there")[:1]) == b"_id"
    assert text_of(vocab, reference_ids("llama-bpe", "(_id there")[:1]) == b"(_"
    assert forced_texts(vocab, grammar, "(") == [b"_", b"id", b" there"]


def test_it_stops_before_a_character_with_a_choice_and_finishes_one_that_was_begun():
    vocab = vocabs.toy()
    with tokmote.connect("host", vocab) as device:
        device.set_grammar(Grammar.from_gbnf('root ::= "a" ([éè] | "🔔b")', vocab))
        assert take_forced(device) == [ord("a")]
        for accepted in range(1, 4):
            device.set_grammar(Grammar.from_gbnf('root ::= "🔔b" [éè]', vocab))
            for byte in "🔔".encode()[:accepted]:
                device.accept(byte)
            assert bytes(take_forced(device)) == "🔔b".encode()[accepted:]


def test_a_dormant_grammar_forces_nothing_until_it_must():
    vocab = vocabs.real(SMALL)

    def tools(**options):
        return Grammar.from_tools(TOOLS, vocab, spacing="fixed", **options)

    assert forced_texts(vocab, tools()) == []
    assert forced_texts(vocab, tools(tool_choice="required")) == []  # it may reason first
    assert forced_texts(vocab, tools(reasoning_budget=1), "<think>a") == [b"</think>"]
    opened = forced_texts(vocab, tools(tool_choice="required"), "<to")
    assert b"".join(opened) == b'ol_call>\n{"name": "'


def test_a_token_that_the_grammar_names_is_forced_only_where_nothing_else_is_allowed():
    vocab = vocabs.toy(specials=("<end>", "<s>", "<t>"))

    def forced(rule):
        return b"|".join(forced_texts(vocab, Grammar.from_gbnf(f"root ::= {rule}", vocab)))

    assert forced('"a" <s> "b" <t> "c"') == b"a|<s>|b|<t>|c"
    assert forced('"a" (<s> | "b")') == b"a"
    assert forced('"a" (<s> | <t>)') == b"a"
    assert forced('"a" !<s> "b"') == b"a"
    assert forced('"a" <s>?') == forced('"a" "b"?') == b"a"


@pytest.mark.parametrize("spelled", ["<end>", "<s>"])
def test_text_that_spells_a_control_token_never_becomes_one(spelled):
    vocab = vocabs.toy(specials=("<end>", "<s>"))
    grammar = Grammar.from_json_schema({"const": f"a{spelled}b"}, vocab, whitespace=0)
    assert b"".join(forced_texts(vocab, grammar)) == b'"a'
    assert b"".join(forced_texts(vocab, grammar, '"a<')) == f'{spelled[1:]}b"'.encode()


def test_a_long_text_comes_whole_on_a_small_device():
    vocab, text = vocabs.real("llama-spm"), "Dim the naïve hall light,  12345 times.\n" * 40
    limits = HOST_LIMITS._replace(frame_size=256)
    client = Client(PortChannel(ReferencePort(bytes(vocab), limits=limits)), vocab)
    client.set_grammar(bytes(Grammar.from_gbnf(f"root ::= {literal(text)}", vocab)))
    assert client.forced() == reference_ids("llama-spm", text)


def test_it_changes_nothing_and_keeps_within_max_tokens(host, spm):
    assert host.forced() == []
    host.set_sampler(max_tokens=3, seed=1)
    host.set_grammar(Grammar.from_gbnf('root ::= "one two three four five"', spm))
    allowed = host.allowed()
    assert host.forced() == host.forced() == reference_ids("llama-spm", "one two three")
    assert (host.allowed(), host.turn.tokens) == (allowed, 0)
    take_forced(host)
    assert (host.forced(), host.turn.end_reason) == ([], "truncated")


def test_a_scratch_area_that_is_too_small_is_named():
    vocab = vocabs.toy()
    limits = HOST_LIMITS._replace(scratch_size=1024, grammar_size=1024, top_k=8, few_ids=8)
    client = Client(PortChannel(ReferencePort(bytes(vocab), limits=limits)), vocab)
    client.set_grammar(bytes(Grammar.from_gbnf('root ::= "a"', vocab)))
    with pytest.raises(tokmote.Error, match="1,024 bytes of scratch_size"):
        client.forced()
