"""What the openai package gets from a server, whole and streamed. The logits are stand-ins."""

import json
import re
from typing import Literal

import openai
import pydantic
import pytest

from tests.support.assistants import CHATML
from tests.support.serving import (
    CONTROLS,
    END,
    TOOLS,
    StandIn,
    byte_vocab,
    hermes_call,
    serving,
    template,
    user,
)

DIM, LOG = hermes_call("dim", room="hall", level=30), hermes_call("log", note="hi")


def calls_of(choice):
    functions = [call.function for call in choice.message.tool_calls or ()]
    return [(function.name, json.loads(function.arguments)) for function in functions]


def test_the_one_model_is_listed(served):
    assert [model.id for model in served.client.models.list()] == ["stand-in"]
    assert served.client.models.retrieve("stand-in").object == "model"
    with pytest.raises(openai.NotFoundError):
        served.client.models.retrieve("other")


def test_characters_survive_being_split_across_tokens(served):
    served.model.says(text := "Größe 🔔\u2028\n\ndata: [DONE]")
    choice = served.both()
    assert (choice.message.content, choice.finish_reason) == (text, "stop")
    usage = served.ask().usage
    assert usage.prompt_tokens == len(served.model.prompt)
    assert usage.completion_tokens == len(text.encode()) + 1
    assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens
    cut = served.both(max_completion_tokens=3, max_tokens=9)
    assert (cut.message.content, cut.finish_reason) == ("Gr\ufffd", "length")


@pytest.mark.parametrize(
    "options",
    [
        {"temp": 1.5, "top_k": 5, "repeat_penalty": 1.3},
        {"top_p": 0.5, "frequency_penalty": 1, "presence_penalty": 0.5, "min_p": 0},
    ],
)
def test_one_seed_gives_the_reply_of_chat(served, run_with_model, tmp_path, options):
    byte_vocab().save(tmp_path / "bytes.tkv")
    model = StandIn()
    model.vocab_source = "bytes.tkv"
    settings = [f"--set={name}={value}" for name, value in options.items()]
    output = run_with_model(
        model, "chat", "-pHi", "--seed=7", "--max-tokens=20", "--json", *settings
    )
    expected = json.loads(output.out)["message"]["content"]
    body = {"temperature" if name == "temp" else name: x for name, x in options.items()}
    assert served.both(seed=7, max_tokens=20, extra_body=body).message.content == expected
    assert served.both(seed=8, max_tokens=20, extra_body=body).message.content != expected
    assert served.both(seed=7, max_tokens=20).message.content != expected


@pytest.mark.parametrize("parallel", [False, True])
def test_the_calls_are_those_of_chat(served, run_with_model, tmp_path, parallel):
    byte_vocab().save(tmp_path / "bytes.tkv")
    (tmp_path / "tools.json").write_text(json.dumps(TOOLS))
    model = StandIn()
    model.vocab_source = "bytes.tkv"
    for each in (model, served.model):
        each.says(f"{DIM}\n{LOG}")
    flags, fields = (["--parallel"], {"parallel_tool_calls": True}) if parallel else ([], {})
    output = run_with_model(
        model, "chat", "-pHi", "--seed=7", "--json", "--tools=tools.json", *flags
    )
    expected = json.loads(output.out)["message"]["tool_calls"]
    assert served.both(tools=TOOLS, seed=7, **fields).message.to_dict()["tool_calls"] == expected
    assert (served.model.prompt, len(expected)) == (model.prompt, 1 + parallel)


def test_any_whole_number_is_a_seed(served):
    for seed in (0, -5, 2**32 - 1, 2**63 - 1):
        served.both(seed=seed, max_tokens=10)
    assert len({served.ask(max_tokens=20).choices[0].message.content for _ in range(2)}) == 2


def test_nothing_is_left_over_from_an_earlier_request(served):
    plain = served.both(seed=1, max_tokens=12).message.content
    biased = served.ask(max_tokens=3, logit_bias={"195": 100}, temperature=0)
    assert biased.choices[0].message.content == "\ufffd" * 3
    served.ask(max_tokens=5, tools=TOOLS, tool_choice="required", stop="a", frequency_penalty=2)
    assert served.both(seed=1, max_tokens=12).message.content == plain


@pytest.mark.parametrize(
    ("stop", "content", "tokens"),
    [
        ("END", "one EN two ", 14),
        (["never", "é!", "END!"], "one EN two END ", 18),
        ("one", "", 3),
        (["é! EN!"], "one EN two END é! EN", 22),
    ],
)
def test_a_stop_text_ends_the_answer_and_is_never_sent(served, stop, content, tokens):
    served.model.says("one EN two END é! EN")
    choice = served.both(stop=stop)
    assert (choice.message.content, choice.finish_reason) == (content, "stop")
    assert served.ask(stop=stop, max_tokens=tokens).choices[0] == choice
    assert served.ask(stop=stop).usage.completion_tokens == tokens


