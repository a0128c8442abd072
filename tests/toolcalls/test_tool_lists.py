"""Tools in each shape that they come in, and the shapes that are refused."""

import datetime
import json
import socket
from typing import Annotated, Literal

import pydantic
import pytest

import tokmote
from tests.support import vocabs
from tests.support.schemas import INT, record
from tests.support.walks import accepts, calls_in
from tokmote.grammar.recipe import Recipe
from tokmote.toolcalls.tool_list import read_tools

BYTES = vocabs.toy()
LEVEL = record(level=INT)
DIM, HALT = {"name": "dim", "parameters": LEVEL}, {"name": "halt"}
CHAT = [{"type": "function", "function": each} for each in (DIM, HALT)]
ANTHROPIC = [
    {"name": "dim", "input_schema": LEVEL, "cache_control": {"type": "ephemeral"}},
    {"type": "custom", "name": "halt", "input_schema": {"type": "object"}},
]
MCP = [
    {"name": "dim", "title": "Dim", "inputSchema": LEVEL, "outputSchema": record(ok=INT)},
    {"name": "halt", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": False}},
]
GEMINI = [{"functionDeclarations": [DIM, HALT]}]
ASKING = {"model": "m", "messages": [{"role": "user", "content": "Dim it."}]}


def image(tools, **options):
    return bytes(tokmote.Grammar.from_tools(tools, BYTES, **options))


@pytest.fixture
def from_file(tmp_path):
    def compiled(content, name="input.json", **options):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return bytes(Recipe.from_file(tmp_path / name, None, options).compile(BYTES))

    return compiled


@pytest.mark.parametrize(
    "tools",
    [
        CHAT,
        [{"type": "function", "strict": True, **DIM}, {"type": "function", **HALT}],
        ANTHROPIC,
        MCP,
        {"tools": MCP},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": MCP}},
        GEMINI,
        GEMINI[0],
        [{"function_declarations": [{"name": "dim", "parametersJsonSchema": LEVEL}]}, HALT],
        {"contents": [], "tools": GEMINI},
        {**ASKING, "tools": CHAT},
        {**ASKING, "functions": [DIM, HALT]},
    ],
)
def test_every_shape_gives_the_same_grammar_and_parser(from_file, tools):
    assert image(tools) == from_file(tools) == image([DIM, HALT])
    assert calls_in('{"name": "dim", "arguments": {"level": 1}}', "json", tools)
    assert read_tools(tools).tools[0].parameters == LEVEL


@pytest.mark.parametrize(
    ("asked", "options"),
    [
        ({"tool_choice": None}, {"tool_choice": "auto"}),
        ({"tool_choice": "required"}, {"tool_choice": "required"}),
        ({"tool_choice": {"type": "auto"}}, {"tool_choice": "auto"}),
        ({"tool_choice": {"type": "any"}}, {"tool_choice": "required"}),
        ({"tool_choice": {"type": "none"}}, {"tool_choice": "none"}),
        ({"tool_choice": {"type": "tool", "name": "dim"}}, {"tool_choice": "dim"}),
        ({"tool_choice": CHAT[1]}, {"tool_choice": "halt"}),
        ({"function_call": {"name": "halt"}}, {"tool_choice": "halt"}),
        (
            {
                "tool_choice": {
                    "type": "allowed_tools",
                    "allowed_tools": {"mode": "required", "tools": CHAT[:1]},
                }
            },
            {"tool_choice": "dim"},
        ),
        (
            {
                "toolConfig": {
                    "functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["dim"]}
                }
            },
            {"tool_choice": "dim"},
        ),
        ({"parallel_tool_calls": True}, {"parallel": True}),
        ({"tool_choice": {"type": "auto", "disable_parallel_tool_use": False}}, {"parallel": True}),
    ],
)
def test_a_requests_own_choice_is_honoured_unless_one_is_given(from_file, asked, options):
    request = {**ASKING, "tools": CHAT, **asked}
    assert image(request) == from_file(request) == image(CHAT, **options)
    assert image(request, tool_choice="auto", parallel=False) == image(CHAT)
    if asked.keys() == {"tool_choice"} and "parallel" not in options:
        assert image(CHAT, **asked) == image(CHAT, **options)


@pytest.mark.parametrize(
    "asked",
    [
        {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": LEVEL}}},
        {"tools": [], "text": {"format": {"type": "json_schema", "name": "a", "schema": LEVEL}}},
        {"output_config": {"format": {"type": "json_schema", "schema": LEVEL}}},
        {"generationConfig": {"responseMimeType": "application/json", "responseSchema": LEVEL}},
    ],
)
def test_a_request_for_an_answer_gives_its_schema(from_file, asked):
    request, expected = {**ASKING, **asked}, bytes(tokmote.Grammar.from_json_schema(LEVEL, BYTES))
    assert bytes(tokmote.Grammar.from_json_schema(request, BYTES)) == from_file(request) == expected


@pytest.mark.parametrize(
    ("tools", "cause"),
    [
        ([{"name": "f", "arguments": {"level": INT}}], "'f' has 'arguments'"),
        ({"name": "f", "parameter_definitions": {"level": INT}}, "has 'parameter_definitions'"),
        ([{"name": "f", "slots": [{"name": "level"}]}], "has 'slots'"),
        ([{"name": "f", "paramters": "level"}], "has 'paramters'"),
        ([{"name": "f", "parameters": {}, "args": ["level"]}], "has 'args'"),
        ([{"function": HALT, "parameters": LEVEL}], "'parameters' beside 'function'"),
        ([{**DIM, "input_schema": record(other=INT)}], "both parameters and input_schema"),
        ([{"name": "f", "parameters": {"level": "integer"}}], "'level' directly in"),
        ([{"name": "f", "parameters": {"title": {"type": "string"}}}], "'title' directly in"),
        ([{"name": "f", "parameters": {"default": INT}}], "'default' directly in"),
        ([{"name": "f", "parameters": {"properties": {}, "level": INT}}], "'level' directly in"),
        ([{"name": "f", "parameters": [{"name": "level"}]}], "Use a JSON Schema"),
        ([{"name": "f", "parameters": json.dumps(LEVEL)}], "Use a JSON Schema"),
        (
            [DIM, {"type": "web_search_20250305", "name": "web_search"}],
            "Tool 2 is of the type 'web",
        ),
        ([{"googleSearch": {}}], "no name, only 'googleSearch'"),
        ([{**GEMINI[0], "codeExecution": {}}], "'codeExecution' is not"),
        (["dim"], "Tool 1 is 'dim'"),
        ([DIM, DIM], "Two tools are named 'dim'"),
        ([{"name": 'a"b'}], "will not do"),
        ({"tools": {"dim": LEVEL}}, "Make it a list"),
        ({"jsonrpc": "2.0", "result": {"tools": []}}, "no tools"),
        ({"jsonrpc": "2.0", "error": {"message": "Method not found"}}, "Method not found"),
        (ASKING, "no tools"),
        ({"tools": CHAT, "tool_choice": {"type": "web_search"}}, "not understood"),
        ({"tools": CHAT, "tool_choice": "dimm"}, "Did you mean 'dim'"),
        ({"tools": CHAT, "parallel_tool_calls": "false"}, "Use true or false"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(from_file, tools, cause):
    for compiled in (image, from_file):
        with pytest.raises(tokmote.Error, match=cause):
            compiled(tools)


def test_the_text_false_is_not_taken_for_true():
    with pytest.raises(tokmote.Error, match="Use True or False"):
        image(CHAT, parallel="false")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"jsonrpc": "2.0", "result": {"tools": MCP}}, "holds tools"),
        (GEMINI[0], "holds tools"),
        ({**ASKING, "response_format": {"type": "text"}}, "no schema for its answer"),
        ({"response_format": {"type": "json_schema", "json_schema": LEVEL}}, "has no schema"),
    ],
)
def test_what_is_no_schema_is_never_any_json(data, cause):
    with pytest.raises(tokmote.Error, match=cause):
        tokmote.Grammar.from_json_schema(data, BYTES)


@pytest.mark.parametrize("name", ["tools.json", "tools.yaml", "tools"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- name: dim\n  description: Dim a light\n", "YAML"),
        ("# My tools\ntools:\n  - name: dim\n", "YAML"),
        ('// My tools\n[{"name": "halt"}]', "starts with a comment"),
        ('/* My\ntools */ [{"name": "halt"}]', "starts with a comment"),
        ('# My tools\n[{"name": "halt"}]', "starts with a comment"),
        ('```json\n[{"name": "halt"}]\n```', "Markdown"),
        ('[{"name": "halt", "n\\u0061me": "go"}]', "'name' twice, as 'halt' and 'go'"),
    ],
)
def test_a_file_that_is_not_quite_json_says_what_it_is(from_file, name, text, cause):
    with pytest.raises(tokmote.Error, match=cause):
        from_file(text, name, format="json")


def test_gbnf_that_opens_with_a_comment_is_still_gbnf(from_file):
    text = '# note: - [a]\nroot ::= "a"'
    assert from_file(text, "a.txt") == bytes(tokmote.Grammar.from_gbnf(text, BYTES))


class Alarm(pydantic.BaseModel):
    """Set an alarm."""

    day: datetime.date
    snooze: "Alarm | None" = None


class Light:
    def dim(
        self, room: Literal["hall", "den"], level: Annotated[int, pydantic.Field(le=100)] = 50
    ) -> socket.socket:
        """Dim a light."""


def test_typed_functions_and_pydantic_models_are_tools():
    def halt() -> None: ...

    tools = [Light().dim, Alarm, halt]
    described = [(each.name, each.description) for each in read_tools(tools).tools]
    assert described == [("dim", "Dim a light."), ("Alarm", "Set an alarm."), ("halt", None)]
    grammar = tokmote.Grammar.from_tools(tools, BYTES, "json")
    for name, arguments, is_valid in (
        ("dim", {"room": "den"}, True),
        ("dim", {"room": "den", "level": 100}, True),
        ("dim", {"room": "den", "level": 101}, False),
        ("dim", {"level": 1}, False),
        ("Alarm", {"day": "2024-02-29", "snooze": {"day": "2024-03-01"}}, True),
        ("Alarm", {"day": "soon"}, False),
        ("halt", {}, True),
        ("halt", {"now": True}, False),
    ):
        text = json.dumps({"name": name, "arguments": arguments})
        assert accepts(grammar, BYTES, text) == is_valid, text


def test_a_client_librarys_own_objects_are_read_as_their_json():
    class Listed(pydantic.BaseModel):
        name: str
        description: str | None = None
        input_schema: dict = pydantic.Field(alias="inputSchema")

    assert image([Listed(name="dim", inputSchema=LEVEL)]) == image([DIM])


def untyped(level): ...
def starred(*levels: int): ...
def opaque(connection: socket.socket): ...
def unresolved(level: "Missing"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (untyped, "'level' of the function 'untyped' has no type"),
        (starred, "'levels' of the function 'starred' cannot be passed by name"),
        (opaque, "The types of 'opaque'.*socket"),
        (unresolved, "The types of 'unresolved'.*Missing"),
        (Light, "The types of 'Light'"),
        (int, "'int' has no fields"),
        (print, "Tool 1 is <built-in"),
    ],
)
def test_python_that_cannot_be_a_tool_is_refused_by_name(source, cause):
    with pytest.raises(tokmote.Error, match=cause):
        image([source])


