"""Times how long the package and the command line take to start, beside `import numpy`."""

import statistics
import sys
import time
from collections.abc import Iterator, Sequence

from tokmote.bench.figure import Figure
from tokmote.support.programs import run_program

_ROUNDS = 7
_BASELINE = ("-c", "import numpy")

# Each subject's arguments for Python, and its target.
_SUBJECTS = {
    "import tokmote": (("-c", "import tokmote"), 2),
    "from tokmote import *": (("-c", "from tokmote import *"), None),
    "tokmote --help": (("-m", "tokmote", "--help"), None),
    "tokmote pack --help": (("-m", "tokmote", "pack", "--help"), None),
}


def _seconds(arguments: Sequence[str]) -> float:
    started = time.perf_counter()
    run_program(sys.executable, arguments)
    return time.perf_counter() - started


def time_startup() -> Iterator[Figure]:
    """Yield each start-up time, as the median ratio to numpy's. Each run is a new Python."""
    for subject, (arguments, target) in _SUBJECTS.items():
        ratios = [_seconds(arguments) / _seconds(_BASELINE) for _ in range(_ROUNDS)]
        yield Figure("Time, where import numpy is 1", subject, statistics.median(ratios), target)
