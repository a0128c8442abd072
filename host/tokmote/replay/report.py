"""A replay's results as Markdown, as JSON and as JUnit XML."""

import dataclasses
from typing import Any

from tokmote.boards import rp2040js
from tokmote.boards.board import load_board
from tokmote.replay.cases import BUNDLED, MAIN_JOB, Suite
from tokmote.replay.fields import show
from tokmote.replay.results import CaseResult, SuiteResult, Totals, describe
from tokmote.replay.runner import Pass
from tokmote.sources.resolver import resolve_in_suite
from tokmote.sources.samples import Sample
from tokmote.support.display import markdown_table, markdown_text
from tokmote.support.junit import JunitCase, JunitSuite, junit_xml
from tokmote.support.programs import run_program
from tokmote.toolchain.elf import measure


def _describe_vocab(suite: Suite) -> str:
    """Return the vocabulary's name and size and, for a sample, whose it really is."""
    name = suite.spec.vocab
    model = resolve_in_suite(name, suite.path)
    origin = f" ({model.origin})" if isinstance(model, Sample) else ""
    return f"{name}{origin}: {suite.vocab.size:,} tokens, {len(bytes(suite.vocab)):,} bytes"


def _suite_row(result: SuiteResult) -> list[object]:
    suite = result.suite
    counted = f"steps of {len(suite.cases)} cases" if suite.spec.count == "steps" else "cases"
    score = f"{result.passed}/{suite.weight} {counted}"
    return [
        suite.name,
        suite.spec.title,
        f"not run: {result.not_run}" if result.not_run else score,
        _describe_vocab(suite),
        suite.logits_kind,
    ]


def _suite_notes(suites: list[Suite]) -> list[str]:
    """Return a paragraph, if one is needed, on what the totals count and on stand-in logits."""
    notes = []
    if any(suite.spec.count == "steps" for suite in suites):
        notes.append("Where a suite counts steps, each sampled token is one result in the total.")
    main_paths = [BUNDLED / f"{name}.toml" for name in MAIN_JOB]
    main = [suite for suite in suites if suite.path.resolve() in main_paths]
    if len(main) == len(MAIN_JOB):
        steps, cases = sum(suite.weight for suite in main), sum(len(suite.cases) for suite in main)
        notes.append(f"The main job ({', '.join(MAIN_JOB)}) is {steps} steps of {cases} cases.")
    if any("stand-in" in suite.logits_kind for suite in suites):
        notes.append(
            "Stand-in logits are another model's. They exercise the vocabulary in that row at its "
            "real size, and do not show what the model in the suite's name would say."
        )
    return [" ".join(notes)] if notes else []


def _left_out_section(suites: list[Suite]) -> list[str]:
    rows = [(suite.name, *item) for suite in suites for item in suite.left_out.items()]
    return ["## Left out", markdown_table(["Suite", "Case", "Why"], rows)] if rows else []


def _firmware_section(passes: list[Pass], suites: list[Suite]) -> list[str]:
    """Return the paragraphs on the emulated builds' sizes, or none if nothing was emulated."""
    targets = list(dict.fromkeys(each.target for each in passes if each.target.is_emulated))
    if not targets:
        return []
    largest = max(suites, key=lambda suite: len(bytes(suite.vocab))).vocab
    image_size = len(bytes(largest))
    rows = []
    for target in targets:
        sizes = measure(target.build())
        figures = (sizes.text, sizes.data, sizes.bss, sizes.ram, sizes.flash + image_size)
        rows.append([target, *(f"{figure:,}" for figure in figures)])
    board = load_board(targets[0].name)
    programs = [board.emulator] if targets[0].firmware else [board.compiler, board.emulator]
    versions = [run_program(program, ["--version"]).splitlines()[0] for program in programs]
    if board.is_rp2040:
        versions[-1] = f"rp2040js {rp2040js.VERSION}, under Node.js {versions[-1]}"
    return [
        "## Firmware",
        f"The {board.core} was emulated: no physical board took part. Sizes are in bytes. "
        "bss includes the stack. RAM does not depend on the vocabulary, but flash does: the "
        f"largest here, of {largest.size:,} tokens, needs {image_size:,} bytes of flash on any "
        "board, however little RAM it uses. The last column includes it.",
        markdown_table(["Build", "text", "data", "bss", "RAM", "Flash"], rows),
        "\n".join(f"- {markdown_text(version)}" for version in versions),
    ]


def as_markdown(results: list[SuiteResult], passes: list[Pass]) -> str:
    """Return the report that `replay --report` writes."""
    suites = [result.suite for result in results]
    failures = [text for result in results for text in result.describe_failures()]
    checks = [
        f"- The {markdown_text(each)} equals the host reference, byte for byte." for each in passes
    ]
    if len(passes) == 2:
        checks.append("- The two passes agree on token, candidate bits and state digest.")
    checks.append("- The ids and tokens are those that the suite stores, where it stores any.")
    sections = [
        "# Test report",
        f"**{Totals.of(results)}.** Generated by `tokmote replay --report`. To pass, a case needs:",
        "\n".join(checks),
        "## Suites",
        markdown_table(
            ["Suite", "What", "Passed", "Vocabulary", "Logits"], map(_suite_row, results)
        ),
        *_suite_notes(suites),
        *_left_out_section(suites),
        *_firmware_section(passes, suites),
        *(["## Failures"] if failures else []),
        *("\n".join(f"    {line}" for line in text.splitlines()) for text in failures),
    ]
    return "\n\n".join(sections) + "\n"


def _case_json(result: CaseResult) -> dict[str, Any]:
    failure = result.failure
    return {
        "name": result.case.spec.name,
        "passed": result.passed,
        "total": result.case.weight,
        "not_run": result.not_run or None,
        "failure": failure
        and {
            "step": failure.step,
            "what": failure.what,
            "sides": failure.sides,
            "differences": [
                {"field": d.field, "values": [show(d.left), show(d.right)], "ulps": d.ulps}
                for d in failure.differences
            ],
            "text": failure.text.decode(errors="replace"),
        },
    }


def as_json(results: list[SuiteResult], passes: list[Pass]) -> dict[str, Any]:
    """Return what `replay --json` prints."""
    suites = [
        {
            "name": result.suite.name,
            "vocab": result.suite.spec.vocab,
            "logits": result.suite.logits_kind,
            "passed": result.passed,
            "total": result.suite.weight,
            "not_run": result.not_run or None,
            "cases": list(map(_case_json, result.cases)),
            "left_out": dict(result.suite.left_out),
        }
        for result in results
    ]
    totals = dataclasses.asdict(Totals.of(results))
    return {**totals, "passes": list(map(str, passes)), "suites": suites}


def _junit_suite(result: SuiteResult) -> JunitSuite:
    suite = result.suite
    cases = [
        JunitCase(each.case.spec.name, each.failure.what, describe(suite, each.case, each.failure))
        if each.failure
        else JunitCase(each.case.spec.name, skipped=each.not_run)
        for each in result.cases or [CaseResult(case, None, result.not_run) for case in suite.cases]
    ]
    cases += [JunitCase(name, skipped=reason) for name, reason in suite.left_out.items()]
    return JunitSuite(suite.name, cases, result.seconds)


def as_junit(results: list[SuiteResult]) -> bytes:
    """Return what `replay --junit` writes."""
    return junit_xml("tokmote replay", map(_junit_suite, results))
