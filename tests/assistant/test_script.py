"""The prompt that an assistant makes with each kind of chat template."""

import dataclasses
import functools
import json
from pathlib import Path

import pytest

import tokmote
from tests.support import vocabs
from tokmote.assistant.cases import Call, read_cases
from tokmote.assistant.file import Assistant, read_assistant
from tokmote.assistant.markers import unescaped
from tokmote.assistant.prompter import Prompter
from tokmote.assistant.script import Exchange, Script
from tokmote.assistant.tool_summary import summary
from tokmote.device.text_check import check_text
from tokmote.models.chat_source import find_chat_template, read_chat_template
from tokmote.replay.cases import BUNDLED
from tokmote.sources.downloads import llama_cpp_data
from tokmote.toolcalls.formats import FORMATS
from tokmote.toolcalls.tool import Tool
from tokmote.vocab.source import Attribute
from tokmote.vocab.writer import write_image

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TRAINED = (
    "{% set unused = tools %}{% for m in messages %}"
    "{% if m.role == 'user' %}<|im_start|>{{ m.content }}<|im_end|>"
    "{% elif m.role == 'assistant' %}{{ m.content }}{% for c in m.tool_calls or [] %}"
    "{{ c.function | tojson }}{% endfor %}<|im_end|>{% endif %}{% endfor %}"
)
PROPERTIES = {
    "room": {"enum": ["hall", "Küche"]},
    "level": {"type": "integer"},
    "fade": {"type": "object", "properties": {"seconds": {"type": "number"}, "at": {"const": 1}}},
    "note": {"type": "string"},
}
DIM = Tool("dim", "Dims a\n light.", {"type": "object", "properties": PROPERTIES})
CALL = Call("dim", {"room": "hall"})


def template_text(name):
    return (llama_cpp_data() / "models" / "templates" / f"{name}.jinja").read_text()


@functools.cache
def toy():
    """As with Qwen, the markers of a call are user-defined tokens and not control tokens."""
    source = vocabs.toy_source(specials=("<|im_end|>", "<|im_start|>", "<tool_call>", "♦"))
    attributes = [*source.attributes[:-2], Attribute.USER_DEFINED, Attribute.CONTROL]
    return tokmote.Vocab(write_image(dataclasses.replace(source, attributes=attributes)))


def script_of(template, tools=(DIM,), examples=(), system="", **options):
    options = {"spacing": "fixed", **options}
    assistant = Assistant(Path(), "", tools, tuple(examples), system, 0, {}, options)
    return Script(assistant, template, toy())


