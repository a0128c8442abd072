"""Python, the C and docs/protocol.md agree on the opcodes, statuses, options and limits."""

import math
import re

import numpy as np
import pytest

from tests.support import vocabs
from tests.support.builds import output_of
from tests.support.core import ffi, lib, work_area
from tokmote.boards.board import FIRMWARE
from tokmote.device.reference import ReferencePort
from tokmote.formats import limits, protocol
from tokmote.formats.limits import BOUNDS, Limits
from tokmote.formats.options import BIAS_KEY, BREAKERS_KEY, OPTIONS
from tokmote.models.llama_sampler import _DEFAULTS as LLAMA_DEFAULTS
from tokmote.support.errors import LinkError
from tokmote.support.programs import host_compiler
from tokmote.vocab.source import Attribute

SAMPLER_MEMBERS = dict(ffi.typeof("tkm_sampler_config").fields)
TURN_MEMBERS = dict(ffi.typeof("tkm_turn_options").fields)


def c_constants(prefix):
    return {n.removeprefix(prefix): getattr(lib, n) for n in dir(lib) if n.startswith(prefix)}


def numbered(names):
    return {(name or "none").upper(): value for value, name in enumerate(names)}


@pytest.mark.parametrize(
    ("prefix", "python"),
    [
        ("TKM_OP_", protocol.Opcode.__members__),
        ("TKM_FRAME_", {flag.name: flag for flag in protocol.Frame}),
        ("TKM_SAMPLE_", protocol.Sample.__members__),
        ("TKM_GRAMMAR_", protocol.SetGrammar.__members__),
        ("TKM_ASSISTANT_", protocol.SetAssistant.__members__),
        ("TKM_ASK_", protocol.Ask.__members__),
        ("TKM_STEP_", protocol.StepKind.__members__),
        ("TKM_OUTCOME_", numbered(protocol.OUTCOMES)),
        ("TKM_ENCODE_", protocol.Encode.__members__),
        ("TKM_DECODE_", protocol.Decode.__members__),
        ("TKM_CHANNEL_", numbered(protocol.CHANNELS)),
        ("TKM_END_", numbered(protocol.END_REASONS)),
        ("TKM_ATTR_", Attribute.__members__),
        (
            "TKM_SET_",
            {name.upper(): option.key for name, option in OPTIONS.items()}
            | {"DRY_SEQUENCE_BREAKERS": BREAKERS_KEY, "BIAS": BIAS_KEY},
        ),
    ],
)
def test_each_language_has_every_constant_of_the_other(prefix, python):
    assert c_constants(prefix) == dict(python)


def test_the_statuses_logit_types_and_header_sizes_are_the_same():
    assert ffi.typeof("tkm_status").relements == {f"TKM_{s.name}": s for s in protocol.Status}
    short = (re.sub(r"(?:([fu])(?:loat|int)|(i)nt)", r"\1\2", n) for n in protocol.LOGIT_TYPES)
    assert c_constants("TKM_LOGITS_") == numbered(short)
    assert protocol.VERSION == lib.TKM_PROTOCOL_VERSION
    assert protocol.REQUEST_HEADER.size == lib.TKM_REQUEST_HEADER_SIZE
    assert protocol.REPLY_HEADER.size == lib.TKM_REPLY_HEADER_SIZE


def test_no_two_opcodes_or_keys_share_a_number():
    for constants in map(c_constants, ("TKM_OP_", "TKM_SET_")):
        assert len(set(constants.values())) == len(constants)


def test_the_manual_numbers_every_opcode_key_and_status_as_the_code_does():
    manual = (FIRMWARE.parent / "docs" / "protocol.md").read_text().partition("## Opcodes")[2]
    listed = {(name, int(number)) for number, name in re.findall(r"\| (\d+) \| (\w+)", manual)}
    assert listed == {
        *protocol.Opcode.__members__.items(),
        *((status.name.removeprefix("ERR_"), status) for status in protocol.Status),
        *((name, option.key) for name, option in OPTIONS.items()),
        ("dry_sequence_breakers", BREAKERS_KEY),
    }


