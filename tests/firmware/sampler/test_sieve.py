"""A step that allows too many ids to list, and few in most of the row, gets a sieve."""

import re

import numpy as np
import pytest

from tokmote import Grammar
from tokmote.bench.inputs import as_type, peaked_noise
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import HOST_LIMITS, ReferencePort, host_client
from tokmote.device.rows import Row
from tokmote.formats.protocol import Opcode
from tokmote.sources.vocabularies import load_vocab
from tokmote.support.errors import InputError
from tokmote.vocab.vocab import contents_of

ONE_CHARACTER = r'root ::= [^"\x00] "\""'  # these ids come late in the row
CAPITALS = "root ::= [A-Z]{1,30}"  # these are spread thinly over it


@pytest.fixture(scope="module")
def vocab():
    return load_vocab("llama-spm")


def client_with(vocab, gbnf, **limits):
    port = ReferencePort(bytes(vocab), limits=HOST_LIMITS._replace(**limits))
    client = Client(PortChannel(port), vocab)
    client.set_grammar(bytes(Grammar.from_gbnf(gbnf, vocab)))
    return client


@pytest.mark.parametrize("few_ids", [64, 100, 512, 2000])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_it_chooses_as_if_forbidden_logits_were_left_out(vocab, few_ids, dtype):
    sieved, free = client_with(vocab, ONE_CHARACTER, few_ids=few_ids), host_client(vocab)
    allowed = np.array(sieved.list_ids(Opcode.ALLOWED))
    assert len(allowed) > few_ids
    biases = {5000: 30, int(allowed[-3]): 9}
    cases = [{"temp": 0}, {"top_k": 1000}, {"logit_bias": biases}, {"top_k": 0, "top_p": 0.5}]
    for step, options in enumerate(cases):
        row = as_type(peaked_noise(vocab.size, step), dtype)
        for client in (sieved, free):
            client.set_sampler({"seed": step, "top_p": 1, "min_p": 0, **options})
        found, expected = (
            sieved.sample_dense(row, stats=False),
            free.sample_only(allowed, row[allowed]),
        )
        assert (found.token, found.candidates) == (expected.token, expected.candidates)


@pytest.mark.parametrize("gbnf", [ONE_CHARACTER, CAPITALS])
def test_every_allowed_id_gets_through_whatever_the_frames(vocab, gbnf):
    client = client_with(vocab, gbnf, few_ids=512, frame_size=1000)
    client.set_sampler({"top_k": 1000, "top_p": 1, "min_p": 0})
    for part in np.array_split(client.list_ids(Opcode.ALLOWED), 3):
        logits = np.zeros(vocab.size, np.float32)
        logits[part] = 1
        step = client.sample_dense(Row.of(logits), stats=False)
        assert {each.token for each in step.candidates} >= set(part.tolist())


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_invalid_logit_that_it_rules_out_still_fails_the_row(vocab, bad):
    logits = np.arange(vocab.size, dtype=np.float32)
    logits[12_345] = bad
    with pytest.raises(InputError, match="NaN"):
        client_with(vocab, ONE_CHARACTER, few_ids=512).sample_dense(Row.of(logits), stats=False)


@pytest.mark.parametrize(("count", "end"), [("{19,22}", '"'), ("{21,}", "."), ("{0,21}", "s")])
def test_counted_rounds_allow_what_a_regular_expression_does(vocab, count, end):
    """Shorter repeats are unrolled. In the last case, the end is also a letter."""
    gbnf = f'root ::= [a-z]{count} "\\x{ord(end):02x}"'
    client, pieces = client_with(vocab, gbnf), contents_of(vocab).pieces
    pattern = re.compile(f"[a-z]{count}{re.escape(end)}".encode())
    words = {token: p for token, p in enumerate(pieces) if re.fullmatch(b'[a-z]*[".]?', p) and p}
    endings = [b"", *(b"a" * more + end.encode() for more in range(5))]
    for _ in range(16):
        client.accept(pieces.index(b"a"))
    for size in range(17, 22):
        client.accept(pieces.index(b"a"))
        expected = [
            token
            for token, piece in words.items()
            if any(pattern.fullmatch(b"a" * size + piece + ending) for ending in endings)
        ]
        assert client.list_ids(Opcode.ALLOWED) == expected
