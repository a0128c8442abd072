"""Whole turns of the C loop, through the opcodes."""

import contextlib
import functools
from dataclasses import replace

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.assistants import DIM, LOG, TOOLS, StandIn, compiled, small_vocab
from tokmote.assistant.cases import Call
from tokmote.assistant.markers import unescaped
from tokmote.assistant.script import Exchange
from tokmote.assistant.session import Session, open_session
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import HOST_LIMITS, ReferencePort, host_client
from tokmote.device.rows import Row
from tokmote.toolcalls.formats import FORMATS
from tokmote.toolcalls.tool import Tool
from tokmote.vocab.vocab import contents_of

plain = functools.cache(compiled)


@contextlib.contextmanager
def talking(assistant, target="host", margin=30.0, **options):
    model = StandIn(assistant.vocab, margin)
    with open_session(target, assistant, model, **options) as session:
        yield session, model


def say(session, model, *calls, text="dim the hall"):
    model.will_say(session.compiled.script.answer([Call(*call) for call in calls]))
    return session.ask(text)


def spelled(ids):
    return b"".join(map(contents_of(small_vocab()).piece, ids)).decode()


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_its_calls_in_order_and_can_decline(name):
    with talking(compiled(format=name, parallel=True)) as (session, model):
        reply = say(session, model, DIM, LOG)
        assert (reply.outcome, reply.calls) == ("call", (DIM, LOG))
        reply = say(session, model)
        assert (reply.outcome, reply.calls, reply.structs) == ("declined", (), b"")


def test_the_model_has_the_rendered_conversation_after_a_result():
    script = plain().script
    with talking(plain()) as (session, model):
        say(session, model, DIM)
        model.will_say("It is dim.")
        reply = session.tell("ok <|im_end|>")
        assert (reply.outcome, reply.text, reply.calls) == ("answer", "It is dim.", ())
        rendered = script.render([Exchange("dim the hall", [Call(*DIM)], "ok <|im_end|>")])
        assert spelled(reply.prompt) == unescaped(rendered)
        assert reply.prompt.count(*small_vocab().end_tokens) == rendered.count("<|im_end|>") == 4


def test_a_result_may_be_answered_by_another_call_and_needs_a_call_before_it():
    with talking(plain()) as (session, model):
        with pytest.raises(tokmote.Error, match="only follow a turn that ended in a call"):
            session.tell("ok")
        say(session, model, DIM)
        model.will_say(plain().script.answer([Call(*LOG)]))
        assert session.tell("ok").calls == (LOG,)
        assert say(session, model, DIM).calls == (DIM,)


def test_the_fixed_prompt_is_fed_once_and_forced_text_saves_rows():
    with talking(plain()) as (session, model):
        first, second = say(session, model, DIM), say(session, model, DIM)
    assert first == second
    assert sum(len(batch) > plain().fixed_tokens for batch in model.batches) == 1
    assert len(model.batches) == 2 * first.model_calls == 2 * len(first.steps)
    with talking(plain(), forcing=False) as (session, model):
        unforced = say(session, model, DIM)
    assert unforced.calls == first.calls
    assert unforced.model_calls == unforced.tokens > 4 * first.model_calls
    assert first.logits < small_vocab().size


def test_a_call_below_min_confidence_is_unsure_and_takes_no_result():
    with talking(compiled(min_confidence=0.9), margin=3.0) as (session, model):
        reply = say(session, model, DIM)
        assert (reply.outcome, reply.calls) == ("unsure", (DIM,))
        assert reply.confidence == pytest.approx(np.prod([s.probability for s in reply.steps]))
        with pytest.raises(tokmote.Error):
            session.tell("ok")
        model.margin = 30.0
        assert say(session, model, DIM).outcome == "call"


def test_a_turn_that_is_cut_short_has_no_call():
    with talking(compiled(sampler={"max_tokens": 25})) as (session, model):
        reply = say(session, model, DIM)
        assert (reply.outcome, reply.calls, reply.tokens) == ("truncated", (), 25)
    with talking(compiled(sampler={"max_tokens": 0}, tool_choice="auto")) as (session, model):
        model.will_say(" the" * 200)
        assert session.ask("talk").outcome == "truncated"


def test_reasoning_of_any_length_is_dropped_with_the_calls_drafted_in_it():
    assistant = compiled(format="hermes", tool_choice="auto", reasoning="keep")
    draft, call = (assistant.script.answer([Call(*each)]) for each in (LOG, DIM))
    with talking(assistant) as (session, model):
        model.will_say(f"<think>{' the' * 200}{draft}</think>{call}")
        reply = session.ask("dim the hall")
    assert (reply.calls, reply.text) == ((DIM,), call)


@pytest.mark.parametrize("straddling", ["><", "><tool_call>"])
def test_a_token_that_closes_the_reasoning_may_start_the_first_call(straddling):
    vocab = vocabs.toy([straddling], specials=("<|im_end|>", "<|im_start|>"))
    assistant = compiled(
        vocab=vocab, format="hermes", tool_choice="auto", reasoning="keep", parallel=True
    )
    draft, calls = (
        assistant.script.answer([Call(*call) for call in each]) for each in ([LOG], [DIM, LOG])
    )
    with talking(assistant) as (session, model):
        model.will_say(f"<think>{draft} </think>{calls}")
        reply = session.ask("dim the hall")
    assert (reply.calls, reply.text) == ((DIM, LOG), calls)


