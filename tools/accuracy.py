"""Measures the thermostat example with three models, and rewrites its figures in the manual."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tokmote.assistant.cases import Case, read_cases
from tokmote.assistant.file import Assistant, read_assistant
from tokmote.assistant.image import load_assistant
from tokmote.assistant.scoring import Score, Share, Trial, run_cases
from tokmote.assistant.session import open_session
from tokmote.models.runner import reusable_length
from tokmote.models.transformers_model import TransformersModel
from tokmote.sources.model_source import Checkpoint
from tokmote.sources.resolver import resolve
from tokmote.support.display import markdown_table
from tokmote.support.values import Logits
from tools.pages import rewrite_section
from tools.system import ROOT, announce

PAGE = ROOT / "docs" / "assistants.md"
FOLDER = ROOT / "examples" / "thermostat"

_ROWS_KEPT = 10  # of one batch; few runs of forced text are longer


class Variant(NamedTuple):
    """A change to the example's settings."""

    title: str
    key_order: str = "schema"
    forcing: bool = True
    examples: bool = True


AS_IT_IS = Variant("Keys in schema order")
ANY_ORDER = Variant("Keys in any order", key_order="any")
UNFORCED = Variant("Schema order, forcing off", forcing=False)
BARE = Variant("Without examples", examples=False)

# Each model's name, and its variants. Those in one group share a prompt.
MODELS = {
    "SmolLM2-360M": (
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        [[AS_IT_IS, ANY_ORDER, UNFORCED], [BARE]],
    ),
    "Granite 4.0 350M": ("granite", [[AS_IT_IS, ANY_ORDER, UNFORCED], [BARE]]),
    "SmolLM2-135M": ("smollm2", [[AS_IT_IS], [BARE]]),
}


class _CachingModel(TransformersModel):
    """Keeps each row that it computes, so that variants with the same tokens share the work."""

    def __init__(self, name: str) -> None:
        weights = resolve(name).weights()
        assert isinstance(weights, Checkpoint)
        super().__init__(weights, name)
        self.rows: dict[tuple[int, ...], Logits] = {}

    def _forward(self, ids: Sequence[int]) -> Logits:
        whole = (*self._ids[: self._evaluated], *ids)
        rows = self._last_rows(ids, min(len(ids), _ROWS_KEPT))
        for length, row in enumerate(rows, start=len(whole) - len(rows) + 1):
            self.rows[whole[:length]] = row
        return self.rows[whole]

    def row_after(self, ids: Sequence[int]) -> Logits:
        if (row := self.rows.get(tuple(ids))) is not None:
            return row
        shared = reusable_length(self._ids, ids)
        self.rewind(shared)
        return self.feed(ids[shared:])


class _SessionModel:
    """One session's model. It keeps that session's ids, and asks the shared model for rows."""

    def __init__(self, shared_model: _CachingModel) -> None:
        self._memo = shared_model
        self._ids: list[int] = []

    def feed(self, ids: Sequence[int]) -> Logits:
        self._ids += ids
        return self._memo.row_after(self._ids)

    def rewind(self, length: int) -> None:
        del self._ids[length:]


def _varied(assistant: Assistant, variant: Variant) -> Assistant:
    return dataclasses.replace(
        assistant,
        examples=assistant.examples if variant.examples else (),
        options={**assistant.options, "key_order": variant.key_order},
    )


def _scores(
    assistant: Assistant,
    shared_model: _CachingModel,
    variants: Sequence[Variant],
    cases: Sequence[Case],
) -> dict[Variant, Score]:
    """Run each case through every variant in turn, while the model still has its state."""
    trials: dict[Variant, list[Trial]] = {variant: [] for variant in variants}
    with contextlib.ExitStack() as stack:
        runs = {}
        for variant in variants:
            compiled = load_assistant(_varied(assistant, variant))
            opened = open_session(
                "host", compiled, _SessionModel(shared_model), forcing=variant.forcing
            )
            runs[variant] = run_cases(stack.enter_context(opened), cases)
        for _ in cases:
            shared_model.rows.clear()
            for variant, run in runs.items():
                trials[variant].append(next(run))
    return {variant: Score(each) for variant, each in trials.items()}


def _share(share: Share) -> str:
    return f"{share.part:,} of {share.whole:,} ({share.part / max(share.whole, 1):.0%})"


def _right(trials: Sequence[Trial]) -> str:
    return _share(Share(Score(trials).right, len(trials)))


def _accuracy_row(title: str, scores: Mapping[Variant, Score], held_out: int) -> list[str]:
    score = scores[AS_IT_IS]
    return [
        title,
        *map(_right, (score.trials, score.trials[-held_out:])),
        _share(score.of_tool(None)),
        _right(scores[BARE].trials),
        _share(score.ranked_pairs()),
    ]


def _work_rows(title: str, scores: Mapping[Variant, Score], size: int) -> Iterator[list[str]]:
    for variant in (AS_IT_IS, ANY_ORDER, UNFORCED) if UNFORCED in scores else ():
        score = scores[variant]
        yield [
            *(title, variant.title, str(score.right), f"{score.tokens:,}"),
            f"{score.model_calls / score.tokens:.1%}",
            f"{score.logits / (score.tokens * size):.3%}",
        ]


def update() -> None:
    example = read_assistant(FOLDER / "assistant.toml")
    cases, held_out = (
        read_cases(FOLDER / f"{n}.jsonl", example.tools) for n in ("cases", "held_out")
    )
    accuracy: list[list[str]] = []
    work: list[list[str]] = []
    for title, (name, groups) in MODELS.items():
        assistant, shared_model = dataclasses.replace(example, model=name), _CachingModel(name)
        scores: dict[Variant, Score] = {}
        for variants in groups:
            announce(f"Measuring {title}: {'; '.join(each.title for each in variants)}")
            scores |= _scores(assistant, shared_model, variants, [*cases, *held_out])
        accuracy.append(_accuracy_row(title, scores, len(held_out)))
        work += _work_rows(title, scores, load_assistant(assistant).vocab.size)
    columns = ("Right", "Of those held out", "Of those with no call", "Without examples")
    header = ("Model", *columns, "Pairs ranked rightly")
    rewrite_section(PAGE, "accuracy", markdown_table(header, accuracy))
    header = ("Model", "Variant", "Right", "Tokens", "Model calls a token", "Logits needed")
    rewrite_section(PAGE, "work", markdown_table(header, work))
