import pytest

from tests.support import vocabs
from tests.support.serving import StandIn, serving


@pytest.fixture(scope="module")
def _emulated():
    with serving(StandIn(), vocabs.QEMU) as served:
        yield served


@pytest.fixture
def served(_emulated):
    """A server whose device is under QEMU, and whose stand-in model has Qwen3's template."""
    _emulated.wait_for_requests(0)
    _emulated.model.reset()
    return _emulated
