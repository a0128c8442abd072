"""The protocol's operations, each of which may span many frames."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tokmote.device import rows
from tokmote.device.channel import Channel
from tokmote.device.long_runs import explaining_long_runs
from tokmote.device.rows import Row
from tokmote.device.sampler_options import SamplerPayload, encode_options
from tokmote.device.session import RefusedError, Session, explaining
from tokmote.device.step import Candidate, Odds, Stats, Step, Turn
from tokmote.formats import protocol
from tokmote.formats.image import checksum_of, words
from tokmote.formats.limits import MAX_PASSES
from tokmote.formats.protocol import Decode, Encode, Frame, Greeting, Opcode, Reply, Sample, Status
from tokmote.formats.vocab_image import NO_TOKEN
from tokmote.support.errors import InputError, LinkError
from tokmote.support.values import Ids
from tokmote.vocab.vocab import Vocab, contents_of

# A sparse row first has this many logits more than top-k, so that penalties and masks seldom cost
# a second try. Each further try sends this many times as many.
_SPARE_LOGITS = 24
_GROWTH = 4

# A sampler over the whole row that needs more logits than this nearly always needs them all.
_DEEPEST_TRY = 1024

_VOCAB_FAULTS: dict[int, str] = {
    Status.ERR_CHECKSUM: "a damaged or half-written vocabulary image",
    Status.ERR_VERSION: "a vocabulary image that is newer than its firmware",
    Status.ERR_UNSUPPORTED: "a vocabulary image that needs a part which its firmware leaves out",
}
_VOCAB_REMEDIES: dict[int, str] = {
    Status.ERR_VERSION: "Firmware from release 0.1 cannot follow a SentencePiece model's rules for "
    "spaces, NFC, or the options of added tokens, and cannot read a compact image or the short "
    "tables of a small one. Update the firmware, as `tokmote flash` does.",
    Status.ERR_UNSUPPORTED: "Export again with this vocabulary, or define TOKMOTE_NORMALIZER and "
    "TOKMOTE_COMPACT as 1.",
}


class _Encoded(NamedTuple):
    ids: list[int]
    dropped: int  # bytes that the vocabulary cannot spell


def unpack_odds(payload: bytes) -> Odds:
    """Return the odds that `payload` starts with."""
    probability, runner_up, its_probability = protocol.ODDS.unpack_from(payload)
    return Odds(probability, None if runner_up == NO_TOKEN else runner_up, its_probability)


def send_passes(session: Session, opcode: Opcode, payloads: list[bytes], options: int) -> Reply:
    """Send a row's frames as often as the sampler asks for them, and return the last reply."""
    reply = session.send_all(opcode, payloads, options)
    for _ in range(MAX_PASSES - 1):
        if reply.status != Status.NEED_AGAIN:
            break
        reply = session.send_all(opcode, rows.without_header(payloads), options, continues=True)
    return reply


def vocab_fault(greeting: Greeting) -> str | None:
    """Return what is wrong with the device's vocabulary image, or None if it is usable."""
    if greeting.vocab_status == Status.OK:
        return None
    return _VOCAB_FAULTS.get(greeting.vocab_status, "no valid vocabulary image")


def require_usable_vocab(greeting: Greeting, name: str) -> None:
    if fault := vocab_fault(greeting):
        remedy = _VOCAB_REMEDIES.get(greeting.vocab_status, "Write one with `tokmote flash`.")
        raise InputError(f"{name} has {fault}. {remedy}")


def _require_same_vocab(greeting: Greeting, vocab: Vocab, name: str) -> None:
    if greeting.vocab_checksum == vocab.checksum:
        return
    if greeting.vocab_size == vocab.size and contents_of(vocab).has_newer_rules:
        remedy = (
            "If release 0.1 packed it from the same source, it lacks rules that this release "
            "follows. Pass the .tkv file that it has, or update its firmware and images with "
            "`tokmote flash`."
        )
    else:
        remedy = (
            "Pass the one that it has or, if that is stale, replace it with "
            "`tokmote flash --images-only`."
        )
    raise InputError(
        f"{name} has the vocabulary {greeting.vocab_checksum:08x} ({greeting.vocab_size:,} "
        f"tokens), not {vocab.checksum:08x} ({vocab.size:,} tokens). {remedy}"
    )


