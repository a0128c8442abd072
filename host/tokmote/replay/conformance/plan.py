"""Makes the conformance suite, and fits it to a board's limits and to the time on its UART.

Each case is first played on the host reference, which is given the board's limits. That shows
whether the board can run the case, and counts its bytes.
"""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from tokmote.device.channel import Channel, PortChannel
from tokmote.device.client import Client
from tokmote.device.ports import BITS_PER_BYTE
from tokmote.device.reference import ReferencePort
from tokmote.formats.protocol import Greeting
from tokmote.formats.slip import frame
from tokmote.replay.cases import BUNDLED, CONFORMANCE, Case, Suite, load_case
from tokmote.replay.conformance.grammar_cases import grammar_cases
from tokmote.replay.conformance.rounding_cases import rounding_cases
from tokmote.replay.conformance.rows import TRACE_NAME, TraceBuilder
from tokmote.replay.conformance.sampler_cases import SamplerCases
from tokmote.replay.conformance.text_cases import text_cases
from tokmote.replay.held_vocab import find_packing
from tokmote.replay.logits import RowMaker
from tokmote.replay.play import Transcript, play
from tokmote.replay.runner import OtherVocabError, Pass, greet
from tokmote.replay.suite import VERSION, SuiteSpec
from tokmote.replay.suite_writer import portable_source
from tokmote.replay.trace import Trace
from tokmote.sources.resolver import resolve_in_suite
from tokmote.sources.vocabularies import vocab_of
from tokmote.support.errors import InputError
from tokmote.vocab.vocab import Vocab, contents_of

# Both directions together: 165 s at 115,200 baud. The rest of the 3 minutes is for the bytes
# that a frame must escape in a session's random id and in the checksum over it.
BYTE_BUDGET = 1_900_000

_BUNDLED_VOCAB = "vocabs/small.json"
_UNSPELLABLE = "The vocabulary cannot spell its text."
_SESSION_ID = slice(8, 12)  # of a request or a reply

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Draft:
    """Every case for a vocabulary and a board, before any is left out."""

    path: Path  # no such file exists; it names the suite, and `spec.vocab` is relative to it
    spec: SuiteSpec
    vocab: Vocab
    greeting: Greeting
    trace: Trace


def draft_for(path: Path, vocab_name: str, vocab: Vocab, greeting: Greeting) -> Draft:
    """Return the cases in the order in which they get their share of the time."""
    contents = contents_of(vocab)
    rows = TraceBuilder(contents)
    sampler = SamplerCases(contents, greeting.limits, rows)
    cases = [
        *rounding_cases(rows, sampler),
        *text_cases(contents, greeting.max_run),
        *sampler.stages(),
        *sampler.multi_pass(),
        *grammar_cases(contents, rows, sampler),
        sampler.long_run(),
        *sampler.whole_rows(),
    ]
    title = f"Made for this vocabulary and the limits of {greeting.board}"
    document = {"version": VERSION, "title": title, "vocab": vocab_name, "case": cases}
    return Draft(path, SuiteSpec.model_validate(document), vocab, greeting, rows.trace())


def draft_on(this_pass: Pass, vocab_name: str | None) -> Draft:
    """Ask the device for its limits, and return its draft. With no name, use the bundled one."""
    path, name = BUNDLED / CONFORMANCE, _BUNDLED_VOCAB
    if vocab_name is not None:
        path = Path(CONFORMANCE)
        name = portable_source(vocab_name, path) or vocab_name
    vocab = vocab_of(resolve_in_suite(name, path))
    try:
        greeting = greet(this_pass.target, vocab)
    except OtherVocabError as reason:
        other = reason.greeting
        if other and other.vocab_size == vocab.size and (held := find_packing(name, path, other)):
            return draft_for(path, name, held, other)
        remedy = (
            "Use a smaller vocabulary or a larger board."
            if this_pass.target.is_emulated
            else "The suite must be made for the vocabulary that the board holds. Name that one "
            "with --vocab, as you did to `tokmote flash` or `tokmote pack`."
        )
        raise InputError(f"{CONFORMANCE} cannot run: {reason}. {remedy}") from None
    return draft_for(path, name, vocab, greeting)


class _CountingChannel:
    """Counts the bytes of frames as if their session's id were 0, so that every count is alike."""

    def __init__(self, channel: Channel) -> None:
        self.name = channel.name
        self.wire_bytes = 0
        self._channel = channel

    def exchange(self, request: bytes) -> bytes:
        reply = self._channel.exchange(request)
        for message in (request, reply):
            counted = bytearray(message)
            counted[_SESSION_ID] = bytes(4)
            self.wire_bytes += len(frame(bytes(counted)))
        return reply


def _measure_case(case: Case, vocab: Vocab, channel: _CountingChannel, bytes_left: int) -> int:
    """Play the case on the reference, and return the bytes that it exchanges.

    Raises InputError if it cannot run, or needs more than `bytes_left`.
    """
    start, transcript = channel.wire_bytes, Transcript()
    for _ in play(Client(channel, vocab), case, transcript, dense=False):
        if channel.wire_bytes - start > bytes_left:
            raise InputError(
                f"It needs {channel.wire_bytes - start:,} bytes or more, and the 3 minutes have "
                f"room for {bytes_left:,}. To run it, name it with --case and add --dense."
            )
    ended = transcript.turn and transcript.turn.end_reason
    if case.spec.expect_end not in (None, ended):
        raise InputError(_UNSPELLABLE)
    return channel.wire_bytes - start


def choose_cases(draft: Draft, *, has_dense_pass: bool) -> tuple[Suite, int]:
    """Return the suite of the cases that can run, and the bytes that its sparse pass exchanges."""
    vocab, greeting, folder = draft.vocab, draft.greeting, draft.path.parent
    maker = RowMaker(contents_of(vocab), folder, {TRACE_NAME: draft.trace})
    port = ReferencePort(bytes(vocab), greeting.board, greeting.limits)
    channel = _CountingChannel(PortChannel(port))
    cases, left_out, size = [], {}, 0
    for spec in draft.spec.cases:
        try:
            case = load_case(spec, folder, vocab, maker)
        except InputError:  # its message is for a suite's author, and this suite has none
            left_out[spec.name] = _UNSPELLABLE
            continue
        case = replace(case, always_dense=spec.stats and not has_dense_pass)
        try:
            size += _measure_case(case, vocab, channel, BYTE_BUDGET - size)
            cases.append(case)
        except InputError as error:
            left_out[spec.name] = str(error)
    return Suite(draft.path, draft.spec, vocab, cases, is_fitted=True, left_out=left_out), size


def fit(draft: Draft, passes: list[Pass]) -> Suite:
    """Return the suite of the cases that can run, and log the time that a UART will take."""
    suite, size = choose_cases(draft, has_dense_pass=any(each.dense for each in passes))
    if (target := passes[0].target).is_slow:
        seconds = size * BITS_PER_BYTE / target.baud
        _log.info(
            "%s: the sparse pass is %s bytes, which take %.0f seconds at %d baud",
            *(CONFORMANCE, f"{size:,}", seconds, target.baud),
        )
    return suite