def test_geminis_spellings_of_keywords_are_enforced(from_file):
    either = {"any_of": [{"ref": "#/defs/n"}, {"type": "STRING", "max_length": 2}], "type": None}
    listed = {"type": "ARRAY", "items": either, "minItems": "1", "max_items": 3}
    written = {"type": "OBJECT", "properties": {"max_items": listed}, "defs": {"n": INT}}
    items = {"anyOf": [INT, {"type": "string", "maxLength": 2}]}
    meant = record([], max_items={"type": "array", "items": items, "minItems": 1, "maxItems": 3})
    assert image([{"name": "f", "parameters": written}]) == image(
        [{"name": "f", "parameters": meant}]
    )
    assert from_file({"generation_config": {"response_schema": written}}) == from_file(meant)


def test_an_optional_argument_that_can_never_be_written_gets_a_warning(caplog):
    schema = record([], level={**INT, "enum": ["1", "2"]}, gone=False, never={"not": {}}, on=True)
    image([{"name": "dim", "parameters": schema}])
    (warning,) = caplog.messages
    assert "'dim', at #/properties/level: no value satisfies" in warning


def test_tools_that_are_still_text_are_refused_with_the_remedy():
    with pytest.raises(tokmote.Error, match=r"json\.loads"):
        image(json.dumps(CHAT))


def test_an_empty_list_of_allowed_tools_is_not_taken_for_all_of_them():
    allowed = {"mode": "auto", "tools": []}
    for choice in (allowed, {"allowed_tools": allowed}):
        with pytest.raises(tokmote.Error, match="empty list of tools"):
            tokmote.Grammar.from_tools(CHAT, BYTES, tool_choice={"type": "allowed_tools", **choice})


def test_a_count_of_geminis_with_too_many_digits_is_refused():
    schema = {"type": "OBJECT", "properties": {"a": {"type": "STRING", "maxLength": "9" * 5000}}}
    with pytest.raises(tokmote.Error, match="a/maxLength"):
        tokmote.Grammar.from_tools([{"name": "f", "parameters": schema}], BYTES)
