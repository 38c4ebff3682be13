"""`adapt` and `calibrate` on a loop of several ranks."""

import numpy as np
from astropy.io import fits

from support import modal_sky as sky
from support.control import ControlledRig
from support.linear_plant import LinearPlant
from support.modal_bench import ModalBench
from support.program import PATIENCE_S
from support.ranks import use_ranks


def test_adapt_fits_predictors_through_two_ranks(config):
    with ModalBench(config, sky.turbulence("line", 1 << 15, seed=1)[:, :12]) as bench:
        use_ranks(bench, 2, "rows")
        bench.begin()
        before = bench.play(1500)[500:]
        bench.adapt()
        bench.await_reports(2)
        assert 5 * bench.play(1000).var() < before.var()


def test_a_bench_is_calibrated_and_closed_through_two_ranks(config):
    with ControlledRig(config) as rig:
        use_ranks(rig, 2, "rows")
        plant = LinearPlant(rig)
        plant.start()
        plant.calibrate("interaction", "--delay", 3)
        np.testing.assert_allclose(fits.getdata(config.folder / "interaction.fits"), plant.matrix, atol=0.02)
        # A change of shape skips frames, so none is awaited meanwhile.
        with plant.launch("matrix", "--interaction", "interaction.fits", "--apply") as process:
            assert process.wait(PATIENCE_S) == 0, process.communicate()
        wanted = np.linspace(-0.1, 0.1, 6)
        plant.static = -plant.matrix @ wanted
        rig.change({"controller.leak": 0})
        rig.control.do("close")
        plant.run_until(lambda: np.allclose(plant.command() - plant.rest, wanted, atol=1e-3))