def test_a_stop_text_is_not_looked_for_in_reasoning_or_calls(served):
    served.model.says(f"<think>\nThe hall.\n</think>\n\n{DIM}")
    choice = served.both(tools=TOOLS, stop=["hall", "\n"])
    assert (choice.message.reasoning_content, choice.finish_reason) == ("The hall.", "tool_calls")


def test_a_call_its_result_and_a_second_turn(served):
    served.model.says(f"I will.\n{DIM}")
    first = served.both("Dim the hall", tools=TOOLS)
    assert (first.message.content, first.finish_reason) == ("I will.", "tool_calls")
    assert calls_of(first) == [("dim", {"room": "hall", "level": 30})]
    call_id = first.message.tool_calls[0].id
    result = {"role": "tool", "tool_call_id": call_id, "content": "now at 30"}
    for echoed in (first.message, first.message.model_dump()):
        served.model.says("It is done.")
        second = served.both([*user("Dim the hall"), echoed, result], tools=TOOLS)
        assert (second.message.content, second.finish_reason) == ("It is done.", "stop")
        assert served.model.prompt_text.endswith(
            f"I will.\n{DIM}<|im_end|>\n<|im_start|>user\n<tool_response>\nnow at 30\n"
            "</tool_response><|im_end|>\n<|im_start|>assistant\n"
        )
    served.model.says(LOG)
    third = served.both([*user("Dim the hall"), first.message, result], tools=TOOLS)
    assert third.message.content is None
    assert third.message.tool_calls[0].id != call_id


def test_tool_choice_and_parallel_calls_are_enforced(served):
    def names(**options):
        choice = served.both(tools=TOOLS, temperature=0, max_tokens=200, **options)
        return [name for name, _ in calls_of(choice)]

    served.model.says(f"{DIM}\n{LOG}")
    assert names(parallel_tool_calls=True) == ["dim", "log"]
    assert names(parallel_tool_calls=False) == ["dim"]
    assert names(tool_choice="none") == []
    served.model.says(LOG.replace("log", "dim"))
    assert names(tool_choice={"type": "function", "function": {"name": "log"}}) == ["log"]
    served.model.says("X" + LOG[1:])
    assert (names(), names(tool_choice="required")) == ([], ["log"])


@pytest.mark.parametrize("name", ["meta-llama-Llama-3.2-3B-Instruct", "google-gemma-2-2b-it"])
def test_several_calls_can_be_answered_whatever_the_template_allows(name):
    """Llama's refuses a second call in a message, and Gemma's a second user message in a row."""
    notes = ("first note", "second note")
    calls = [
        {"id": note, "function": {"name": "log", "arguments": json.dumps({"note": note})}}
        for note in notes
    ]
    results = [{"role": "tool", "tool_call_id": note, "content": note.upper()} for note in notes]
    history = [*user("Hi"), {"role": "assistant", "tool_calls": calls}, *results]
    with serving(StandIn(template(name))) as served:
        served.ask(history, tools=TOOLS, max_tokens=1)
        found = re.findall(r"(?i)(?:first|second) note", served.model.prompt_text)
    assert found == ["first note", "second note", "FIRST NOTE", "SECOND NOTE"]


@pytest.mark.parametrize("limit", [5, len(DIM) - 13, len(DIM) - 1, len(DIM) + 20])
def test_a_truncated_turn_has_no_call(served, limit):
    served.model.says(f"{DIM}\n{LOG}")
    choice = served.both(tools=TOOLS, parallel_tool_calls=True, max_tokens=limit)
    assert (choice.message.tool_calls, choice.finish_reason) == (None, "length")


def test_the_packages_own_helpers_read_schemas_and_calls(served):
    class Light(pydantic.BaseModel):
        room: Literal["hall", "attic"]
        on: bool

    completions = served.client.chat.completions
    served.model.says('{"room": "hell", "on": true}')
    request = {"model": "any", "messages": user("Hi"), "temperature": 0}
    answer = completions.parse(**request, response_format=Light).choices[0].message
    assert answer.parsed == Light(room="hall", on=True)
    served.model.says(hermes_call("Light", room="attic", on=False))
    request["tools"] = [openai.pydantic_function_tool(Light)]
    with completions.stream(**request) as stream:
        called = stream.get_final_completion().choices[0].message
    assert called.tool_calls[0].function.parsed_arguments == Light(room="attic", on=False)
    result = {"role": "tool", "tool_call_id": called.tool_calls[0].id, "content": ""}
    first, second = (message.model_dump(warnings=False) for message in (answer, called))
    history = [*user("Hi"), first, *user("More"), second, result]
    assert served.ask(history, max_tokens=1).choices


