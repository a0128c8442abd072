"""Runs a suite's cases through llama.cpp, to get ids from an independent implementation."""

import collections
import logging
import multiprocessing
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

from tokmote.grammar.recipe import Recipe
from tokmote.models.llama_sampler import LlamaGrammar, LlamaSampler
from tokmote.models.llama_vocab import LlamaVocab
from tokmote.replay.cases import Case, Suite, locating_errors, recipe_of
from tokmote.replay.compare import Expected
from tokmote.replay.conformance.rounding_cases import ROUNDING
from tokmote.replay.play import play_on_host
from tokmote.replay.suite import TriggerSpec
from tokmote.sources.resolver import resolve_in_suite
from tokmote.support.errors import InputError
from tokmote.vocab.pack import Format, detect_format, read_source
from tokmote.vocab.to_gguf import write_vocab_gguf
from tokmote.vocab.vocab import contents_of

_log = logging.getLogger(__name__)


def load_llama_vocab(source: Path, *, legacy: bool = False) -> LlamaVocab:
    """Load a vocabulary into llama.cpp, converting it to a GGUF first if need be."""
    kind = detect_format(source)
    if kind == Format.GGUF:
        return LlamaVocab(source)
    if kind == Format.IMAGE:
        raise InputError(
            f"llama.cpp cannot read {source}. Give the suite a 'packed_from' that names its source."
        )
    with tempfile.TemporaryDirectory(prefix="tokmote-") as folder:
        converted = Path(folder, "vocab.gguf")
        write_vocab_gguf(read_source(source, legacy=legacy), converted)
        return LlamaVocab(converted)


def llama_grammar(vocab: LlamaVocab, gbnf: str, triggers: Sequence[TriggerSpec]) -> LlamaGrammar:
    """Return llama.cpp's grammar. Words and full patterns become patterns, as its server does."""
    patterns = [
        re.sub(r"[][.^$|()*+?{}\\]", r"\\\g<0>", t.word)
        if t.word
        else t.pattern or f"^(?:{t.full_pattern})$"
        for t in triggers
        if t.token is None
    ]
    return LlamaGrammar(vocab, gbnf, patterns, [t.token for t in triggers if t.token is not None])


def _unsupported_feature(suite: Suite, case: Case, recipe: Recipe | None) -> str:
    """Return what the case uses that llama.cpp lacks or does differently, or "" if nothing."""
    penalized = any(name.endswith(("_penalty", "_multiplier")) for name in case.sampler)
    features = {
        "a schema or tools": recipe is not None and recipe.kind != "grammar",
        "logits with ties": case.spec.logits.dtype not in ("float32", "int32"),
        "logits at the edge of a rounding": suite.is_fitted and case.spec.name.startswith(ROUNDING),
        "an assistant": case.assistant,
        "forced text": case.spec.forced,
        "softcap": case.sampler.get("softcap"),
        "penalties suspended in a call": case.spec.triggers
        and penalized
        and not case.sampler.get("penalize_calls"),
    }
    return next((name for name, used in features.items() if used), "")


def _expect(vocab: LlamaVocab, suite: Suite, case: Case) -> tuple[Expected, str]:
    """Return llama.cpp's ids for the case and, if it could not sample, the feature in the way."""
    spec, ids = case.spec, None
    if spec.prompt is not None:
        ids = vocab.tokenize(spec.prompt, spec.add_special, spec.parse_special)
    recipe = recipe_of(spec, suite.path.parent)
    if feature := _unsupported_feature(suite, case, recipe):
        return Expected(ids), feature
    grammar = llama_grammar(vocab, recipe.text, spec.triggers or ()) if recipe else None
    options = {**contents_of(suite.vocab).sampler_defaults, **case.sampler}
    sampler = LlamaSampler(vocab, options, grammar)
    sampler.prime(ids or ())
    tokens = []
    for step in range(_count_steps(suite, case)):
        tokens.append(sampler.sample(case.rows.row(step).logits))
        sampler.accept(tokens[-1])
    return Expected(ids, tokens or None), ""


def _count_steps(suite: Suite, case: Case) -> int:
    """Return how many steps the case takes. llama.cpp has no turns, so the host plays it out."""
    if case.spec.expect_end is None:
        return case.spec.steps
    return len(play_on_host(suite.vocab, case).steps)


def _ask(suite: Suite, source: Path) -> list[tuple[Expected, str]]:
    vocab, answers = load_llama_vocab(source, legacy=suite.spec.version == 1), []
    for case in suite.cases:
        with locating_errors(suite.path, case.spec):
            answers.append(_expect(vocab, suite, case))
    return answers


def ask_llama_cpp(suite: Suite) -> list[Expected]:
    """Return llama.cpp's ids for each case. It runs in a child process, as an error aborts it."""
    name = suite.spec.packed_from or suite.spec.vocab
    source = resolve_in_suite(name, suite.path).tokenizer_path()
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            answers = child.submit(_ask, suite, source).result()
    except BrokenExecutor:
        raise InputError(
            f"llama.cpp aborted on {suite.path}, as it does when a trigger's text breaks the "
            "grammar. Leave such cases out with --case."
        ) from None
    for reason, count in collections.Counter(reason for _, reason in answers if reason).items():
        _log.warning(
            "%s: llama.cpp checks no tokens in %d cases with %s", suite.name, count, reason
        )
    return [expected for expected, _ in answers]
