"""What the C calls refuse, as a firmware author meets it."""

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.core import OpenVocab, ffi, lib, work_area

TOY = vocabs.toy()
VOCAB = OpenVocab(TOY)
WORK = work_area(8192)
MISALIGNED = ffi.cast("char *", WORK) + 1


def config_with(**members):
    config = ffi.new("tkm_sampler_config *", lib.tkm_sampler_defaults(VOCAB.pointer))
    for name, value in members.items():
        setattr(config, name, value)
    return config


@pytest.fixture
def sampler():
    started, work = ffi.new("tkm_sampler *"), work_area(512)
    assert lib.tkm_sampler_work_size(config_with()) == 512
    assert lib.tkm_sampler_init(started, config_with(), TOY.size, work, 512) == lib.TKM_OK
    yield started  # noqa: PT022 (keeps `work` alive)


def test_an_image_must_be_aligned_and_whole():
    opened, size = ffi.new("tkm_vocab *"), len(bytes(TOY))
    assert lib.tkm_vocab_open(opened, VOCAB.memory + 1, size) == lib.TKM_ERR_ARGUMENT
    assert lib.tkm_vocab_open(opened, VOCAB.memory, 15) == lib.TKM_ERR_IMAGE
    assert lib.tkm_vocab_open(opened, VOCAB.memory, size - 1) == lib.TKM_ERR_CHECKSUM
    assert opened.size == 0


def test_an_id_outside_the_vocabulary_has_no_piece_and_no_attributes():
    assert lib.tkm_vocab_piece(VOCAB.pointer, TOY.size).size == 0
    assert lib.tkm_vocab_attributes(VOCAB.pointer, TOY.size) == 0


def test_the_encoder_checks_its_work_area_and_takes_nothing_after_its_end():
    encoder, done, out = ffi.new("tkm_encoder *"), ffi.new("tkm_progress *"), work_area(64)
    assert lib.tkm_encoder_max_run(VOCAB.pointer, 8) == 0
    assert lib.tkm_encoder_init(encoder, VOCAB.pointer, 0, WORK, 8) == lib.TKM_ERR_SPACE
    assert lib.tkm_encoder_init(encoder, VOCAB.pointer, 0, MISALIGNED, 999) == lib.TKM_ERR_ARGUMENT
    assert lib.tkm_encoder_init(encoder, VOCAB.pointer, 0, WORK, 999) == lib.TKM_OK
    assert lib.tkm_encoder_finish(encoder, out, 16, done) == lib.TKM_OK
    assert lib.tkm_encoder_feed(encoder, out, 16, b"a", 1, done) == lib.TKM_ERR_ARGUMENT


@pytest.mark.parametrize(
    "members",
    [
        {"top_k": 0, "typical_p": 0.5},
        {"top_k": 0, "xtc_probability": 0.5},
        {"top_k": 0, "dynatemp_range": 0.5},
        {"top_k": 0, "min_keep": 2},
        {"top_k": 0, "asks_for_top_k": True},
        {"top_n_sigma": np.inf},
        {"temp": np.nan},
        {"repeat_penalty": 0},
        {"softcap": -1},
        {"dynatemp_exp": -1},
        {"repeat_last_n": 1 << 30},
        {"bias_count": 1 << 30},
        {"dry_multiplier": 1, "dry_penalty_last_n": 4097},
        {"ignore_eos": 1, "vocab": ffi.NULL},
    ],
)
def test_a_refused_configuration_leaves_the_sampler_as_it_was(sampler, members):
    before = bytes(ffi.buffer(sampler))
    status = lib.tkm_sampler_init(sampler, config_with(**members), TOY.size, WORK, 8192)
    assert (status, bytes(ffi.buffer(sampler))) == (lib.TKM_ERR_ARGUMENT, before)


def test_the_sampler_checks_its_work_area_and_its_ids(sampler):
    config = config_with()
    assert lib.tkm_sampler_init(sampler, config, TOY.size, WORK, 508) == lib.TKM_ERR_SPACE
    assert lib.tkm_sampler_init(sampler, config, TOY.size, MISALIGNED, 999) == lib.TKM_ERR_ARGUMENT
    assert lib.tkm_sampler_init(sampler, config, 0, WORK, 999) == lib.TKM_ERR_ARGUMENT
    assert lib.tkm_sampler_accept(sampler, TOY.size) == lib.TKM_ERR_TOKEN


