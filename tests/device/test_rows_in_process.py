"""On `host`, a dense row goes to the C in place. It must act as the same row does in frames."""

import numpy as np
import pytest

from tokmote import Grammar
from tokmote.bench.inputs import as_type, peaked_noise
from tokmote.device.reference import ReferencePort, host_client
from tokmote.device.rows import Row
from tokmote.support.errors import InputError


@pytest.mark.parametrize("gbnf", [None, "root ::= [a-z ]+", "root ::= [0-9]+"])
@pytest.mark.parametrize(
    "options",
    [{}, {"repeat_penalty": 1.5}, {"top_k": 0, "top_p": 0.99, "min_p": 0}, {"top_n_sigma": 2}],
)
def test_steps_and_digests_are_those_of_frames(host, spm, options, gbnf):
    framed, grammar = host_client(spm), gbnf and Grammar.from_gbnf(gbnf, spm)
    host.set_sampler(seed=3, **options)
    host.set_grammar(grammar)
    framed.set_sampler({"seed": 3, **options})
    framed.set_grammar(bytes(grammar or b""))
    for index, dtype in enumerate(["float32", "int8", "float16", "int16", "int32", "float32"]):
        row, stats = as_type(peaked_noise(spm.size, index), dtype), index % 2 == 1
        step = host.sample(row.raw, scale=row.scale, zero_point=row.zero_point, stats=stats)
        assert step == framed.sample_dense(row, stats=stats)
        host.accept(step.token)
        framed.accept(step.token)


def test_a_refused_row_changes_nothing_and_an_unaligned_one_is_taken(host, spm):
    logits, framed = peaked_noise(spm.size, 0).logits, host_client(spm)
    host.set_sampler(seed=3)
    framed.set_sampler({"seed": 3})
    with pytest.raises(InputError, match="NaN"):
        host.sample(np.where(np.arange(spm.size) == 20_000, np.nan, logits))
    unaligned = np.frombuffer(b"." + logits.tobytes(), np.float32, offset=1)
    assert host.sample(unaligned) == framed.sample_dense(Row.of(logits), stats=False)


def test_only_a_device_leaves_the_logits_out_of_its_frames(host, spm, monkeypatch):
    sizes, write = [], ReferencePort.write
    monkeypatch.setattr(
        ReferencePort, "write", lambda port, data: (sizes.append(len(data)), write(port, data))
    )
    row = peaked_noise(spm.size, 0)
    host.sample(row.raw)
    assert 0 < sum(sizes) < 200
    host_client(spm).sample_dense(row, stats=False)
    assert sum(sizes) > row.raw.nbytes
