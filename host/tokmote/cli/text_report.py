"""What `tokmote grammar --check` says about a text."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from tokmote.device.text_check import Allowed, Verdict, allowed_after, check_text
from tokmote.grammar.grammar import Grammar
from tokmote.grammar.recipe import Recipe
from tokmote.toolcalls.formats import find_format
from tokmote.vocab.vocab import Vocab

_CONTEXT = 60  # characters shown on each side of a refused byte


def _quoted(data: bytes) -> str:
    """Return the bytes in quotes, with escapes for control characters and for broken UTF-8."""
    try:
        return repr(data.decode())
    except UnicodeDecodeError:
        return repr(data).removeprefix("b")


def _runs(texts: list[bytes]) -> Iterator[str]:
    """Yield the texts in quotes, with three or more consecutive bytes as a range."""

    def run_of(item: tuple[int, bytes]) -> int | bytes:
        index, text = item
        return text[0] - index if len(text) == 1 else text

    for _, group in itertools.groupby(enumerate(texts), run_of):
        run = [_quoted(text) for _, text in group]
        yield from [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run


def _declines(recipe: Recipe, text: bytes) -> bool:
    """Return whether `text` is how the recipe's tool format says that no tool fits."""
    if recipe.kind != "tools":
        return False
    layout = find_format(recipe.options.get("format", "hermes"))
    texts = tuple(each.encode() for each in layout.declines(fixed=False))
    return text.strip() in texts if layout.is_bare else text.rstrip().endswith(texts)


@dataclass(frozen=True)
class TextReport:
    text: bytes
    verdict: Verdict
    allowed: Allowed | None = None  # where the text was refused, or ended too soon

    @classmethod
    def of(cls, recipe: Recipe, grammar: Grammar, vocab: Vocab, text: bytes) -> Self:
        verdict = check_text(grammar, vocab, text)
        if verdict.dormant:
            return cls(text, dataclasses.replace(verdict, accepted=_declines(recipe, text)))
        if verdict.accepted:
            return cls(text, verdict)
        return cls(text, verdict, allowed_after(grammar, vocab, text[: verdict.matched]))

    def as_json(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self.verdict)
        if self.allowed is None:
            return fields
        texts = [text.decode(errors="backslashreplace") for text in self.allowed.texts]
        return {**fields, "allowed": texts, "may_end": self.allowed.may_end}

    def _place(self) -> str:
        """Return lines that name the refused byte, and point at it."""
        text, matched = self.text, self.verdict.matched
        *lines, before = text[:matched].decode(errors="ignore").split("\n")
        rest = text[len("\n".join([*lines, before]).encode()) :].decode(errors="replace")
        refused = text[matched : matched + 1]
        fault = f"Byte {matched + 1} ({_quoted(refused)}) is refused"
        shown = before[-_CONTEXT:].replace("\t", " ")
        after = rest.partition("\n")[0][:_CONTEXT]
        return (
            f"{fault if refused else 'The text ends too soon'}, at line {len(lines) + 1}, "
            f"column {len(before) + 1}:\n  {shown}{after}\n  {' ' * len(shown)}^"
        )

    def describe(self) -> str:
        if self.allowed is not None:
            ending = ["the end of the text"] if self.allowed.may_end else []
            options = ", ".join([*_runs(self.allowed.texts), *ending])
            return f"{self._place()}\nAllowed there: {options or 'nothing'}"
        if not self.verdict.dormant:
            return "The text is accepted."
        if self.verdict.accepted:
            return "The text is accepted. It declines, so it holds no call."
        return "Nothing in the text fires the grammar, so it holds no call. Check its format."
