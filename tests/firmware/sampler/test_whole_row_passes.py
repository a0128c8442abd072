"""How top-k off and top-n-sigma ask for a row again, and what they work with."""

import random

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.builds import output_of
from tests.support.core import OpenVocab, ffi, lib
from tests.support.rows import CSampler
from tests.support.vocab_files import bpe_keys, write_gguf
from tokmote.boards.board import FIRMWARE
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import HOST_LIMITS, ReferencePort
from tokmote.formats.options import OPTIONS
from tokmote.formats.protocol import REQUEST_HEADER, Opcode, RequestHeader, Status
from tokmote.models.llama_sampler import LlamaGrammar, LlamaSampler
from tokmote.replay.cases import BUNDLED
from tokmote.replay.logits import convert
from tokmote.replay.suite import LogitsSpec
from tokmote.support.programs import host_compiler

SIZE = 32_000
PLAIN = {"top_k": 0, "top_p": 1, "min_p": 0}
TOP_P = PLAIN | {"top_p": 0.9}

# The options, and the most passes that docs/sampling.md allows a peaked row and any row.
SAMPLERS = {
    "no filter": (PLAIN, 2, 2),
    "min-p": (PLAIN | {"min_p": 0.01}, 1, 3),
    "top-p": (TOP_P, 2, 16),
    "top-p and min-p": ({"top_k": 0}, 2, 16),
    "top-n-sigma and top-k": ({"top_n_sigma": 1}, 2, 2),
    "top-n-sigma alone": (PLAIN | {"top_n_sigma": 2}, 2, 4),
    "top-n-sigma and top-p": (TOP_P | {"top_n_sigma": 5}, 2, 17),
}
each_sampler = pytest.mark.parametrize("options", [s[0] for s in SAMPLERS.values()], ids=SAMPLERS)


def noise(seed, spread=1.0, size=SIZE):
    return np.random.default_rng(seed).normal(0, spread, size).astype(np.float32)


def peaked(seed):
    row = noise(seed, 2)
    row[seed::2700] = np.linspace(12, 16, 12)
    return row


def flat_rows():
    yield from (noise(1, 0.5), np.round(noise(2) * 4) / 4, noise(3) + np.float32(3e7))
    yield from (np.full(SIZE, value, np.float32) for value in (0, -0.0, 7.3, -3e38))
    yield np.linspace(-1, 1, SIZE, dtype=np.float32)
    # Nearly equal logits, in clusters within clusters, which each histogram barely tells apart.
    yield -(2.0 ** -np.random.default_rng(4).integers(-3, 26, SIZE)).astype(np.float32)


@pytest.mark.parametrize(("options", "if_peaked", "most"), SAMPLERS.values(), ids=SAMPLERS)
def test_the_passes_are_within_their_bounds(options, if_peaked, most):
    sampler = CSampler(SIZE, **options)
    for rows, bound in ((map(peaked, range(6)), if_peaked), (flat_rows(), most)):
        for row in rows:
            sampler.sample(row)
            assert sampler.passes <= bound


@pytest.mark.parametrize("size", [129, 1000, 1 << 20])
def test_an_all_equal_row_keeps_its_lowest_ids_and_draws_evenly_among_them(size):
    """Powers of two and near-halves keep the float sums' error under one token."""
    sampler = CSampler(size, **PLAIN | {"top_p": 0.4999}, seed=8)
    low, high = np.random.RandomState(8).randint(0, 2**32, 2, np.uint32).astype(float)
    kept = np.ceil(0.4999 * size)
    assert sampler.sample(np.ones(size, np.float32)) == int((low / 2**64 + high / 2**32) * kept)
    assert sampler.choice.chosen.probability == pytest.approx(1 / kept)


@each_sampler
def test_chunks_and_the_work_areas_address_change_nothing(options):
    row = noise(5, size=1500)
    outcomes = set()
    for chunk, skipped_words in ((None, 0), (1, 1), (7, 0), (640, 1)):
        sampler = CSampler(len(row), **options)
        token = sampler.sample(row, chunk, skipped_words)
        outcomes.add((token, sampler.choice.chosen.probability, sampler.passes, sampler.digest))
    assert len(outcomes) == 1


