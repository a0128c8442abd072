"""Finds suites, and loads the vocabulary, grammars and logits that they name."""

import contextlib
import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tokmote.device.reference import host_client
from tokmote.device.sampler_options import RANDOM_SEEDS, with_token_keys
from tokmote.grammar.grammar import Grammar
from tokmote.grammar.lazy.trigger import Trigger
from tokmote.grammar.recipe import OPTIONS_OF, Recipe
from tokmote.replay.logits import RowMaker, Rows
from tokmote.replay.stored_assistant import StoredAssistant
from tokmote.replay.suite import CaseSpec, SuiteSpec, read_suite
from tokmote.replay.trace import Trace
from tokmote.sources.resolver import resolve_in_suite
from tokmote.sources.vocabularies import vocab_of
from tokmote.support.errors import InputError, suggest
from tokmote.support.files import packaged, read_bytes, reading
from tokmote.vocab.vocab import Vocab, contents_of

BUNDLED = packaged("replay")

# What `tokmote replay` runs by default: four suites with vocabularies of real models' sizes.
MAIN_JOB = ("qwen3", "gemma3", "llama3", "long")

# The suite that has no file, because it is made for the user's vocabulary and board.
CONFORMANCE = "conformance"


@dataclass(frozen=True)
class Case:
    """A case that is ready to play: its table from the file, and all that the table names."""

    spec: CaseSpec
    sampler: dict[str, Any]
    grammar: Grammar | None
    rows: Rows
    weight: int = 1  # what it adds to the total: its steps, if the suite has count = "steps"
    assistant: StoredAssistant | None = None  # if the case has turns
    always_dense: bool = False  # whether the sparse pass sends its rows whole too


@dataclass(frozen=True)
class Suite:
    path: Path
    spec: SuiteSpec
    vocab: Vocab
    cases: list[Case]
    is_fitted: bool = False  # made for one device; a case that it cannot run is just left out
    left_out: Mapping[str, str] = field(default_factory=dict)  # the reason, by each case's name

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def weight(self) -> int:
        return sum(case.weight for case in self.cases)

    @property
    def logits_kind(self) -> str:
        kinds = dict.fromkeys(case.rows.kind for case in self.cases if case.spec.steps)
        return "; ".join(kinds) or "no logits"


@contextlib.contextmanager
def locating_errors(path: Path, case: CaseSpec | None = None) -> Iterator[None]:
    """Make an InputError say which suite and case it is about."""
    try:
        yield
    except InputError as error:
        where = f"{path}, case '{case.name}'" if case else path
        raise InputError(f"{where}: {error}") from None


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def means_conformance(name: str) -> bool:
    """Return whether `name` is "conformance", and no file or folder of suites has that name."""
    return name == CONFORMANCE and not (Path(name).is_file() or any(Path(name).glob("*.toml")))


def find_suites(name: str) -> list[Path]:
    """Return the file `name`, the bundled suite of that name, or the suites in that folder."""
    with reading(name) as path:
        is_file, is_folder = path.is_file(), path.is_dir()
    if is_file:
        return [path]
    if name in bundled_names():
        return [BUNDLED / f"{name}.toml"]
    if not is_folder:
        hint = (
            "Check the path."
            if path.name != name or path.suffix
            else suggest(name, [*bundled_names(), CONFORMANCE])
        )
        raise InputError(f"There is no suite file, folder or bundled suite '{name}'. {hint}")
    if found := sorted(file for file in path.glob("*.toml") if not file.name.startswith(".")):
        return found
    raise InputError(f"{name} holds no .toml file. Name a suite, or a folder of them.")


def sampler_options(case: CaseSpec) -> dict[str, Any]:
    """Return the case's sampler options. A replay must repeat, so the seed is 0 by default."""
    options = with_token_keys({"seed": 0, **case.sampler})
    if options["seed"] in RANDOM_SEEDS:
        raise InputError("This seed asks for a random one, so the case cannot repeat. Use another.")
    return options


def recipe_of(case: CaseSpec, folder: Path) -> Recipe | None:
    """Return the recipe of the case's grammar, if it has one. Its files are in `folder`."""
    keys, options = case.model_dump(by_alias=True), dict(case.options)
    if case.triggers is not None:
        given = (item for t in case.triggers for item in t.model_dump(exclude_unset=True).items())
        options["triggers"] = [getattr(Trigger, kind)(value) for kind, value in given]
    for kind in OPTIONS_OF:
        if keys[kind] is not None:
            return Recipe(kind, keys[kind], f"'{kind}'", options, case.version == 1)
        if keys[f"{kind}_file"] is not None:
            recipe = Recipe.from_file(folder / keys[f"{kind}_file"], kind, options)
            return replace(recipe, first_version=case.version == 1)
    return None


def compile_grammar(case: CaseSpec, folder: Path, vocab: Vocab) -> Grammar | None:
    recipe = recipe_of(case, folder)
    return None if recipe is None else recipe.compile(vocab)


def load_case(case: CaseSpec, folder: Path, vocab: Vocab, maker: RowMaker) -> Case:
    """Return the case with its grammar and its rows. Its files are in `folder`."""
    sampler, grammar = sampler_options(case), compile_grammar(case, folder, vocab)
    return Case(case, sampler, grammar, maker.rows_for(case))


def assemble(
    path: Path, spec: SuiteSpec, vocab: Vocab, traces: Mapping[str, Trace] | None = None
) -> Suite:
    """Return the suite ready to play. Whatever can be refused without a device is refused here.

    `traces` are used in place of the files of those names.
    """
    maker = RowMaker(contents_of(vocab), path.parent, traces or {})
    checker = host_client(vocab)
    cases, assistant = [], None
    if spec.assistant is not None:
        with locating_errors(path):
            file = path.parent / spec.assistant
            assistant = StoredAssistant.of(read_bytes(file), file, vocab)
    for case in spec.cases:
        with locating_errors(path, case):
            loaded = load_case(case, path.parent, vocab, maker)
            if case.steps:
                checker.set_sampler(loaded.sampler)
            weight = max(case.steps, 1) if spec.count == "steps" else 1
            cases.append(
                replace(loaded, weight=weight, assistant=assistant if case.turns else None)
            )
    return Suite(path, spec, vocab, cases)


def load_suite(path: Path, spec: SuiteSpec | None = None) -> Suite:
    """Load the suite at `path`. If `spec` is given, it is used in place of the file's contents."""
    spec = spec or read_suite(path)
    with locating_errors(path):
        vocab = vocab_of(resolve_in_suite(spec.vocab, path), legacy=spec.version == 1)
    return assemble(path, spec, vocab)


def only_cases(spec: SuiteSpec, patterns: Sequence[str]) -> SuiteSpec | None:
    """Return the suite with only the cases that match a name or a glob, or None if none does."""
    cases = [
        case
        for case in spec.cases
        if any(case.name == wanted or fnmatch.fnmatchcase(case.name, wanted) for wanted in patterns)
    ]
    return spec.model_copy(update={"cases": cases}) if cases else None
