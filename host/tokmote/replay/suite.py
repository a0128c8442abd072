"""The suite file, as a user writes it. See docs/replay.md."""

import collections
import contextlib
import itertools
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from tokmote.formats.protocol import Channel, EndReason, Outcome
from tokmote.support.checked_toml import Place, Table, check, dotted, read_toml
from tokmote.support.errors import InputError

VERSION = 2
MAX_STEPS = 100_000

_OPTIONS_SINCE_2 = ("key_order", "spacing")
_KEYS_SINCE_2 = ("confidence", "forced")

_Seed = Annotated[int, Field(ge=0, le=0xFFFFFFFF)]
_Real = Annotated[float, Field(ge=-1e6, le=1e6)]


def _checked_hex(digits: str) -> str:
    try:
        bytes.fromhex(digits)
    except ValueError:
        raise ValueError("these are not bytes. Write pairs of digits, as in 'e2 82'.") from None
    return digits


_Hex = Annotated[str, pydantic.AfterValidator(_checked_hex)]
_Confidence = Annotated[float, Field(ge=0, le=1)]


class _Table(Table):
    def table(self) -> dict[str, Any]:
        """Return the keys and values as the file has them, without defaults."""
        return self.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)

    def _given(self, *keys: str) -> list[str]:
        """Return those of the fields `keys` that the file sets, by the names that it uses."""
        fields = type(self).model_fields
        return [fields[key].alias or key for key in keys if key in self.model_fields_set]

    def _refuse_together(self, *keys: str) -> None:
        if len(given := self._given(*keys)) > 1:
            raise ValueError(f"it has both '{given[0]}' and '{given[1]}'. Keep one of them.")


class LogitsSpec(_Table):
    """A case's `logits` table: rows from a trace, or else synthetic ones."""

    trace: str | None = None
    run: str | None = None  # the case's name by default
    seed: _Seed = 0
    spread: _Real = 2.0
    favour_characters: _Real = 0.0
    steady: bool = False
    script: list[str | int] = Field(default=[])
    dtype: str = "float32"
    scale: float = 1.0
    zero_point: int = 0

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("seed", "spread", "favour_characters", "steady", "script"):
            self._refuse_together("trace", key)
        if self.run is not None and self.trace is None:
            raise ValueError("it has a 'run' but no 'trace'. Name the trace file.")
        return self


class TriggerSpec(_Table):
    token: int | None = None
    word: str | None = None
    pattern: str | None = None
    full_pattern: str | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError('a trigger has one key. Write it as { word = "<go>" }.')
        return self


class TurnSpec(_Table):
    """One turn of the suite's assistant."""

    text: str | None = None  # a user's sentence
    result: str | None = None  # of the last turn's call
    expect_ids: list[int] | None = None
    expect_outcome: Outcome | None = None
    expect_text: str | None = None
    expect_confidence: _Confidence | None = None
    expect_structs: _Hex | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if (self.text is None) == (self.result is None):
            raise ValueError("a turn has either a 'text' or a 'result'. Give it one of them.")
        return self


def _without_expect_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if not key.startswith("expect_")}


