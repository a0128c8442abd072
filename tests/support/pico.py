"""Looks inside an emulated Pico: at its clocks, its pins and its flash controller."""

import json
from pathlib import Path

from tests.support.builds import output_of
from tokmote.boards import rp2040js


def probe_pico(uf2, typed=(), broken=None, is_quad_enabled=True):
    """Boots the file, types each text in turn, and returns what pico_probe.mjs saw."""
    script, driver = (
        Path(__file__).with_name("pico_probe.mjs"),
        rp2040js.SERVER.with_name("pico.mjs"),
    )
    plan = json.dumps({"typed": typed, "broken": broken, "isQuadEnabled": is_quad_enabled})
    arguments = (script, driver.as_uri(), rp2040js.library(), uf2, plan)
    return json.loads(output_of("node", *rp2040js.NODE_FLAGS, *arguments, timeout=300))