@each_sampler
def test_a_row_can_be_dropped_after_any_pass(options):
    row, other = noise(6, size=3000), noise(7, size=3000)
    expected = CSampler(3000, **options).sample(other)
    whole = CSampler(3000, **options)
    whole.sample(row)
    for passes in range(1, whole.passes):
        sampler = CSampler(3000, **options)
        before = sampler.digest
        sampler.begin()
        assert {sampler.take_pass(row) for _ in range(passes)} == {lib.TKM_NEED_AGAIN}
        assert sampler.digest == before
        assert (sampler.sample(other), sampler.digest) == (expected, whole.digest)


@each_sampler
def test_another_row_on_a_later_pass_ends_in_an_error_or_a_token(options):
    row, statuses = noise(8, size=3000), set()
    nothing, nan = np.full_like(row, -np.inf), np.full_like(row, np.nan)
    others = (row + 9, row - 9, row[::-1].copy(), np.full_like(row, row.max()), nothing, nan)
    for other in others:
        for honest in range(1, 9):
            sampler = CSampler(3000, **options)
            before, status = sampler.digest, sampler.begin() or lib.TKM_NEED_AGAIN
            while status == lib.TKM_NEED_AGAIN and sampler.passes < lib.TKM_MAX_PASSES:
                status = sampler.take_pass(row if sampler.passes < honest else other)
            assert sampler.choice.chosen.token < 3000
            assert (sampler.digest == before) == (status != lib.TKM_OK)
            statuses.add(status)
    assert statuses == {lib.TKM_OK, lib.TKM_ERR_ROW, lib.TKM_ERR_LOGIT}


def test_the_work_area_must_hold_what_is_kept_between_passes():
    for options in (TOP_P, {"top_n_sigma": 1}):
        sampler = CSampler(SIZE, **options)
        assert sampler.begin(size=sampler.row_size - 4) == lib.TKM_ERR_SPACE


@pytest.mark.parametrize("options", [{"temp": 0}, {"temp": 1e-38}, {"top_p": 0}, {"min_p": 1}])
def test_settings_that_leave_one_token_give_the_best(options):
    row = noise(9) + 9
    for base in (PLAIN, TOP_P, PLAIN | {"top_n_sigma": 9}):
        assert CSampler(SIZE, **base | options).sample(row) == row.argmax()


@pytest.fixture(scope="module")
def spm():
    return vocabs.real("llama-spm")


@pytest.fixture
def host(spm):
    with tokmote.connect("host", spm) as device:
        yield device


@each_sampler
@pytest.mark.parametrize("gbnf", [None, "root ::= [a-z ]+", "root ::= [a-e]+", "root ::= [0-9]+"])
def test_with_a_grammar_bias_penalties_and_dry_the_tokens_are_llama_cpps(host, spm, options, gbnf):
    """The grammars allow thousands of tokens, a listed few hundred, and less than a shortlist."""
    llama, row = vocabs.llama("llama-spm"), noise(10, 2.5)
    bias = {int(row.argmax()): -np.inf, 278: 9, 29900: 3}
    options = options | {"seed": 3, "logit_bias": bias, "repeat_penalty": 1.3, "dry_multiplier": 1}
    theirs = LlamaSampler(llama, options, gbnf and LlamaGrammar(llama, gbnf))
    host.set_sampler(**options)
    host.set_grammar(gbnf and tokmote.Grammar.from_gbnf(gbnf, spm))
    row[2] = -np.inf  # the end token
    for step in range(4):
        token = host.sample(row, sparse=step % 2 == 1).token
        assert token == theirs.sample(row)
        host.accept(token)
        theirs.accept(token)