class CaseSpec(_Table):
    """One [[case]] table."""

    name: Annotated[str, Field(min_length=1)]
    text: str | None = None
    hex: _Hex | None = None
    add_special: bool = False
    parse_special: bool = False
    steps: Annotated[int, Field(ge=0, le=MAX_STEPS)] = 0
    sampler: dict[str, Any] = Field(default={})
    grammar: str | None = None
    grammar_file: str | None = None
    json_schema: str | None = Field(alias="schema", default=None)
    schema_file: str | None = None
    tools: str | None = None
    tools_file: str | None = None
    triggers: list[TriggerSpec] | None = None
    options: dict[str, Any] = Field(default={})
    logits: LogitsSpec = LogitsSpec()
    stats: bool = False
    confidence: bool = False
    forced: bool = False
    expect_ids: list[int] | None = None
    expect_tokens: list[int] | None = None
    expect_text: str | None = None
    expect_channels: dict[Channel, str] | None = None
    expect_end: EndReason | None = None
    expect_confidence: _Confidence | None = None
    expect_forced: list[str] | None = None
    turns: list[TurnSpec] = Field(alias="turn", default=[])
    _version: int = VERSION

    @property
    def version(self) -> int:
        """The version of the case's suite, which decides the defaults of its grammar."""
        return self._version

    def take_version(self, version: int) -> None:
        """Set the version of the case's suite. Raise ValueError if the case needs a newer one."""
        if version < 2 and (newer := [key for key in _OPTIONS_SINCE_2 if key in self.options]):
            raise ValueError(
                f"case '{self.name}' has the option '{newer[0]}', which is not in version 1. "
                "Write version = 2, in which a tool's keys may come in any order by default."
            )
        if version < 2 and (newer := self._given(*_KEYS_SINCE_2)):
            raise ValueError(
                f"case '{self.name}' has '{newer[0]}', which is not in version 1. "
                "Write version = 2."
            )
        self._version = version

    @property
    def prompt(self) -> bytes | None:
        if self.hex is not None:
            return bytes.fromhex(self.hex)
        return None if self.text is None else self.text.encode()

    def without_expectations(self) -> "CaseSpec":
        """Return the case with none of its expect_ keys, nor those of its turns."""
        table = _without_expect_keys(self.table())
        if self.turns:
            table["turn"] = list(map(_without_expect_keys, table["turn"]))
        case = CaseSpec.model_validate(table)
        case.take_version(self.version)
        return case

    def _check_turns(self) -> None:
        for key in sorted(self.model_fields_set - _KEYS_BESIDE_TURNS):
            self._refuse_together("turns", key)
        if self.steps == 0:
            raise ValueError("it has turns but no 'steps'. Give the most rows that they may take.")
        if self.turns[0].text is None:
            raise ValueError("its first turn has a 'result', of no call. Start with a 'text'.")

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.turns:
            self._check_turns()
            return self
        self._refuse_together("text", "hex")
        self._refuse_together(*_GRAMMAR_KEYS)
        if (loose := self._given("triggers", "options")) and not self._given(*_GRAMMAR_KEYS):
            raise ValueError(f"it has '{loose[0]}' but no grammar. Give it one.")
        if self.prompt is None and (self.steps == 0 or self.expect_ids is not None):
            raise ValueError("it has no prompt to tokenize. Give it a 'text', or only 'steps'.")
        for_steps = self._given(*_STEP_KEYS)
        if for_steps and self.steps == 0:
            raise ValueError(f"it has '{for_steps[0]}' but samples nothing. Give it 'steps'.")
        for key in _KEYS_SINCE_2:
            if self._given(f"expect_{key}") and not getattr(self, key):
                raise ValueError(f"it has 'expect_{key}' but not '{key} = true'. Add that.")
        if self.forced:  # a device reports a channel only with a choice
            self._refuse_together("forced", "expect_channels")
        known = self.expect_tokens is not None and self.expect_end is None
        if known and len(self.expect_tokens or ()) != self.steps:
            raise ValueError(
                f"it has {self.steps} steps but expects {len(self.expect_tokens or ())} tokens. "
                "Make them agree, or remove 'expect_tokens'."
            )
        return self


_KEYS_BESIDE_TURNS = {"name", "turns", "steps", "logits", "expect_tokens"}
_GRAMMAR_KEYS = ("grammar", "grammar_file", "json_schema", "schema_file", "tools", "tools_file")
_STEP_KEYS = (
    *("sampler", "logits", "stats", *_KEYS_SINCE_2, *_GRAMMAR_KEYS),
    *("expect_tokens", "expect_text", "expect_channels", "expect_end"),
)


class SuiteSpec(_Table):
    version: int
    title: str = ""
    vocab: str
    packed_from: str | None = None  # for llama.cpp, which cannot read a packed image
    assistant: str | None = None  # an image, for the cases that have turns
    count: Literal["cases", "steps"] = "cases"
    cases: list[CaseSpec] = Field(alias="case", default=[])

    @property
    def files(self) -> set[str]:
        """The names of all the files that the suite reads."""
        of_cases = (
            (c.grammar_file, c.schema_file, c.tools_file, c.logits.trace) for c in self.cases
        )
        own = (self.vocab, self.packed_from, self.assistant)
        return set(filter(None, itertools.chain(own, *of_cases)))

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not self.cases:
            raise ValueError("it has no cases. Add a [[case]] table.")
        name, uses = collections.Counter(case.name for case in self.cases).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"{uses} cases are named '{name}'. Give each its own name.")
        if self.version < 2 and self.assistant is not None:
            raise ValueError("it has 'assistant', which is not in version 1. Write version = 2.")
        for case in self.cases:
            if case.turns and self.assistant is None:
                raise ValueError(
                    f"case '{case.name}' has turns, but the suite has no 'assistant'. Name the "
                    ".tka file that `tokmote record --assistant` wrote."
                )
            case.take_version(self.version)
        return self


def _locate(document: dict[str, Any], place: Place) -> list[str]:
    """Return the words for a place in the suite, calling a case by its name if it has one."""
    if len(place) < 2 or not isinstance(place[1], int):
        return dotted(place)
    case = document["case"][place[1]]
    name = case.get("name") if isinstance(case, dict) else None
    label = f"case '{name}'" if name and isinstance(name, str) else f"case {place[1] + 1}"
    return [label, *dotted(place[2:])]


def read_suite(path: Path, without: str = "") -> SuiteSpec:
    """Read and check a suite. `without` is a key to drop from every case first."""
    document = read_toml(path)
    if type(document.get("version")) is int and not 1 <= document["version"] <= VERSION:
        raise InputError(
            f"{path} is a suite of version {document['version']!r:.20}, but this release reads "
            f"versions 1 to {VERSION}. Correct the number, or upgrade tokmote."
        )
    with contextlib.suppress(AttributeError, TypeError):  # which validation explains
        for case in document.get("case", ()) if without else ():
            case.pop(without, None)
    return check(SuiteSpec, document, path, lambda place: _locate(document, place))
