"""Cuts a rendered prompt into its fixed ids, and the constant pieces around each text that varies.

A chat template is a program, so its shape is learned by running it on a placeholder, and then
checked by running it on awkward texts.
"""

import enum
import json
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tokmote.assistant.cases import Call
from tokmote.assistant.markers import ESCAPE, parts_of, unescaped
from tokmote.assistant.script import Exchange, Script
from tokmote.device.encoder import HostEncoder, Part
from tokmote.support.errors import InputError

_PLACEHOLDER = "Tokmote7placeholder"
_PROBES = (
    *("dim the hall", "X", "7", ".", "'s", " a ", "\n\nb\n", "\t\xa0c\u3000\x1c", "{}", "[1, 2]"),
    *('{"ok": true}', 'say "a\\b"\r\n\x00\x7f', "<b>&'é 你好 🙂", "long text " * 300),
)
_BLANKS = ("", " ", "\n")

# How many characters from its end the fixed part is searched for a cut.
_MAX_UNFIXED = 400

_log = logging.getLogger(__name__)


class Handling(enum.IntFlag):
    """The TKM_SPLICE_ bits."""

    TRIM_START = 0x1
    TRIM_END = 0x2
    JSON = 0x4


@dataclass(frozen=True)
class Splice:
    """The constant text on each side of a text that varies, and what the template does to that."""

    before: str
    trimmed: int  # how many characters `before` loses from its end, next to a blank text
    after: str
    handling: Handling

    def around(self, text: str) -> tuple[str, str, str]:
        """What a template of this shape writes for `text`, in three parts."""
        text = text.lstrip() if Handling.TRIM_START in self.handling else text
        text = text.rstrip() if Handling.TRIM_END in self.handling else text
        if Handling.JSON in self.handling:
            text = json.dumps(text, ensure_ascii=False)[1:-1]
        return self.before[: len(self.before) - (0 if text else self.trimmed)], text, self.after


@dataclass(frozen=True)
class Pieces:
    fixed_ids: list[int]
    sentence: Splice
    results: list[Splice]  # one for each tool, or one for all; none if the template allows none


class _UncuttableError(Exception):
    """Says what the template does, in words that follow "it"."""


def _learn(render: Callable[[str], str], subject: str) -> Splice:
    """Return the shape of a prompt around one text."""
    before, *others = render(_PLACEHOLDER).split(_PLACEHOLDER)
    if len(others) != 1:
        raise _UncuttableError(f"{'repeats' if others else 'changes or drops'} {subject}")
    after = others[0]
    signs = {
        Handling.TRIM_START: (f" {_PLACEHOLDER}", _PLACEHOLDER),
        Handling.TRIM_END: (f"{_PLACEHOLDER} ", _PLACEHOLDER),
        Handling.JSON: ('"', '\\"'),
    }
    shown = (sign for sign, (text, seen) in signs.items() if render(text) == before + seen + after)
    handling = Handling(sum(shown))
    trims_before = render("") == before.rstrip() + after
    splice = Splice(before, trims_before * (len(before) - len(before.rstrip())), after, handling)
    for text in _PROBES:
        if unescaped(render(text)) != unescaped("".join(splice.around(text))):
            raise _UncuttableError(
                f"does more to {subject} than trim it or escape it as JSON, as with {text!r:.40}"
            )
    return splice


def _checked(splice: Splice, subject: str) -> Splice:
    if ESCAPE in splice.before + splice.after:
        raise _UncuttableError(f"writes a tool's text that spells a marker next to {subject}")
    return splice


def _fixed_part(splice: Splice, encoder: HostEncoder) -> tuple[list[int], Splice]:
    """Return the most ids that start the prompt whatever the text, and the rest of the splice."""

    def ids_of(shape: Splice, text: str, *, continues: bool) -> list[int]:
        before, spliced, after = shape.around(text)
        parts = [*parts_of(before), Part(spliced.encode(), trusted=False), *parts_of(after)]
        return encoder.encode(parts, continues=continues)

    constant = splice.around("")[0]
    settled = encoder.encode(parts_of(constant), finish=False)
    wholes = {text: ids_of(splice, text, continues=False) for text in (*_PROBES, *_BLANKS)}
    for cut in range(len(constant), max(len(constant) - _MAX_UNFIXED, -1), -1):
        fixed, rest = (
            encoder.encode(parts_of(constant[:cut])),
            replace(splice, before=splice.before[cut:]),
        )
        if fixed == settled[: len(fixed)] and all(
            fixed + ids_of(rest, text, continues=True) == whole for text, whole in wholes.items()
        ):
            return fixed, rest
    raise _UncuttableError("leaves no place before the user's text where the tokenizer can resume")


def _after_call(script: Script, tool: str) -> Splice:
    """Return the splice for a tool's result. It starts after the call, which the model wrote."""
    subject, calls = "a tool's result", [Call(tool, {})]
    splice = _learn(lambda text: script.render([Exchange("Go on.", calls, text)]), subject)
    answer = splice.before.rpartition("Go on.")[2]
    with_any_spacing = r"\s*".join(map(re.escape, "".join(script.answer(calls).split())))
    if not (call := re.search(with_any_spacing, answer.replace(ESCAPE, ""))) or ESCAPE in answer:
        raise _UncuttableError("writes an earlier call in another way than the model does")
    return _checked(replace(splice, before=answer[call.end() :]), subject)


def _results(script: Script) -> Sequence[Splice]:
    try:
        splices = [_after_call(script, tool.name) for tool in script.assistant.tools]
    except _UncuttableError as error:
        _log.warning(
            "This assistant can take no tool's result, because the chat template of %s %s.",
            script.assistant.model,
            error,
        )
        return []
    return splices if len(set(splices)) > 1 else splices[:1]


def cut_prompt(script: Script) -> Pieces:
    """Return a prompt's pieces. Raises InputError if they would not give the template's prompt."""
    subject = "the user's text"
    try:
        whole = _learn(lambda text: script.render([Exchange(text)]), subject)
        fixed_ids, rest = _fixed_part(whole, HostEncoder(script.vocab))
        return Pieces(fixed_ids, _checked(rest, subject), list(_results(script)))
    except _UncuttableError as error:
        raise InputError(
            f"The chat template of {script.assistant.model} cannot be cut into constant pieces: "
            f"it {error}. Use a model with a plainer template."
        ) from None
