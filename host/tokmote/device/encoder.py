"""The C encoder itself, for the prompts that the host tokenizes ahead of time."""

from collections.abc import Iterable
from typing import NamedTuple

from tokmote.device.library import load_library
from tokmote.support.errors import InputError
from tokmote.vocab.vocab import Vocab

_MAX_RUN = 1 << 16
_PAGE = 1024  # ids
_LARGEST_MATCHER = 160  # at least sizeof(tkm_matcher), with 64-bit pointers


class Part(NamedTuple):
    text: bytes
    trusted: bool  # whether the text may spell control tokens


class HostEncoder:
    """Calls the C encoder directly, with no server around it."""

    def __init__(self, vocab: Vocab) -> None:
        ffi, lib = self._library = load_library()
        self._image = ffi.new("char[]", bytes(vocab))
        self._vocab = ffi.new("tkm_vocab *")
        if lib.tkm_vocab_open(self._vocab, self._image, len(bytes(vocab))) != lib.TKM_OK:
            raise InputError("The vocabulary image is malformed. Pack it again.")
        self._work = ffi.new("uint32_t[]", self.work_size(_MAX_RUN) // 4)

    def work_size(self, run: int) -> int:
        """Return tkm_encoder_work_size() for runs of up to `run` bytes."""
        return int(self._library.lib.tkm_encoder_work_size(self._vocab, run))

    def forced_work_size(self, matcher_size: int) -> int:
        """Return a TKM_FORCED_WORK_SIZE that is enough on any target, given the matcher's."""
        run = int(self._library.lib.TKM_FORCED_RUN)
        return 5 * run + self.work_size(run) + 2 * (_LARGEST_MATCHER + matcher_size)

    def find_long_run(self, text: bytes, options: int, max_run: int) -> int | None:
        """Return the offset of the first run that a device with this `max_run` refuses, if any.

        Where normalizing changes the run's size, the offset is out by that change.
        """
        ffi, lib = self._library
        size = self.work_size(max_run)
        work, out = ffi.new("uint32_t[]", size // 4 + 1), ffi.new("tkm_token[]", _PAGE)
        encoder, done = ffi.new("tkm_encoder *"), ffi.new("tkm_progress *")
        lib.tkm_encoder_init(encoder, self._vocab, options, work, size)
        capacity, data = encoder.splitter.capacity, ffi.from_buffer("uint8_t[]", text)
        at, status = 0, lib.TKM_OUTPUT_FULL
        while status == lib.TKM_OUTPUT_FULL:
            status = lib.tkm_encoder_feed(encoder, out, _PAGE, data + at, len(text) - at, done)
            at += done.read
        status = status or lib.TKM_OUTPUT_FULL
        while status == lib.TKM_OUTPUT_FULL:
            status = lib.tkm_encoder_finish(encoder, out, _PAGE, done)
        if status != lib.TKM_ERR_RUN_TOO_LONG:
            return None
        # The normalizer takes a cell from the splitter for each character that it holds.
        for _ in range(min(capacity - encoder.splitter.capacity, at)):
            at -= 1
            while at > 0 and text[at] >> 6 == 2:
                at -= 1
        return max(at - int(encoder.splitter.size + encoder.held_size), 0)

    def encode(
        self, parts: Iterable[Part], *, continues: bool = False, finish: bool = True
    ) -> list[int]:
        """Return the ids of the parts, encoded as one text.

        With `continues`, the text follows earlier text, so it gets no leading space. With `finish`
        off, return only the ids that no later text could change.
        """
        ffi, lib = self._library
        parts = list(parts)
        room = 4 * sum(len(part.text) + 1 for part in parts)  # no byte gives more ids
        encoder, done = ffi.new("tkm_encoder *"), ffi.new("tkm_progress *")
        out, count = ffi.new("tkm_token[]", room + 1), 0
        options = lib.TKM_ENCODE_PARSE_SPECIAL | continues * lib.TKM_ENCODE_CONTINUE
        statuses = [
            lib.tkm_encoder_init(encoder, self._vocab, options, self._work, ffi.sizeof(self._work))
        ]
        for text, trusted in parts:
            feed = lib.tkm_encoder_feed if trusted else lib.tkm_encoder_feed_untrusted
            statuses.append(feed(encoder, out + count, room - count, text, len(text), done))
            count += done.written
        if finish:
            statuses.append(lib.tkm_encoder_finish(encoder, out + count, room - count, done))
            count += done.written
        if any(statuses):
            raise InputError(
                f"The prompt has a run of over {_MAX_RUN:,} bytes with no safe cut. Shorten it."
            )
        return list(out[0:count])
