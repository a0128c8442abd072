"""The benchmark's parts, and their figures as tables."""

import enum
import itertools
from collections.abc import Callable, Iterable, Sequence

from tokmote.bench import emulated
from tokmote.bench.chip_models import count_chip_models
from tokmote.bench.figure import Figure
from tokmote.bench.from_python import time_from_python
from tokmote.bench.on_host import time_against_peers
from tokmote.bench.sizes import measure_sizes
from tokmote.bench.startup import time_startup


class Part(enum.StrEnum):
    MCU = "mcu"
    CHIP = "chip"
    CYCLES = "cycles"
    SCALING = "scaling"
    WIRE = "wire"
    SIZE = "size"
    STARTUP = "startup"
    PYTHON = "python"
    HOST = "host"


TITLES = {
    Part.MCU: "Instructions on emulated boards",
    Part.CHIP: "Instructions for models of chip size, at an export's limits",
    Part.CYCLES: "Cycles on an emulated Pico, as a lower bound",
    Part.SCALING: "Scaling",
    Part.WIRE: "On the wire",
    Part.SIZE: "Sizes",
    Part.STARTUP: "Starting up",
    Part.PYTHON: "From Python",
    Part.HOST: "On the host: times as fast as each peer",
}


def measure(part: Part, boards: Sequence[str] = emulated.BOARDS) -> list[Figure]:
    if part == Part.MCU:
        return list(itertools.chain.from_iterable(map(emulated.count_on, boards)))
    others: dict[Part, Callable[[], Iterable[Figure]]] = {
        Part.CHIP: count_chip_models,
        Part.CYCLES: emulated.count_cycles,
        Part.SCALING: emulated.count_scaling,
        Part.WIRE: emulated.count_wire_bytes,
        Part.SIZE: measure_sizes,
        Part.STARTUP: time_startup,
        Part.PYTHON: time_from_python,
        Part.HOST: time_against_peers,
    }
    return list(others[part]())


def as_table(part: Part, figures: Sequence[Figure]) -> tuple[list[str], list[list[str]]]:
    """Return a header and rows. Instruction counts get a column for each board."""
    if part not in (Part.MCU, Part.CHIP):
        rows = [[figure.job, figure.subject, str(figure)] for figure in figures]
        return ["Job", "Peer" if part == Part.HOST else "Of", "Measured"], rows
    cells = {(figure.job, figure.subject): str(figure) for figure in figures}
    jobs, boards = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    return ["Job", *boards], [
        [job, *(cells.get((job, board), "") for board in boards)] for job in jobs
    ]