def test_every_number_in_the_c_structs_is_an_option_of_the_same_type_and_default():
    sampler, turn = lib.tkm_sampler_defaults(ffi.NULL), ffi.new("tkm_turn_options *")
    in_c = {
        name: getattr(struct, name)
        for struct, members in [(sampler, SAMPLER_MEMBERS), (turn, TURN_MEMBERS)]
        for name, member in members.items()
        if member.type.kind == "primitive" and name not in ("bias_count", "asks_for_top_k")
    }
    assert in_c == {name: np.float32(option.default) for name, option in OPTIONS.items()}
    floats = {name for name, option in OPTIONS.items() if isinstance(option.default, float)}
    assert {name for name, value in in_c.items() if isinstance(value, float)} == floats


def test_the_defaults_are_llama_cpps():
    shared = LLAMA_DEFAULTS.keys() - {"logit_bias", "dry_sequence_breakers"}
    assert {n: OPTIONS[n].default for n in shared} == {n: LLAMA_DEFAULTS[n] for n in shared}


def init_status(**options):
    config = ffi.new("tkm_sampler_config *", lib.tkm_sampler_defaults(ffi.NULL))
    for name, value in options.items():
        setattr(config, name, value)
    return lib.tkm_sampler_init(ffi.new("tkm_sampler *"), config, 9, work_area(4096), 4096)


@pytest.mark.parametrize("name", sorted(OPTIONS.keys() & SAMPLER_MEMBERS.keys() - {"ignore_eos"}))
def test_the_c_takes_the_ends_of_every_range_that_the_host_allows(name):
    allowed = OPTIONS[name].range
    ends = [end for end in (allowed.low, allowed.high) if end in allowed and math.isfinite(end)]
    for value in map(type(OPTIONS[name].default), [OPTIONS[name].default, *ends]):
        assert init_status(**{name: value}) in (lib.TKM_OK, lib.TKM_ERR_SPACE)


@pytest.mark.parametrize(
    ("name", "value", "is_refused"),
    [
        ("repeat_penalty", 0, True),
        ("repeat_last_n", 2**20 + 1, True),
        ("softcap", -1e-9, True),
        ("dynatemp_exp", -1, True),
        ("top_p", 1.5, False),
        ("min_p", -1, False),
        ("min_keep", 2**31, False),
        ("dry_penalty_last_n", 4097, False),
    ],
)
def test_outside_a_range_the_c_refuses_all_but_what_is_only_advised(name, value, is_refused):
    assert value not in OPTIONS[name].range
    assert init_status(**{name: value}) == (lib.TKM_ERR_ARGUMENT if is_refused else lib.TKM_OK)


def test_the_limits_are_the_members_of_the_c_struct_in_order():
    assert tuple(dict(ffi.typeof("tkm_limits").fields)) == Limits._fields == tuple(BOUNDS)


def test_a_server_starts_at_either_end_of_the_bounds_and_not_below_them():
    image = bytes(vocabs.of_size(300))
    least = Limits(*(bounds.low for bounds in BOUNDS.values()))._replace(scratch_size=16)
    most = Limits(*(bounds.high for bounds in BOUNDS.values()))._replace(few_ids=1)
    for chosen in (least, most):
        ReferencePort(image, limits=chosen)
    for name in ("frame_size", "top_k", "few_ids"):
        below = BOUNDS[name].low - BOUNDS[name].multiple_of
        with pytest.raises(LinkError, match="No server can have"):
            ReferencePort(image, limits=least._replace(**{name: below}))


def test_the_work_area_formulas_are_those_of_the_c_macros():
    chosen = Limits(260, 40_004, 3008, 5012, 1009, 100_003, 1013, 2039, 251)
    sizes = {
        f"TKM_SERVER_WORK_SIZE{tuple(chosen)}": sum(limits.server_work_sizes(chosen).values()),
        "TKM_ROW_WORK_SIZE(1009, 100003)": limits.row_work_size(1009, 100_003),
        "TKM_ROW_WORK_SIZE(0, 7)": limits.row_work_size(0, 7),
        "TKM_SHORTLIST_SIZE": limits.SHORTLIST_SIZE,
        "TKM_MAX_PASSES": limits.MAX_PASSES,
        "TKM_PASSES_WORK_SIZE": limits.PASSES_WORK_SIZE,
        "TKM_MATCHER_WORK_SIZE(1013, 2039, 251)": limits.matcher_work_size(1013, 2039, 251),
    }
    source = '#include "tokmote/server.h"\n' + "".join(
        f'_Static_assert({macro} == {size}, "{macro}");\n' for macro, size in sizes.items()
    )
    output_of(
        *host_compiler(), f"-I{FIRMWARE / 'include'}", "-fsyntax-only", "-xc", "-", input=source
    )