class Client:
    """The operations of one session with a device. The caller has checked token ids and rows.

    `feed_row` is for a server in this process. It feeds the logits of the row that is open there,
    so that a dense row need not be framed.
    """

    def __init__(
        self, channel: Channel, vocab: Vocab, feed_row: Callable[[Row], None] | None = None
    ) -> None:
        self._session = Session(channel)
        self._feed_row = feed_row
        self._width = 1
        self._takes_passes = False
        self._tracks_confidence = False
        self.vocab = vocab
        self.greeting = self._session.greeting
        require_usable_vocab(self.greeting, channel.name)
        _require_same_vocab(self.greeting, vocab, channel.name)

    @property
    def session(self) -> Session:
        return self._session

    def _stream(
        self, opcode: Opcode, data: bytes, item_size: int, ends: Frame, options: int
    ) -> Iterator[bytes]:
        """Feed `data` to an operation that says how much it read, and yield the rest of each reply.

        `ends` says whether `data` starts and ends the stream.
        """
        at, first = 0, Frame.FIRST in ends
        while True:
            chunk = data[at : at + self._session.room]
            if chunk.startswith(words([self._session.digest])):
                # Only such a request could equal its own reply, which would then be dropped as an
                # echo. With one item it is shorter than any reply that has a payload.
                chunk = chunk[:item_size]
            final = at + len(chunk) == len(data)
            frame = Frame.of(first=first, last=final and Frame.LAST in ends)
            reply = self._session.call(opcode, chunk, frame, options)
            read, output = int.from_bytes(reply.payload[:4], "little"), reply.payload[4:]
            yield output
            at, first = at + read * item_size, False
            if final and reply.status == Status.OK:
                return

    def tokenize(
        self, text: bytes, *, add_special: bool = False, parse_special: bool = False
    ) -> _Encoded:
        options = add_special * Encode.ADD_SPECIAL | parse_special * Encode.PARSE_SPECIAL
        ids: list[int] = []
        with explaining_long_runs(text, options, self.vocab, self.greeting):
            for output in self._stream(Opcode.TOKENIZE, text, 1, Frame.WHOLE, options):
                dropped, *page = protocol.unpack_words(output)
                ids += page
        return _Encoded(ids, dropped)

    def _plain_ids(self, text: bytes) -> list[int]:
        return self.tokenize(text).ids

    def detokenize(
        self, ids: Sequence[int], *, special: bool = False, ends: Frame = Frame.WHOLE
    ) -> bytes:
        options = special * Decode.SPECIAL
        return b"".join(self._stream(Opcode.DETOKENIZE, words(ids), 4, ends, options))

    def sampler_payload(self, options: Mapping[str, object]) -> SamplerPayload:
        """Check the options against this device, and encode them."""
        return encode_options(options, contents_of(self.vocab), self.greeting, self._plain_ids)

    def set_sampler(self, options: Mapping[str, object]) -> int:
        """Set every option, and return the seed, which is chosen here if `options` has none."""
        settings = self.sampler_payload(options)
        too_large = (
            f"These options need more than the {self.greeting.limits.sampler_size:,} bytes that "
            f"{self.greeting.board} has for them: 8 for each bias and for each token of "
            "repeat_last_n, 8 more with DRY, and 2,500 for XTC. Use less of those."
        )
        refusals = {Status.ERR_SPACE: too_large}
        if settings.whole_row_feature:
            lacks = (
                f"The firmware of {self.greeting.board} does not have "
                f"{settings.whole_row_feature}: it is too old, or was built without it. Update it "
                "with `tokmote flash`, or use top_k with top_p or min_p."
            )
            refusals |= dict.fromkeys((Status.ERR_ARGUMENT, Status.ERR_UNSUPPORTED), lacks)
        with explaining(refusals):
            self._session.send_all(Opcode.SET_SAMPLER, self._session.split(settings.payload))
        self._width = settings.width
        self._takes_passes = bool(settings.whole_row_feature) and settings.width > 1
        return settings.seed

    def set_grammar(self, image: bytes, *, flashed: bool = False) -> None:
        """Set the grammar, or remove it if `image` is empty.

        With `flashed`, or if the image is too large to send, the device looks for it in its flash.
        """
        board, limits = self.greeting.board, self.greeting.limits
        too_deep = (
            f"The grammar needs over {limits.nesting} levels, or its triggers look back over "
            f"{limits.lookback} tokens: the limits of {board}. Flatten it, or shorten the triggers."
        )
        with explaining({Status.ERR_SPACE: too_deep}):
            if flashed or len(image) > limits.grammar_size:
                self._choose_flashed(image)
            else:
                self._session.send_all(Opcode.SET_GRAMMAR, self._session.split(image))

    def _choose_flashed(self, image: bytes) -> None:
        board, room = self.greeting.board, self.greeting.limits.grammar_size
        checksum = checksum_of(image)
        remedy = "Write it with `tokmote flash --grammar`, or under QEMU with connect(flashed=)."
        absent = f"The grammar {checksum:08x} is not in the flash of {board}. {remedy}"
        if len(image) > room:
            absent = (
                f"The grammar is {len(image):,} bytes, but {board} has room for {room:,} in RAM, "
                f"and it is not in flash. {remedy}"
            )
        damaged = f"{board} has a damaged or half-written grammar image {checksum:08x}. {remedy}"
        with explaining({Status.ERR_NOT_FLASHED: absent, Status.ERR_CHECKSUM: damaged}):
            self._session.call(
                Opcode.SET_GRAMMAR, words([checksum]), options=protocol.SetGrammar.FLASHED
            )

    def prime(self, ids: Sequence[int]) -> None:
        self._session.send_all(Opcode.PRIME, self._session.split(words(ids)))

    def accept(self, token: int) -> None:
        forbidden = f"The grammar does not allow token {token} here. Accept one of allowed()."
        with explaining({Status.ERR_FORBIDDEN: forbidden}):
            self.call(Opcode.SAMPLER_ACCEPT, words([token]))

    def list_ids(self, opcode: Opcode) -> list[int]:
        """Fetch every page of the ascending ids that `opcode` lists."""
        ids: list[int] = []
        while True:
            first = ids[-1] + 1 if ids else 0
            reply = self._session.call(opcode, words([first]))
            ids += protocol.unpack_ids(reply.payload, first)
            if reply.status != Status.OUTPUT_FULL:
                return ids

    def call(self, opcode: Opcode, payload: bytes = b"") -> bytes:
        """Run an operation that takes one frame each way, and return the reply's payload."""
        return self._session.call(opcode, payload).payload

    @functools.cached_property
    def has_confidence(self) -> bool:
        """Whether the firmware has confidence and forced text. The first use asks the device."""
        try:
            self._session.call(Opcode.TURN, options=protocol.TurnOption.CONFIDENCE)
        except RefusedError as error:
            if error.status != Status.ERR_UNSUPPORTED:
                raise
            return False
        return True

    def require_confidence(self, feature: str) -> None:
        if not self.has_confidence:
            raise InputError(
                f"The firmware of {self.greeting.board} is too old to have {feature}. "
                "Update it with `tokmote flash`."
            )

    def track_confidence(self, *, on: bool) -> None:
        """Ask from now on for each step's odds and the turn's confidence, if the firmware can."""
        self._tracks_confidence = on and self.has_confidence

    def forced(self) -> list[int]:
        self.require_confidence("forced text")
        too_small = (
            f"Forced text needs more than the {self.greeting.limits.scratch_size:,} bytes of "
            f"scratch_size that {self.greeting.board} has. Raise that limit."
        )
        ids: list[int] = []
        while True:
            with explaining({Status.ERR_SPACE: too_small}):
                reply = self._session.call(Opcode.FORCED, words([len(ids)]))
            ids += protocol.unpack_words(reply.payload)
            if reply.status != Status.OUTPUT_FULL:
                return ids

    def turn(self) -> Turn:
        options = self._tracks_confidence * protocol.TurnOption.CONFIDENCE
        payload = self._session.call(Opcode.TURN, options=options).payload
        reason, tokens, has_logprob, logprob = protocol.TURN.unpack_from(payload)
        known, confidence = False, []
        if self._tracks_confidence:
            known, *confidence = protocol.CONFIDENCE.unpack_from(payload, protocol.TURN.size)
        return Turn(
            protocol.END_REASONS[reason],
            tokens,
            logprob if has_logprob else None,
            *(confidence if known else ()),
        )

    def read_meter(self) -> int:
        """Return the instructions spent on requests since the last reading."""
        return self._session.read_meter().instructions

    def sample_dense(self, row: Row, *, stats: bool) -> Step:
        options = self._row_options(stats * Sample.STATS)
        if self._feed_row:
            return self._step(self._hand_over(self._feed_row, row, options))
        payloads = rows.dense_payloads(row, self._session.room)
        return self._step(send_passes(self._session, Opcode.SAMPLE, payloads, options))

    def _hand_over(self, feed: Callable[[Row], None], row: Row, options: int) -> Reply:
        """Begin the row and end each pass by frames that have no logits, and `feed` between."""
        self._session.call(Opcode.SAMPLE, row.header(0.0) + words([0]), Frame.FIRST, options)
        for _ in range(MAX_PASSES):
            feed(row)
            reply = self._session.call(Opcode.SAMPLE, words([len(row)]), Frame.LAST, options)
            if reply.status != Status.NEED_AGAIN:
                break
        return reply

    def sample_only(self, ids: Ids, row: Row) -> Step:
        """Choose among `ids`, which ascend, as if every other logit were -infinity."""
        return self._step(self._send_pairs(rows.Pairs(ids, row, -math.inf)))

    def sample_sparse(self, row: Row) -> Step:
        """Send the best logits, and then whatever the device needs to be sure of its choice."""
        pool: Ids | None = None
        boosted: Ids | None = None
        depth = self._width + _SPARE_LOGITS
        while True:
            pairs = rows.best_pairs(row, pool, depth, boosted)
            reply = self._send_pairs(pairs)
            if reply.status == Status.OK or pairs.bound == -math.inf:
                return self._step(reply)
            if reply.status == Status.NEED_ALLOWED and pool is None:
                pool = np.array(self.list_ids(Opcode.ALLOWED), np.intp)
            elif reply.status != Status.NEED_DEEPER and boosted is None:
                boosted = np.array(self.list_ids(Opcode.BOOSTED), np.intp)
            elif self._takes_passes and pool is None and depth * _GROWTH > _DEEPEST_TRY:
                return self.sample_dense(row, stats=False)
            else:
                depth *= _GROWTH

    def _send_pairs(self, pairs: rows.Pairs) -> Reply:
        payloads = rows.sparse_payloads(pairs, self._session.room)
        return send_passes(self._session, Opcode.SAMPLE, payloads, self._row_options(Sample.SPARSE))

    def _row_options(self, own: int) -> int:
        return own | Sample.CANDIDATES | self._tracks_confidence * Sample.CONFIDENCE

    def _step(self, reply: Reply) -> Step:
        """Decode the reply to SAMPLE, and fetch any candidates that did not fit in it."""
        if reply.status != Status.OK:
            raise LinkError("The device asked for more than the whole row. Update its firmware.")
        choice = protocol.CHOICE.unpack_from(reply.payload)
        token, logit, probability, channel, count, *totals = choice
        listed, odds = reply.payload[protocol.CHOICE.size :], None
        if self._tracks_confidence:
            odds, listed = unpack_odds(listed), listed[protocol.ODDS.size :]
        while (index := len(listed) // protocol.CANDIDATE.size) < count:
            listed += self.call(Opcode.CANDIDATES, words([index]))
        candidates = tuple(Candidate(*fields) for fields in protocol.CANDIDATE.iter_unpack(listed))
        stats = Stats(*totals) if totals[0] else None
        channel = protocol.CHANNELS[channel]
        return Step(token, logit, probability, candidates, stats, channel, reply.digest, odds)
