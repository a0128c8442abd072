"""Prompts and forced text, with vocabularies that normalize."""

import json
import random

import pytest
import sentencepiece
import tokenizers

import tokmote
from tests.support import vocabs
from tests.support.assistants import script_of
from tests.support.vocab_files import byte_level_tokenizer, sentencepiece_model
from tokmote.assistant.image import compile_assistant
from tokmote.assistant.markers import Markers, parts_of, unescaped
from tokmote.assistant.script import Exchange
from tokmote.assistant.session import open_session
from tokmote.device.encoder import HostEncoder

FRAGMENTS = (" ", "  ", "\n", "\u3000", "▁", "\u0301", "\u0338", "e", "\u1161", "the", "hall", ".")


def sentencepiece_pair(folder):
    symbols = "<tools>,<a▁b>"
    model = sentencepiece_model(remove_extra_whitespaces=True, user_defined_symbols=symbols)
    (folder / "m.model").write_bytes(model)
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model)
    return tokmote.pack(folder / "m.model"), theirs


def template(before, after):
    turn = f"{before}{{{{ m.content }}}}{after}"
    return f"{{% for m in messages if m.role == 'user' %}}{turn}{{% endfor %}}"


def assert_prompts_equal(script, expected_ids):
    rng = random.Random(3)
    with open_session("host", compile_assistant(script), None) as session:
        for _ in range(200):
            text = "".join(rng.choices(FRAGMENTS, k=rng.randint(0, 4)))
            whole = unescaped(script.render([Exchange(text)]))
            assert session.prompt_ids(text) == expected_ids(whole), ascii(text)


@pytest.mark.parametrize("around", [("Ask: ", " <tools>"), ("<tools>", ""), ("", "<tools> ")])
def test_a_prompt_has_sentencepieces_ids(tmp_path, around):
    vocab, theirs = sentencepiece_pair(tmp_path)
    script = script_of(template(*around), vocab)
    assert_prompts_equal(script, lambda text: theirs.encode(text.removeprefix("<s>"), add_bos=True))


@pytest.mark.parametrize(
    "around", [("<|user|>", " <mask>"), ("ask>", "\u0301"), ("a lamp", "lamp")]
)
def test_a_prompt_has_the_ids_of_tokenizers(around):
    theirs = tokenizers.Tokenizer.from_file(str(vocabs.NFC))
    script = script_of(template(*around), tokmote.pack(vocabs.NFC))
    assert_prompts_equal(script, lambda text: theirs.encode(text).ids)


def assert_escaped(vocab, marker, texts):
    encoder = HostEncoder(vocab)
    for text in texts:
        assert marker in encoder.encode(parts_of(text))
        escaped = Markers(vocab).escaped(text)
        assert marker not in encoder.encode(parts_of(escaped)), ascii(text)
        assert unescaped(escaped) == text


def test_text_that_normalizes_to_a_marker_is_escaped(tmp_path):
    vocab, theirs = sentencepiece_pair(tmp_path)
    assert_escaped(vocab, theirs.piece_to_id("<a▁b>"), ["<a b>", "x <a   b>", "<a▁b><a b>"])
    theirs = byte_level_tokenizer()
    theirs.normalizer = tokenizers.normalizers.NFC()
    theirs.add_tokens([tokenizers.AddedToken("<K\xe9>", normalized=True, special=True)])
    theirs.save(str(tmp_path / "tokenizer.json"))
    vocab, texts = tokmote.pack(tmp_path / "tokenizer.json"), ["<\u212a\xe9>", "\xe9<Ke\u0301>"]
    assert_escaped(vocab, theirs.token_to_id("<K\xe9>"), texts)


def assert_forced_text_starts_every_spelling(vocab, fragments, ids_of):
    rng, forced_count = random.Random(5), 0
    with tokmote.connect("host", vocab) as device:
        for _ in range(150):
            start = "the" + "".join(rng.choices(fragments, k=rng.randint(1, 4)))
            endings = rng.sample(["s.", " hall.", ",", "(a)", "e."], 2)
            rule = f"{json.dumps(start)} ({' | '.join(map(json.dumps, endings))})"
            device.set_grammar(tokmote.Grammar.from_gbnf(f"root ::= {rule}", vocab))
            forced = device.forced()
            forced_count += len(forced)
            for ending in endings:
                text, ids = start + ending, ids_of(start + ending)
                # A grammar's text that the normalizer would change has no right spelling.
                if b"".join(map(vocabs.pieces(vocab).__getitem__, ids)) == text.encode():
                    assert forced == ids[: len(forced)], (start, endings)
            assert text.encode().startswith(b"".join(vocabs.pieces(vocab)[id_] for id_ in forced))
    assert forced_count > 300


def test_forced_text_is_spelled_as_sentencepiece_would(tmp_path):
    vocab, theirs = sentencepiece_pair(tmp_path)
    skipped = len(theirs.encode("<tools>"))
    fragments = (" ", " ", "light", "the", "<tools>", "<a b>", "<a", "é")
    assert_forced_text_starts_every_spelling(
        vocab, fragments, lambda text: theirs.encode("<tools>" + text)[skipped:]
    )


def test_forced_text_is_spelled_as_tokenizers_would():
    theirs = tokenizers.Tokenizer.from_file(str(vocabs.NFC))
    fragments = (" ", " lamp", "lamp", "the", "K\xfcche", "u\u0308", "caf\xe9")
    assert_forced_text_starts_every_spelling(
        tokmote.pack(vocabs.NFC), fragments, lambda text: theirs.encode(text).ids
    )
