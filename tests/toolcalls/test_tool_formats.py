import dataclasses
import functools
import json
import random

import jsonschema
import pytest

import tokmote
from tests.support import vocabs
from tests.support.schemas import FLAG, INT, NULL, TEXT, array, number, record, tool
from tests.support.walks import (
    Walker,
    assert_same_masks,
    calls_in,
    client_with_just_its_needs,
    follow,
    json_vocab,
)
from tokmote.assistant.prompter import Prompter
from tokmote.models.chat_template import ChatTemplate
from tokmote.sources.downloads import llama_cpp_data
from tokmote.sources.vocabularies import find_source
from tokmote.toolcalls.call_writer import write_calls
from tokmote.toolcalls.formats import FORMATS
from tokmote.toolcalls.layout import first_text
from tokmote.toolcalls.tool_list import read_tools
from tokmote.vocab.pack import read_source
from tokmote.vocab.source import Attribute
from tokmote.vocab.writer import write_image

SEED, WALKS = 3, 20

# Each template, its format, and whether its text tests enable_thinking to any effect.
TEMPLATES = {
    "Qwen-Qwen2.5-7B-Instruct": ("hermes", False),
    "Qwen-Qwen3-0.6B": ("hermes", True),
    "ibm-granite-granite-4.0": ("hermes", False),
    "Qwen3-Coder": ("qwen3-coder", False),
    "Qwen3.5-4B": ("qwen3-coder", True),
    "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16": ("qwen3-coder", True),
    "LFM3": ("qwen3-coder", True),
    "ByteDance-Seed-OSS": ("seed-oss", False),
    "NVIDIA-Nemotron-Nano-v2": ("nemotron-v2", False),
    "meta-llama-Llama-3.1-8B-Instruct": ("llama3", False),
    "meta-llama-Llama-3.2-3B-Instruct": ("llama3", False),
    "GLM-4.6": ("glm4.5", True),
    "GLM-4.7-Flash": ("glm4.5", True),
    "Kimi-K2-Instruct": ("kimi-k2", False),
    "Kimi-K2-Thinking": ("kimi-k2", False),
    "mistralai-Ministral-3-14B-Reasoning-2512": ("ministral3", False),
    "google-gemma-4-31B-it": ("gemma4", True),
    "LFM2.5-8B-A1B": ("lfm2", False),
    "LFM2.5-VL": ("lfm2", False),
    "openbmb-MiniCPM5-1B": ("minicpm5", True),
}

# These list the tools, but expect a call to be in a message's content already.
SILENT_TEMPLATES = {"LFM2-8B-A1B": ("lfm2", False), "LFM2.5-Instruct": ("lfm2", False)}

NOTE = record(
    ["text"],
    text=TEXT,
    count={**INT, "minimum": -5},
    ratio=number(minimum=0, maximum=1),
    urgent=FLAG,
    tags=array(TEXT),
    place=record(room={"enum": ["hall", "Küche"]}, lit=FLAG),
    due={"anyOf": [{**TEXT, "format": "date"}, INT, NULL]},
)
TOOLS = [tool("write_note", NOTE), tool("halt", record())]
CALLS = [
    ("write_note", {"text": "plain"}),
    ("halt", {}),
    ("write_note", {"text": '{"not": json', "count": -3, "ratio": 0.25, "urgent": True}),
    ("write_note", {"text": "42", "tags": ["it's", 'a "b"', "c\nd"], "due": 7}),
    ("write_note", {"text": 'größer 🔔\n\t"x" \\ <b>', "place": {"room": "Küche", "lit": False}}),
    ("write_note", {"text": "", "tags": [], "due": "2024-02-29"}),
    ("write_note", {"text": "true", "due": None}),
]


def template_text(name):
    return (llama_cpp_data() / "models" / "templates" / f"{name}.jinja").read_text()