def test_a_row_checks_its_work_area_and_the_order_of_its_logits(sampler):
    row, options, logits = ffi.new("tkm_row *"), ffi.new("tkm_row_options *"), work_area(2048)
    assert lib.tkm_row_begin(row, sampler, options, WORK, 479) == lib.TKM_ERR_SPACE
    assert lib.tkm_row_begin(row, sampler, options, MISALIGNED, 480) == lib.TKM_ERR_ARGUMENT
    for pointer, first, status in (
        (MISALIGNED, 9, lib.TKM_ERR_ARGUMENT),
        (logits, 8, lib.TKM_ERR_ROW),
        (logits, 10, lib.TKM_ERR_ROW),
    ):
        assert lib.tkm_row_begin(row, sampler, options, WORK, 480) == lib.TKM_OK
        assert lib.tkm_row_feed(row, logits, 0, 9) == lib.TKM_OK
        assert lib.tkm_row_feed(row, pointer, first, 9) == status
        assert lib.tkm_row_finish(row, ffi.new("tkm_choice *")) == status


def test_the_matcher_checks_its_limits_and_its_ids():
    image = bytes(tokmote.Grammar.from_gbnf('root ::= "(" root? ")"', TOY))
    grammar, matcher, memory = (
        ffi.new("tkm_grammar *"),
        ffi.new("tkm_matcher *"),
        ffi.new("char[]", image),
    )
    assert lib.tkm_grammar_open(grammar, VOCAB.pointer, memory, len(image)) == lib.TKM_OK
    for nesting, alternatives, work in (
        (0, 1, WORK),
        (1, 4097, WORK),
        (4097, 1, WORK),
        (1, 1, MISALIGNED),
    ):
        status = lib.tkm_matcher_init(matcher, grammar, nesting, alternatives, work, 8192)
        assert status == lib.TKM_ERR_ARGUMENT
    assert lib.tkm_matcher_init(matcher, grammar, 4, 2, WORK, 143) == lib.TKM_ERR_SPACE
    assert lib.tkm_matcher_init(matcher, grammar, 4, 2, WORK, 144) == lib.TKM_OK
    assert lib.tkm_matcher_accept(matcher, TOY.size) == lib.TKM_ERR_TOKEN


def test_a_mask_need_not_list_and_a_sampler_may_have_no_work_area():
    sampler, config = ffi.new("tkm_sampler *"), config_with(repeat_last_n=0, temp=0)
    assert (
        lib.tkm_sampler_init(sampler, config_with(), TOY.size, ffi.NULL, 512) == lib.TKM_ERR_SPACE
    )
    assert lib.tkm_sampler_init(sampler, config, TOY.size, ffi.NULL, 0) == lib.TKM_OK
    assert lib.tkm_sampler_accept(sampler, 3) == lib.TKM_OK

    @ffi.callback("tkm_status(void *, tkm_token)")
    def below_ten(_, token):
        return lib.TKM_OK if token < 10 else lib.TKM_ERR_FORBIDDEN

    mask = ffi.new("tkm_mask *", {"check": below_ten})
    options = ffi.new("tkm_row_options *", {"mask": mask})
    row, choice = ffi.new("tkm_row *"), ffi.new("tkm_choice *")
    assert lib.tkm_row_begin(row, sampler, options, ffi.NULL, 512) == lib.TKM_ERR_SPACE
    assert lib.tkm_row_begin(row, sampler, options, WORK, 512) == lib.TKM_OK
    assert lib.tkm_row_feed(row, ffi.NULL, 0, 0) == lib.TKM_OK
    ascending = ffi.new("float[]", list(range(TOY.size)))
    assert lib.tkm_row_feed(row, ascending, 0, TOY.size) == lib.TKM_OK
    assert lib.tkm_row_finish(row, choice) == lib.TKM_OK
    assert choice.chosen.token == 9