@each_sampler
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int8", "uint16", "int32"])
def test_every_type_gives_what_its_floats_do(options, dtype):
    quantised = {"scale": 0.05, "zero_point": 200 * ("u" in dtype)} if "int" in dtype else {}
    row = convert(noise(11, 1.5, 2000), LogitsSpec(dtype=dtype, **quantised))
    described = quantised or {"dtype": dtype if dtype == "bfloat16" else None}
    with tokmote.connect("host", vocabs.of_size(2000)) as device:
        for softcap in (0, 3):
            device.set_sampler(seed=1, softcap=softcap, **options)
            expected = device.sample(row.logits, stats=True)
            device.set_sampler(seed=1, softcap=softcap, **options)
            assert device.sample(row.raw, stats=True, **described) == expected


@each_sampler
def test_sparse_rows_statistics_and_confidence_are_as_with_one_pass(host, spm, options):
    grammar = tokmote.Grammar.from_gbnf("root ::= [^a]+", spm)
    row = noise(12, 3)
    host.set_grammar(grammar)
    host.set_sampler(seed=1, temp=0)
    greedy = host.sample(row, stats=True)
    steps = []
    for how in ({"stats": True}, {}, {"sparse": True}):
        host.set_sampler(seed=2, **options)
        steps.append(host.sample(row, **how))
    assert steps[0].stats == greedy.stats
    assert steps[1] == steps[2]
    assert steps[0].odds == steps[1].odds == steps[2].odds
    assert greedy.token in (steps[0].token, steps[0].odds.runner_up)


def test_a_wide_draw_lists_its_best_four_with_their_share_of_the_whole(host):
    row = noise(13)
    host.set_sampler(seed=1, temp=2, **PLAIN)
    step = host.sample(row)
    shares = np.exp(row.astype(float) / 2) / np.exp(row.astype(float) / 2).sum()
    assert [each.token for each in step.candidates] == list(np.argsort(-row)[:4])
    for each in (step, *step.candidates):
        assert each.probability == pytest.approx(shares[each.token], 1e-5)


@each_sampler
def test_named_ids_are_a_row_with_the_rest_at_minus_infinity(host, options):
    ids = sorted(random.Random(1).sample(range(SIZE), 500))
    row = np.full(SIZE, -np.inf, np.float32)
    row[ids] = noise(14, size=500)
    host.set_sampler(seed=1, **options)
    expected = host.sample(row)
    host.set_sampler(seed=1, **options)
    assert host.sample(row[ids], ids=ids) == expected


def test_a_sharply_peaked_row_crosses_a_uart_once_and_sparsely(spm):
    channel, row = PortChannel(ReferencePort(bytes(spm))), noise(15)
    row[[5, 50, 500]] = 20, 19, 18.5
    client = Client(channel, spm)
    client.set_sampler(TOP_P | {"seed": 1})
    assert len(client.sample_sparse(convert(row, LogitsSpec())).candidates) == 3
    assert channel.wire_bytes < 1500


def test_a_model_that_stores_top_k_off_samples_with_it(tmp_path):
    keys = bpe_keys() | {"general.sampling.top_k": 0, "general.sampling.top_p": 1.0}
    vocab = tokmote.pack(write_gguf(tmp_path / "m.gguf", keys))
    row = np.full(vocab.size, -99.0)
    row[:100] = 0
    with tokmote.connect("host", vocab) as device:
        assert len(device.sample(row).candidates) == 100
    opened = OpenVocab(vocab)
    config = lib.tkm_sampler_defaults(opened.pointer)
    assert (config.top_k, config.asks_for_top_k) == (0, False)


def test_in_c_a_model_that_stores_mirostat_is_refused_until_top_k_is_set(tmp_path):
    keys = bpe_keys() | {"general.sampling.mirostat": 2}
    opened = OpenVocab(tokmote.pack(write_gguf(tmp_path / "m.gguf", keys)))
    config = ffi.new("tkm_sampler_config *", lib.tkm_sampler_defaults(opened.pointer))
    arguments = ffi.new("tkm_sampler *"), config, 300, ffi.new("uint32_t[128]"), 512
    assert (config.top_k, lib.tkm_sampler_init(*arguments)) == (0, lib.TKM_ERR_ARGUMENT)
    config.top_k = 5
    assert lib.tkm_sampler_init(*arguments) == lib.TKM_OK


