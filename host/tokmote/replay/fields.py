"""Names the fields of replies and steps, so that a difference can be put in words."""

import dataclasses
import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from tokmote.device.assistant_client import Decision, ModelStep
from tokmote.device.step import Step
from tokmote.formats import protocol
from tokmote.formats.protocol import Opcode, Reply, RequestHeader

Value = int | float | bytes | str | None  # None for a field that one side lacks

_CANDIDATE_FIELDS = ("token", "logit", "probability")
_CHOICE_FIELDS = (
    *_CANDIDATE_FIELDS,
    "channel",
    *("candidate count", "stats.count", "stats.log_sum_exp", "stats.mean", "stats.variance"),
)
_TURN_FIELDS = ("end reason", "tokens", "has logprob", "logprob")
_ODDS_FIELDS = ("odds.probability", "odds.runner_up", "odds.runner_up_probability")
_CONFIDENCE_FIELDS = ("has confidence", "confidence", "weakest", "weakest step")
_GIVE_FIELDS = ("wants more", "token", *_ODDS_FIELDS)
_OUTCOME_FIELDS = (
    *("outcome", "the turn's status", "confidence", "weakest"),
    *("tokens", "model calls", "logits", "size of text", "size of structs"),
)


def _bits(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")


def _ordinal(value: float) -> int:
    """Return the float32's index in ascending order, so that neighbours differ by 1."""
    bits = _bits(value)
    return bits if bits < 1 << 31 else (1 << 31) - bits


def show(value: Value) -> str:
    """Return the value as a report shows it. Two floats look the same only if their bits are."""
    if isinstance(value, float):
        return f"{value:.9g} ({_bits(value):#010x})"
    if isinstance(value, bytes):
        return repr(value.decode(errors="backslashreplace"))
    return "nothing" if value is None else str(value)


@dataclass(frozen=True)
class Difference:
    field: str
    left: Value
    right: Value

    @property
    def ulps(self) -> int | None:
        """How many float32 values apart the two are, if they are floats."""
        if isinstance(self.left, float) and isinstance(self.right, float):
            return abs(_ordinal(self.left) - _ordinal(self.right))
        return None


def differences(left: Mapping[str, Value], right: Mapping[str, Value]) -> list[Difference]:
    """Return the fields that differ. Floats are compared by their bits."""
    pairs = (Difference(name, left.get(name), right.get(name)) for name in {**left, **right})
    return [pair for pair in pairs if show(pair.left) != show(pair.right)]


def numbered(name: str, values: Iterable[Value]) -> dict[str, Value]:
    """Return the values as fields called name[0], name[1] and so on."""
    return {f"{name}[{index}]": value for index, value in enumerate(values)}


def _candidates(rows: Iterable[Iterable[Value]], first: int = 0) -> Iterator[tuple[str, Value]]:
    for index, row in enumerate(rows, first):
        for name, value in zip(_CANDIDATE_FIELDS, row, strict=True):
            yield f"candidates[{index}].{name}", value


def _choice_fields(options: int, payload: bytes) -> dict[str, Value]:
    fields = dict(zip(_CHOICE_FIELDS, protocol.CHOICE.unpack_from(payload), strict=True))
    rest = payload[protocol.CHOICE.size :]
    if options & protocol.Sample.CONFIDENCE:
        fields.update(zip(_ODDS_FIELDS, protocol.ODDS.unpack_from(rest), strict=True))
        rest = rest[protocol.ODDS.size :]
    return fields | dict(_candidates(protocol.CANDIDATE.iter_unpack(rest)))


def _turn_fields(payload: bytes) -> dict[str, Value]:
    fields = dict(zip(_TURN_FIELDS, protocol.TURN.unpack_from(payload), strict=True))
    if rest := payload[protocol.TURN.size :]:
        fields.update(zip(_CONFIDENCE_FIELDS, protocol.CONFIDENCE.unpack(rest), strict=True))
    return fields


def _assistant_fields(opcode: int, payload: bytes) -> dict[str, Value]:
    if opcode == Opcode.GIVE:
        words = protocol.unpack_words(payload[:8])
        odds = protocol.ODDS.unpack(payload[8:]) if payload[8:] else ()
        return dict(zip(_GIVE_FIELDS, (*words, *odds), strict=False))
    if opcode == Opcode.OUTCOME:
        fields = dict(zip(_OUTCOME_FIELDS, protocol.OUTCOME.unpack_from(payload), strict=True))
        return fields | numbered("text and structs", payload[protocol.OUTCOME.size :])
    step = ModelStep.parse(payload)
    head: dict[str, Value] = {
        "kind of step": step.kind.name,
        "position": step.position,
        "count": step.size,
    }
    return {**head, "tokens": step.generated, **numbered("ids", step.ids)}


def _payload_fields(request: RequestHeader, asked: int, payload: bytes) -> dict[str, Value]:
    """Return a reply's values by name. `asked` is the first id or index that was requested."""
    match request.opcode:
        case Opcode.TOKENIZE:
            read, dropped, *ids = protocol.unpack_words(payload)
            return {**numbered("ids", ids), "bytes read": read, "bytes dropped": dropped}
        case Opcode.DETOKENIZE:
            return {"text": payload[4:], "ids read": int.from_bytes(payload[:4], "little")}
        case Opcode.SAMPLE:
            return _choice_fields(request.options, payload)
        case Opcode.CANDIDATES:
            return dict(_candidates(protocol.CANDIDATE.iter_unpack(payload), asked))
        case Opcode.TURN:
            return _turn_fields(payload)
        case Opcode.FORCED:
            return numbered("forced ids", protocol.unpack_words(payload))
        case Opcode.ALLOWED | Opcode.BOOSTED:
            return numbered("ids", protocol.unpack_ids(payload, asked))
        case Opcode.STEP | Opcode.GIVE | Opcode.OUTCOME:
            return _assistant_fields(request.opcode, payload)
        case _:
            return {"payload": payload.hex(" ")}


def _reply_fields(request: bytes, message: bytes) -> dict[str, Value]:
    reply = Reply.parse(message)
    asked = int.from_bytes(request[protocol.REQUEST_HEADER.size :][:4], "little")
    try:
        payload = _payload_fields(RequestHeader.parse(request), asked, reply.payload)
    except (struct.error, ValueError):
        payload = {"payload": reply.payload.hex(" ")} if reply.payload else {}
    return {
        "status": protocol.status_name(reply.status),
        **payload,
        "state digest": f"{reply.digest:#010x}",
    }


def reply_differences(request: bytes, left: bytes, right: bytes) -> list[Difference]:
    """Return the named fields in which two replies differ or, if there are none, the bytes."""
    named = differences(_reply_fields(request, left), _reply_fields(request, right))
    return named or differences(numbered("byte", left), numbered("byte", right))


def step_fields(step: Step) -> dict[str, Value]:
    """Return a step's values by name, without the statistics, which a sparse row lacks."""
    return {
        "token": step.token,
        "logit": step.logit,
        "probability": step.probability,
        "channel": step.channel,
        **dict(_candidates(map(dataclasses.astuple, step.candidates))),
        **dict(zip(_ODDS_FIELDS, dataclasses.astuple(step.odds), strict=True) if step.odds else ()),
        "state digest": f"{step.digest:#010x}",
    }


def decision_fields(decision: Decision) -> dict[str, Value]:
    odds = zip(_ODDS_FIELDS, dataclasses.astuple(decision.odds), strict=True)
    return {"token": decision.token, **dict(odds)}