@functools.cache
def qwen2_with_markers(attribute):
    """Its padding entries renamed, as a real model has them."""
    if attribute is None:
        return vocabs.real("qwen2")
    source = read_source(find_source("qwen2"))
    texts, attributes = list(source.texts), list(source.attributes)
    markers = sorted({marker for layout in FORMATS.values() for marker in layout.markers})
    markers = [m for m in markers if m.endswith((">", "]"))]  # the rest start other formats' tags
    for token, marker in enumerate(markers, start=len(texts) - len(markers)):
        assert texts[token].startswith("[PAD")
        texts[token], attributes[token] = marker, attribute
    return tokmote.Vocab(
        write_image(dataclasses.replace(source, texts=texts, attributes=attributes))
    )


def written_by_template(name, layout, calls):
    """From the opening of the calls to the end of their last marker or brace."""
    listed = [
        {
            "id": layout.call_id.format(name=called, index=index),
            "type": "function",
            "function": {"name": called, "arguments": json.dumps(arguments)},
        }
        for index, (called, arguments) in enumerate(calls)
    ]
    messages = [
        {"role": "user", "content": "QUESTION"},
        {"role": "assistant", "content": "", "tool_calls": listed},
    ]
    text = ChatTemplate(template_text(name)).render(messages, prompt=False, tools=TOOLS)
    text = text.partition("QUESTION")[2]
    last = (layout.end if first_text(layout.end) else layout.call).split("ARGUMENTS")[-1]
    last = last.replace("~", " ").split()[-1:] or ["}"]
    return text[text.index(layout.opener) : text.rindex(last[0]) + len(last[0])]


@pytest.mark.parametrize("name", TEMPLATES)
@pytest.mark.parametrize("markers", [None, Attribute.CONTROL, Attribute.USER_DEFINED])
def test_what_a_template_writes_is_accepted_and_parses_back(name, markers):
    vocab, tool_format = qwen2_with_markers(markers), TEMPLATES[name][0]
    layout = FORMATS[tool_format]
    choice, spacing = ("auto", "fixed") if markers is None else ("required", "free")
    grammar = tokmote.Grammar.from_tools(TOOLS, vocab, tool_format, choice, True, spacing=spacing)
    # This template puts a string between double quotes, and does not escape those inside it.
    each = [c for c in CALLS if name != "LFM2.5-VL" or '"' not in c[1].get("text", "")]
    together = [] if tool_format == "llama3" else [each[:3]]  # whose template writes only one
    with tokmote.connect("host", vocab) as device:
        for calls in [[call] for call in each] + together:
            ids = device.tokenize(written_by_template(name, layout, calls), parse_special=True)
            is_token = markers is not None and not layout.is_bare and tool_format != "minicpm5"
            assert (ids[0] > 151_900) == is_token
            device.set_grammar(grammar)
            for token in [*ids, vocab.end_tokens[-1]]:
                device.accept(token)
            assert device.turn.end_reason == "complete"
            parsed = calls_in(device.detokenize(ids), tool_format, TOOLS)
            assert [(c["name"], json.loads(c["arguments"])) for c in parsed] == calls


@pytest.mark.parametrize(("name", "expected"), (TEMPLATES | SILENT_TEMPLATES).items())
def test_format_and_thinking_switch_are_detected(name, expected):
    assert dataclasses.astuple(tokmote.detect_format(template_text(name))) == expected


@pytest.mark.parametrize("tool_format", FORMATS)
def test_a_template_that_writes_a_formats_call_is_detected_as_that_format(tool_format):
    call = write_calls(FORMATS[tool_format], [("probe_tool", {"place": "two words", "count": 7})])
    source = (
        "{% for m in messages %}{{ m.role }}: {{ m.content }}"
        f"{{% if m.tool_calls %}}{{{{ {call!r} }}}}{{% endif %}} END {{% endfor %}}"
    )
    assert tokmote.detect_format(source).format == tool_format


@pytest.mark.parametrize("name", [*SILENT_TEMPLATES, "LFM2.5-VL"])
def test_an_earlier_call_stays_in_the_prompt(name):
    prompter = Prompter(template_text(name), vocabs.toy(), read_tools(TOOLS).tools)
    text = '<|tool_call_start|>[write_note(text="a", urgent=True)]<|tool_call_end|>'
    parser = tokmote.Parser(prompter.tool_format, TOOLS)
    parser.feed(text)
    assert prompter.text([{"role": "user", "content": "Note it."}, parser.message]).count(text) == 1