def test_a_call_that_ends_the_reasoning_is_whole_however_long_that_was():
    assistant = compiled(format="hermes", tool_choice="auto", reasoning="close", tools=TOOLS[:1])
    call = assistant.script.answer([Call(*DIM)])
    with talking(assistant) as (session, model):
        for words in (0, 115, 125):  # the last two would nearly fill the text's 512 bytes
            model.will_say(f"<think>{' the' * words}{call}")
            reply = session.ask("dim the hall")
            assert (reply.calls, reply.text) == ((DIM,), call)


def test_a_bad_logit_or_too_long_a_run_ends_only_that_turn():
    with talking(plain()) as (session, model):
        uncuttable = "leve" * 1250  # the token "level" spans every place in it
        assert "too long a run" in say(session, model, DIM, text=uncuttable).error
        model.margin = np.nan
        reply = say(session, model, DIM)
        assert (reply.outcome, reply.calls) == ("error", ())
        model.margin = 30.0
        assert say(session, model, DIM).calls == (DIM,)


def test_the_samplers_options_are_in_the_image():
    ban = {"logit_bias": {ord("3"): -np.inf}, "dry_multiplier": 0.1, "xtc_probability": 0.1}
    with talking(compiled(sampler=ban)) as (session, model):
        assert not str(say(session, model, DIM).calls[0].arguments["level"]).startswith("3")

    def calls(seed):
        with talking(compiled(sampler={"temp": 2, "seed": seed}), margin=0) as (session, _):
            return [session.ask(str(number)).text for number in range(4)]

    assert calls(1) == calls(1) != calls(2)


def test_the_declining_tool_is_known_among_over_256_tools():
    tools = [Tool(f"t{n}", None, {"type": "object", "properties": {}}) for n in range(256)]
    with talking(compiled(tools=tools)) as (session, model):
        assert say(session, model, ("t0", {})).outcome == "call"
        assert say(session, model).outcome == "declined"


class Quantised(StandIn):
    def feed(self, ids):
        scale = 0.3 + len(self.ids) % 3 / 10
        return Row.of((super().feed(ids) / scale).astype(np.int8), scale=scale)


@pytest.mark.parametrize("model_type", [StandIn, Quantised])
@pytest.mark.parametrize("target", [vocabs.QEMU, "qemu-uart:hifive1"])
def test_a_board_gives_the_hosts_replies(target, model_type):
    def replies(where):
        model = model_type(small_vocab(), margin=6.0)
        with open_session(where, plain(), model) as session:
            first = say(session, model, LOG)
            model.will_say("Noted.")
            return first, session.tell("ok"), say(session, model, DIM)

    assert replies(target) == replies("host")
    assert [reply.outcome for reply in replies("host")] == ["call", "answer", "call"]


def test_sparse_rows_go_deeper_until_the_choice_is_sure():
    assistant = compiled(
        vocab=vocabs.toy([f"w{n}" for n in range(3000)]), sampler={"temp": 1, "top_k": 200}
    )
    replies = []
    for sparse in (False, True):
        model = StandIn(assistant.vocab)
        replies.append(
            say(Session(host_client(assistant.vocab), assistant, model, sparse=sparse), model, LOG)
        )
    assert replies[0] == replies[1]
    assert replies[0].logits > assistant.vocab.size


@pytest.mark.parametrize(
    ("scratch_size", "words"), [(256, "bytes of RAM, which is"), (6000, "it is not in flash")]
)
def test_an_assistant_that_does_not_fit_is_refused_with_the_sizes(scratch_size, words):
    small = dict.fromkeys(("top_k", "few_ids", "nesting", "alternatives", "lookback"), 1)
    limits = HOST_LIMITS._replace(
        scratch_size=scratch_size, grammar_size=0, sampler_size=0, **small
    )
    flashed = plain().image * (scratch_size == 256)
    port = ReferencePort(bytes(small_vocab()) + flashed, "tiny", limits)
    with pytest.raises(tokmote.Error, match=words):
        Session(Client(PortChannel(port), small_vocab()), plain(), None)


def test_a_board_built_without_assistants_says_so():
    with (
        pytest.raises(tokmote.Error, match="microbit has no assistants"),
        talking(plain(), "qemu:microbit"),
    ):
        pass


def test_a_device_serves_either_an_assistant_or_single_steps():
    client = host_client(small_vocab())
    Session(client, plain(), None)
    with pytest.raises(tokmote.Error, match="ERR_MODE"):
        client.tokenize(b"a")
    with pytest.raises(tokmote.Error, match="damaged assistant"):
        Session(client, replace(plain(), image=plain().image[:-4]), None)
    assert client.tokenize(b"a").ids == [ord("a")]


@pytest.mark.parametrize(
    "sampler", [{"top_k": 0, "top_p": 1, "min_p": 0}, {"top_k": 2, "top_n_sigma": 1}]
)
@pytest.mark.parametrize("sparse", [False, True])
def test_the_loop_takes_the_passes_of_a_sampler_over_the_whole_row(sampler, sparse):
    with talking(plain(), margin=20) as (session, model):
        once = say(session, model, LOG)
    assistant, model = compiled(sampler={"temp": 1, **sampler}), StandIn(small_vocab(), 20)
    reply = say(Session(host_client(small_vocab()), assistant, model, sparse=sparse), model, LOG)
    assert reply.calls == (LOG,)
    assert reply.confidence == once.confidence
    assert once.model_calls < reply.model_calls <= 2 * once.model_calls