def test_json_object_is_enforced_and_may_be_cut_short(served):
    served.model.says('["a": "<think>"} and more')
    options = {"response_format": {"type": "json_object"}, "temperature": 0}
    choice = served.both(tools=TOOLS, tool_choice="none", **options)
    assert (json.loads(choice.message.content), choice.finish_reason) == ({"a": "<think>"}, "stop")
    assert served.both(max_tokens=4, **options).finish_reason == "length"


def test_reasoning_is_set_apart_and_can_be_switched_off(served):
    served.model.says("<think>\nLet me see.\n</think>\n\nFour. ")
    message = served.both(reasoning_effort="high").message
    assert (message.reasoning_content, message.content) == ("Let me see.", "Four.")
    assert served.model.prompt_text.endswith("assistant\n")
    for off in ({"reasoning_effort": "none"}, {"chat_template_kwargs": {"enable_thinking": False}}):
        served.ask(max_tokens=1, extra_body=off)
        assert served.model.prompt_text.endswith("<think>\n\n</think>\n\n")


def test_reasoning_tags_may_be_control_tokens():
    with serving(StandIn(CHATML + "{# [THINK] [/THINK] #}")) as served:
        opening, closing = (END + CONTROLS.index(tag) for tag in ("[THINK]", "[/THINK]"))
        served.model.says(opening, "Hm.", closing, "Yes.")
        message = served.both().message
        assert (message.reasoning_content, message.content) == ("Hm.", "Yes.")
        assert "always reasons" in served.refusal({"reasoning_effort": "none"})["message"]


def test_a_model_that_knows_no_tools_must_call_one_but_not_after_a_result():
    with serving(StandIn(CHATML)) as served:
        served.model.says('X"name": "log", "arguments": {"note": "hi"}}')
        first = served.both(tools=TOOLS, temperature=0)
        assert calls_of(first) == [("log", {"note": "hi"})]
        served.model.says("Noted.")
        result = {"role": "tool", "tool_call_id": first.message.tool_calls[0].id, "content": "ok"}
        second = served.both([*user("Hi"), first.message, result], tools=TOOLS)
        assert second.message.content == "Noted."
        assert served.refusal({"reasoning_effort": "low"})["param"] == "reasoning_effort"


def test_a_format_can_be_named_where_the_template_shows_none():
    source = template("ibm-granite-granite-3.3-2B-Instruct")
    with serving(StandIn(source)) as served:
        assert "Name the format" in served.refusal({"tools": TOOLS})["message"]
    with serving(StandIn(source), tool_format="hermes") as served:
        served.model.says(LOG)
        assert calls_of(served.both(tools=TOOLS)) == [("log", {"note": "hi"})]
        assert served.ask(response_format={"type": "json_object"}, max_tokens=1).choices


def test_parts_and_the_developer_role_reach_the_prompt(served):
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "two", "cache_control": {}}]
    served.ask([{"role": "developer", "content": parts[:1]}, *user(parts)], max_tokens=1)
    assert served.model.prompt_text == (
        "<|im_start|>system\nOne<|im_end|>\n<|im_start|>user\nOne\ntwo<|im_end|>\n"
        "<|im_start|>assistant\n"
    )


@pytest.mark.parametrize("role", ["system", "user"])
def test_a_system_message_may_come_alone(role):
    """It becomes the user's where the template has no such role."""
    kept = "messages" if role == "system" else "messages if m.role != 'system'"
    source = "{% for m in " + kept + " %}{{ m.role }}: {{ m.content }};{% endfor %}"
    with serving(StandIn(source)) as served:
        served.ask([{"role": "system", "content": "Greet me."}], max_tokens=1)
        assert served.model.prompt_text == f"{role}: Greet me.;"


def test_an_answer_ends_at_the_end_of_the_context(served, monkeypatch):
    served.ask(max_tokens=1)
    size = len(served.model.prompt)
    monkeypatch.setattr(served.model, "context_size", size + 4, raising=False)
    choice = served.both(seed=1, max_tokens=100)
    assert (len(choice.message.content), choice.finish_reason) == (4, "length")
    error = served.refusal({"messages": user("Hi, Hi"), "stream": True})
    assert (error["code"], f"has {size + 4} tokens" in error["message"]) == (
        "context_length_exceeded",
        True,
    )