class FirstRelease(PortChannel):
    """Refuses the settings that the first release's firmware does, with its statuses."""

    def exchange(self, request):
        reply = super().exchange(request)
        if RequestHeader.parse(request).opcode != Opcode.SET_SAMPLER:
            return reply
        settings = dict(np.frombuffer(request[REQUEST_HEADER.size :], "<u4").reshape(-1, 2))
        status = Status.ERR_ARGUMENT if settings.get(OPTIONS["top_k"].key) == 0 else Status.OK
        status = Status.ERR_UNSUPPORTED if max(settings) > 24 else status
        return reply[:1] + bytes([status]) + reply[2:]


def test_older_firmware_is_told_by_the_feature_that_it_lacks():
    vocab = vocabs.toy()
    client = Client(FirstRelease(ReferencePort(bytes(vocab))), vocab)
    client.set_sampler({"top_n_sigma": -1, "top_nsigma": None})
    client.set_sampler({"top_n_sigma": 0})
    for options, name in (({"top_k": 0}, "top-k off"), ({"top_nsigma": 1}, "top_n_sigma")):
        with pytest.raises(tokmote.Error, match=f"does not have {name}.*tokmote flash"):
            client.set_sampler(options)


def test_a_build_can_leave_their_files_out_and_then_refuses_them(tmp_path):
    (tmp_path / "main.c").write_text("""
        #include "tokmote/sampler.h"
        static tkm_sampler sampler;
        static uint32_t work[128];
        static tkm_status start(uint32_t top_k, float top_n_sigma) {
            tkm_sampler_config config = tkm_sampler_defaults(NULL);
            config.top_k = top_k, config.top_n_sigma = top_n_sigma;
            return tkm_sampler_init(&sampler, &config, 9, work, sizeof work);
        }
        int main(void) {
            return start(0, 0) != TKM_ERR_UNSUPPORTED || start(5, 1) != TKM_ERR_UNSUPPORTED ||
                   start(5, 0) != TKM_OK;
        }""")
    left_out = ("passes", "pass_sums", "quantile", "rounding", "sigma", "weights")
    parts = [FIRMWARE / "core" / part for part in ("base", "vocab", "sampler")]
    sources = [path for part in parts for path in part.glob("*.c") if path.stem not in left_out]
    flags = ["-Og", "-DTOKMOTE_WHOLE_ROW_SAMPLERS=0", f"-I{FIRMWARE / 'include'}", "-o", "main"]
    output_of(*host_compiler(), *flags, "main.c", *sources, cwd=tmp_path)
    output_of(tmp_path / "main")


def test_a_server_with_too_little_scratch_says_so():
    limits = HOST_LIMITS._replace(scratch_size=1024, grammar_size=0, top_k=40, few_ids=8)
    vocab = vocabs.toy()
    client = Client(PortChannel(ReferencePort(bytes(vocab), limits=limits)), vocab)
    with pytest.raises(tokmote.Error, match="needs 1,664 bytes of scratch_size"):
        client.set_sampler({"top_k": 0})


def test_a_replay_over_a_uart_first_says_what_the_passes_cost(run_tokmote, tmp_path):
    vocab = (BUNDLED / "vocabs" / "small.json").as_posix()
    (tmp_path / "s.toml").write_text(
        f'version = 2\nvocab = "{vocab}"\n[[case]]\nname = "plain"\nsteps = 10\n'
        "sampler = { top_k = 0, top_p = 1, min_p = 0 }\n"
    )
    result = run_tokmote("replay", tmp_path / "s.toml", "--on", "qemu-uart:microbit")
    # Ten steps of two passes over 768 floats, and as much again for the sparse tries.
    assert "more than once in 1 of the cases. Those send 0.1" in result.stderr