@pytest.mark.parametrize(
    "name", ["openai-gpt-oss-120b", "ibm-granite-granite-3.3-2B-Instruct", "google-gemma-2-2b-it"]
)
def test_an_unknown_template_lists_the_formats(name):
    with pytest.raises(tokmote.Error, match=r"hermes, qwen3-coder, .* json"):
        tokmote.detect_format(template_text(name))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            "too long",
        ),
        ("{{ 'a' * 99999999999 }}", "too large"),
        ("\n{% if %}", "line 2"),
    ],
)
def test_a_template_stays_in_its_sandbox(source, message):
    with pytest.raises(tokmote.Error, match=message):
        tokmote.detect_format(source)


# Strings with bounds and patterns, free values, and keys that the schema does not list.
ODD = record(
    ["code"],
    code={**TEXT, "pattern": "^[a-c<'\"\\\\\\]\n]+$", "minLength": 2, "maxLength": 12},
    short={**TEXT, "maxLength": 3},
    mode={"enum": ["it's", "a<b", "x\ny", 7, {"k": [True]}]},
    anything={},
    table={"type": "object", "additionalProperties": {**TEXT, "minLength": 1}},
)
OPEN = {**record([], a=INT), "additionalProperties": INT}


@pytest.mark.parametrize(
    ("tool_format", "spacing", "key_order"),
    [(name, "free", "any") for name in FORMATS]
    + [(name, "fixed", "schema") for name in ("needle", "gemma4", "lfm2", "minicpm5")],
)
def test_whatever_the_grammar_lets_through_parses_to_valid_calls(tool_format, spacing, key_order):
    layout, tools = FORMATS[tool_format], [*TOOLS, tool("odd", ODD), tool("open", OPEN)]
    vocab = json_vocab("</", "<![CDATA[", "]]>", *layout.markers)
    budget = 2 if layout.reasoning else None
    grammar = tokmote.Grammar.from_tools(
        tools,
        vocab,
        tool_format,
        "required",
        True,
        reasoning_budget=budget,
        spacing=spacing,
        key_order=key_order,
    )
    schemas = {each["function"]["name"]: each["function"]["parameters"] for each in tools}
    validators = {name: jsonschema.Draft202012Validator(each) for name, each in schemas.items()}
    limited = client_with_just_its_needs(grammar, vocab)
    walker, unreadable = Walker(vocab, SEED), []
    walker.closing[[p in (b":", b"=", b"'", b">") for p in walker.pieces]] = 1
    with tokmote.connect("host", vocab) as device:
        device.set_sampler(temp=0)
        for walk in range(WALKS):
            parser = tokmote.Parser(tool_format, tools)
            parser.feed(text := walker.walk(device, grammar))
            if walk < 2:
                assert_same_masks(limited, vocab, grammar, walker.tokens)
            try:
                parser.finish()
            except tokmote.Error as error:
                unreadable.append(str(error))
                continue
            assert parser.message["content"] == "", text
            for function in (call["function"] for call in parser.message["tool_calls"]):
                assert validators[function["name"]].is_valid(json.loads(function["arguments"])), (
                    text
                )
    assert all("twice" in cause for cause in unreadable)  # only a free object can repeat a key
    assert len(unreadable) < WALKS / 5


HALT = '<tool_call>\n{"name": "halt", "arguments": {}}\n</tool_call>'
HALTED = ("call", {"name": "halt", "arguments": "{}"})


def xml(key, value):
    parameter = f"<parameter={key}>\n{value}\n</parameter>"
    return f"<tool_call><function=write_note>{parameter}</function></tool_call>"


def noted(arguments):
    return "call", {"name": "write_note", "arguments": json.dumps(arguments, ensure_ascii=False)}


def joined(parts):
    merged = []
    for part in parts:
        if part.call:
            merged.append(("call", part.call["function"]))
        elif merged and merged[-1][0] == part.channel:
            merged[-1] = part.channel, merged[-1][1] + part.text
        else:
            merged.append((part.channel, part.text))
    return merged


