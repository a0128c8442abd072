"""The transformer in floating point, for training. firmware/transformer.c runs it in integers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .vocabulary import SPACE

WIDTH = 64
HIDDEN = 160
HEADS = 4
LAYERS = 3
WINDOW = 3  # a position's input is made from this many tokens: its own, and those before it
CONTEXT = 96

WEIGHT_ONE = 128  # every weight is stored as an int8 with this value for 1
WEIGHT_LIMIT = 127 / WEIGHT_ONE
_CACHE_LIMIT = 127 / 16  # keys and values are cached as int8 with 16 for 1

# In place of position embeddings, a head's score falls by this much for each token of distance.
_SLOPES = torch.tensor([1 / 2, 1 / 8, 1 / 32, 1 / 128])


def _matrix(rows: int, columns: int, gain: float = 1) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, columns) * gain / columns**0.5)


def _normalized(x: Tensor) -> Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5)


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query_key_value = _matrix(3 * WIDTH, WIDTH, 0.7)
        self.attended = _matrix(WIDTH, WIDTH, 0.1)
        self.up = _matrix(HIDDEN, WIDTH)
        self.down = _matrix(WIDTH, HIDDEN, 0.1)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        mixed = functional.hardtanh(
            _normalized(x) @ self.query_key_value.T, -_CACHE_LIMIT, _CACHE_LIMIT
        )
        query, key, value = mixed.view(*x.shape[:2], 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        heads = functional.scaled_dot_product_attention(query, key, value, bias)
        x = x + heads.transpose(1, 2).flatten(2) @ self.attended.T
        return x + functional.relu(_normalized(x) @ self.up.T) @ self.down.T


class Network(nn.Module):
    """A token's embedding is that of its letters plus that of its case and leading space.

    So what is learnt of " hall" holds for " HALL". The sum is what gets stored.
    """

    def __init__(self, pieces: Sequence[str]) -> None:
        super().__init__()
        bare = [piece.removeprefix(SPACE) for piece in pieces]
        stems = [text.lower() if text.isascii() else text for text in bare]
        rows = {stem: row for row, stem in enumerate(dict.fromkeys(stems))}
        self._stem_of = torch.tensor([rows[stem] for stem in stems])
        forms = zip(pieces, bare, stems, strict=True)
        self._style_of = torch.tensor([2 * (a != b) + (b != c) for a, b, c in forms])
        self.stems = _matrix(len(rows), WIDTH)
        self.styles = _matrix(4, WIDTH, 0.3)
        self.window = _matrix(WIDTH, WINDOW * WIDTH, 0.5)
        self.window.data[:, :WIDTH] += 0.8 * torch.eye(WIDTH)
        self.layers = nn.ModuleList(_Layer() for _ in range(LAYERS))

    def embeddings(self) -> Tensor:
        summed = self.stems[self._stem_of] + self.styles[self._style_of]
        return summed.clamp(-WEIGHT_LIMIT, WEIGHT_LIMIT)

    def matrices(self) -> list[Tensor]:
        """Return all weights but the embeddings, in the order that they are stored."""
        return [self.window, *self.layers.parameters()]

    def forward(self, ids: Tensor, wanted: Tensor) -> Tensor:
        """Return the next token's logits at each position that is `wanted`."""
        table, length = self.embeddings(), ids.shape[1]
        padded = functional.pad(functional.embedding(ids, table), (0, 0, WINDOW - 1, 0))
        recent = [padded[:, start : start + length] for start in reversed(range(WINDOW))]
        x = torch.cat(recent, -1) @ self.window.T
        distance = torch.arange(length)[:, None] - torch.arange(length)
        bias = (-_SLOPES[:, None, None] * distance).masked_fill(distance < 0, -torch.inf)
        for layer in self.layers:
            x = layer(x, bias[None])
        return _normalized(x[wanted]) @ table.T

    def stored(self) -> bytes:
        """Return the weights as int8, laid out as `transformer_weights` in transformer.h."""
        flat = torch.cat([each.flatten() for each in (*self.matrices(), self.embeddings())])
        return (flat * WEIGHT_ONE).round().to(torch.int8).numpy().tobytes()
