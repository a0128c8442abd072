"""Times `Device.sample` on the `host` target, beside the same rows sampled from C."""

import statistics
import time
from collections.abc import Iterator

from tokmote.bench import inputs
from tokmote.bench.figure import Figure
from tokmote.bench.harness import SEED, Core
from tokmote.device.connect import connect
from tokmote.support.errors import MismatchError

_REPEATS = 50
_TARGET = 20


def time_from_python() -> Iterator[Figure]:
    """Yield the median ratio of CPU times, over the `long` suite's rows."""
    vocab = inputs.vocab_named("qwen2")
    core, case, ratios = Core(vocab), inputs.workload(vocab).plain, []
    with connect("host", vocab) as device:
        core.start()
        device.set_sampler(seed=SEED)
        for step in range(case.spec.steps):
            row = case.rows.row(step).logits
            in_c = core.repeat(row, _REPEATS)
            started = time.thread_time()
            ids = [device.sample(row).token for _ in range(_REPEATS)]
            ratios.append((time.thread_time() - started) / in_c.seconds)
            if ids != in_c.ids:
                raise MismatchError("Python and C chose other ids. Report this as a bug.")
    subject = f"Device.sample, {vocab.size:,} logits"
    yield Figure(
        "CPU time, where the same row in C is 1", subject, statistics.median(ratios), _TARGET
    )
