"""The seeded threshold, the early exit from a chunk and top-p's rough weights change no result."""

import cffi
import numpy as np
import pytest

from tests.support.core import ffi, lib, work_area
from tokmote.toolchain.build import build_reference

TYPES = ("float32", "float16", "bfloat16", "int8", "uint8", "int16", "uint16", "int32")
UNFILTERED = {"top_p": 1, "min_p": 0, "temp": 1}


def sample(row, chunk=None, **options):
    """Return the status and the ids of the candidates."""
    config = ffi.new("tkm_sampler_config *", lib.tkm_sampler_defaults(ffi.NULL))
    for name, value in options.items():
        setattr(config, name, value)
    sampler, state, choice = (ffi.new(f"tkm_{name} *") for name in ("sampler", "row", "choice"))
    history, work = work_area(512), work_area(480)
    assert lib.tkm_sampler_init(sampler, config, len(row), history, 512) == lib.TKM_OK
    described = ffi.new("tkm_row_options *", {"type": TYPES.index(row.dtype.name), "scale": 1})
    lib.tkm_row_begin(state, sampler, described, work, 480)
    for at in range(0, len(row), chunk or len(row)):
        part = row[at:][:chunk]
        lib.tkm_row_feed(state, ffi.from_buffer(part), at, len(part))
    status = lib.tkm_row_finish(state, choice)
    return status, [choice.candidates[i].token for i in range(choice.candidate_count)]


def private(name):
    declarations = cffi.FFI()
    declarations.cdef(f"float {name}(float x);")
    library = declarations.dlopen(str(build_reference()))
    return lambda values: np.array([getattr(library, name)(x) for x in values], np.float32)


def levels_of(dtype):
    """Ascending values, with neighbours at each end of the type and around zero."""
    if "float" in dtype:
        tiny, most = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
        return np.array([-np.inf, -most, -1, -tiny, -0.0, 0.0, tiny, 1, most], dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max  # int32's neighbours are one float
    return np.array([low, low + 1, low + 2, high // 2, high - 2, high - 1, high], dtype)


@pytest.mark.parametrize("dtype", [name for name in TYPES if name != "bfloat16"])
def test_the_top_k_is_that_of_a_stable_sort_wherever_the_threshold_falls(dtype):
    rng, levels = np.random.default_rng(1), levels_of(dtype)
    for highest in [*range(2, len(levels) + 1)] * 20:
        odds = rng.choice((0.1, 0.4, 1)) ** np.arange(highest)[:: rng.choice((1, -1))]
        row = rng.choice(levels[:highest], 500, p=odds / odds.sum())
        best = np.argsort(-row.astype(np.float32), kind="stable")[:8]
        expected = best[np.isfinite(row[best])].tolist()
        for chunk in (None, 100, 4):
            assert sample(row, chunk, top_k=8, **UNFILTERED) == (lib.TKM_OK, expected)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("invalid", [np.nan, -np.nan, np.inf])
def test_an_invalid_logit_is_found_in_any_place(dtype, invalid):
    for place in range(100):
        row = np.random.default_rng(place).normal(place % 2 * -9, 2, 100).astype(dtype)
        row[place] = invalid
        for chunk in (None, 4):
            assert sample(row, chunk, top_k=5)[0] == lib.TKM_ERR_LOGIT


def test_top_p_ends_where_the_exact_float_sum_does_however_close_that_is():
    rng, exp = np.random.default_rng(2), private("tkm_exp")
    for _ in range(40):
        row = -np.sort(rng.normal(0, rng.choice((0.1, 1, 4)), 40)).astype(np.float32)
        weights = exp(row - row[0])
        masses = np.cumsum(weights / np.cumsum(weights)[-1])
        edge = rng.choice(masses[masses < 0.99999])
        for top_p in edge * np.float32([0.999, 0.99999, 1, 1 + 2**-23, 1.00001]):
            kept = min(np.searchsorted(masses, top_p) + 1, len(row))
            assert len(sample(row, top_p=top_p, min_p=0)[1]) == kept


def test_a_rough_weight_is_within_the_error_that_top_p_allows_for():
    depths = np.linspace(0, 31.999, 50_000, dtype=np.float32)
    errors = private("tkm_rough_weight_at")(depths) / np.exp(-depths.astype(float)) - 1
    assert np.abs(errors).max() < 2e-5
