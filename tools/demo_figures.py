"""Measures the tiny assistant, for the tables of docs/tiny-assistant.md."""

import statistics
from collections import Counter
from pathlib import Path

from tokmote.assistant.cases import Case, read_cases
from tokmote.assistant.file import read_assistant
from tokmote.boards.board import DEFAULT_BOARD, load_board
from tokmote.support.errors import MismatchError
from tokmote.toolchain.elf import measure
from tokmote.toolchain.stack import CallGraph
from tools import demo, demo_build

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


def report_accuracy(program: Path, name: str) -> None:
    cases = cases_of(name)
    replies = demo.ask_on_host(program, [case.text.encode() for case in cases])
    total, right = Counter[str](), Counter[str]()
    for case, (*_, line) in zip(cases, replies, strict=True):
        kind = case.call.name if case.call else "to decline"
        total[kind] += 1
        right[kind] += line == expected_line(case)
        if line != expected_line(case):
            print(f"  wrong: {case.text!r} gave {line}")
    kinds = ", ".join(f"{kind} {right[kind]}/{count}" for kind, count in total.items())
    print(f"{name}: {right.total()} of {len(cases)} right ({kinds})")


def _report_instructions(ask: demo.Ask, title: str, sentences: list[str]) -> None:
    replies = [ask(sentence.encode()) for sentence in sentences]
    counts = [[line.split() for line in reply if line[0].isdigit()] for reply in replies]
    for sentence, reply in zip(sentences, replies, strict=True):
        if len({line for line in reply if "(" in line or line == "declined"}) != 1:
            raise MismatchError(f"The four ways differ on {sentence!r}: {reply}.")
    print(f"{title}: instructions, requests for logits, and logits")
    for way, rows in zip(_WAYS, zip(*counts, strict=True), strict=True):
        spent, requests, logits = (statistics.mean(map(int, c)) for c in zip(*rows, strict=True))
        print(f"| {way} | {spent:,.0f} | {requests:.1f} | {logits:,.0f} |")


def report() -> None:
    exported, board = demo.FOLDER / "tokmote", load_board(DEFAULT_BOARD)
    demo_build.export(exported)
    for name in ("development", "held_out"):
        report_accuracy(demo_build.build_for_host(exported), name)

    elf = demo_build.build_for_board(exported, board)
    sizes, stack = measure(elf), CallGraph(board, elf).firmware_depth()
    print(
        f"{board.name}: {sizes.flash:,} bytes of flash, and {sizes.ram:,} of RAM, with a stack of "
        f"{demo_build.STACK_SIZE:,} that needs at most {stack:,}"
    )
    elf = demo_build.build_for_board(exported, board, "measure.c")
    commands = [case.text for case in cases_of("development") if case.call]
    with demo.emulated(board, elf, count_instructions=True) as ask:
        _report_instructions(ask, "dim the hall light to 30", ["dim the hall light to 30"])
        _report_instructions(ask, f"Mean of {len(commands)} development commands", commands)
