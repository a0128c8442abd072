"""Counts instructions in the core on emulated boards, and cycles on the Pico."""

import contextlib
import logging
import random
import statistics
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tokmote.bench import inputs
from tokmote.bench.figure import Figure
from tokmote.boards.board import DEFAULT_BOARD, load_board
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import host_client
from tokmote.device.rows import Row
from tokmote.device.step import Step
from tokmote.device.target import Place, Target
from tokmote.formats.protocol import Opcode
from tokmote.grammar.grammar import Grammar
from tokmote.replay.cases import Case
from tokmote.replay.play import Transcript, play, play_on_host
from tokmote.support.errors import MismatchError
from tokmote.vocab.vocab import Vocab

BOARDS = (DEFAULT_BOARD, "mps3-an547", "hifive1", "microbit")

_FLOAT_ROW = "Sample float32, a logit"
_INT8_ROW = "Sample int8, a logit"
_JSON_MEAN = "Sample under JSON, times the same row without"
_JSON_WORST = "Sample under JSON: worst step"
_ALLOWED_MEAN = "List under 500 allowed ids, a step"
_ALLOWED_WORST = "List under 500 allowed ids: worst step"
_ANY_ORDER = "A tool-call step in any key order, times one in schema order"
_CONFIDENCE = "Confidence, added to a greedy step of a call"
_CONFIDENCE_WORST = "Confidence, added to a greedy step: worst step"
_FORCED = "Forced text, a forced token"
_TOKENIZE = "Tokenize, a byte"

_TARGETS = {
    DEFAULT_BOARD: {
        _FLOAT_ROW: 4,
        _INT8_ROW: 1.5,
        _JSON_MEAN: 1.5,
        _JSON_WORST: 4,
        _ANY_ORDER: 1.3,
        _CONFIDENCE: 15_000,
        _TOKENIZE: 300,
        **dict.fromkeys((_ALLOWED_MEAN, _ALLOWED_WORST), 300_000),
    },
    "mps3-an547": {_FLOAT_ROW: 1.25, _INT8_ROW: 0.6},
}
_PICO_VOCAB = "smollm2"
_FEW_STEPS = 8  # rows, on a board with no FPU
_NARROW_STEP_IDS = 500
_LINEAR_GROWTH = 10.1  # ten times, with slack for how the input is cut into frames
_AMBIGUOUS = 'root ::= a | b\na ::= [^!] a? "!"?\nb ::= [^?] [^?]? b?'

_log = logging.getLogger(__name__)


class _InstructionCounter:
    """Makes each call on a board and on the host, and counts it only if they agree."""

    def __init__(self, board: Client, vocab: Vocab) -> None:
        self.board, self.vocab = board, vocab
        self._host = host_client(vocab)
        self._token = 0  # the last one sampled

    def count(self, call: Callable[[Client], object]) -> int:
        """Make the call, and return the instructions that the board's core ran for it."""
        self.board.read_meter()
        result = call(self.board)
        self._token = result.token if isinstance(result, Step) else self._token
        if result != call(self._host):
            raise MismatchError("A board and the host disagree. Run `tokmote replay` to see where.")
        return self.board.read_meter()

    def start(self, grammar: Grammar | None = None) -> None:
        self.count(lambda client: client.set_sampler({"seed": 1}))
        self.count(lambda client: client.set_grammar(bytes(grammar) if grammar else b""))

    def sample(self, row: Row) -> int:
        return self.count(lambda client: client.sample_dense(row, stats=False))

    def accept(self, token: int) -> int:
        return self.count(lambda client: client.accept(token))

    def follow(self, case: Case, grammar: Grammar | None, steps: int) -> Iterator[int]:
        """Sample and accept from each of the case's rows, and yield the cost of each sample."""
        self.start(grammar)
        for step in range(steps):
            yield self.sample(case.rows.row(step))
            self.accept(self._token)

    def tokenize(self, text: bytes) -> float:
        """Return the instructions for each byte of `text`."""
        return self.count(lambda client: client.tokenize(text)) / len(text)


@contextlib.contextmanager
def _counting_on(board: str, vocab: Vocab) -> Iterator[_InstructionCounter]:
    place = Place.EMULATOR if load_board(board).is_rp2040 else Place.QEMU
    with Target(place, board).open(bytes(vocab), count_instructions=True) as port:
        yield _InstructionCounter(Client(PortChannel(port), vocab), vocab)


def _sampling(
    counter: _InstructionCounter, work: inputs.Workload, steps: int
) -> Iterator[tuple[str, float]]:
    size = work.vocab.size
    yield _FLOAT_ROW, statistics.mean(counter.follow(work.plain, None, steps)) / size
    rows = (inputs.as_type(work.plain.rows.row(step), "int8") for step in range(steps))
    yield _INT8_ROW, statistics.mean(map(counter.sample, rows)) / size
    case = work.constrained
    masked, free = (list(counter.follow(case, grammar, steps)) for grammar in (case.grammar, None))
    yield _JSON_MEAN, sum(masked) / sum(free)
    yield _JSON_WORST, max(np.divide(masked, free))


