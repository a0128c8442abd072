"""Small objects whose values are all null, for trying every order and subset of their keys."""

import itertools

import tokmote
from tests.support import vocabs
from tests.support.schemas import NULL, record

# Besides the bytes, it has tokens that run from one member into the next, or across two.
VOCAB = vocabs.toy(['":null,"', 'l,"a":null,"b', '{"', "l}"])


def compiled(schema, key_order="any", **options):
    return tokmote.Grammar.from_json_schema(schema, VOCAB, key_order=key_order, **options)


def nulls(names, required=(), **keywords):
    return {**record(list(required), **dict.fromkeys(names, NULL)), **keywords}


def text_of(keys):
    return "{" + ",".join(f'"{key}":null' for key in keys) + "}"


def orders_of(names):
    return (order for n in range(len(names) + 1) for order in itertools.permutations(names, n))
