"""Decides which of a turn's text is shown, so that the parts join up to exactly its message."""

from collections.abc import Iterable, Sequence

from tokmote.toolcalls.parser import Part
from tokmote.toolcalls.scanner import Scanner


class _Trimmer:
    """str.strip() for text that comes in pieces."""

    def __init__(self) -> None:
        self._started = False
        self._space = ""  # held until more text follows it

    def feed(self, text: str) -> str:
        text = self._space + text if self._started else text.lstrip()
        certain = text.rstrip()
        self._started, self._space = self._started or bool(certain), text[len(certain) :]
        return certain


class TextFilter:
    """Ends the content before the first of `stops`, and holds back what could be the start of one.

    With `trims`, it first drops the whitespace at both ends of the content and of the reasoning.
    """

    def __init__(self, stops: Sequence[str], *, trims: bool) -> None:
        self.stopped = False
        self._trimmers = {"content": _Trimmer(), "reasoning": _Trimmer()} if trims else {}
        self._scanner = Scanner()
        self._search = self._scanner.until(stops, lambda _: None)

    def feed(self, parts: Iterable[Part]) -> list[Part]:
        """Return the parts, with only the text that is now certain to be shown."""
        passed = []
        for part in parts:
            trimmer = self._trimmers.get(part.channel)
            text = trimmer.feed(part.text) if trimmer else part.text
            if self.stopped:
                break
            if part.channel == "content":
                text = self._before_stop(text)
            if text or part.call:
                passed.append(Part(part.channel, text, part.call))
        return passed

    def finish(self) -> list[Part]:
        """Return what was held back for a stop that never came."""
        self._scanner.ended = True
        return self.feed([Part("content")])

    def _before_stop(self, text: str) -> str:
        self._scanner.add(text)
        try:
            next(self._search)
        except StopIteration as found:
            self.stopped = found.value is not None
        return self._scanner.release()