def _narrow_steps(
    counter: _InstructionCounter, grammar: Grammar | None, tokens: list[int]
) -> Iterator[int]:
    """Follow `tokens`, and yield the cost of listing the allowed ids at each step that has few."""
    host = host_client(counter.vocab)
    host.set_grammar(bytes(grammar or b""))
    counter.start(grammar)
    for token in tokens:
        if len(host.list_ids(Opcode.ALLOWED)) < _NARROW_STEP_IDS:
            yield counter.count(lambda client: client.list_ids(Opcode.ALLOWED))
        host.accept(token)
        counter.accept(token)


def _listing(counter: _InstructionCounter, work: inputs.Workload) -> Iterator[tuple[str, float]]:
    walk = play_on_host(work.vocab, work.constrained)
    grammar, call = inputs.tool_call(work.vocab)
    costs = list(_narrow_steps(counter, work.constrained.grammar, [s.token for s in walk.steps]))
    costs += _narrow_steps(counter, grammar, host_client(work.vocab).tokenize(call).ids)
    yield _ALLOWED_MEAN, statistics.mean(costs)
    yield _ALLOWED_WORST, max(costs)


def _call_cost(counter: _InstructionCounter, work: inputs.Workload, key_order: str) -> int:
    """Count sampling a row and accepting the call's next token, over a whole call."""
    row = work.plain.rows.row(0)
    counter.start(inputs.home_tools(work.vocab, key_order))
    tokens = host_client(work.vocab).tokenize(inputs.NARROW_CALL).ids
    return sum(counter.sample(row) + counter.accept(token) for token in tokens)


def _any_order_ratio(board: str) -> float:
    """Compare them at the small vocabulary, where the grammar weighs most in a step."""
    work = inputs.workload(inputs.vocab_named(inputs.SMALL_VOCAB))
    with _counting_on(board, work.vocab) as counter:
        return _call_cost(counter, work, "any") / _call_cost(counter, work, "schema")


def _greedy_steps(
    counter: _InstructionCounter, work: inputs.Workload, *, confidence: bool
) -> list[int]:
    """Return the cost of each greedy step of a call whose tokens each lead their row."""
    grammar, call = inputs.tool_call(work.vocab)
    counter.start(grammar)
    counter.count(lambda client: client.set_sampler({"seed": 1, "temp": 0}))
    counter.count(lambda client: client.track_confidence(on=confidence))
    costs = []
    for step, token in enumerate(host_client(work.vocab).tokenize(call).ids):
        logits = work.plain.rows.row(step % work.plain.spec.steps).logits.copy()
        logits[token] = logits.max() + 1
        costs.append(counter.sample(Row.of(logits)) + counter.accept(token))
    counter.count(lambda client: client.track_confidence(on=False))
    return costs


def _confidence(counter: _InstructionCounter, work: inputs.Workload) -> Iterator[tuple[str, float]]:
    """Greedy sampling is the worst case, because it otherwise keeps only the best logit."""
    tracked, plain = (_greedy_steps(counter, work, confidence=on) for on in (True, False))
    added = np.subtract(tracked, plain)
    yield _CONFIDENCE, added.mean()
    yield _CONFIDENCE_WORST, added.max()


def _forced_cost(counter: _InstructionCounter, work: inputs.Workload) -> float:
    """Ask for the forced text before each choice of a call, and divide by the tokens that gives."""
    host, grammar = host_client(work.vocab), inputs.home_tools(work.vocab, "schema", "fixed")
    host.set_grammar(bytes(grammar))
    counter.start(grammar)
    tokens = host.tokenize(inputs.NARROW_CALL).ids
    cost = forced = 0
    while tokens:
        cost += counter.count(Client.forced)
        count = len(host.forced())
        for token in tokens[: count + 1]:
            host.accept(token)
            counter.accept(token)
        forced, tokens = forced + count, tokens[count + 1 :]
    return cost / forced


def _worst_cases(
    counter: _InstructionCounter, work: inputs.Workload
) -> Iterator[tuple[str, float]]:
    size = work.vocab.size
    counter.start()
    yield "Sample an ascending row, a logit", counter.sample(Row.of(np.arange(size) / 1e3)) / size
    yield "Sample an all-equal row, a logit", counter.sample(Row.of(np.ones(size))) / size
    ambiguous = Grammar.from_gbnf(_AMBIGUOUS, work.vocab)
    counter.start(ambiguous)
    counter.accept(*counter.board.tokenize(b"a").ids)
    yield (
        "Sample under an ambiguous grammar, a logit",
        counter.sample(work.plain.rows.row(0)) / size,
    )
    run = b"a" * counter.board.greeting.max_run
    yield "Tokenize the longest run of one letter, a byte", counter.tokenize(run)
    letters = bytes(random.Random(1).choices(b"abcdefghijklmnopqrstuvwxyz", k=len(run)))
    yield "Tokenize the longest run of random letters, a byte", counter.tokenize(letters)


def _vocab_for(board: str) -> Vocab:
    """Return Qwen2's vocabulary if it fits the board, and else the small one."""
    qwen2 = inputs.vocab_named("qwen2")
    fits = len(bytes(qwen2)) <= load_board(board).images_size
    return qwen2 if fits else inputs.vocab_named(inputs.SMALL_VOCAB)


