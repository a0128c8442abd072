"""Trains the model from nothing, and writes its tokenizer.json and weights.bin.

From the repository's root: python -m examples.tiny_assistant.training.train
"""

import argparse
import json
import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from .network import CONTEXT, WEIGHT_LIMIT, Network
from .sentences import Call, Writer, pattern_of
from .vocabulary import ASSISTANT, END, USER, make_tokenizer

_EXAMPLE = Path(__file__).parents[1]
_SEED = 1
_STEPS = 4000
_BATCH = 64
_EPOCHS = 1.5
_MATRIX_RATE = 0.012
_EMBEDDING_RATE = 0.006

Case = tuple[str, Call | None]


def _read_cases(name: str) -> list[Case]:
    lines = (_EXAMPLE / name).read_text(encoding="utf-8").splitlines()
    return [(case["text"], case["call"]) for case in map(json.loads, lines)]


def training_cases(count: int) -> list[Case]:
    """Return made-up cases, less any that is worded like one of those that measure the model."""
    measuring = _read_cases("development.jsonl") + _read_cases("held_out.jsonl")
    reserved = {pattern_of(text) for text, _ in measuring}
    writer = Writer(_SEED)
    made = (writer.sentence() for _ in range(count))
    return [(text, call) for text, call in made if pattern_of(text) not in reserved]


def _answer(call: Call | None) -> str:
    return json.dumps([call] if call else [])


def encoded(tokenizer: Tokenizer, cases: Sequence[Case]) -> list[list[int]]:
    """Return each case as the chat template writes it, and then its answer."""
    texts = (f"{USER} {text}{ASSISTANT}{_answer(call)}{END}" for text, call in cases)
    return [ids for text in texts if len(ids := tokenizer.encode(text).ids) <= CONTEXT]


def _batches(rows: list[list[int]]) -> Iterator[list[list[int]]]:
    """Yield batches for ever. Each is of similar lengths, to waste little on padding."""
    while True:
        rows.sort(key=lambda row: len(row) + random.uniform(0, 6))
        starts = range(0, len(rows) - _BATCH, _BATCH)
        yield from (rows[at : at + _BATCH] for at in random.sample(starts, len(starts)))


def _predict(
    network: Network, tokenizer: Tokenizer, rows: Sequence[list[int]]
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the logits for the answers' tokens, those tokens, and the row that each is in."""
    start, end = tokenizer.encode(ASSISTANT + END).ids
    length = max(map(len, rows))
    ids = torch.tensor([row + [end] * (length - len(row)) for row in rows])
    given, following = ids[:, :-1], ids[:, 1:]
    wanted = ((given == start).cumsum(1) > 0) & (given != end)
    return network(given, wanted), following[wanted], wanted.nonzero()[:, 0]


def _orthogonalized(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1, by the Newton-Schulz iteration of the Muon optimizer."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T).T * (matrix.shape[0] / matrix.shape[1]) ** 0.5
    x: Tensor = matrix / (matrix.square().sum().sqrt() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.7750 * gram) @ x
    return x


def _train(network: Network, tokenizer: Tokenizer, rows: list[list[int]], steps: int) -> None:
    """Use Muon for the matrices and Adam for the embeddings.

    PyTorch's own Muon works in bfloat16, which most processors are slow at.
    """
    development = encoded(tokenizer, _read_cases("development.jsonl"))
    adam = torch.optim.AdamW([network.stems, network.styles], betas=(0.9, 0.99), weight_decay=0.05)
    momenta = [torch.zeros_like(matrix) for matrix in network.matrices()]
    for step, batch in zip(range(1, steps + 1), _batches(rows), strict=False):
        pace = min(step / 50, 1, 1.5 * (1 - step / steps))
        loss = functional.cross_entropy(*_predict(network, tokenizer, batch)[:2])
        network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        adam.param_groups[0]["lr"] = _EMBEDDING_RATE * pace
        adam.step()
        with torch.no_grad():
            for matrix, momentum in zip(network.matrices(), momenta, strict=True):
                assert matrix.grad is not None
                momentum.lerp_(matrix.grad, 0.05)
                change = _orthogonalized(matrix.grad.lerp(momentum, 0.95)) + 0.05 * matrix
                matrix.sub_(_MATRIX_RATE * pace * change).clamp_(-WEIGHT_LIMIT, WEIGHT_LIMIT)
            if step % 500 == 0:
                logits, tokens, row_of = _predict(network, tokenizer, development)
                wrong = len(set(row_of[logits.argmax(-1) != tokens].tolist()))
                print(
                    f"step {step}: loss {loss:.4f}, {wrong} of {len(development)} development "
                    f"cases wrong, {time.process_time():.0f} CPU-seconds",
                    flush=True,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=_STEPS)
    parser.add_argument("--output", type=Path, default=_EXAMPLE / "model", help="a folder")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(_SEED)
    random.seed(_SEED)

    cases = training_cases(int(options.steps * _BATCH / _EPOCHS))
    tokenizer = make_tokenizer([text for text, _ in cases], [_answer(call) for _, call in cases])
    ids = tokenizer.get_vocab()
    network = Network(sorted(ids, key=lambda piece: ids[piece]))
    _train(network, tokenizer, encoded(tokenizer, cases), options.steps)

    options.output.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(options.output / "tokenizer.json"), pretty=False)
    (options.output / "weights.bin").write_bytes(network.stored())


if __name__ == "__main__":
    main()
