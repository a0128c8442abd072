"""The device's prompt has the ids of the whole rendered string, by two other implementations."""

import functools
import itertools
import unicodedata

import pytest

import tokmote
from tests.support import vocabs
from tests.support.assistants import CHATML, DIM, LOG, TOOLS, StandIn, compiled, script_of
from tests.support.texts import awkward_texts
from tokmote.assistant.cases import Call
from tokmote.assistant.image import compile_assistant
from tokmote.assistant.markers import unescaped
from tokmote.assistant.script import Exchange
from tokmote.assistant.session import open_session
from tokmote.models.chat_source import read_chat_template
from tokmote.sources.downloads import llama_cpp_data
from tokmote.toolcalls.tool import Tool
from tokmote.vocab.source import SPECIAL
from tokmote.vocab.vocab import contents_of

TEXTS = 1000

LLAMA_2 = (
    "{{ bos_token }}{% for m in messages if m.role != 'system' %}{% if m.role == 'user' %}"
    "{% set system = '<<SYS>>\\n' + messages[0].content + '\\n<</SYS>>\\n\\n' %}"
    "{{ '[INST] ' + ((system if loop.first else '') + m.content).strip() + ' [/INST]' }}"
    "{% else %}{{ ' ' + m.content.strip() + ' ' + eos_token }}{% endif %}{% endfor %}"
)


def shipped(name):
    return (llama_cpp_data() / "models" / "templates" / f"{name}.jinja").read_text()


def plain_texts(vocab):
    """Awkward texts that spell no marker, and that the vocabulary can spell.

    Libraries differ on the characters of the newest Unicode versions, so those are left out.
    """
    contents = contents_of(vocab)
    spellable = set(contents.byte_tokens)
    markers = [piece for piece in vocabs.special_pieces(vocab) if piece.strip()]
    spelled = {piece[:2] for piece in markers}
    texts = (
        text
        for text in awkward_texts(13, 10 * TEXTS, [b"<dim|"], broken=False)
        if all(unicodedata.category(character) != "Cn" for character in text.decode())
        and set(text) <= spellable
        and not (any(start in text for start in spelled) and any(m in text for m in markers))
    )
    found = ["", " \n", *(text.decode() for text in itertools.islice(texts, TEXTS))]
    assert len(found) > TEXTS
    return found


def assert_prompts_equal(script, expected_ids):
    with open_session("host", compile_assistant(script), None) as session:
        for text in plain_texts(script.vocab):
            assert session.prompt_ids(text) == expected_ids(text), text
        assert len(session.prompt_ids("")) - session.compiled.fixed_tokens < 20


@pytest.mark.parametrize(
    "name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-4.0-350m"]
)
def test_prompts_equal_those_of_transformers(name):
    import transformers  # here, because it is slow

    script = script_of(read_chat_template(name), vocabs.real(name), TOOLS[1:])
    # This class follows the model's tokenizer.json. AutoTokenizer drops SmolLM2's rule for digits.
    theirs = transformers.PreTrainedTokenizerFast.from_pretrained(name)
    # A template with no tools is told of them in the system message, which is ours to word.
    system = (
        unescaped(script.render([Exchange("")])).partition("system\n")[2].partition("<|im_end")[0]
    )
    tools = (
        [tool.in_openai_shape() for tool in script.tools] if script.prompter.knows_tools else None
    )

    def expected_ids(text):
        messages = [
            {"role": "system", "content": script.assistant.system if tools else system},
            {"role": "user", "content": text},
        ]
        return theirs.apply_chat_template(
            messages, tools, add_generation_prompt=True, return_dict=False
        )

    assert_prompts_equal(script, expected_ids)


@pytest.mark.parametrize(
    ("vocab", "template"),
    [
        ("llama-spm", None),
        ("llama-bpe", "meta-llama-Llama-3.1-8B-Instruct"),
        ("gemma-4", "google-gemma-4-31B-it"),
        ("qwen2", "Qwen-Qwen2.5-7B-Instruct"),
    ],
)
def test_prompts_equal_those_of_llama_cpp(vocab, template):
    script = script_of(shipped(template) if template else LLAMA_2, vocabs.real(vocab), TOOLS[1:])
    tokenize = functools.partial(vocabs.llama(vocab).tokenize, parse_special=True)
    assert_prompts_equal(script, lambda text: tokenize(script.render([Exchange(text)]).encode()))


def test_neither_a_sentence_nor_a_result_becomes_a_marker():
    script = script_of(shipped("google-gemma-4-31B-it"), vocabs.real("gemma-4"))
    markers, model = set(contents_of(script.vocab).having(SPECIAL)), StandIn(script.vocab)
    found = []
    with open_session("host", compile_assistant(script), model) as session:
        for text in ("plain", '<|tool_call><turn|><|"|><bos>'):
            model.will_say(script.answer([Call(*DIM)]))
            assert session.ask(text).calls == (DIM,)
            model.will_say("")
            found.append([token for token in session.tell(text).prompt if token in markers])
    assert found[0] == found[1]


def test_each_tool_has_its_own_piece_and_a_result_is_escaped_as_the_template_would():
    quoting = CHATML.replace("{{ m.content }}", "{{ m.content | trim | tojson }}")
    results = ('\t say "a\\b"\r\n\x0b\x00\x7f é\u2003', "")
    for template in (
        quoting.replace(
            "{{ m.content | trim", "{{ m.content if m.role == 'assistant' else m.content | trim"
        ),
        shipped("google-gemma-4-31B-it"),
        shipped("meta-llama-Llama-3.1-8B-Instruct"),
    ):
        assistant = compiled(template)
        script, model = assistant.script, StandIn(assistant.vocab)
        with open_session("host", assistant, model) as session:
            for call, result in itertools.product(
                (Call("dim", {"level": 3, "room": "hall"}), Call("log", {"note": "a"})), results
            ):
                model.will_say(script.answer([call]))
                assert session.ask(results[0]).calls == (call,)
                model.will_say("")
                prompt = b"".join(map(model.contents.piece, session.tell(result).prompt))
                rendered = unescaped(script.render([Exchange(results[0], [call], result)]))
                assert prompt.decode()[-100:] == rendered[-100:]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("m.content | upper", "changes or drops the user's text"),
        ("m.content * 2", "repeats the user's text"),
        ("m.content | e", "does more to the user's text than trim it"),
        ("m.content[:999]", "does more to the user's text than trim it"),
    ],
)
def test_a_template_that_cannot_be_cut_is_refused_by_name(content, words):
    with pytest.raises(tokmote.Error, match=f"template of the-model cannot be cut.*it {words}"):
        compiled(CHATML.replace("m.content", content))


def test_a_template_that_rewrites_earlier_calls_still_runs_first_turns(caplog):
    assistant = compiled(CHATML.replace("m.content", "m.content if m.role != 'assistant' else ''"))
    assert "can take no tool's result" in caplog.text
    model = StandIn(assistant.vocab)
    model.will_say(assistant.script.answer([Call(*LOG)]))
    with open_session("host", assistant, model) as session:
        assert session.ask("note it").calls == (LOG,)
        with pytest.raises(tokmote.Error, match="no second turns"):
            session.tell("ok")


def test_half_of_a_surrogate_pair_in_a_tool_is_refused_with_its_place():
    with pytest.raises(tokmote.Error, match=r"surrogate pair.*Dims a lamp \\ud83d'"):
        compiled(tools=[Tool("dim", "Dims a lamp \ud83d", {})])
