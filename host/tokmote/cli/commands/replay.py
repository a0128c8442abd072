"""`tokmote replay`: runs suites on a device, and reports the results."""

import contextlib
import dataclasses
import enum
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from tokmote.boards.board import DEFAULT_BOARD
from tokmote.boards.emulator import has_fast_link
from tokmote.cli.common import BaudOption, JsonOption, JunitOption, KeepDtrRtsOption, TargetOption
from tokmote.cli.console import note, say, say_json
from tokmote.cli.progress import showing_progress
from tokmote.device.ports import DEFAULT_BAUD
from tokmote.device.target import Place, Target
from tokmote.models.model import load_model
from tokmote.replay import report
from tokmote.replay.cases import (
    CONFORMANCE,
    MAIN_JOB,
    Suite,
    find_suites,
    load_suite,
    means_conformance,
    only_cases,
)
from tokmote.replay.conformance.plan import Draft, draft_on, fit
from tokmote.replay.oracle import ask_llama_cpp
from tokmote.replay.record import with_own_logits
from tokmote.replay.reproduce import save_case
from tokmote.replay.results import SuiteResult, Totals
from tokmote.replay.runner import Pass, plan_passes, progress_total, run_suite
from tokmote.replay.suite import SuiteSpec, read_suite
from tokmote.replay.wire import WireTrace
from tokmote.sources.vocabularies import load_vocab
from tokmote.support.display import one_line
from tokmote.support.errors import InputError, MismatchError, suggest
from tokmote.support.files import replacing, require_distinct, write_bytes
from tokmote.support.system import join_command
from tokmote.vocab.vocab import Vocab

_SHOWN_FAILURES = 3
_DEFAULT_TARGET = f"{Place.QEMU if has_fast_link() else Place.QEMU_UART}:{DEFAULT_BOARD}"


class Reference(enum.StrEnum):
    LLAMA_CPP = "llama.cpp"


def _run_with_progress(
    suite: Suite,
    passes: list[Pass],
    wire: WireTrace | None,
    against: Reference | None,
    held: Vocab | None,
) -> SuiteResult:
    from_llama = ask_llama_cpp(suite) if against else ()
    with showing_progress(suite.name, progress_total(suite, passes)) as advance:
        return run_suite(
            suite, passes, lambda this_pass: advance(str(this_pass)), wire, from_llama, held
        )


def _say_result(result: SuiteResult, name_width: int) -> None:
    suite = result.suite
    name = one_line(suite.name).ljust(name_width)
    if result.not_run:
        say(("NOT RUN", "yellow"), f" {name}  {result.not_run}")
        return
    failures = result.describe_failures()
    count = f"{result.passed}/{suite.weight}"
    say(
        ("FAIL", "red") if failures else ("ok  ", "green"),
        f" {name}  {count:>7}  {result.seconds:5.1f} s  ",
        f"{suite.spec.vocab} vocabulary ({suite.vocab.size:,} tokens), {suite.logits_kind}",
    )
    for case in filter(lambda case: case.not_run, result.cases):
        say(("NOT RUN", "yellow"), f" case '{one_line(case.case.spec.name)}': {case.not_run}")
    for case_name, reason in suite.left_out.items():
        say(("LEFT OUT", "yellow"), f" case '{case_name}': {one_line(reason)}")
    for description in failures[:_SHOWN_FAILURES]:
        say(description)
    if hidden := len(failures[_SHOWN_FAILURES:]):
        say(f"{hidden} more in this suite; --json and --report list them all.")


def _target(on: str, baud: int, firmware: Path | None, *, keep_dtr_rts: bool) -> Target:
    target = Target.parse(on, baud, keep_dtr_rts=keep_dtr_rts)
    if firmware and not target.is_emulated:
        raise InputError(f"--firmware is for an emulator, not {target}. Use --on emulator:BOARD.")
    return dataclasses.replace(target, firmware=firmware)


def _select(specs: dict[Path, SuiteSpec], patterns: list[str]) -> dict[Path, SuiteSpec]:
    """Keep only the cases that match `patterns`, and the suites that have any."""
    for pattern in patterns:
        if not any(only_cases(spec, [pattern]) for spec in specs.values()):
            names = {case.name for spec in specs.values() for case in spec.cases}
            raise InputError(f"No case is named '{pattern}'. {suggest(pattern, names)}")
    return {path: kept for path, spec in specs.items() if (kept := only_cases(spec, patterns))}


def _load(
    paths: list[Path],
    draft: Draft | None,
    passes: list[Pass],
    patterns: list[str] | None,
    model: str | None,
) -> list[Suite]:
    """Load the suites at `paths`, and the conformance suite if there is a draft of it."""
    specs = {draft.path: draft.spec} if draft else {}
    specs |= {path: read_suite(path) for path in paths}
    if patterns:
        specs = _select(specs, patterns)
    if model is None:
        return [
            fit(dataclasses.replace(draft, spec=spec), passes)
            if draft and path == draft.path
            else load_suite(path, spec)
            for path, spec in specs.items()
        ]
    if len(specs) > 1:
        raise InputError("A model has one vocabulary, and so fits one suite. Name that suite.")
    return [with_own_logits(path, spec, load_model(model)) for path, spec in specs.items()]


def _require_distinct_outputs(
    outputs: list[Path], suites: list[Path], inputs: list[Path | None]
) -> None:
    """Refuse an output that would overwrite another output, or any file that the run reads."""
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise InputError("Two of --report, --junit and --wire name one file. Give each its own.")
    named = [path.parent / name for path in suites if outputs for name in read_suite(path).files]
    for source, output in itertools.product(filter(None, (*suites, *named, *inputs)), outputs):
        require_distinct(source, output)


