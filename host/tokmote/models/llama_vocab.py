"""llama.cpp's own tokenizer, through llama-cpp-python."""

import ctypes
import functools
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokmote.models.optional import import_optional
from tokmote.support.errors import InputError

_MAX_PIECE_SIZE = 4096
_IDS_PER_BYTE = 4  # with room to spare: an invalid byte becomes U+FFFD, or three byte tokens


@functools.cache
def _silent_logger() -> Any:
    """Return a log callback that does nothing. The cache keeps it alive for llama.cpp."""
    return import_optional("llama_cpp", "llama").llama_log_callback(lambda *_: None)


def llama_api() -> Any:
    """Return llama-cpp-python's low-level module, with its logging off."""
    api = import_optional("llama_cpp", "llama")
    api.llama_log_set(_silent_logger(), None)
    return api


class LlamaVocab:
    """The vocabulary of a GGUF, loaded without its weights."""

    def __init__(self, gguf: Path) -> None:
        self._api = api = llama_api()
        parameters = api.llama_model_default_params()
        parameters.vocab_only = True
        model = api.llama_model_load_from_file(bytes(gguf), parameters)
        if not model:
            raise InputError(f"llama.cpp cannot load {gguf}. Convert the model again.")
        weakref.finalize(self, api.llama_model_free, model)
        self.handle = api.llama_model_get_vocab(model)
        self.size: int = api.llama_vocab_n_tokens(self.handle)

    def tokenize(
        self, text: bytes, add_special: bool = False, parse_special: bool = False
    ) -> list[int]:
        ids = (ctypes.c_int32 * (_IDS_PER_BYTE * (len(text) + 2)))()
        count = self._api.llama_tokenize(
            self.handle, text, len(text), ids, len(ids), add_special, parse_special
        )
        return list(ids[:count])

    def detokenize(self, ids: Sequence[int], *, special: bool = False) -> bytes:
        text = ctypes.create_string_buffer(_MAX_PIECE_SIZE * (len(ids) + 1))
        tokens = (ctypes.c_int32 * len(ids))(*ids)
        size = self._api.llama_detokenize(
            self.handle, tokens, len(ids), text, len(text), False, special
        )
        return ctypes.string_at(text, size)

    def piece(self, token: int) -> bytes:
        text = ctypes.create_string_buffer(_MAX_PIECE_SIZE)
        size = self._api.llama_token_to_piece(self.handle, token, text, len(text), 0, True)
        return ctypes.string_at(text, size)

    def attribute(self, token: int) -> int:
        return int(self._api.llama_vocab_get_attr(self.handle, token))

    def ends_generation(self, token: int) -> bool:
        return bool(self._api.llama_vocab_is_eog(self.handle, token))
