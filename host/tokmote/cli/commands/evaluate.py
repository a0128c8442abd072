"""`tokmote eval`: measures how often an assistant makes the right call."""

import logging
import time
from pathlib import Path
from typing import Annotated

import typer

from tokmote.assistant.cases import Case, read_cases
from tokmote.assistant.file import Assistant, read_assistant
from tokmote.assistant.image import load_assistant
from tokmote.assistant.scoring import Score, Trial, run_cases, shared_with_examples
from tokmote.assistant.session import Session, open_session
from tokmote.cli import eval_report
from tokmote.cli.common import BaudOption, JsonOption, JunitOption, KeepDtrRtsOption, TargetOption
from tokmote.cli.console import say_json
from tokmote.cli.progress import showing_progress
from tokmote.device.ports import DEFAULT_BAUD
from tokmote.device.target import Target
from tokmote.models.deferred import DeferredModel
from tokmote.support.errors import InputError, MismatchError
from tokmote.support.files import require_distinct, write_bytes

_log = logging.getLogger(__name__)


def _checked_cases(path: Path, assistant: Assistant) -> list[Case]:
    cases = read_cases(path, assistant.tools, assistant.options.get("ignore", ()))
    if not cases:
        raise InputError(f"{path} has no cases, so there is nothing to measure. Add some.")
    for case in shared_with_examples(cases, assistant.examples):
        _log.warning(
            "%s, line %d: this case is also an example, so the model has seen its answer.",
            *(path, case.line),
        )
    return cases


def _score(session: Session, cases: list[Case], path: Path) -> Score:
    trials: list[Trial] = []
    with showing_progress(path.name, len(cases)) as advance:
        try:
            for trial in run_cases(session, cases):
                trials.append(trial)
                if trial.reply.error:
                    _log.warning("%s, line %d: %s", path, trial.case.line, trial.reply.error)
                advance(f"{Score(trials).right} right of {len(trials)} so far")
        except InputError as error:
            raise InputError(
                f"Stopped at {path}, line {cases[len(trials)].line}: {error}"
            ) from None
    return Score(trials)


def evaluate(
    file: Annotated[Path, typer.Argument(help="An assistant's TOML file.")],
    cases: Annotated[
        Path, typer.Argument(help="JSON lines, each with a text and the call that is right for it.")
    ],
    on: TargetOption = "host",
    baud: BaudOption = DEFAULT_BAUD,
    keep_dtr_rts: KeepDtrRtsOption = False,
    min_right: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Exit with 1 if less than this, from 0 to 1, is right."),
    ] = None,
    junit: JunitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how often an assistant makes the right call."""
    if min_right is not None and not 0 <= min_right <= 1:
        raise InputError(f"--min-right is {min_right:g}. Give a share from 0 to 1, such as 0.75.")
    Target.parse(on, baud)
    assistant = read_assistant(file)
    listed = _checked_cases(cases, assistant)
    if junit:
        for source in (cases, *assistant.files):
            require_distinct(source, junit)
    compiled = load_assistant(assistant)
    started = time.monotonic()
    with open_session(
        on, compiled, DeferredModel(assistant.model), baud=baud, keep_dtr_rts=keep_dtr_rts
    ) as session:
        score = _score(session, listed, cases)
    if as_json:
        say_json(eval_report.as_json(score))
    else:
        eval_report.say_score(score, assistant, compiled.vocab.size)
    if junit:
        seconds = time.monotonic() - started
        write_bytes(junit, eval_report.as_junit(score, cases.stem, seconds, min_right))
    if min_right is not None and not score.reaches(min_right):
        raise MismatchError(
            f"{score.right} of {score.total} cases are right, which is below --min-right "
            f"{min_right:g}."
        )
