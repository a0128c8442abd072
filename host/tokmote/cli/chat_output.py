"""Prints what `tokmote chat` has to say: prompts, answers, and the steps that led to them."""

import dataclasses
import json
import logging
from collections.abc import Sequence
from typing import Any

from tokmote.assistant.cases import Call
from tokmote.assistant.markers import unescaped
from tokmote.assistant.script import Script
from tokmote.assistant.session import Choice, Reply
from tokmote.chat.conversation import Answer
from tokmote.cli.console import note, say, say_json
from tokmote.replay.fields import show
from tokmote.support.display import table_lines
from tokmote.toolcalls.parser import Part
from tokmote.vocab.vocab import Vocab, contents_of

_log = logging.getLogger(__name__)


def _call_line(call: Call) -> str:
    return json.dumps(call._asdict(), ensure_ascii=False)


def say_prompt(text: str, ids: list[int], fixed: int | None = None, *, as_json: bool) -> None:
    """Print a prompt and its length. `fixed` is how many ids are the same for every sentence."""
    if as_json:
        say_json({"prompt": unescaped(text), "ids": ids}, indent=None)
        return
    say(unescaped(text), end="" if text.endswith("\n") else "\n")
    kept = "" if fixed is None else f", of which the first {fixed:,} are fixed"
    say((f"[{len(ids):,} tokens{kept}]", "bold"))


def note_steps(steps: Sequence[Choice], vocab: Vocab) -> None:
    """Print a line for each step that had a choice."""
    contents = contents_of(vocab)

    def row(step: Choice, runner_up: int) -> list[str]:
        favourite = show(contents.piece(step.favourite))
        verdicts = {True: f"yes: {favourite}", False: "no", None: f"perhaps: {favourite}"}
        return [
            *(show(contents.piece(step.token)), f"{step.probability:.3f}"),
            *(show(contents.piece(runner_up)), f"{step.runner_up_probability:.3f}"),
            verdicts[step.overruled],
        ]

    header = ("Token", "Probability", "Runner-up", "Its probability", "First choice overruled")
    rows = [row(step, step.runner_up) for step in steps if step.runner_up is not None]
    for line in table_lines(header, rows, header[1::2]) if rows else ["No step had a choice."]:
        note(f"  {line}")


class AnswerPrinter:
    """Prints one answer as it arrives: text as it is, and each call as a line of JSON."""

    def __init__(self) -> None:
        self._mid_line = False
        self._channel = "content"

    def show(self, part: Part) -> None:
        if part.channel != self._channel:
            self._end_line()
        self._channel = part.channel
        if part.call:
            function = part.call["function"]
            say(_call_line(Call(function["name"], json.loads(function["arguments"]))))
        elif text := part.text if self._mid_line else part.text.lstrip(" "):
            say((text, "dim" if part.channel == "reasoning" else ""), end="")
            self._mid_line = not text.endswith("\n")

    def _end_line(self) -> None:
        if self._mid_line:
            say()
        self._mid_line = False

    def end_turn(self, answer: Answer) -> None:
        self._end_line()
        turn = answer.turn
        ending = "ended" if turn.end_reason == "no_call" else turn.end_reason
        remarks = "" if turn.logprob is None else f", log-probability {turn.logprob:.2f}"
        if turn.confidence is not None and turn.end_reason == "complete":
            remarks += f", confidence {turn.confidence:.3f}"
        _log.info("[%s after %d tokens, seed %d%s]", ending, turn.tokens, answer.seed, remarks)


def answer_json(answer: Answer, *, explain: bool) -> dict[str, Any]:
    fields = dataclasses.asdict(answer)
    keys = ("message", "tokens", "turn", "seed", *(["steps"] if explain else []))
    return {key: fields[key] for key in keys}


def reply_json(reply: Reply, *, explain: bool) -> dict[str, Any]:
    """Return an assistant's reply as JSON. `calls` has only those to act on, not unsure ones."""
    keys = ("outcome", "confidence", "text", "error", "tokens", "model_calls", "logits")
    return {
        **{key: getattr(reply, key) for key in keys},
        "calls": [call._asdict() for call in reply.calls if reply.outcome == "call"],
        **({"steps": list(map(dataclasses.asdict, reply.steps))} if explain else {}),
    }


def say_reply(reply: Reply, script: Script) -> None:
    """Print the calls to act on, or the model's words.

    The words of a decline go to standard error, because they may look like a call.
    """
    if reply.outcome == "call":
        for call in reply.calls:
            say(_call_line(call))
    elif reply.outcome in ("answer", "declined"):
        written, declining = ("".join(text.split()) for text in (reply.text, script.answer([])))
        if written and declining not in written:
            (note if reply.outcome == "declined" else say)(reply.text.strip())


def note_outcome(reply: Reply, script: Script) -> None:
    confidence = f"confidence {reply.confidence:.3f}"
    match reply.outcome:
        case "call" | "answer":
            _log.info("[%s, %s]", reply.outcome, confidence)
        case "declined":
            _log.warning("[declined: no tool fits, %s]", confidence)
        case "unsure":
            _log.warning(
                "[unsure, so no call: %s has %s, below min_confidence %g]",
                *(" ".join(map(_call_line, reply.calls)), confidence),
                script.assistant.min_confidence,
            )
        case _:
            _log.warning("[%s, so no call: %s It wrote %r]", reply.outcome, reply.error, reply.text)
