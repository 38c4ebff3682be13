import pytest

from support import modal_sky as sky
from support.modal_bench import ModalBench

MODES = 12


@pytest.fixture
def bench(config):
    """The first modes of a bright star's turbulence, with a vibration. Call `begin()` once it is set up."""
    with ModalBench(config, sky.turbulence("line", 1 << 15, seed=1)[:, :MODES]) as bench:
        yield bench
