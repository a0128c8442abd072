"""Plays one case on one device."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tokmote.device.client import Client
from tokmote.device.reference import host_client
from tokmote.device.step import Step, Turn
from tokmote.formats.protocol import Frame
from tokmote.grammar.grammar import Grammar
from tokmote.replay.cases import Case
from tokmote.replay.suite import CaseSpec
from tokmote.vocab.vocab import Vocab


@dataclass
class Transcript:
    """The results of a case so far."""

    ids: list[int] = field(default_factory=list)  # of the prompt
    started: bool = False  # whether the prompt and the set-up are done
    steps: list[Step] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)  # one for each step, with any forced text
    forced: list[bytes] = field(default_factory=list)  # each stretch of forced text
    unfed: list[int] = field(default_factory=list)  # the tokens accepted since the last row
    turn: Turn | None = None  # set after the last step


def _tokenize_prompt(client: Client, case: CaseSpec) -> list[int]:
    if case.prompt is None:
        return []
    return client.tokenize(
        case.prompt, add_special=case.add_special, parse_special=case.parse_special
    ).ids


def prepare(
    client: Client, sampler: Mapping[str, object], grammar: Grammar | None, prompt: list[int]
) -> None:
    """Set the sampler and the grammar, and give the sampler the prompt as its history."""
    client.set_sampler(sampler)
    client.set_grammar(b"" if grammar is None else bytes(grammar))
    client.prime(prompt)


def _accept_forced(client: Client, case: CaseSpec, transcript: Transcript) -> bytes:
    """Accept the forced text if the case asks for that, and return it."""
    ids = client.forced() if case.forced else []
    if not ids:
        return b""
    for token in ids:
        client.accept(token)
    transcript.unfed += ids
    transcript.forced.append(client.detokenize(ids, ends=Frame(0)))
    return transcript.forced[-1]


def play(client: Client, case: Case, transcript: Transcript, *, dense: bool) -> Iterator[None]:
    """Run the case, filling in `transcript`. Yield after the prompt and after each step."""
    spec = case.spec
    transcript.ids = _tokenize_prompt(client, spec)
    client.detokenize(transcript.ids, special=spec.parse_special)
    if spec.confidence:
        client.require_confidence("confidence")
    client.weigh_choices(on=spec.confidence)
    if spec.steps:
        prepare(client, case.sampler, case.grammar, transcript.ids)
        # The text goes on from the prompt's, so a space that starts it is kept.
        client.detokenize(transcript.ids[-1:], ends=Frame.FIRST)
    transcript.started = True
    yield
    text = _accept_forced(client, spec, transcript)
    while spec.steps and transcript.turn is None:
        row = case.rows.row(len(transcript.steps))
        step = client.sample_dense(row, stats=spec.stats) if dense else client.sample_sparse(row)
        client.accept(step.token)
        transcript.unfed = [step.token]
        if spec.forced:
            text += client.detokenize([step.token], ends=Frame(0))
            text += _accept_forced(client, spec, transcript)
        last = len(transcript.steps) + 1 == spec.steps
        turn = client.turn() if last or spec.expect_end else None
        last |= turn is not None and turn.end_reason is not None
        ends = Frame.of(first=False, last=last)
        text += client.detokenize([] if spec.forced else [step.token], ends=ends)
        transcript.texts.append(text)
        text = b""
        transcript.steps.append(step)
        transcript.turn = turn if last else None
        yield


def play_on_host(vocab: Vocab, case: Case) -> Transcript:
    """Run the whole case on the host reference, with sparse rows, and return its transcript."""
    transcript = Transcript()
    for _ in play(host_client(vocab), case, transcript, dense=False):
        pass
    return transcript
