"""The options that the commands that build firmware share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from tokmote.assistant.image import Compiled, load_assistant
from tokmote.formats.image import words
from tokmote.grammar.grammar import Grammar
from tokmote.grammar.recipe import Recipe
from tokmote.grammar.writer import GRAMMAR_IMAGE
from tokmote.sources.vocabularies import load_vocab
from tokmote.support.errors import InputError
from tokmote.support.files import read_bytes
from tokmote.toolchain.compilers import Compiler, Level
from tokmote.vocab.vocab import Vocab

BoardOption = Annotated[
    str,
    typer.Option("--board", metavar="BOARD", help="A name from `tokmote boards`, or a folder."),
]
CompilerOption = Annotated[Compiler, typer.Option("--compiler", help="The C compiler.")]
LevelOption = Annotated[Level, typer.Option("--level", help="The optimization level.")]
AssistantOption = Annotated[
    Path | None,
    typer.Option(
        "--assistant", metavar="FILE", help="An assistant's TOML file, which needs no --vocab."
    ),
]
GrammarsOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--grammar", metavar="FILE", help="A .tkg image, GBNF or a schema. May be repeated."
    ),
]
FolderOption = Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")]


def _load_grammar(path: Path, vocab: Vocab) -> Grammar:
    if path.suffix.lower() != ".tkg":
        recipe = Recipe.from_file(path, None, {})
        if recipe.kind == "tools":
            raise InputError(
                f"{path} is a list of tools, which needs a format. Compile it to a .tkg image "
                "with `tokmote grammar`, and name that."
            )
        return recipe.compile(vocab)
    data = read_bytes(path)
    if not GRAMMAR_IMAGE.parse(data, path)["HEAD"].startswith(words([vocab.checksum])):
        raise InputError(
            f"{path} is stale: it was compiled for another vocabulary. Compile it for this one."
        )
    return Grammar(data, path)


def load_grammars(paths: Iterable[Path] | None, vocab: Vocab) -> dict[Path, bytes]:
    """Return the image for each file, compiled for `vocab` unless it is an image already."""
    return {path: bytes(_load_grammar(path, vocab)) for path in paths or ()}


def load_vocab_or_assistant(
    vocab: str | None, assistant: Path | None, user: str
) -> tuple[Vocab, Compiled | None]:
    """Return the vocabulary that one of the two options names, and any assistant.

    `user` is what needs the vocabulary, as the error should name it.
    """
    if assistant is None:
        if vocab is None:
            raise InputError(
                f"{user} needs a vocabulary. Name one with --vocab, or an --assistant."
            )
        return load_vocab(vocab), None
    compiled = load_assistant(assistant)
    packed = compiled.vocab if vocab is None else load_vocab(vocab)
    if packed.checksum != compiled.vocab.checksum:
        raise InputError(
            f"{assistant} names its own model, whose vocabulary is not {vocab}. Leave --vocab out, "
            f"or name the image from `tokmote pack {compiled.script.assistant.model} --compact`."
        )
    return packed, compiled
