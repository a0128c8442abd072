"""A language model's tokenizer, sampler and grammar on a microcontroller.

The names below are the public interface. Each is imported when it is first used, so a program
loads only the parts that it needs. The subpackages are internal.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "Candidate",
    "Device",
    "Error",
    "Grammar",
    "Parser",
    "Part",
    "Stats",
    "Step",
    "TemplateFormat",
    "Trigger",
    "Turn",
    "Vocab",
    "connect",
    "detect_format",
    "logits_processor",
    "pack",
]

_MODULES = {
    "Candidate": "tokmote.device.step",
    "Device": "tokmote.device.device",
    "Error": "tokmote.support.errors",
    "Grammar": "tokmote.grammar.grammar",
    "Parser": "tokmote.toolcalls.parser",
    "Part": "tokmote.toolcalls.parser",
    "Stats": "tokmote.device.step",
    "Step": "tokmote.device.step",
    "TemplateFormat": "tokmote.toolcalls.detect",
    "Trigger": "tokmote.grammar.lazy.trigger",
    "Turn": "tokmote.device.step",
    "Vocab": "tokmote.vocab.vocab",
    "connect": "tokmote.device.connect",
    "detect_format": "tokmote.toolcalls.detect",
    "logits_processor": "tokmote.device.processor",
    "pack": "tokmote.sources.vocabularies",
}

if TYPE_CHECKING:
    from tokmote.device.connect import connect
    from tokmote.device.device import Device
    from tokmote.device.processor import logits_processor
    from tokmote.device.step import Candidate, Stats, Step, Turn
    from tokmote.grammar.grammar import Grammar
    from tokmote.grammar.lazy.trigger import Trigger
    from tokmote.sources.vocabularies import pack
    from tokmote.support.errors import Error
    from tokmote.toolcalls.detect import TemplateFormat, detect_format
    from tokmote.toolcalls.parser import Parser, Part
    from tokmote.vocab.vocab import Vocab
else:  # hidden from type checkers, which would otherwise let a misspelt name pass

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_MODULES[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
