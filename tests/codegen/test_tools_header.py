"""tokmote/tools.h, as compilers and a user's handlers see it."""

import ast
import json
import random
import re
import subprocess

import pytest
from pycparser import CParser, c_ast

from tests.support.builds import output_of
from tests.support.schemas import FLAG, INT, TEXT, array, number, record
from tests.support.typed import Values, random_tools, same
from tests.support.walks import calls_in
from tokmote.assistant.typed.c_types import Bool, Enum, List, Struct, Text
from tokmote.assistant.typed.typed_tools import TypedTools
from tokmote.boards.board import FIRMWARE
from tokmote.codegen.tools_header import tools_header
from tokmote.toolcalls.call_writer import write_calls
from tokmote.toolcalls.formats import FORMATS
from tokmote.toolcalls.tool import Tool

WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror")
READER = [
    *sorted(FIRMWARE.glob("core/assistant/call_*.c")),
    *(FIRMWARE / "core/assistant" / name for name in ("numerals.c", "open_tools.c")),
]

NAMES = (
    *("int", "class", "errno", "linux", "stdin", "bool", "true", "NULL", "EOF", "I", "uint8_t"),
    *(
        "2nd",
        "",
        " ",
        "+",
        "-",
        "-1",
        "größe",
        "grosse",
        "温度",
        "a-b",
        "a_b",
        "a b",
        "a_b_2",
        "aB",
    ),
    *("__x", "_X", "has_int", "int_is_null", "padding_", "extra", "tool_mode", "*/", "??/", "a\\"),
)
HOSTILE = "*/ #error /* ??/\n#error \\\n\0 \u202e \x1b[2J *\\\n/ " + "long \\ " * 30
NULLABLE = {"type": ["integer", "null"]}
MODE = {"enum": list(NAMES), "description": HOSTILE}
AWKWARD = [
    Tool("set", HOSTILE, record([], mode=MODE, **dict.fromkeys(NAMES, NULLABLE))),
    Tool("Set", None, record(mode=MODE, args=record(a=number(), b=FLAG), _=array(INT))),
    Tool(
        "set_2", None, record(x={**TEXT, "default": HOSTILE[:40]}) | {"additionalProperties": True}
    ),
    Tool("mode", "*", record(args={"enum": [f"v{n}" for n in range(257)]}, c=FLAG, d=number())),
    *(Tool(name, None, record(a=FLAG)) for name in ("delete", "9", "温度", "mode.int", "errno")),
    Tool("halt", None, {}),
]

MAIN = r"""
#include <stdio.h>
#include "tokmote/call.h"

int main(void) {
    static uint32_t descriptors[16384];
    static uint8_t text[1 << 20];
    static tokmote_call calls[TOKMOTE_MAX_CALLS];
    tkm_tools tools;
    size_t size = 0, count = 0;
    if (scanf("%zu:", &size) != 1 || fread(descriptors, 1, size, stdin) != size ||
        tkm_tools_open(&tools, descriptors, size) != TKM_OK || tools.call_size != sizeof *calls) {
        return 1;
    }
    while (scanf("%zu:", &size) == 1 && fread(text, 1, size, stdin) == size) {
        tkm_tools_read_calls(&tools, (tkm_bytes){text, size}, calls, TOKMOTE_MAX_CALLS, &count);
        for (size_t i = 0; i < count; i++) {
            tokmote_dispatch(&calls[i], stdout);
        }
    }
    return 0;
}
"""


def header_in(folder, tools, tool_format="hermes", **options):
    typed = TypedTools(tools, {"format": tool_format, **options})
    (folder / "tools.h").write_text(tools_header(typed))
    return typed


