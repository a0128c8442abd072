"""Runs a model's matrix arithmetic with llama.cpp, on the CPU."""

import ctypes
import os
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tokmote.models.chat_source import find_chat_template
from tokmote.models.llama_vocab import llama_api
from tokmote.models.runner import Runner
from tokmote.support.errors import InputError
from tokmote.support.values import Logits

_MAX_CONTEXT = 8192
_BATCH = 512


def _free(api: Any, context: Any, model: Any) -> None:
    api.llama_free(context)
    api.llama_model_free(model)


class GgufModel(Runner):
    """A `Model` that llama.cpp runs."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.name, self.vocab_source = path.name, str(path.absolute())
        self.chat_template = find_chat_template(path, tools=False)
        self.tool_template = find_chat_template(path, tools=True)
        self._api = api = llama_api()
        model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        if not model:
            raise InputError(f"llama.cpp cannot load {path}. Use a whole GGUF, with its weights.")
        settings = api.llama_context_default_params()
        self.context_size: int | None = min(api.llama_model_n_ctx_train(model), _MAX_CONTEXT)
        settings.n_ctx = self.context_size
        settings.n_batch = _BATCH
        # Its threads spin while they wait, so leave a core for the device's emulator.
        settings.n_threads = settings.n_threads_batch = max((os.cpu_count() or 1) // 2, 1)
        self._context = api.llama_init_from_model(model, settings)
        weakref.finalize(self, _free, api, self._context, model)
        if not self._context:
            raise InputError(
                f"llama.cpp cannot run {path}. Free some memory, or use another model."
            )
        self._vocab_size = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def with_image(self, template_text: str) -> str:
        return template_text

    def _truncate(self, length: int) -> int:
        memory = self._api.llama_get_memory(self._context)
        # A recurrent model refuses, and one with a sliding window may have dropped its start.
        is_whole = length > 0 and self._api.llama_memory_seq_pos_min(memory, 0) == 0
        if is_whole and self._api.llama_memory_seq_rm(memory, 0, length, -1):
            return length
        self._api.llama_memory_clear(memory, True)
        return 0

    def _forward(self, ids: Sequence[int]) -> Logits:
        api = self._api
        for at in range(0, len(ids), _BATCH):
            batch = ids[at : at + _BATCH]
            tokens = (ctypes.c_int32 * len(batch))(*batch)
            if api.llama_decode(self._context, api.llama_batch_get_one(tokens, len(batch))) != 0:
                raise InputError(
                    f"The text is over the context of {self.context_size:,} tokens. Shorten it."
                )
        logits = api.llama_get_logits_ith(self._context, -1)
        return np.array(np.ctypeslib.as_array(logits, (self._vocab_size,)), np.float32)
