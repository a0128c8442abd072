"""tokmote/assistant.h, as a firmware author calls it."""

import functools
from pathlib import Path

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.assistants import DIM, LOG, StandIn, compiled, small_vocab
from tests.support.core import OpenVocab, ffi, lib, work_area
from tokmote.assistant.cases import Call
from tokmote.assistant.image import ASSISTANT_IMAGE
from tokmote.formats.image import words
from tokmote.toolcalls.tool import Tool

RELEASED = Path(__file__).parents[1] / "released"

plain = functools.cache(compiled)


class Firmware:
    """An assistant, and a model that records its steps and can be made to fail."""

    def __init__(self, image=None, vocab=None, options=0, work_size=8192, rewinds=True):
        vocab, image = vocab or small_vocab(), image or plain().image
        self.stand_in, self.steps, self.fails = StandIn(vocab), [], False
        self.vocab, self.image = OpenVocab(vocab), ffi.new("char[]", image)
        self.work, self.pointer = work_area(work_size), ffi.new("tkm_assistant *")
        self.status = lib.tkm_assistant_init(
            self.pointer, self.vocab.pointer, self.image, len(image), options, self.work, work_size
        )
        self.model, self.unfed = ffi.new("tkm_model *"), []
        names = ("feed", "logits", "rewind")[: 2 + rewinds]
        self.callbacks = [
            ffi.callback(ffi.typeof(getattr(self.model, n)), getattr(self, n)) for n in names
        ]
        for name, callback in zip(names, self.callbacks, strict=True):
            setattr(self.model, name, callback)

    def feed(self, _, ids, count, position):
        self.steps.append(("feed", position))
        if position == 0:
            self.stand_in.rewind(0)
            self.unfed = []
        assert position == len(self.stand_in.ids) + len(self.unfed)
        self.unfed += list(ids[0:count])
        return True

    def row(self):
        if self.unfed:
            self.last_row, self.unfed = self.stand_in.feed(self.unfed), []
        return self.last_row

    def logits(self, _, out, ids, first, count):
        wanted = self.row()[list(ids[0:count]) if ids else slice(first, first + count)]
        ffi.memmove(out, wanted.tobytes(), 4 * count)
        return not self.fails

    def rewind(self, _, position):
        self.steps.append(("rewind", position))
        self.stand_in.rewind(position)
        return True

    def ask(self, answer):
        self.steps.clear()
        self.stand_in.will_say(answer)
        lib.tkm_assistant_ask(self.pointer, b"go", 2)

    def run(self, call=DIM):
        self.ask(plain().script.answer([Call(*call)]))
        return lib.tkm_assistant_run(self.pointer, self.model)

    def first_call(self, size=None):
        call = ffi.new("char[]", size or plain().typed.call.size)
        return lib.tkm_assistant_call(self.pointer, 0, call, len(call)) and ffi.buffer(call)[:]


@pytest.mark.parametrize(
    "options", [0, lib.TKM_ASSISTANT_WHOLE_ROWS | lib.TKM_ASSISTANT_NO_FORCING]
)
def test_the_callbacks_lead_to_the_calls_struct(options):
    firmware = Firmware(options=options, work_size=plain().work_size)
    for call in (DIM, LOG):
        assert firmware.run(call) == lib.TKM_OUTCOME_CALL
        assert plain().typed.calls_in(firmware.first_call()) == [call]
    assert firmware.steps[0] == ("rewind", plain().fixed_tokens)
    assert not firmware.first_call(size=1)


@pytest.mark.parametrize("how", [{"rewinds": False}, {"options": lib.TKM_ASSISTANT_NO_REWIND}])
def test_a_model_that_cannot_rewind_gets_the_whole_prompt_each_time(how):
    firmware = Firmware(**how)
    for _ in range(2):
        assert firmware.run() == lib.TKM_OUTCOME_CALL
        assert firmware.steps[0] == ("feed", 0)


def test_after_the_model_fails_there_is_no_call_and_it_is_fed_from_the_start():
    firmware = Firmware()
    firmware.run()
    firmware.fails = True
    assert firmware.run() == lib.TKM_OUTCOME_ERROR
    assert (firmware.pointer.result.status, firmware.first_call()) == (lib.TKM_ERR_MODEL, False)
    firmware.fails = False
    assert firmware.run() == lib.TKM_OUTCOME_CALL
    assert firmware.steps[0] == ("feed", 0)


def test_a_turn_can_be_left_at_any_step():
    for steps in range(1, 14):
        firmware = Firmware()
        firmware.ask("")
        for step in (lib.tkm_assistant_next(firmware.pointer) for _ in range(steps)):
            if step.kind == lib.TKM_STEP_FEED:
                firmware.feed(None, step.ids, step.count, step.position)
        firmware.row()
        assert firmware.run() == lib.TKM_OUTCOME_CALL
    assert step.kind == lib.TKM_STEP_LOGITS