def build(folder, handlers, parts):
    (folder / "main.c").write_text(f'#include <stdio.h>\n#include "tools.h"\n{handlers}{MAIN}')
    command = [
        "cc",
        f"-I{FIRMWARE / 'include'}",
        f"-DTOKMOTE_CALL_PARTS={parts}",
        "main.c",
        *READER,
    ]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def run(folder, typed, texts):
    pieces = [typed.descriptors, *(text.encode() for text in texts)]
    data = b"".join(b"%d:%b" % (len(piece), piece) for piece in pieces)
    return subprocess.check_output([folder / "a.out"], input=data).decode().splitlines()


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -std=c99",
        "gcc -std=gnu11 -fshort-enums -DLIBC",
        "clang -xc++ -std=gnu++17 -DLIBC",
        "clang -xc++ -std=c++11",
        "clang -std=c11 --target=i386-linux-gnu -ffreestanding",
        "arm-none-eabi-gcc -std=c11 -ffreestanding",
        "arm-none-eabi-gcc -std=c99 -ffreestanding -fno-short-enums",
    ],
)
def test_any_names_compile_cleanly_with_one_layout(tmp_path, compiler):
    header_in(
        tmp_path, AWKWARD + [Tool(f"r{n}", None, random_tools(n)[0].parameters) for n in range(20)]
    )
    libc = "".join(f"#include <{name}.h>\n" for name in ("errno", "stdio", "signal", "sys/stat"))
    (tmp_path / "use.c").write_text(f'#ifdef LIBC\n{libc}#endif\n#include "tools.h"\n')
    output_of(*compiler.split(), *WARNINGS, "-fsyntax-only", "use.c", cwd=tmp_path)
    assert re.fullmatch(r"[^\0\x1b\u202e]*", (tmp_path / "tools.h").read_text())


def test_another_layout_stops_the_build(tmp_path):
    header_in(tmp_path, [Tool("f", None, record(a=FLAG, b={**INT, "minimum": 0, "maximum": 999}))])
    command = ["gcc", "-fpack-struct", "-fsyntax-only", "tools.h"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "offsetof(tool_f_args, b) == 2" in result.stderr


def test_a_flag_that_gives_way_to_a_key_says_whose_it_is(tmp_path):
    header_in(tmp_path, [Tool("f", None, record(["has_a"], a=FLAG, has_a=FLAG))])
    assert re.search(r"bool has_a_2; +/\* the flag of a,", (tmp_path / "tools.h").read_text())


LIGHT = record(
    ["room"],
    room={"enum": ["hall", "Küche"]},
    level={**INT, "minimum": -1, "maximum": 128, "default": 50},
    default=array(record(at=number(), label={"type": ["string", "null"]})),
)
LIGHT_HANDLER = r"""
void handle_set_light(const tool_set_light_args *args, void *context) {
    const int16_t *level = &args->level;
    fprintf(context, "%d %d %d", args->room == TOOL_ROOM_KUCHE, args->has_level, *level);
    for (size_t i = 0; i < args->default_.count; i++) {
        const tool_set_light_default *each = &args->default_.items[i];
        fprintf(context, " %d %s", each->at == 20.1, each->has_label ? each->label.text : "-");
    }
    fputs("\n", context);
}
"""


def test_handlers_get_their_arguments_and_none_may_be_missing(tmp_path):
    tools = [Tool("setLight", None, LIGHT), Tool("halt", None, {})]
    typed = header_in(tmp_path, tools, parallel=True)
    assert "undefined reference to `handle_halt'" in build(tmp_path, LIGHT_HANDLER, 1).stderr
    halt = 'void handle_halt(void *context) { fputs("halt\\n", context); }'
    assert build(tmp_path, LIGHT_HANDLER + halt, typed.reader_parts).stderr == ""
    steps = [{"at": 20.1, "label": "é"}, {"at": 20, "label": None}]
    calls = [("setLight", {"room": "Küche", "default": steps}), ("halt", {})]
    calls.append(("setLight", {"room": "hall", "level": -1}))
    text = write_calls(FORMATS["hermes"], calls)
    assert run(tmp_path, typed, [text]) == ["1 0 50 1 é 0 -", "halt", "0 1 -1"]
    with pytest.raises(subprocess.CalledProcessError):  # this build lacks the part for tags
        run(tmp_path, TypedTools(tools, {"format": "glm4.5"}), [])


class Printer:
    """Writes handlers that print every member, from nothing but the header's text."""

    def __init__(self, header):
        plain = re.sub(r"(?s)/\*.*?\*/|TOKMOTE_PACKED_|extern \"C\" \{", "", header)
        plain = re.sub(r"(?m)^#.*", "", plain.partition("static inline")[0])
        scalars = ["bool", *(f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64))]
        self.nodes = CParser().parse("".join(f"typedef int {n};" for n in scalars) + plain).ext
        self.types = {n.name: n.type.type for n in self.nodes if isinstance(n, c_ast.Typedef)}

    def value(self, node, path):
        name = node.names[0] if isinstance(node, c_ast.IdentifierType) else ""
        if not isinstance(node := self.types.get(name, node), c_ast.Struct):
            style, cast = (
                ("%llu", "unsigned long long") if name[0] == "u" else ("%lld", "long long")
            )
            style, cast = ("%.17e", "double") if name == "double" else (style, cast)
            return f'printf("{style},", ({cast}){path});'
        members = {d.name: d.type for d in node.decls if not d.name.startswith("padding_")}
        i = f"i{path.count('.')}"
        if not name and "text" in members:
            each = f'printf("\\\\x%02x", (uint8_t){path}.text[{i}]);'
            loop = f"for (int {i} = 0; {i} <= {path}.length; {i}++) {each}"
            return f'printf("b\'"); {loop} printf("\',");'
        if name:
            body = "".join(self.value(m.type, f"{path}.{key}") for key, m in members.items())
        else:
            each = self.value(members["items"].type.type, f"{path}.items[{i}]")
            body = f"for (int {i} = 0; {i} < {path}.count; {i}++) {{ {each} }}"
        return f'printf("["); {body} printf("],");'

    def handlers(self):
        functions = [node for node in self.nodes if isinstance(node, c_ast.Decl)]
        for index, function in enumerate(functions):
            *args, _ = (each.type.type.type for each in function.type.args.params)
            first = "".join(f"const {each.names[0]} *args, " for each in args)
            body = self.value(args[0], "(*args)") if args else 'printf("[]");'
            head = f"void {function.name}({first}void *context)"
            yield f'{head} {{ printf("{index},"); {body} puts(""); }}\n'