def count_on(board: str) -> Iterator[Figure]:
    """Return every instruction count for one board."""
    _log.info("Counting instructions on %s", board)
    work, targets = inputs.workload(_vocab_for(board)), _TARGETS.get(board, {})
    steps = work.plain.spec.steps if targets else _FEW_STEPS
    with _counting_on(board, work.vocab) as counter:
        counts = [*_sampling(counter, work, steps), *_listing(counter, work)]
        counts += [
            (_TOKENIZE, counter.tokenize(inputs.sample_text())),
            *_worst_cases(counter, work),
            *_confidence(counter, work),
            (_FORCED, _forced_cost(counter, work)),
        ]
    counts.append((_ANY_ORDER, _any_order_ratio(board)))
    return (Figure(job, board, float(count), targets.get(job)) for job, count in counts)


def count_cycles() -> Iterator[Figure]:
    """Yield the Pico's cycles for each kind of job, as if its flash never made it wait."""
    _log.info("Counting cycles on pico")
    work = inputs.workload(inputs.vocab_named(_PICO_VOCAB))
    grammar, call = inputs.tool_call(work.vocab)
    tokens = host_client(work.vocab).tokenize(call).ids
    int8_rows = [inputs.as_type(work.plain.rows.row(step), "int8") for step in range(_FEW_STEPS)]
    # Under rp2040js the meter counts cycles, unless instructions are asked for.
    with Target(Place.EMULATOR, "pico").open(bytes(work.vocab)) as port:
        counter = _InstructionCounter(Client(PortChannel(port), work.vocab), work.vocab)
        costs: dict[str, Sequence[float]] = {
            _TOKENIZE: [counter.tokenize(inputs.sample_text())],
            "Sample float32, a row": list(counter.follow(work.plain, None, _FEW_STEPS)),
            "Sample int8, a row": list(map(counter.sample, int8_rows)),
            "Sample float32 under JSON, a row": list(
                counter.follow(work.constrained, work.constrained.grammar, _FEW_STEPS)
            ),
            "List under 500 allowed ids, a step of a call": list(
                _narrow_steps(counter, grammar, tokens)
            ),
        }
        counter.start(grammar)
        costs["Accept a token of a call"] = list(map(counter.accept, tokens))
    return (Figure(job, _PICO_VOCAB, statistics.mean(each)) for job, each in costs.items())


def _generating(counter: _InstructionCounter, work: inputs.Workload, steps: int) -> int:
    """Return the cost of `steps` sparse steps in a JSON string, with a full penalty history."""
    row, (quote, word) = work.plain.rows.row(0), counter.board.tokenize(b'{" the').ids[-2:]
    counter.start(work.constrained.grammar)
    counter.count(lambda client: client.set_sampler({"seed": 1, "repeat_penalty": 1.1}))
    counter.count(lambda client: client.prime([word] * 64))
    counter.accept(quote)
    return sum(
        counter.count(lambda client: client.sample_sparse(row).token) + counter.accept(word)
        for _ in range(steps)
    )


def count_scaling() -> Iterator[Figure]:
    """Yield how many times the cost grows when each kind of input grows ten times."""
    _log.info("Counting instructions at ten times the input")
    job, work, text = (
        "Instructions at ten times the input, as a multiple",
        inputs.workload(inputs.vocab_named("qwen2")),
        inputs.sample_text(),
    )
    with _counting_on(DEFAULT_BOARD, work.vocab) as counter:
        tenth = b"".join(text[at : at + 100] for at in range(0, len(text), 1000))
        yield Figure(
            job, "text", 10 * counter.tokenize(tenth * 10) / counter.tokenize(tenth), _LINEAR_GROWTH
        )
        short, long = (_generating(counter, work, steps) for steps in (30, 300))
        yield Figure(job, "output length", long / short, _LINEAR_GROWTH)
        whole = sum(counter.follow(work.plain, None, 4))
    small = inputs.workload(inputs.tenth_of_qwen2())
    with _counting_on(DEFAULT_BOARD, small.vocab) as counter:
        yield Figure(
            job, "vocabulary", whole / sum(counter.follow(small.plain, None, 4)), _LINEAR_GROWTH
        )


def count_wire_bytes() -> Iterator[Figure]:
    """Yield the bytes that a sparse step sends and receives to sample, accept and detokenize."""
    work = inputs.workload(inputs.vocab_named("qwen2"))
    for job, case, share, target in (
        ("no grammar: median", work.plain, 50, 1024),
        ("JSON grammar: 95th percentile", work.constrained, 95, 8192),
    ):
        with Target(Place.QEMU, DEFAULT_BOARD).open(bytes(work.vocab)) as port:
            channel = PortChannel(port)
            steps = play(Client(channel, work.vocab), case, Transcript(), dense=False)
            sizes = np.diff([channel.wire_bytes for _ in steps])
        yield Figure(
            "Bytes on the wire for a sparse step", job, float(np.percentile(sizes, share)), target
        )
