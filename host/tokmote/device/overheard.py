"""What arrives on a line in place of a reply, and what that says about the line."""

from dataclasses import dataclass

from tokmote.formats.protocol import REPLY_HEADER, Reply, RequestHeader
from tokmote.formats.slip import DELIMITER, frame

# Retries earn a few extra copies of a reply, but never this many.
_MOST_STALE_REPLIES = 50


def _body_size(data: bytes) -> int:
    """Count the bytes other than frame delimiters, which a board may send as it starts."""
    return len(data) - data.count(DELIMITER)


@dataclass
class Overheard:
    """A tally of what has been heard while one request waits for its reply."""

    request: bytes
    all_bytes: int = 0
    echoed_bytes: int = 0
    stale_replies: int = 0
    other_session: bool = False

    def count_bytes(self, data: bytes) -> None:
        self.all_bytes += _body_size(data)

    def count_message(self, message: bytes) -> None:
        """Note an intact message that is not the reply."""
        if message == self.request:
            self.echoed_bytes += _body_size(frame(message))
        elif len(message) >= REPLY_HEADER.size:
            session = Reply.parse(message).session
            if session == RequestHeader.parse(self.request).session:
                self.stale_replies += 1
            elif session != 0:
                self.other_session = True

    @property
    def is_only_echo(self) -> bool:
        """Whether the line returns the request and, allowing for damaged copies, nothing else."""
        return 2 * self.echoed_bytes > self.all_bytes

    def why_session_is_lost(self, name: str) -> str | None:
        """Return the reason why no reply will ever come, if what was heard shows one."""
        if self.other_session:
            return (
                f"Another host has greeted {name}, which ended this session. Stop the other "
                "program, and connect again."
            )
        if self.stale_replies > _MOST_STALE_REPLIES:
            return (
                f"{name} repeats its last reply without end, as older firmware does when it hears "
                "its own replies. Update it with `tokmote flash`, or turn its receiver off while "
                "it sends."
            )
        return None

    def why_no_greeting(self, name: str) -> str:
        if self.is_only_echo:
            return (
                f"{name} only echoes what is sent, as a loopback does when TX is wired to RX. "
                "If the adapter is meant to echo, as on two-wire RS-485, the board behind it is "
                "silent: check its power, wiring and firmware, and give it time after a reset."
            )
        if self.all_bytes:
            return (
                f"{name} sent {self.all_bytes:,} bytes, but no greeting. It runs other firmware, "
                "or uses an unusual baud rate. Write tokmote's with `tokmote flash`."
            )
        return (
            f"{name} did not answer. Check that the board is powered, is wired to this port "
            "and runs tokmote's firmware. After a reset it first checks its whole vocabulary."
        )
