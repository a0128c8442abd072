"""Plays one case on one device."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tokmote.device.assistant_client import Decision, Ended
from tokmote.device.client import Client
from tokmote.device.reference import host_client
from tokmote.device.step import Step, Turn
from tokmote.formats.protocol import Frame, StepKind
from tokmote.grammar.grammar import Grammar
from tokmote.replay.cases import Case
from tokmote.replay.stored_assistant import StoredAssistant
from tokmote.replay.suite import CaseSpec
from tokmote.vocab.vocab import Vocab


class PlayedTurn(NamedTuple):
    """A turn of an assistant."""

    ids: list[int]  # the tokens that it added to the prompt before it first asked for logits
    ended: Ended


@dataclass
class Transcript:
    """The results of a case so far."""

    ids: list[int] = field(default_factory=list)  # of the prompt; or all that an assistant has fed
    started: bool = False  # whether the prompt and the set-up are done
    steps: list[Step] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)  # one for each step, with any forced text
    forced: list[bytes] = field(default_factory=list)  # each stretch of forced text
    unfed: list[int] = field(default_factory=list)  # the tokens accepted since the last row
    turn: Turn | None = None  # set after the last step
    finished: bool = False  # whether the case has been played to its end
    # An assistant's case has these in place of `steps` and `turn`.
    decisions: list[Decision] = field(default_factory=list)
    turns: list[PlayedTurn] = field(default_factory=list)
    wanted: list[int] = field(default_factory=list)  # the ids of the next row, if not all are read

    @property
    def tokens(self) -> list[int]:
        """The token that was chosen from each row."""
        return [step.token for step in self.steps] + [each.token for each in self.decisions]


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


def _play_turns(
    client: Client, assistant: StoredAssistant, case: Case, transcript: Transcript, *, dense: bool
) -> Iterator[None]:
    """Play a case of an assistant's turns.

    It stops early if the case's steps run out, or if a tool's result has no call before it.
    """
    device, rows_used = assistant.load_on(client), 0
    transcript.started = True
    yield
    for turn in case.spec.turns:
        if turn.text is not None:
            device.ask(turn.text.encode())
        elif turn.result is not None and transcript.turns[-1].ended.outcome == "call":
            device.tell(turn.result.encode())
        else:
            return
        start = len(transcript.ids) if turn.text is None else assistant.fixed_tokens
        prompt: list[int] = []
        while (step := device.step()).kind != StepKind.DONE:
            if step.kind != StepKind.LOGITS:
                transcript.ids[step.position :] = step.ids
                continue
            if rows_used == case.spec.steps:
                return
            prompt = prompt or transcript.ids[start:]
            transcript.wanted = step.ids if len(step.ids) == step.size else []
            decision, _ = device.give(step, case.rows.row(rows_used), sparse=not dense)
            transcript.decisions += [decision] if decision else []
            transcript.wanted, rows_used = [], rows_used + 1
            yield
        transcript.turns.append(PlayedTurn(prompt, device.outcome()))


def _play_steps(
    client: Client, case: Case, transcript: Transcript, *, dense: bool
) -> Iterator[None]:
    """Play a case that tokenizes a prompt, and then samples and accepts a token at each step."""
    spec = case.spec
    transcript.ids = _tokenize_prompt(client, spec)
    client.detokenize(transcript.ids, special=spec.parse_special)
    if spec.confidence:
        client.require_confidence("confidence")
    client.track_confidence(on=spec.confidence)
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


def play(client: Client, case: Case, transcript: Transcript, *, dense: bool) -> Iterator[None]:
    """Run the case, filling in `transcript`. Yield after the prompt and after each step."""
    if case.assistant:
        yield from _play_turns(client, case.assistant, case, transcript, dense=dense)
    else:
        yield from _play_steps(client, case, transcript, dense=dense or case.always_dense)
    transcript.finished = True


def play_to_end(client: Client, case: Case, transcript: Transcript, *, dense: bool) -> None:
    for _ in play(client, case, transcript, dense=dense):
        pass


def play_on_host(vocab: Vocab, case: Case) -> Transcript:
    """Run the whole case on the host reference, with sparse rows, and return its transcript."""
    transcript = Transcript()
    play_to_end(host_client(vocab), case, transcript, dense=False)
    return transcript