def test_logits_that_were_not_asked_for_are_refused_and_change_nothing():
    firmware, zeros = Firmware(), ffi.new("float[]", 600)
    floats, halves = (ffi.new("tkm_logit_format *", [type_]) for type_ in (0, 1))
    give = functools.partial(lib.tkm_assistant_give, firmware.pointer)
    assert give(floats, zeros, 1) == lib.TKM_ERR_ROW
    firmware.ask("")
    while (step := lib.tkm_assistant_next(firmware.pointer)).kind != lib.TKM_STEP_LOGITS:
        pass
    assert give(floats, zeros, step.count + 1) == lib.TKM_ERR_ROW
    assert give(floats, zeros, 1) == lib.TKM_OK
    assert give(halves, zeros, 1) == lib.TKM_ERR_ROW
    rest = lib.tkm_assistant_next(firmware.pointer)
    assert (rest.count, rest.ids) == (step.count - 1, step.ids + 1)


def test_a_bad_format_ends_only_that_turn():
    firmware = Firmware()
    firmware.model.format.type = lib.TKM_LOGITS_I32  # with a scale of 0
    assert (firmware.run(), firmware.pointer.result.status) == (
        lib.TKM_OUTCOME_ERROR,
        lib.TKM_ERR_ARGUMENT,
    )
    firmware.model.format.type = lib.TKM_LOGITS_F32
    assert firmware.run() == lib.TKM_OUTCOME_CALL


def test_the_wrong_vocabulary_an_unknown_option_or_too_small_a_work_area_is_refused():
    assert Firmware(options=8).status == lib.TKM_ERR_UNSUPPORTED
    assert Firmware(vocab=vocabs.toy()).status == lib.TKM_ERR_WRONG_VOCAB
    assert Firmware(work_size=plain().work_size - 1).status == lib.TKM_ERR_SPACE


@pytest.mark.parametrize(
    ("tag", "data", "status"),
    [
        ("HEAD", b"", lib.TKM_ERR_IMAGE),
        ("FIXD", words([1 << 19]), lib.TKM_ERR_IMAGE),
        ("SPLC", b"", lib.TKM_ERR_IMAGE),
        ("SPLC", words([0, 0xFFFFFFFF, 1, 1, 0]), lib.TKM_ERR_IMAGE),
        ("SPLC", words([8, 0, 0, 0, 0]), lib.TKM_ERR_UNSUPPORTED),
        ("GRM2", b"not a grammar at all", lib.TKM_ERR_IMAGE),
        ("TOOL", b"", lib.TKM_ERR_IMAGE),
        ("BIAS", bytes(1 << 14), lib.TKM_ERR_IMAGE),
        ("OPTS", words([999, 0]), lib.TKM_ERR_VERSION),
        ("NEWS", b"", lib.TKM_ERR_VERSION),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_or_newer_image_is_refused_on_opening(tag, data, status):
    sections = {**ASSISTANT_IMAGE.parse(plain().image, ""), tag: data}
    assert Firmware(ASSISTANT_IMAGE.build(sections)).status == status


def test_the_released_image_still_runs():
    """It has `dim` and `log`, in the json format. The call's bytes are tag, room and level."""
    vocab = tokmote.pack(RELEASED / "2" / "assistant.tkv")
    firmware = Firmware((RELEASED / "2" / "assistant.tka").read_bytes(), vocab)
    firmware.ask('{"name": "dim", "arguments": {"room": "kitchen", "level": 30}}')
    assert lib.tkm_assistant_run(firmware.pointer, firmware.model) == lib.TKM_OUTCOME_CALL
    assert np.trim_zeros(list(firmware.first_call(firmware.pointer.tools.call_size)), "b") == [
        0,
        0,
        1,
        30,
    ]


def test_the_callbacks_are_asked_again_for_a_sampler_over_the_whole_row():
    assistant = compiled(sampler={"temp": 1, "top_k": 0, "top_p": 1, "min_p": 0})
    once, again = Firmware(), Firmware(assistant.image, work_size=assistant.work_size)
    assert once.run(LOG) == again.run(LOG) == lib.TKM_OUTCOME_CALL
    assert again.first_call() == once.first_call()
    assert again.pointer.result.logits > once.pointer.result.logits


@pytest.mark.parametrize("top_k", [0, 1, 2])
def test_top_n_sigma_asks_for_no_pass_where_the_grammar_leaves_one_token(top_k):
    """Text that spells a marker is not forced, so such steps come inside this value."""
    schema = {"type": "object", "properties": {"v": {"const": "<|im_end|>"}}, "required": ["v"]}
    sampler = {"temp": 1, "top_k": top_k, "top_n_sigma": 1}
    assistant = compiled(tools=[Tool("t", "Do it.", schema)], sampler=sampler)
    firmware = Firmware(assistant.image, work_size=assistant.work_size)
    firmware.ask(assistant.script.answer([Call("t", {"v": "<|im_end|>"})]))
    assert lib.tkm_assistant_run(firmware.pointer, firmware.model) == lib.TKM_OUTCOME_CALL
    assert firmware.pointer.result.model_calls <= 2
