import numpy as np
import pytest

import tokmote
from tests.support import vocabs

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32")
VOCAB = vocabs.of_size(1000)
GRAMMAR = tokmote.Grammar.from_gbnf('root ::= ("w" [0-9]*)+', VOCAB)


def typed_row(rng, dtype):
    """A padded row, the options that describe it, and the floats that it stands for."""
    size = VOCAB.size + 24
    floats = rng.normal(0, 4, size).astype("f4")
    floats[rng.integers(size, size=9)] = -np.inf, 0, -0.0, 6e-8, -6e-8, 1e-40, -1e-40, 0, -np.inf
    if dtype == "float16":
        return floats.astype(dtype), {}, floats.astype(dtype).astype("f4")
    if dtype == "bfloat16":
        bits = floats.view("u2")[1::2]
        return bits, {"dtype": dtype}, (bits.astype("u4") << 16).view("f4")
    bounds = np.iinfo(dtype)
    row = rng.integers(bounds.min, bounds.max, size, endpoint=True).astype(dtype)
    if rng.random() < 0.3:
        row = bounds.max - row % 100  # ties and, for int32, neighbours that round to one float
    zero_point = int(rng.integers(bounds.min, bounds.max))
    scale = np.float32(rng.uniform(5, 60) / bounds.max)
    floats = (row.astype("f4") - np.float32(zero_point)) * scale
    return row, {"scale": scale, "zero_point": zero_point}, floats


@pytest.mark.parametrize("target", ["host", vocabs.QEMU])
@pytest.mark.parametrize("dtype", [*INTEGERS, "float16", "bfloat16"])
def test_each_type_gives_what_its_float_row_gives(target, dtype):
    rng = np.random.default_rng(len(dtype))
    with tokmote.connect(target, VOCAB) as device, tokmote.connect("host", VOCAB) as plain:
        for trial in range(120 if target == "host" else 12):
            row, described, floats = typed_row(rng, dtype)
            options = {"seed": trial, "softcap": (0, 0, 30, 0.5)[trial % 4], "min_p": 0}
            options |= {"repeat_penalty": 1.3, "logit_bias": {7: 3.0}, "top_k": 1 + trial % 50}
            steps = []
            for each in (device, plain):
                each.set_sampler(**options)
                each.set_grammar(GRAMMAR if trial % 3 == 0 else None)
                each.prime(np.argsort(floats[: VOCAB.size])[-5:])
                sparse = trial % 5 == 0
                given = (row, described) if each is device else (floats, {})
                steps.append(each.sample(given[0], **given[1], stats=True, sparse=sparse))
            assert steps[0] == steps[1]


def test_the_soft_cap_is_a_scaled_tanh(host, spm):
    row = np.random.default_rng(2).normal(0, 15, spm.size).astype("f4")
    host.set_sampler(softcap=30, temp=1, top_p=1, min_p=0)
    candidates = host.sample(row).candidates
    expected = 30 * np.tanh(np.sort(row.astype(float))[::-1][:40] / 30)
    assert [candidate.logit for candidate in candidates] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("row", "token"), [([12, 14], 0), ([10, 14], 1)])
def test_a_zero_point_does_not_hide_the_sign_from_the_repeat_penalty(host, row, token):
    host.set_sampler(temp=0, repeat_penalty=1.5)
    host.accept(1)
    assert host.sample(np.array(row, "i1"), ids=[0, 1], scale=0.5, zero_point=20).token == token


def test_the_logits_of_the_allowed_ids_alone_give_the_same_step():
    row = np.random.default_rng(3).integers(-128, 128, VOCAB.size).astype("i1")
    with tokmote.connect("host", VOCAB) as device:
        device.set_grammar(GRAMMAR)
        legal = device.allowed()[::-1]
        device.set_sampler(seed=1)
        whole = device.sample(row, scale=0.1)
        device.set_sampler(seed=1)
        assert device.sample(row[legal], ids=legal, scale=0.1) == whole


@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        ("int64", {}, "holds int64"),
        ("float32", {"scale": 2}, "no scale"),
        ("int8", {"scale": 0}, "above 0"),
        ("int8", {"dtype": "bfloat16"}, "16-bit"),
    ],
)
def test_refused_rows(host, spm, dtype, options, message):
    with pytest.raises(tokmote.Error, match=message):
        host.sample(np.zeros(spm.size, dtype), **options)


@pytest.mark.parametrize("bits", [0x7C00, 0x7E00, 0xFE00])
def test_a_half_that_is_nan_or_infinity_is_an_error(host, spm, bits):
    row = np.zeros(spm.size, "u2")
    row[-1] = bits
    with pytest.raises(tokmote.Error, match="NaN"):
        host.sample(row.view("f2"))


@pytest.mark.parametrize("layout", [">u2", ">i2", "<u2", ">f2", ">f4", ">f8", ">i4"])
def test_an_arrays_byte_order_does_not_change_the_token(layout):
    """With its bytes swapped, the first of these numbers is the larger."""
    bits, is_bfloat16 = [0x3F7F, 0x4000], layout[1:] in ("u2", "i2")
    row = np.array(bits if is_bfloat16 else [127, 256], layout)
    with tokmote.connect("host", vocabs.toy()) as device:
        device.set_sampler(temp=0)
        step = device.sample(row, ids=[1, 2], dtype="bfloat16" if is_bfloat16 else None)
    assert (step.token, step.logit) == (2, 2 if is_bfloat16 else 256)
