"""A language model's tokenizer, sampler and grammar on a microcontroller.

The names below are the public interface. The subpackages are internal.
"""

from tokmote.device.connect import connect
from tokmote.device.device import Device
from tokmote.device.step import Candidate, Stats, Step, Turn
from tokmote.grammar.grammar import Grammar
from tokmote.grammar.lazy.trigger import Trigger
from tokmote.sources.vocabularies import pack
from tokmote.support.errors import Error
from tokmote.toolcalls.detect import TemplateFormat, detect_format
from tokmote.toolcalls.parser import Parser, Part
from tokmote.vocab.vocab import Vocab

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
    "pack",
]
