"""Explains a text that a device has refused for a run with no safe cut."""

import contextlib
from collections.abc import Iterator

from tokmote.device.encoder import HostEncoder
from tokmote.device.session import RefusedError
from tokmote.formats.protocol import Greeting, Status
from tokmote.support.errors import ProgramError
from tokmote.vocab.vocab import Vocab

_SHOWN = 12  # characters of the run


def _message(text: bytes, options: int, vocab: Vocab, greeting: Greeting) -> str:
    """Return the error's text. A refusal has no offset, so the host's encoder finds the run."""
    where, remedy = "", "use a board with a larger scratch_size"
    with contextlib.suppress(ProgramError):  # with no compiler here, the offset stays unknown
        offset = HostEncoder(vocab).find_long_run(text, options, greeting.max_run)
        if offset is None:
            remedy = "update the firmware, as this release finds a cut in it"
        else:
            start = text[offset : offset + 4 * _SHOWN].decode(errors="ignore")[:_SHOWN]
            where = f" It starts at byte {offset}, with {start!r}."
    return (
        f"The text has a run of over {greeting.max_run:,} bytes with no safe cut, which is more "
        f"than {greeting.board} can hold.{where} Shorten the run to that size, or {remedy}."
    )


@contextlib.contextmanager
def explaining_long_runs(
    text: bytes, options: int, vocab: Vocab, greeting: Greeting
) -> Iterator[None]:
    """If the device refuses `text` for a long run, say where the run is and what to do."""
    try:
        yield
    except RefusedError as error:
        if error.status != Status.ERR_RUN_TOO_LONG:
            raise
        raise RefusedError(error.status, _message(text, options, vocab, greeting)) from None
