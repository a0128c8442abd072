"""Saves one case, with all that it needs, as a suite of its own."""

import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokmote.replay.cases import Case, Suite, recipe_of
from tokmote.replay.suite import SuiteSpec
from tokmote.replay.suite_writer import portable_source, write_suite
from tokmote.sources.resolver import resolve_in_suite
from tokmote.sources.samples import Sample
from tokmote.sources.vocabularies import vocab_of
from tokmote.support.files import write_bytes


def _file_stem(suite: Suite, case: Case) -> str:
    """Return a safe file name for the case. A checksum keeps similar names apart."""
    words = re.findall("[A-Za-z0-9]+", f"{suite.name} {case.spec.name}")
    identity = f"{suite.path.resolve()} {case.spec.name}".encode(errors="replace")
    return f"{'-'.join(words)[:60]}-{zlib.crc32(identity):08x}"


def save_case(suite: Suite, case: Case, folder: Path) -> Path:
    """Write the case into `folder`, with its vocabulary and rows, and return the suite's path."""
    path = folder / f"{_file_stem(suite, case)}.toml"
    table = case.spec.table()
    document: dict[str, Any] = {"version": suite.spec.version, "vocab": suite.spec.vocab}
    model = resolve_in_suite(suite.spec.vocab, suite.path)
    if not isinstance(model, Sample) or vocab_of(model).checksum != suite.vocab.checksum:
        document["vocab"] = f"{suite.vocab.checksum:08x}.tkv"
        suite.vocab.save(folder / document["vocab"])
        source = suite.spec.packed_from or suite.spec.vocab
        document["packed_from"] = portable_source(source, path, named_in=suite.path)
    if case.assistant:
        document["assistant"] = path.with_suffix(".tka").name
        write_bytes(path.with_suffix(".tka"), case.assistant.image)
    if recipe := recipe_of(case.spec, suite.path.parent):
        table.pop(f"{recipe.kind}_file", None)
        table[recipe.kind] = recipe.text
    if recorded := case.rows.recorded:
        trace, run = recorded
        kept = {token for row in trace.runs[run] for token in row.ids.tolist()}
        pieces = {token: trace.pieces[token] for token in sorted(kept)}
        replace(trace, runs={run: trace.runs[run]}, pieces=pieces).save(path.with_suffix(".tkt"))
        table["logits"]["trace"] = path.with_suffix(".tkt").name
    write_suite(path, SuiteSpec.model_validate({**document, "case": [table]}))
    return path
