"""A model that goes back to a shorter text gives the logits of one that has seen only that."""

import json

import numpy as np
import pytest

from tests.support.models import smollm2_gguf
from tokmote.chat.setup import Setup
from tokmote.grammar.recipe import Recipe
from tokmote.models.model import load_model
from tokmote.replay.cases import BUNDLED
from tokmote.sources.vocabularies import pack

PREFIX, OTHER, REST = [1, 50, 60, 70, 80, 90], [11, 12, 13], [21, 22]


def random_model(folder, window=None, template="{{ messages }}"):
    """Two layers with random weights. A `window` that has filled cannot be cut."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"vocab_size": 100, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.5}
    config = transformers.MistralConfig(**sizes, **heads, sliding_window=window)
    transformers.MistralForCausalLM(config).save_pretrained(folder)
    (folder / "tokenizer.json").symlink_to(BUNDLED / "vocabs" / "small.json")
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return load_model(str(folder))


@pytest.mark.parametrize(("kind", "evaluated"), [("gguf", 2), ("whole", 2), ("window", 8)])
def test_going_back_forgets_the_rest_and_keeps_what_it_can(tmp_path, kind, evaluated):
    if kind == "gguf":
        model = load_model(str(smollm2_gguf()))
    else:
        model = random_model(tmp_path, window=4 if kind == "window" else None)
    model.start(PREFIX)
    expected = model.feed(REST)
    model.start(PREFIX)
    model.feed(OTHER)
    assert np.abs(model.feed(REST) - expected).max() > 0.1
    forward, sizes = model._forward, []
    model._forward = lambda ids: sizes.append(len(ids)) or forward(ids)
    model.rewind(len(PREFIX))
    np.testing.assert_allclose(model.feed(REST), expected, atol=1e-4)
    assert sizes == [evaluated]


def test_a_chat_with_no_tools_uses_the_default_template(tmp_path):
    named = [{"name": name, "template": name.upper()} for name in ("tool_use", "default")]
    model = random_model(tmp_path, template=named)
    vocab, tools = pack(model.vocab_source), Recipe("tools", '[{"name": "halt"}]', "tools")
    for recipe, expected in ((None, "DEFAULT"), (tools, "TOOL_USE")):
        prompter = Setup.of(model, vocab, recipe).prompter
        assert prompter.text([{"role": "user", "content": "hi"}]).endswith(expected)