def printed_value(ctype, printed):
    """The JSON value that a handler's output stands for."""
    match ctype:
        case Enum(values):
            return values[printed]
        case Text():
            assert printed[-1] == 0
            return json.loads(printed[:-1]) if ctype.is_json else printed[:-1].decode()
        case List(item):
            return [printed_value(item, each) for each in printed]
        case Struct(members):
            values, rest = {}, iter(printed)
            for member in members:
                has = next(rest) if member.optional or member.nullable else True
                is_null = next(rest) if member.optional and member.nullable else not member.optional
                value = next(rest)
                if has or member.default:
                    value = printed_value(member.type, value)
                    assert has or is_null or same(value, json.loads(member.default))
                if has or is_null:
                    values |= value if member.key is None else {member.key: value if has else None}
            return values
        case _:
            return bool(printed) if isinstance(ctype, Bool) else printed


@pytest.mark.parametrize("tool_format", ["hermes", "qwen3-coder", "gemma4", "lfm2"])
def test_compiled_handlers_see_what_python_parses(tmp_path, tool_format):
    seed = 1000 + 10 * len(tool_format)
    schemas = [each.parameters for n in range(3) for each in random_tools(seed + n)]
    tools = [Tool(f"f{n}", None, schema) for n, schema in enumerate(schemas)]
    typed = header_in(tmp_path, tools, tool_format)
    handlers = "".join(Printer((tmp_path / "tools.h").read_text()).handlers())
    assert build(tmp_path, handlers, typed.reader_parts).stderr == ""
    values = Values(random.Random(seed))
    texts = [
        write_calls(FORMATS[tool_format], values.calls(typed, tool_format)) for _ in range(100)
    ]
    texts = [text for text in texts if len(text) < 1000]  # or a JSON text might not fit
    wanted = calls_in(" Then: ".join(texts), tool_format, tools)
    assert len(wanted) > 50
    for line, call in zip(run(tmp_path, typed, texts), wanted, strict=True):
        index, printed = ast.literal_eval(line)
        name, _, arguments = typed.call.tools[index]
        assert name == call["name"]
        assert same(printed_value(arguments, printed), json.loads(call["arguments"])), line
