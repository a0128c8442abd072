"""Runs a suite as two passes from fresh state, and checks each case."""

import dataclasses
import itertools
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tokmote.boards.board import Board, load_board
from tokmote.boards.images import join_images
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client, require_usable_vocab
from tokmote.device.ports import BITS_PER_BYTE
from tokmote.device.session import RefusedError, Session
from tokmote.device.target import Place, Target
from tokmote.formats.protocol import Greeting, Status
from tokmote.replay import compare
from tokmote.replay.cases import Case, Suite, locating_errors
from tokmote.replay.comparing_channel import ComparingChannel, RepliesDifferError
from tokmote.replay.held_vocab import on_held_vocab
from tokmote.replay.play import Transcript, play, play_on_host
from tokmote.replay.repeated_rows import repeated_row_bytes
from tokmote.replay.results import CaseResult, Failure, SuiteResult
from tokmote.replay.stored_assistant import StoredAssistant
from tokmote.replay.wire import WireTrace
from tokmote.support.errors import InputError
from tokmote.vocab.vocab import Vocab

_LOGIT_SIZE = 4

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pass:
    """One run through a suite, on one target, with sparse or dense rows."""

    target: Target
    dense: bool
    max_steps: int | None = None  # for the whole suite; every prompt is still played

    def __str__(self) -> str:
        return f"{'dense' if self.dense else 'sparse'} pass on {self.target}"


@dataclass(frozen=True)
class _CaseRun:
    """The outcome of one case in one pass."""

    transcript: Transcript
    failure: Failure | None = None
    not_run: str = ""


class OtherVocabError(Exception):
    """The device does not or cannot hold the suite's vocabulary."""

    def __init__(self, reason: str, greeting: Greeting | None = None) -> None:
        super().__init__(reason)
        self.greeting = greeting  # of a device that holds another image


_OnProgress = Callable[[Pass], None]


def plan_passes(target: Target, *, dense: bool) -> list[Pass]:
    """Return the passes for a target, sparse first. A UART gets a dense one only if asked."""
    if target.place == Place.QEMU and target.firmware is None:
        uart = dataclasses.replace(target, place=Place.QEMU_UART)
        return [Pass(uart, dense=False), Pass(target, dense=True)]
    if target.is_slow and not dense:
        return [Pass(target, dense=False)]
    return [Pass(target, dense=False), Pass(target, dense=True)]


def progress_total(suite: Suite, passes: list[Pass]) -> int:
    """Return the most times that run_suite() will report progress."""
    return len(passes) * sum(1 + case.spec.steps for case in suite.cases)


def _require_playable(suite: Suite, case: Case) -> None:
    """Raise unless the host, with its generous limits, can play the case."""
    with locating_errors(suite.path, case.spec):
        play_on_host(suite.vocab, case)


def _play_case(
    channel: ComparingChannel,
    suite: Suite,
    case: Case,
    this_pass: Pass,
    on_progress: _OnProgress,
    steps: int | None,
) -> _CaseRun:
    transcript = Transcript()
    try:
        pauses = play(Client(channel, suite.vocab), case, transcript, dense=this_pass.dense)
        for _ in itertools.islice(pauses, None if steps is None else 1 + steps):
            on_progress(this_pass)
    except RepliesDifferError as error:
        step = len(transcript.tokens) + 1 if transcript.started else 0
        what = f"the reply to {error.opcode.name} differs, in the {this_pass}"
        sides = ("device", "reference")
        failure = compare.failure_at(transcript, step, what, sides, error.differences)
        return _CaseRun(transcript, failure)
    except InputError as error:
        _require_playable(suite, case)
        return _CaseRun(transcript, not_run=str(error))
    return _CaseRun(transcript)


def _announce_dense_time(suite: Suite, target: Target) -> None:
    size = sum(case.spec.steps for case in suite.cases) * suite.vocab.size * _LOGIT_SIZE
    minutes = size * BITS_PER_BYTE / target.baud / 60
    _log.info(
        "%s: the dense pass sends %.1f MB, which takes about %.1f minutes at %d baud",
        *(suite.name, size / 1e6, minutes, target.baud),
    )


def _announce_repeated_rows(suite: Suite, this_pass: Pass) -> None:
    if sizes := repeated_row_bytes(suite, dense=this_pass.dense):
        baud = this_pass.target.baud
        _log.info(
            "%s: top-k off or top-n-sigma sends rows more than once in %d of the cases. "
            "Those send %.2f MB, which takes about %.0f s at %d baud",
            *(suite.name, len(sizes), sum(sizes) / 1e6, sum(sizes) * BITS_PER_BYTE / baud, baud),
        )


def _grammar_images(suite: Suite) -> list[bytes]:
    return list(dict.fromkeys(bytes(case.grammar) for case in suite.cases if case.grammar))


def _assistants(suite: Suite) -> set[StoredAssistant]:
    return {case.assistant for case in suite.cases if case.assistant}


def _require_room(vocab: Vocab, board: Board) -> None:
    if len(join_images(bytes(vocab), [])) > board.images_size:
        raise OtherVocabError(
            f"its vocabulary is {len(bytes(vocab)):,} bytes, with room for {board.images_size:,}"
        )


def _greeting_with(vocab: Vocab, device: PortChannel) -> Greeting:
    """Greet the device, which must hold `vocab`."""
    greeting = Session(device).greeting
    require_usable_vocab(greeting, device.name)
    if greeting.vocab_checksum != vocab.checksum:
        raise OtherVocabError(
            f"it needs the vocabulary {vocab.checksum:08x}, and {device.name} has "
            f"{greeting.vocab_checksum:08x} ({greeting.vocab_size:,} tokens)",
            greeting,
        )
    return greeting


