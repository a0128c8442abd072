"""`tokmote chat` with an assistant, --show-prompt and --explain. The model is a stand-in."""

import json
import re

import pytest

import tokmote
from tests.support.house import DECLINE, Answering, Says, call, write_house

HALL, NOTE = call("dim", room="hall", level=30), call("log", note="hi")
ANSWERS = {
    "hall to 30": Says(HALL, 0.8),
    "maybe a note": Says(NOTE, 0.6),
    "a joke": Says(DECLINE),
    "now at 30": Says("It is done."),
    "nothing more": Says(DECLINE),
    "attic to 30": Says(call("dim", room="attic", level=30)),
}
ASSISTANT = ["--assistant", "house.toml"]
TOOLS = ["./model", "--tools", "tools.json", "--temp=0"]


@pytest.fixture
def model(tmp_path):
    write_house(tmp_path, "min_confidence = 0.7")
    return Answering(tmp_path, ANSWERS)


def said(*messages):
    return [f"--prompt={message}" for message in messages]


def test_only_a_sure_call_reaches_standard_output(run_with_model, model):
    messages = said("hall to 30", "maybe a note", "a joke")
    output = run_with_model(model, "chat", *ASSISTANT, *messages)
    assert json.loads(output.out) == HALL
    sure, unsure, declined = output.err.splitlines()[-3:]
    assert sure == "[call, confidence 0.800]"
    assert re.match(r'\[unsure.*"log".*confidence 0.600, below min_confidence 0.7', unsure)
    assert declined.startswith("[declined")
    lines = run_with_model(model, "chat", *ASSISTANT, *messages, "--json").out.splitlines()
    replies = [(reply["outcome"], reply["calls"]) for reply in map(json.loads, lines)]
    assert replies == [("call", [HALL]), ("unsure", []), ("declined", [])]


def test_a_decline_in_words_that_look_like_a_call_is_not_output(run_with_model, model, tmp_path):
    """The model leaves out its format's marker, so no grammar has checked what it writes."""
    file, options = tmp_path / "house.toml", 'format = "hermes", tool_choice = "auto", key_order'
    file.write_text(file.read_text().replace("key_order", options))
    output = run_with_model(model, "chat", *ASSISTANT, *said("attic to 30"))
    assert output.out == ""
    assert re.search(r'"attic".*\n\[declined', output.err)


def test_a_chat_ends_where_the_context_does(run_with_model, model):
    arguments = "chat", "./model", "--temp=0", "--json", *said("now at 30")
    run_with_model(model, *arguments)
    size = len(model.batches[0])
    model.context_size = size + 2
    answer = json.loads(run_with_model(model, *arguments).out)
    assert (answer["message"]["content"], answer["turn"]["end_reason"]) == ("It", "truncated")
    model.context_size = size
    assert f"has {size} tokens" in run_with_model(model, *arguments, status=2).err


def test_the_fixed_prompt_is_fed_once(run_with_model, model):
    run_with_model(model, "chat", *ASSISTANT, *said("hall to 30", "a joke", "hall to 30"))
    fed = b"".join(model.pieces[token] for batch in model.batches for token in batch)
    assert (fed.count(b"Dim a light"), fed.count(b"hall to 30")) == (1, 2)


def test_a_result_follows_a_call_and_nothing_else(run_with_model, model):
    output = run_with_model(model, "chat", *ASSISTANT, *said("hall to 30", "/result now at 30"))
    assert output.out.splitlines() == [json.dumps(HALL), "It is done."]
    assert b"returned: now at 30" in b"".join(model.pieces[token] for token in model.ids)
    refused = run_with_model(model, "chat", *ASSISTANT, *said("a joke", "/result 1"), status=2)
    assert "only follow a turn that ended in a call" in refused.err


def test_declining_after_a_result_prints_no_call(run_with_model, model):
    output = run_with_model(model, "chat", *ASSISTANT, *said("hall to 30", "/result nothing more"))
    assert output.out.splitlines() == [json.dumps(HALL)]
    assert output.err.splitlines()[-1].startswith("[declined")


@pytest.mark.parametrize(
    "option", ["smollm2", "--temp=0", "--max-tokens=512", "--tools=tools.json", "--no-thinking"]
)
def test_an_option_that_the_file_decides_is_refused(run_with_model, model, option):
    errors = run_with_model(None, "chat", *ASSISTANT, option, "-p", "a", status=2).err
    assert "cannot go with --assistant" in errors


@pytest.mark.parametrize("source", [ASSISTANT, TOOLS])
def test_the_prompt_that_is_shown_is_the_one_that_is_fed(run_with_model, model, source):
    command = "chat", *source, "-p", "hall to 30"
    text, length = run_with_model(None, *command, "--show-prompt").out.rsplit("[", 1)
    assert text.endswith("user\nhall to 30<|im_end|>\n<|im_start|>assistant\n")
    with tokmote.connect("host", model.vocab) as device:
        ids = device.tokenize(text, parse_special=True)
    assert length.startswith(f"{len(ids)} tokens")
    run_with_model(model, *command)
    assert model.batches[0][: len(ids)] == ids


@pytest.mark.parametrize("source", [ASSISTANT, TOOLS])
def test_explain_shows_the_runner_up_and_where_the_grammar_overruled(run_with_model, model, source):
    errors = run_with_model(model, "chat", *source, "--explain", "-p", "hall to 30").err
    assert re.search(r"(?m)^  'd' +0\.800 +'l' +0\.200 +no$", errors)
    assert "confidence 0.800" in errors
    assert "yes" not in errors
    errors = run_with_model(model, "chat", *source, "--explain", "-p", "attic to 30").err
    assert re.search(r"(?m)^  '[hk]\w*' .* yes: 'a'$", errors)
