"""Measures the tiny assistant, and rewrites the tables of docs/tiny-assistant.md."""

import statistics
from collections import Counter
from pathlib import Path

from tokmote.assistant.cases import Case, read_cases
from tokmote.assistant.file import read_assistant
from tokmote.boards.board import DEFAULT_BOARD, Board, load_board
from tokmote.support.display import markdown_table
from tokmote.support.errors import MismatchError
from tokmote.toolchain.elf import measure
from tokmote.toolchain.stack import CallGraph
from tools import demo, demo_build
from tools.pages import rewrite_section
from tools.system import ROOT

PAGE = ROOT / "docs" / "tiny-assistant.md"

_DECLINE = "To decline"
_KINDS = ("dim_light", "set_timer", "lock_door", _DECLINE)

# In the order of WAYS in measure.c.
_WAYS = ("Forced text and allowed ids", "Forced text alone", "Allowed ids alone", "Neither")


def cases_of(name: str) -> list[Case]:
    tools = read_assistant(demo_build.EXAMPLE / "assistant.toml").tools
    return read_cases(demo_build.EXAMPLE / f"{name}.jsonl", tools)


def expected_line(case: Case) -> str:
    """Return what the firmware prints if it gets the case right."""
    if case.call is None:
        return "declined"
    arguments = ", ".join(f"{key}={value}" for key, value in case.call.arguments.items())
    return f"{case.call.name}({arguments})"


def _accuracy_row(program: Path, name: str) -> list[str]:
    """Score one file of cases, and print each mistake."""
    cases = cases_of(name)
    replies = demo.ask_on_host(program, [case.text.encode() for case in cases])
    total, right = Counter[str](), Counter[str]()
    for case, (*_, line) in zip(cases, replies, strict=True):
        kind = case.call.name if case.call else _DECLINE
        total[kind] += 1
        right[kind] += line == expected_line(case)
        if line != expected_line(case):
            print(f"{name}: {case.text!r} wrongly gave {line}")
    in_all = f"{right.total()} of {len(cases)} ({right.total() / len(cases):.1%})"
    return [f"{name}.jsonl", in_all, *(f"{right[kind]} of {total[kind]}" for kind in _KINDS)]


def _accuracy(exported: Path) -> str:
    program = demo_build.build_for_host(exported)
    rows = [_accuracy_row(program, name) for name in ("held_out", "development")]
    return markdown_table(["Cases", "Right", *_KINDS], rows)


def _memory(exported: Path, board: Board) -> str:
    elf = demo_build.build_for_board(exported, board)
    sizes, deepest = measure(elf), CallGraph(board, elf).firmware_depth()
    row = [f"{size:,}" for size in (sizes.flash, sizes.ram, demo_build.STACK_SIZE, deepest)]
    return markdown_table(["Flash", "RAM", "Of which stack", "Stack of the deepest path"], [row])


def _instructions(exported: Path, board: Board) -> str:
    elf = demo_build.build_for_board(exported, board, "measure.c")
    sentences = [case.text for case in cases_of("development") if case.call]
    with demo.emulated(board, elf, count_instructions=True) as ask:
        replies = [ask(sentence.encode()) for sentence in sentences]
    for sentence, reply in zip(sentences, replies, strict=True):
        if len({line for line in reply if "(" in line or line == "declined"}) != 1:
            raise MismatchError(f"The four ways differ on {sentence!r}: {reply}.")
    counts = [[line.split() for line in reply if line[0].isdigit()] for reply in replies]
    means = []
    for way, rows in zip(_WAYS, zip(*counts, strict=True), strict=True):
        spent, requests, logits = (statistics.mean(map(int, c)) for c in zip(*rows, strict=True))
        means.append([way, f"{spent:,.0f}", f"{requests:.1f}", f"{logits:,.0f}"])
    return markdown_table(["With", "Instructions", "Requests for logits", "Logits"], means)


def update() -> None:
    exported, board = demo.FOLDER / "tokmote", load_board(DEFAULT_BOARD)
    demo_build.export(exported)
    rewrite_section(PAGE, "accuracy", _accuracy(exported))
    rewrite_section(PAGE, "memory", _memory(exported, board))
    rewrite_section(PAGE, "instructions", _instructions(exported, board))
