"""Times the core beside its peers (other libraries for the same job), on the same inputs."""

import logging
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tokmote.bench import inputs, peers
from tokmote.bench.figure import Figure
from tokmote.bench.harness import Harness, Timed
from tokmote.replay.oracle import load_llama_vocab
from tokmote.sources.vocabularies import find_source
from tokmote.support.errors import MismatchError
from tokmote.support.files import read_text
from tokmote.vocab.pack import read_source

_VOCABS = ("llama-spm", "llama-bpe", "qwen2", "gemma-4")
_PROMPT_SIZE = 2048
_ROUNDS = 7

_Run = Callable[[], Iterable[Timed]]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Peer:
    name: str
    run: _Run
    target: float | None = None
    same_ids: bool = True


def _speedups(job: str, ours: _Run, others: list[_Peer]) -> Iterator[Figure]:
    """Yield how many times as fast as each peer the core is.

    The two take turns, and the figure is the median ratio, because a machine's speed drifts.
    """
    _log.info("Timing: %s", job)
    for peer in others:
        ratios = []
        for _ in range(_ROUNDS):
            mine, theirs = list(ours()), list(peer.run())
            if peer.same_ids and [each.ids for each in mine] != [each.ids for each in theirs]:
                raise MismatchError(f"{job}: {peer.name} gives other ids. Report this as a bug.")
            ratios.append(sum(t.seconds for t in theirs) / sum(t.seconds for t in mine))
        yield Figure(job, peer.name, statistics.median(ratios), peer.target, higher_is_better=True)


def _tokenizing(name: str, harness: Harness) -> Iterator[Figure]:
    text = inputs.sample_text().decode(errors="ignore")
    prompts = [text[at : at + _PROMPT_SIZE].encode() for at in range(0, len(text), _PROMPT_SIZE)]

    def over_prompts(tokenize: peers.Tokenize) -> _Run:
        return lambda: map(tokenize, prompts)

    others = [_Peer("llama.cpp", over_prompts(harness.llama_tokenize), 5)]
    if name == "qwen2":
        source = read_source(find_source(name))
        tiktoken, tokenizers = map(
            over_prompts, (peers.tiktoken(source), peers.hf_tokenizers(source))
        )
        others += [
            _Peer(peers.with_version("tiktoken"), tiktoken, 1),
            _Peer(peers.with_version("tokenizers"), tokenizers),
        ]
    return _speedups(f"Tokenize, {name}", over_prompts(harness.tokenize), others)


def _stepping(name: str, harness: Harness, *, constrained: bool) -> Iterator[Figure]:
    work = inputs.workload(inputs.vocab_named(name))
    case = work.constrained if constrained else work.plain
    rows = [case.rows.row(step).logits for step in range(case.spec.steps)]
    gbnf = read_text(inputs.JSON_GBNF) if constrained else None

    def ours() -> Iterator[Timed]:
        harness.start(bytes(case.grammar or b""))
        return map(harness.step, rows)

    path = [step.ids[0] for step in ours()]

    def llama(check_after: bool = False) -> Iterator[Timed]:
        harness.llama_start(gbnf)
        for row, token in zip(rows, path, strict=True):
            yield harness.llama_step(row, token, check_after=check_after)

    if gbnf is None:
        bare = _Peer("a bare read of the row", lambda: map(harness.read, rows), same_ids=False)
        return _speedups(
            f"Sample {work.vocab.size:,} logits", ours, [_Peer("llama.cpp", llama, 8), bare]
        )
    guide = peers.Llguidance(harness, gbnf)
    others = [
        _Peer("llama.cpp, masking first", llama, 100),
        _Peer(
            f"{peers.with_version('llguidance')}, then llama.cpp",
            lambda: guide.steps(rows, path),
            1,
        ),
        _Peer("llama.cpp, checking after", lambda: llama(check_after=True), same_ids=False),
    ]
    return _speedups("A JSON step", ours, others)


def time_against_peers() -> list[Figure]:
    """Return how many times as fast as each peer the core is, at each job."""
    tokenizing: list[Figure] = []
    sampling: list[Figure] = []
    for name in _VOCABS:
        harness = Harness(inputs.vocab_named(name), load_llama_vocab(find_source(name)))
        tokenizing += _tokenizing(name, harness)
        if name == "qwen2":
            sampling += _stepping(name, harness, constrained=True)
        if name in ("qwen2", "gemma-4"):
            sampling += _stepping(name, harness, constrained=False)
    return tokenizing + sampling