@contextlib.contextmanager
def _tracing(path: Path | None) -> Iterator[WireTrace | None]:
    """Yield a wire trace if `path` is given. The file is kept even if the run breaks off."""
    if path is None:
        yield None
        return
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(stack.enter_context(replacing(path)).open("w", encoding="utf-8"))
        try:
            yield WireTrace(file)
        finally:
            stack.close()


def _save_failures(results: list[SuiteResult], folder: Path, flags: list[str]) -> None:
    """Save the first failed cases of each suite, and print the commands that reproduce them."""
    for result in results:
        for failed in [case for case in result.cases if case.failure][:_SHOWN_FAILURES]:
            path = save_case(result.suite, failed.case, folder)
            dense = ["--dense"] * failed.case.always_dense
            command = join_command(["tokmote", "replay", str(path), *flags, *dense])
            note(f"To reproduce '{one_line(failed.case.spec.name)}': {command}")


def _raise_unless_passed(results: list[SuiteResult]) -> None:
    totals = Totals.of(results)
    if totals.failed:
        raise typer.Exit(MismatchError.exit_code)
    if any(case.not_run for result in results for case in result.cases):
        raise InputError(
            "Some cases are over the device's limits or too new for its firmware, and did not "
            "run. Do as their lines say, or choose the others with --case."
        )
    if not totals.passed and any(result.suite.left_out for result in results):
        raise InputError("Every case was left out. Do as their lines say.")
    if not totals.passed:
        raise InputError(
            "No case ran, because no suite uses the device's vocabulary. "
            "Load a suite's vocabulary on the device, or name a suite that uses the one it has. "
            "If it holds the same tokens, packed from other files, name those with --vocab."
        )


def replay(
    suites: Annotated[
        list[str] | None,
        typer.Argument(
            help=f"Suite files, folders of them, bundled suites, or {CONFORMANCE}, which is made "
            f"for --vocab and the board. [default: {' '.join(MAIN_JOB)}]"
        ),
    ] = None,
    on: TargetOption = _DEFAULT_TARGET,
    baud: BaudOption = DEFAULT_BAUD,
    keep_dtr_rts: KeepDtrRtsOption = False,
    vocab: Annotated[
        str | None,
        typer.Option(
            "--vocab",
            metavar="VOCAB",
            help=f"The vocabulary for {CONFORMANCE}, or else a small bundled one. On a serial "
            "port, for any suite: the one that the board holds.",
        ),
    ] = None,
    dense: Annotated[
        bool, typer.Option("--dense", help="On a UART, run the slow dense pass as well.")
    ] = False,
    firmware: Annotated[
        Path | None, typer.Option(help="Your own ELF file for QEMU to run, built for that link.")
    ] = None,
    report_path: Annotated[
        Path | None, typer.Option("--report", help="Write a Markdown report to this file.")
    ] = None,
    case: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run only the cases with this name; * is a wildcard."),
    ] = None,
    against: Annotated[
        Reference | None, typer.Option(help="Also compare ids and tokens with llama.cpp's, live.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Use this model's own vocabulary and logits in the suite.")
    ] = None,
    junit: JunitOption = None,
    wire: Annotated[Path | None, typer.Option(help="Write every message to this file.")] = None,
    failures: Annotated[
        Path, typer.Option(help="The folder for suites that each reproduce one failed case.")
    ] = Path("replay-failures"),
    as_json: JsonOption = False,
) -> None:
    """Replay suites on a device, and compare every reply byte with the host reference."""
    passes = plan_passes(_target(on, baud, firmware, keep_dtr_rts=keep_dtr_rts), dense=dense)
    names = suites or MAIN_JOB
    stored = list(itertools.filterfalse(means_conformance, names))
    has_conformance = len(stored) < len(names)
    if has_conformance and model:
        raise InputError(f"{CONFORMANCE} runs no model. Name the model with --vocab instead.")
    if vocab is not None and not has_conformance and passes[0].target.place != Place.SERIAL:
        raise InputError(
            f"--vocab is for {CONFORMANCE} or a serial port. Other suites name their vocabulary."
        )
    paths = list({path.resolve(): path for name in stored for path in find_suites(name)}.values())
    outputs = list(filter(None, (report_path, junit, wire)))
    _require_distinct_outputs(outputs, paths, [firmware, Path(vocab) if vocab else None])
    draft = draft_on(passes[0], vocab) if has_conformance else None
    loaded = _load(paths, draft, passes, case, model)
    held = draft.vocab if draft else None if vocab is None else load_vocab(vocab)
    results = []
    with _tracing(wire) as trace:
        for suite in loaded:
            results.append(_run_with_progress(suite, passes, trace, against, held))
            if not as_json:
                _say_result(results[-1], max(len(one_line(other.name)) for other in loaded))
    if as_json:
        say_json(report.as_json(results, passes))
    else:
        where = "emulated " if passes[0].target.is_emulated else ""
        say((str(Totals.of(results)), "bold"), f" on {where}{passes[0].target.name or 'the host'}")
    if report_path:
        write_bytes(report_path, report.as_markdown(results, passes).encode())
    if junit:
        write_bytes(junit, report.as_junit(results))
    repeated = {
        "on": on,
        "baud": baud != DEFAULT_BAUD and baud,
        "firmware": firmware,
        "against": against,
    }
    flags = [f"--{name}={value}" for name, value in repeated.items() if value]
    _save_failures(
        results, failures, flags + ["--dense"] * dense + ["--keep-dtr-rts"] * keep_dtr_rts
    )
    _raise_unless_passed(results)
