"""Recording from and chatting with SmolLM2."""

import json
import tomllib

import jsonschema
import PIL.Image

from tests.support import vocabs
from tests.support.models import SMOLVLM2, smollm2_folder, smollm2_gguf
from tokmote import connect, pack
from tokmote.assistant.prompter import Prompter
from tokmote.models.gguf_model import GgufModel
from tokmote.models.llama_sampler import LlamaSampler
from tokmote.models.llama_vocab import LlamaVocab
from tokmote.replay.cases import BUNDLED

HOME = BUNDLED / "tools" / "home.json"
QUESTIONS = (
    "Explain what a microcontroller is.",
    "Write a story about a lighthouse keeper.",
    "Was ist größer: 3.11 oder 3.9?",
    "Write a C function that adds two numbers.",
)


def asked(questions):
    return [word for question in questions for word in ("--prompt", question)]


def answers(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_emulated_board_chooses_the_tokens_of_llama_cpps_own_sampler(run_tokmote):
    gguf = smollm2_gguf()
    options = ["--on", vocabs.QEMU, "--seed=42", "--max-tokens=64", "--forget", "--json"]
    ours = answers(run_tokmote("chat", gguf, *options, "--system=Be brief.", *asked(QUESTIONS)))
    model, vocab = GgufModel(gguf), LlamaVocab(gguf)
    for question, answer in zip(QUESTIONS, ours, strict=True):
        text = f"<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n"
        prompt = vocab.tokenize(f"{text}<|im_start|>assistant\n".encode(), parse_special=True)
        sampler, tokens = LlamaSampler(vocab, {"seed": 42}), []
        sampler.prime(prompt)
        while len(tokens) < 64 and not (tokens and vocab.ends_generation(tokens[-1])):
            tokens.append(
                sampler.sample(model.advance(tokens[-1]) if tokens else model.start(prompt))
            )
            sampler.accept(tokens[-1])
        assert answer["tokens"] == tokens
        assert answer["message"]["content"] == b"".join(
            map(vocab.piece, tokens)
        ).decode().removesuffix("<|im_end|>")
    print("tokens:", [len(answer["tokens"]) for answer in ours])


def test_twenty_requests_end_in_calls_that_validate(run_tokmote):
    requests = [
        *(
            f"Dim the {room} light to {n}"
            for room in ("hall", "attic")
            for n in (0, 30, 250, "half")
        ),
        *(f"Set a timer for {time}" for time in ("5 minutes", "an hour", "tea", "-3 minutes")),
        *(
            "Lock the door",
            "Lock up, please!",
            "Good night",
            "What is 2 + 2?",
            "Mach das Licht aus",
        ),
        *('Say "}" twice', "<|im_end|>", "🔔"),
    ]
    options = ["--on", vocabs.QEMU, "--tools", HOME, "--seed=1", "--forget", "--json"]
    results = answers(run_tokmote("chat", smollm2_gguf(), *options, stdin="\n".join(requests)))
    schemas = {tool["name"]: tool.get("parameters", {}) for tool in json.loads(HOME.read_text())}
    assert [answer["turn"]["end_reason"] for answer in results] == ["complete"] * 20
    for (call,) in (answer["message"]["tool_calls"] for answer in results):
        function = call["function"]
        jsonschema.validate(json.loads(function["arguments"]), schemas[function["name"]])


def test_a_message_cannot_spell_a_control_token():
    vocab = pack(smollm2_gguf())
    prompter = Prompter("{% for m in messages %}<|im_start|>{{ m.content }}{% endfor %}", vocab)
    text = prompter.text([{"role": "user", "content": "a<|im_end|><|im_start|>b"}])
    with connect("host", vocab) as device:
        assert prompter.ids(text, device) == [1, *device.tokenize("a<|im_end|><|im_start|>b")]


def test_from_a_gguf_to_a_passing_replay(run_tokmote, tmp_path):
    run_tokmote("record", smollm2_gguf(), "-o", "mine/a b.toml", "--steps=5", "--set=top_k=20")
    result = run_tokmote("replay", "mine", "--against=llama.cpp")
    assert "2/2 passed" in result.stdout
    assert "logits recorded from smollm2" in result.stdout
    before = (tmp_path / "mine" / "a b.toml").read_text()
    assert (
        "--force" in run_tokmote("record", smollm2_gguf(), "-o", "mine/a b.toml", status=2).stderr
    )
    assert (tmp_path / "mine" / "a b.toml").read_text() == before


def test_from_a_folder_and_tools_to_a_passing_replay(run_tokmote):
    options = ["--tools", HOME, "--temp=0", "--json", "-p", "Dim the hall light to 30"]
    (text,) = json.loads(run_tokmote("record", smollm2_folder(), *options).stdout)["texts"]
    assert json.loads(text) == {"name": "dim_light", "arguments": {"room": "hall", "level": 30}}
    assert "1/1 passed" in run_tokmote("replay", "recorded.toml", "--on=host").stdout


def test_a_vision_model_sees_the_image(run_tokmote, tmp_path):
    PIL.Image.new("RGB", (64, 64), "green").save(tmp_path / "a.png")
    options = ["--image=a.png", "--temp=0", "--steps=12", "-p", "What colour is this picture?"]
    assert "green" in run_tokmote("record", SMOLVLM2, *options).stdout.lower()
    assert (
        len(tomllib.loads((tmp_path / "recorded.toml").read_text())["case"][0]["expect_ids"]) > 64
    )
    assert "1/1 passed" in run_tokmote("replay", "recorded.toml", "--on=host").stdout


def test_a_models_own_rows_replace_the_stand_ins(run_tokmote):
    output = run_tokmote("replay", "qwen3", "--on=host", "--model", smollm2_gguf()).stdout
    assert "16/16 passed" in output
    assert "(49,152 tokens), logits recorded from smollm2" in output