@pytest.mark.parametrize(
    ("tool_format", "options", "text", "expected"),
    [
        (
            "hermes",
            {},
            f"<think>é <thin</think>a < b 🔔{HALT}\n{HALT}",
            [("reasoning", "é <thin"), ("content", "a < b 🔔"), HALTED, HALTED],
        ),
        ("hermes", {}, f"<think>{HALT}</think>", [("reasoning", HALT)]),
        ("hermes", {"reasoning": "close"}, f"<think>so{HALT}", [("reasoning", "so"), HALTED]),
        (
            "hermes",
            {"in_reasoning": True},
            "a</think>b<tool",
            [("reasoning", "a"), ("content", "b<tool")],
        ),
        ("hermes", {}, HALT[:-1], [("content", HALT[:-1])]),
        ("hermes", {}, HALT.replace("halt", "go"), [("content", HALT.replace("halt", "go"))]),
        (
            "hermes",
            {},
            '<tool_call>{"name":"write_note","arguments":'
            '{"text": "}\\"</tool_call><think>"}}</tool_call>',
            [noted({"text": '}"</tool_call><think>'})],
        ),
        ("qwen3-coder", {}, xml("text", '["a"'), [noted({"text": '["a"'})]),
        ("qwen3-coder", {}, xml("text", '{"a": 1}'), [noted({"text": '{"a": 1}'})]),
        ("qwen3-coder", {}, xml("text", "\n</tool_call> "), [noted({"text": "\n</tool_call> "})]),
        ("qwen3-coder", {}, xml("due", "None"), [noted({"due": None})]),
        (
            "qwen3-coder",
            {},
            cut_short := "<tool_call><function=write_note><parameter=text>"
            "<tool_call><function=halt></function></tool_call>",
            [("content", cut_short)],
        ),
        (
            "nemotron-v2",
            {},
            open_list := '<TOOLCALL>[{"name": "halt", "arguments": {}}',
            [("content", open_list)],
        ),
        ("json", {}, '{"name": "halt", "arguments": {}}', [HALTED]),
        ("json", {}, late := 'Say {"name": "halt", "arguments": {}}', [("content", late)]),
        ("llama3", {}, '{"answer": 4}', [("content", '{"answer": 4}')]),
    ],
)
def test_the_parts_are_the_same_however_the_stream_is_cut(tool_format, options, text, expected):
    data, rng = text.encode(), random.Random(text)
    for largest in (len(data), 1, 2, 5, 17):
        parser, parts, at = tokmote.Parser(tool_format, TOOLS, **options), [], 0
        while at < len(data):
            size = rng.randint(1, largest)
            parts += parser.feed(data[at : at + size])
            at += size
        assert joined(parts + parser.finish()) == expected


def test_a_raw_value_cannot_hold_its_closing_tag():
    vocab = vocabs.toy()
    with tokmote.connect("host", vocab) as device:
        device.set_grammar(tokmote.Grammar.from_tools(TOOLS, vocab, "qwen3-coder"))
        for byte in b"<tool_call>\n<function=write_note>\n<parameter=text>\na\n</parameter>":
            device.accept(byte)
        assert bytes(device.allowed()) == b"\n<"


@pytest.mark.parametrize(
    ("choice", "script", "called"),
    [
        ("auto", "No.", []),
        ("auto", HALT, ["halt"]),
        ("none", HALT, []),
        ("required", f"<think>why</think>{HALT}", ["halt"]),
        ("halt", HALT.replace("halt", "writ"), ["halt"]),
        ({"type": "function", "function": {"name": "halt"}}, HALT + HALT, ["halt"]),
    ],
)
def test_tool_choice(choice, script, called):
    vocab = vocabs.toy()
    with tokmote.connect("host", vocab) as device:
        device.set_sampler(temp=0)
        device.set_grammar(tokmote.Grammar.from_tools(TOOLS, vocab, tool_choice=choice))
        assert (vocab.end_tokens[0] in device.allowed()) == (choice in ("auto", "none"))
        text = device.detokenize(step.token for step in follow(device, vocab, script.encode()))
        assert device.turn.end_reason == ("complete" if called else "no_call")
    assert [call["name"] for call in calls_in(text, "hermes", TOOLS)] == called