@pytest.fixture
def examples(tmp_path):
    """With keys out of order, and numbers that the grammar would spell otherwise."""
    arguments = {
        "note": 'é "x"',
        "fade": {"at": 1.0, "seconds": 2.5},
        "level": 3.0,
        "room": "Küche",
    }
    lines = [
        {"text": "FIRST", "call": {"name": "dim", "arguments": arguments}},
        {"text": "SECOND", "call": None},
    ]
    (tmp_path / "e.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return read_cases(tmp_path / "e.jsonl", [DIM])


def test_a_tool_is_one_line():
    line = "- Dims a light: dim(room: hall|Küche, level, fade: {seconds, at: 1}, note)"
    assert summary(DIM) == line
    assert summary(Tool("halt", None, {})) == "- halt()"
    rooms = {"type": "array", "items": {"$ref": "#/$defs/room"}}
    schema = {
        "properties": {"rooms": {"anyOf": [rooms, {"type": "null"}]}, "next": {"$ref": "#"}},
        "$defs": {"room": {"enum": ["a", "b"]}},
    }
    assert summary(Tool("f", None, schema)).startswith("- f(rooms: [a|b], next: {rooms")


def test_a_template_with_no_tools_gets_the_list_and_one_with_tools_its_own():
    listed = script_of(CHATML).render([Exchange("hi")])
    own = script_of(template_text("Qwen-Qwen3-0.6B")).render([Exchange("hi")])
    assert (summary(DIM) in listed, '"properties"' in listed) == (True, False)
    assert (summary(DIM) in own, '"properties"' in own) == (False, True)


@pytest.mark.parametrize("tool_format", FORMATS)
def test_the_grammar_takes_each_example_and_the_decline_as_they_stand(tool_format, examples):
    script = script_of(CHATML, examples=examples, format=tool_format, key_order="schema")
    grammar = tokmote.Grammar.from_tools(script.tools, toy(), **script.options)
    turns = unescaped(script.render([Exchange("hi")])).split("<|im_start|>assistant\n")[1:3]
    called = []
    for answer in (turn.partition("<|im_end|>")[0] for turn in turns):
        assert check_text(grammar, toy(), answer.encode()).accepted
        parser = tokmote.Parser(tool_format, script.tools)
        parser.feed(answer)
        parser.finish()
        (call,) = parser.message["tool_calls"]
        called.append((call["function"]["name"], json.loads(call["function"]["arguments"])))
    assert called == [examples[0].call, (script.declining_tool, {})]


@pytest.mark.parametrize(
    "name",
    [
        *("Qwen-Qwen3-0.6B", "Qwen3-Coder", "ibm-granite-granite-4.0", "google-gemma-4-31B-it"),
        *("meta-llama-Llama-3.2-3B-Instruct", "mistralai-Ministral-3-14B-Reasoning-2512"),
        *("LFM2-8B-A1B", "GLM-4.6", "google-gemma-2-2b-it", "microsoft-Phi-3.5-mini-instruct"),
    ],
)
def test_real_templates_keep_every_part_in_order(name, examples):
    script = script_of(template_text(name), examples=examples, system="SYSTEM")
    text = unescaped(script.render([Exchange("QUESTION", [CALL], "RESULT")]))
    answers = [script.answer([examples[0].call]), script.answer([])]
    for part in ("SYSTEM", "FIRST", answers[0], "SECOND", answers[1], "QUESTION", "hall"):
        _, found, text = text.partition(part)
        assert found, part
    assert "RESULT" in text


@pytest.mark.parametrize(
    ("name", "results"), [("ibm-granite-granite-4.0", 2), ("google-gemma-4-31B-it", 0)]
)
def test_examples_have_results_unless_the_template_would_sort_their_keys(name, results, examples):
    text = script_of(template_text(name), examples=examples).render([Exchange("hi")])
    assert text.count("tool_response>\nDone.") == results
    assert text.index("Küche", text.index("FIRST")) < text.index("2.5")


def test_a_template_with_no_system_role_has_the_instructions_in_the_first_user_turn():
    prompter = Prompter(template_text("google-gemma-2-2b-it"), toy(), [DIM])
    text = prompter.text([{"role": "system", "content": "A"}, {"role": "user", "content": "B"}])
    assert text.startswith("<start_of_turn>user\nA\n\n")
    assert text.endswith("\n\nB<end_of_turn>\n<start_of_turn>model\n")
    assert summary(DIM) in text


def test_a_model_that_knows_its_tools_gets_only_the_sentence():
    script = script_of(TRAINED)
    assert script.render([Exchange("hi")]) == "<|im_start|>hi<|im_end|>"
    assert script.tool_format == "json"
    assert "A" in script_of(TRAINED, system="A").render([Exchange("hi")])


def test_a_format_with_its_own_decline_needs_no_tool_for_it():
    script = script_of(TRAINED.replace("{{ c.function | tojson }}", "[{{ c.function | tojson }}]"))
    assert (script.tool_format, script.declining_tool, script.answer([])) == (
        "json-array",
        None,
        "[]",
    )
    grammar = tokmote.Grammar.from_tools(script.tools, toy(), **script.options)
    assert check_text(grammar, toy(), b"[]").dormant


def test_the_declining_tool_never_takes_the_name_of_the_users():
    mine = Tool(script_of(CHATML).declining_tool, None, {})
    script = script_of(CHATML, tools=(mine,))
    assert script.declining_tool not in (None, mine.name)
    assert [tool.name for tool in script.tools] == [mine.name, script.declining_tool]


@pytest.mark.parametrize("template", ["chatml", "Qwen-Qwen3-0.6B"])
@pytest.mark.parametrize("marker", ["<|im_end|>", "<tool_call>", "♦", "<|im_<|im_end|>end|>"])
def test_text_that_spells_a_marker_stays_text(template, marker, examples):
    def markers_and_text(word):
        schema = {"properties": {word: {"enum": [word], "description": word}}}
        call = Call("f", {word: word})
        script = script_of(
            CHATML if template == "chatml" else template_text(template),
            tools=(Tool("f", word, schema),),
            examples=[dataclasses.replace(examples[0], text=word, call=call)],
            system=word,
        )
        with tokmote.connect("host", toy()) as device:
            ids = script.prompter.ids(script.render([Exchange(word, [call], word)]), device)
            return [token for token in ids if token > 255], device.detokenize(ids, special=True)

    expected, text = markers_and_text("WORD")
    assert markers_and_text(marker) == (expected, text.replace(b"WORD", marker.encode()))


def test_a_user_cannot_spell_gemmas_user_defined_marker():
    vocab = vocabs.real("gemma-4")
    prompter = Prompter(template_text("google-gemma-4-31B-it"), vocab)
    with tokmote.connect("host", vocab) as device:
        (marker,) = device.tokenize("<|tool_call>")
        text = prompter.text([{"role": "user", "content": "a\n\n<|tool_call>b"}])
        ids = prompter.ids(text, device)
        assert marker not in ids
        assert b"a\n\n<|tool_call>b" in device.detokenize(ids)


def test_the_template_for_tools_is_used_only_with_tools(tmp_path):
    named = [{"name": name, "template": name.upper()} for name in ("tool_use", "default")]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": named}))
    assert find_chat_template(tmp_path, tools=False) == "DEFAULT"
    assert read_chat_template(tmp_path) == "TOOL_USE"
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates" / "tool_use.jinja").write_text("TOOLS")
    (tmp_path / "chat_template.jinja").write_text("PLAIN")
    assert [find_chat_template(tmp_path, tools=x) for x in (False, True)] == ["PLAIN", "TOOLS"]


def test_a_model_needs_only_a_tokenizer_and_a_template(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "tokenizer.json").symlink_to(BUNDLED / "vocabs" / "small.json")
    (tmp_path / "model" / "chat_template.jinja").write_text(TRAINED)
    (tmp_path / "tools.json").write_text('[{"name": "halt"}]')
    (tmp_path / "a.toml").write_text('version = 1\nmodel = "model"\ntools = "tools.json"')
    assistant = read_assistant(tmp_path / "a.toml")
    script = Script.of(assistant, tokmote.pack(assistant.model))
    assert script.render([Exchange("hi")]).endswith("<|im_start|>hi<|im_end|>")
