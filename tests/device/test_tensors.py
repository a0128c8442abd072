"""PyTorch's tensors as ids and rows, and a device as the sampler of transformers' generate()."""

import json

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.house import write_house


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


def test_tensors_are_ids_and_lists_of_ids(torch, host):
    ids = host.tokenize("hello there")
    for listed in (torch.tensor(ids), torch.tensor([ids]), list(torch.tensor(ids))):
        assert host.detokenize(listed) == host.detokenize(ids)
    row = torch.zeros(1, 32000)
    row[0, 77] = 1
    host.set_sampler(temp=0, repeat_penalty=torch.tensor(2.0), logit_bias={torch.tensor(9): 0.75})
    assert host.sample(row).token == 77
    host.accept(row.argmax())
    host.accept(row.argmax(-1))
    assert (host.turn.tokens, host.sample(row).token) == (2, 9)
    assert host.sample(torch.tensor([1.0, 2.0]), ids=torch.tensor([6, 5])).token == 5
    assert repr(tokmote.Trigger.token(torch.tensor(5))) == "Trigger.token(5)"


def test_tensors_that_are_not_ids_are_refused(torch, host):
    for value in (1.0, True, [1, 2], [], 32000):
        with pytest.raises(tokmote.Error):
            host.accept(torch.tensor(value))
    for value in (1, [1.0], [[1, 2], [3, 4]], [[1], [2]]):
        with pytest.raises(tokmote.Error):
            host.prime(torch.tensor(value))
    with pytest.raises(tokmote.Error, match="one position"):
        host.sample(torch.zeros(2, 32000))
    assert host.turn.tokens == 0


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_tensor_gives_what_its_floats_do(torch, host, dtype, sparse):
    noise = torch.from_numpy(np.random.default_rng(1).normal(size=(1, 32064, 2)))
    row = noise.to(getattr(torch, dtype)).requires_grad_()[..., 0]  # padded, and not contiguous
    steps = []
    for given in (row, np.array(row.tolist(), np.float32)):
        host.set_sampler(seed=1)
        steps.append(host.sample(given, sparse=sparse))
    assert steps[0] == steps[1]


@pytest.fixture(scope="module")
def folder(torch, tmp_path_factory):
    """A model with random weights, whose rows are longer than its vocabulary."""
    import transformers

    path = write_house(tmp_path_factory.mktemp("random")).parent / "model"
    vocab = tokmote.pack(path)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=vocab.size + 64,
        num_hidden_layers=1,
        initializer_range=0.5,
        bos_token_id=None,
        eos_token_id=vocab.end_tokens,
        **sizes,
    )
    torch.manual_seed(1)
    transformers.LlamaForCausalLM(config).save_pretrained(path)
    return path


@pytest.fixture(scope="module")
def vocab(folder):
    return tokmote.pack(folder)


@pytest.fixture
def device(vocab):
    with tokmote.connect(vocabs.QEMU, vocab) as device:
        yield device


@pytest.fixture
def generate(torch, folder, device):
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(folder)

    def run(processors, question="Hi", after=(), copies=1, **options):
        text = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        prompt = [*device.tokenize(text, parse_special=True), *after]
        options = {"max_new_tokens": 16, "logits_processor": processors, **options}
        return model.generate(torch.tensor([prompt] * copies), **options)[0, len(prompt) :].tolist()

    return run


def test_generate_gives_the_tokens_of_chat(generate, device, folder, run_with_model):
    from tokmote.models.model import load_model

    options = ["--seed=5", "--set=repeat_penalty=1.5", "--max-tokens=16", "--forget", "--json"]
    chat = run_with_model(load_model(str(folder)), "chat", *options, "-pHi", "-pBye", "-pHi")
    expected = [json.loads(line)["tokens"] for line in chat.out.splitlines()]
    assert expected[0] != expected[1]
    device.set_sampler(seed=5, repeat_penalty=1.5)
    processor = tokmote.logits_processor(device)
    assert generate([processor], "Hi") == expected[0]
    assert generate(processor, "Bye", do_sample=True, temperature=2.0) == expected[1]
    first = generate([another := tokmote.logits_processor(device)], "Hi", max_new_tokens=5)
    assert first + generate([another], "Hi", after=first, max_new_tokens=11) == expected[2]


def test_a_prompt_that_extends_the_last_one_needs_a_new_processor(generate, device):
    processor = tokmote.logits_processor(device)
    device.set_sampler(seed=1)
    start = generate([processor])[:1]
    with pytest.raises(tokmote.Error, match="make a new processor"):
        generate([processor], after=start)
    assert len(generate([tokmote.logits_processor(device)], after=start)) == device.turn.tokens


def test_the_seed_that_was_chosen_is_used_once(generate, device):
    processor, seed = tokmote.logits_processor(device), device.set_sampler()
    tokens = generate([processor])
    generate([processor])
    assert device.seed != seed
    device.set_sampler(seed=seed)
    assert generate([processor]) == tokens


def test_generate_stops_where_the_turn_ends(generate, device, vocab):
    processor = tokmote.logits_processor(device)
    device.set_sampler(seed=1)
    device.set_grammar(tokmote.Grammar.from_json_schema({"enum": ["on"]}, vocab, whitespace=0))
    for end in vocab.end_tokens:
        tokens = generate([processor], eos_token_id=end)
        assert (device.detokenize(tokens), tokens[-1]) == (b'"on"', end)
        assert device.turn.end_reason == "complete"
    device.set_grammar(None)
    device.set_sampler(seed=1, max_tokens=3, ignore_eos=True)
    assert (len(generate([processor])), device.turn.end_reason) == (4, "truncated")


def test_what_a_device_cannot_follow_is_refused(generate, device):
    processor = tokmote.logits_processor(device)
    device.set_sampler(seed=1)
    tokens = generate([processor])
    for options in ({"copies": 2}, {"num_beams": 2}):
        with pytest.raises(tokmote.Error, match="has 2 sequences"):
            generate([processor], **options)
    for processors, options in (
        ([processor, lambda _, scores: scores.roll(1)], {}),
        ([processor], {"after": range(300), "prompt_lookup_num_tokens": 3}),
    ):
        with pytest.raises(tokmote.Error, match="the device chose"):
            generate(processors, **options)
    assert generate([processor]) == tokens
    with pytest.raises(tokmote.Error, match="Expected a Device"):
        tokmote.logits_processor("host")
