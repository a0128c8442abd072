"""Prints an assistant's score: for a person, as JSON, and as JUnit XML."""

import json
from typing import Any

from tokmote.assistant.cases import Call
from tokmote.assistant.file import Assistant
from tokmote.assistant.scoring import Score, Share, Trial
from tokmote.assistant.session import Reply
from tokmote.cli.console import say, say_table
from tokmote.support.display import one_line
from tokmote.support.junit import JunitCase, JunitSuite, junit_xml

_NO_CALL = "(no call)"


def _percent(part: int, whole: int, decimals: int = 1) -> str:
    return f"{part / whole:.{decimals}%}" if whole else "-"


def _call_text(call: Call | None) -> str:
    if call is None:
        return _NO_CALL
    pairs = (f"{key}={json.dumps(x, ensure_ascii=False)}" for key, x in call.arguments.items())
    return f"{call.name}({', '.join(pairs)})"


def _reply_text(reply: Reply) -> str:
    calls = " and ".join(map(_call_text, reply.calls))
    if reply.outcome == "call":
        return calls
    detail = calls or reply.error
    return f"({reply.outcome}: {detail})" if detail else f"({reply.outcome})"


def _title(trial: Trial) -> str:
    return one_line(f"line {trial.case.line}: {trial.case.text}")


def _miss_lines(miss: Trial) -> list[str]:
    return [
        one_line(f"expected  {_call_text(miss.case.call)}"),
        one_line(f"got       {_reply_text(miss.reply)}, confidence {miss.reply.confidence:.3f}"),
    ]


def _say_misses(score: Score) -> None:
    for miss in score.misses:
        say(("MISS", "red"), f" {_title(miss)}")
        for line in _miss_lines(miss):
            say(f"  {line}")
    if score.misses:
        say()


def _say_tools(score: Score, assistant: Assistant) -> None:
    shares = {name: score.of_tool(name) for name in (*(t.name for t in assistant.tools), None)}
    header = ("Expected", "Right", "Cases", "Share")
    rows = (
        (name or _NO_CALL, *map(str, share), _percent(*share)) for name, share in shares.items()
    )
    say_table(header, rows, header[1:])
    say()
    if confusions := score.confusions().most_common():
        pairs = ((wanted or _NO_CALL, got or _NO_CALL, str(n)) for (wanted, got), n in confusions)
        say_table(("Expected", "Confused with", "Times"), pairs, ["Times"])
        say()


def _say_thresholds(score: Score, current: float) -> None:
    if not any(trial.reply.calls for trial in score.trials):
        say("The model made no call, so there is no threshold to choose.")
        return
    best = score.recommended([current]).min_confidence
    header = ("min_confidence", "Right calls kept", "Wrong calls let through", "Cases right")
    rows = []
    for value, *counts in score.thresholds([current]):
        remarks = ["current"] * (value == current) + ["recommended"] * (value == best)
        rows.append([f"{value:g}", *map(str, counts), ", ".join(remarks)])
    say_table((*header, ""), rows, header)
    say()
    say(
        f"Recommended: min_confidence = {best:g}, if a wrong call costs you as much as a right "
        "one gains. Go higher if it costs more."
    )
    if (pairs := score.ranked_pairs()).whole:
        say(f"A right call is surer than a wrong one in {_counted(pairs)} pairs.")


def _counted(share: Share) -> str:
    return f"{share.part:,} of {share.whole:,} ({_percent(*share)})"


def say_score(score: Score, assistant: Assistant, vocab_size: int) -> None:
    """Print the score. The summary comes last, so a long list of misses does not hide it."""
    _say_misses(score)
    _say_tools(score, assistant)
    _say_thresholds(score, assistant.min_confidence)
    say(
        f"The model wrote {score.tokens:,} tokens and was asked for logits {score.model_calls:,} "
        f"times. {score.logits:,} logits were needed: "
        f"{_percent(score.logits, score.tokens * vocab_size, 3)} of a whole row for every token."
    )
    say((f"{_counted(Share(score.right, score.total))} right", "bold"))


def as_json(score: Score) -> dict[str, Any]:
    cases = [
        {
            "text": trial.case.text,
            "expected": trial.case.call and trial.case.call._asdict(),
            "got": trial.got and trial.got._asdict(),
            "right": trial.right,
            "confidence": trial.reply.confidence,
        }
        for trial in score.trials
    ]
    counts = ("total", "right", "tokens", "model_calls", "logits")
    return {**{name: getattr(score, name) for name in counts}, "cases": cases}


def as_junit(score: Score, name: str, seconds: float, min_right: float | None) -> bytes:
    """Return JUnit XML. Misses that `min_right` allows count as skipped, so a CI server passes."""
    allowed = min_right is not None and score.reaches(min_right)

    def entry(trial: Trial) -> JunitCase:
        if trial.right:
            return JunitCase(_title(trial))
        details = "\n".join(_miss_lines(trial))
        if allowed:
            return JunitCase(_title(trial), skipped=f"A miss that --min-right allows:\n{details}")
        return JunitCase(_title(trial), f"got {_reply_text(trial.reply)}", details)

    return junit_xml("tokmote eval", [JunitSuite(name, list(map(entry, score.trials)), seconds)])