def greet(target: Target, vocab: Vocab) -> Greeting:
    """Return the target's greeting. Raise OtherVocabError unless it holds `vocab`, or can."""
    if target.is_emulated:
        _require_room(vocab, load_board(target.name))
    with target.open(bytes(vocab)) as port:
        return _greeting_with(vocab, PortChannel(port))


def _images_to_emulate(suite: Suite, board: Board) -> bytes:
    """Return what to put in an emulated board's flash.

    That is the vocabulary and, while there is room, any assistant and each grammar that is too
    large to send over the link.
    """
    vocab = bytes(suite.vocab)
    flashed: list[bytes] = []
    _require_room(suite.vocab, board)
    for image in (assistant.image for assistant in _assistants(suite)):
        flashed += [image] if len(join_images(vocab, [image])) <= board.images_size else []
    for image in _grammar_images(suite):
        fits = len(join_images(vocab, [*flashed, image])) <= board.images_size
        flashed += [image] if fits and len(image) > board.limits.grammar_size else []
    return join_images(vocab, flashed)


def _finds_image(load: Callable[[], object]) -> bool:
    """Return whether the device has the image that `load` asks for, even if it cannot run it."""
    try:
        load()
    except RefusedError as error:
        if error.status == Status.ERR_CHECKSUM:
            raise
        return error.status != Status.ERR_NOT_FLASHED
    return True


def _images_held(device: PortChannel, suite: Suite) -> bytes:
    """Ask which of the suite's grammars and assistants the device can use, and return those images.

    The reference is given the same ones, so that it answers as the device does.
    """
    client, held = Client(device, suite.vocab), []
    for image in _grammar_images(suite):
        is_sent = len(image) <= client.greeting.limits.grammar_size
        held += [image] if is_sent or _finds_image(partial(client.set_grammar, image)) else []
    for assistant in _assistants(suite):
        held += [assistant.image] if _finds_image(partial(assistant.load_on, client)) else []
    return join_images(bytes(suite.vocab), held)


def _run_pass(
    suite: Suite, this_pass: Pass, on_progress: _OnProgress, wire: WireTrace | None
) -> list[_CaseRun]:
    images = bytes(suite.vocab)
    if this_pass.target.is_emulated:
        images = _images_to_emulate(suite, load_board(this_pass.target.name))
    with this_pass.target.open(images) as port:
        device = PortChannel(port)
        greeting = _greeting_with(suite.vocab, device)
        if this_pass.dense and this_pass.target.is_slow:
            _announce_dense_time(suite, this_pass.target)
        is_timed = suite.is_fitted and not this_pass.dense  # fitting has announced all its bytes
        if this_pass.target.is_slow and not is_timed:
            _announce_repeated_rows(suite, this_pass)
        channel = ComparingChannel(device, greeting, _images_held(device, suite), wire)
        steps, runs = this_pass.max_steps, []
        for case in suite.cases:
            if wire:
                wire.note(f"{suite.name}, {case.spec.name}: {this_pass}")
            runs.append(_play_case(channel, suite, case, this_pass, on_progress, steps))
            steps = None if steps is None else steps - len(runs[-1].transcript.tokens)
        return runs


def _case_result(
    case: Case, runs: tuple[_CaseRun, ...], from_llama: compare.Expected
) -> CaseResult:
    """Return the case's result from all passes, with its earliest failure.

    Of failures at the same step, a difference from the host reference comes first.
    """
    failures = [run.failure for run in runs if run.failure]
    if len(runs) == 2:
        failures += compare.against_each_other(runs[0].transcript, runs[1].transcript)
    for run in runs:
        failures += compare.against_ids(run.transcript, from_llama, "llama.cpp")
        failures += compare.against_expected(case.spec, run.transcript)
    if failures:
        return CaseResult(case, min(failures, key=lambda failure: failure.step))
    not_run = max(run.not_run for run in runs)
    return CaseResult(case, None, not_run, None if not_run else runs[0].transcript)


def run_suite(
    suite: Suite,
    passes: list[Pass],
    on_progress: _OnProgress = lambda _: None,
    wire: WireTrace | None = None,
    from_llama: Sequence[compare.Expected] = (),
    held: Vocab | None = None,
) -> SuiteResult:
    """Run the suite in each pass, and return its result.

    `on_progress` is called after each prompt and each step. `from_llama`, if given, has llama.cpp's
    ids for each case. `held` is the image on a serial port's board, if the user has named it.
    """
    started = time.monotonic()
    try:
        runs = [_run_pass(suite, this_pass, on_progress, wire) for this_pass in passes]
    except OtherVocabError as reason:
        if reason.greeting and (moved := on_held_vocab(suite, reason.greeting, held)):
            return run_suite(moved, passes, on_progress, wire, from_llama)
        return SuiteResult(suite, [], 0.0, not_run=str(reason))
    expected = from_llama or itertools.repeat(compare.Expected())
    cases = list(map(_case_result, suite.cases, zip(*runs, strict=True), expected))
    if suite.is_fitted:  # these cases fit the limits, so any not run need newer firmware
        too_new = {each.case.spec.name: each.not_run for each in cases if each.not_run}
        cases = [each for each in cases if not each.not_run]
        ran, left_out = [each.case for each in cases], {**suite.left_out, **too_new}
        suite = dataclasses.replace(suite, cases=ran, left_out=left_out)
    return SuiteResult(suite, cases, time.monotonic() - started)
