"""The cases for grammars. The GBNF ones are written in the vocabulary's own characters."""

import itertools
import json
import string
from collections.abc import Iterator

from tokmote.replay.conformance.rows import FINITE_LOGITS, Table, TraceBuilder, evenly_spaced
from tokmote.replay.conformance.sampler_cases import SamplerCases
from tokmote.vocab.reader import Contents
from tokmote.vocab.source import Attribute

_PREFERRED = "etaoinsr"  # common letters, so that many longer tokens are made of them
_STEPS = 12

# {0} to {7} are characters. None of these grammars has an end, so none needs an end token.
_ENDLESS = {
    "literals and choices": 'root ::= ("{0}{1}{2}" | "{0}{3}" | "{4}" [{5}{6}{7}])+ root',
    "counted repeats": 'root ::= [{0}{1}{2}]{{2,5}} "{3}" [{4}{5}]{{3}} root',
    "nesting": 'root ::= item root\nitem ::= "{0}" item "{1}" | "{2}" item item "{3}" | [{4}{5}]',
    "ambiguity": (
        'root ::= (a | b) root\na ::= "{0}" a "{1}" | "{2}"\nb ::= "{0}" b "{3}" | "{2}"'
    ),
    "nearly any text": "root ::= [^{0}]+ root",
}
_FORCING = 'root ::= [{0}{1}] "{2}{3}{4}{5}{2}{3}" [{6}{7}] "{4}{3}{2}{1}" root'

_SCHEMA = {
    "type": "object",
    "properties": {"room": {"enum": ["hall", "attic"]}, "level": {"type": "integer"}},
    "required": ["room", "level"],
    "additionalProperties": False,
}
_TOOLS = [{"name": "dim", "parameters": _SCHEMA}]
_ARGUMENTS = {"schema": '{"room":"hall","level":30}', "any": '{"level":30,"room":"hall"}'}
_SCRIPT_STEPS = 80  # more than the bytes of any script


def _characters(vocab: Contents) -> dict[str, int]:
    """Return the ordinary tokens that are one visible character, with the best to use first."""
    texts = {
        vocab.piece(token).decode(errors="surrogateescape"): token
        for token in vocab.having(Attribute.NORMAL | Attribute.BYTE)
        if len(vocab.piece(token)) <= 4 and not vocab.has(token, Attribute.END)
    }
    visible = (text for text in texts if len(text) == 1 and text.isprintable() and text != " ")
    order = dict.fromkeys([*_PREFERRED, *string.ascii_letters, *visible])
    return {text: texts[text] for text in order if text in texts}


def _words_of(vocab: Contents, characters: list[str]) -> list[int]:
    """Return some of the tokens that have only the bytes of `characters`."""
    alphabet = "".join(characters).encode()
    made_of = [t for t in vocab.having(Attribute.NORMAL) if not vocab.piece(t).strip(alphabet)]
    return evenly_spaced(made_of, FINITE_LOGITS)


def _escaped(character: str) -> str:
    return character if character.isalnum() else f"\\U{ord(character):08X}"


def _scripted(name: str, script: str, sampler: Table) -> Table:
    return {
        "name": f"grammar: {name}",
        "steps": _SCRIPT_STEPS,
        "sampler": sampler,
        "logits": {"script": [script]},
        "expect_end": "complete",
    }


def grammar_cases(vocab: Contents, rows: TraceBuilder, sampler: SamplerCases) -> Iterator[Table]:
    tokens = _characters(vocab)
    # If there are too few characters, repeat them. With none, the report lists these as left out.
    letters = list(itertools.islice(itertools.cycle(tokens or _PREFERRED), len(_PREFERRED)))
    escaped = list(map(_escaped, letters))
    singles = [tokens[letter] for letter in letters if letter in tokens]
    # Parts of characters are left to a script, as llama.cpp lets some broken ones through.
    others = (token for token in rows.ids if vocab.piece(token).isascii())
    ids = [*singles, *_words_of(vocab, letters), *others]
    for name, gbnf in _ENDLESS.items():
        yield rows.noise(f"grammar: {name}", _STEPS, ids=ids) | {
            "grammar": gbnf.format(*escaped),
            "sampler": sampler.options(),
        }
    yield rows.noise("grammar: forced text and confidence", 6, ids=ids) | {
        "grammar": _FORCING.format(*escaped),
        "sampler": sampler.options(),
        "forced": True,
        "confidence": True,
    }
    greedy = sampler.options(temp=0.0)
    penalizing = sampler.penalizing(temp=0.0, repeat_penalty=1.1, penalize_calls=True)
    yield _scripted("a trigger", "{4}{5}{0}{4}{0}{1}{2}{3}".format(*letters), penalizing) | {
        "grammar": 'root ::= "{0}{1}" [{2}{6}] "{3}"'.format(*escaped),
        "triggers": [{"word": "".join(letters[:2])}],
    }
    yield _scripted("characters of several bytes", "é日🔔", greedy) | {
        "grammar": r"root ::= [\u0080-\U0010FFFF]{3}"
    }
    yield _scripted("a JSON schema", _ARGUMENTS["schema"], greedy) | {"schema": json.dumps(_SCHEMA)}
    for key_order, arguments in _ARGUMENTS.items():
        call = f'{{"name":"dim","parameters":{arguments}}}'
        yield _scripted(f"a tool call with keys in {key_order} order", call, greedy) | {
            "tools": json.dumps(_TOOLS),
            "options": {"format": "json", "key_order": key_order},
        }
