"""Measured frames, and what other programs made of them."""

from pathlib import Path

import numpy as np
from astropy.io import fits

from support.config import Array, Config

MMT_BACKGROUNDS = {"f5_hecto_ref": -297, "auto_wfs_0037_ave": -183}


def configure_mmt(config: Config, data: Path, name: str, mode: str) -> tuple[Path, Array]:
    """Returns the frame's file and SciPy's slopes. The first command is then those slopes."""
    folder = data / "sh_mmt_f5"
    config.remove("mirrors.dm.offset")
    config["mirrors.dm.limits.step"] = "none"
    config.update(
        {
            "sensors.wfs.frame.width": 512,
            "sensors.wfs.frame.height": 512,
            "sensors.wfs.frame.dtype": fits.getdata(folder / f"{name}.fits").dtype.name,
            "sensors.wfs.dark": MMT_BACKGROUNDS[name],
            "sensors.wfs.subapertures": folder / "subapertures.csv",
            "sensors.wfs.centroid.threshold": 200,
            "sensors.wfs.centroid.threshold_mode": mode,
            "reconstructor.matrix": np.eye(512),
            "controller.gain": -1,
            "mirrors.dm.actuators": 512,
            "mirrors.dm.limits.min": -100,
            "mirrors.dm.limits.max": 100,
        }
    )
    table = np.genfromtxt(folder / f"expected_cog_{name}.csv", delimiter=",", names=True)
    column = {"subtract": "subtract", "zero": "cut"}[mode]
    centres = np.concatenate([table[f"x_{column}"], table[f"y_{column}"]])
    return folder / f"{name}.fits", np.nan_to_num(centres - 14)


def configure_darc(config: Config, data: Path) -> tuple[Path, Array, Array]:
    """Returns the frame's file, and DARC's slopes and commands."""
    folder = data / "darc_vectors"
    config.remove("mirrors.dm.offset")
    config["mirrors.dm.limits.step"] = "none"
    config.update(
        {
            "sensors.wfs.frame.width": 60,
            "sensors.wfs.frame.height": 60,
            "sensors.wfs.frame.dtype": "int16",
            "sensors.wfs.subapertures": {
                "grid": [10, 10],
                "pitch": 6,
                "size": 6,
                "valid": folder / "valid.fits",
            },
            "sensors.wfs.centroid.threshold": 100.5,
            "sensors.wfs.centroid.threshold_mode": "zero",
            "sensors.wfs.slope_order": "xyxy",
            "reconstructor.matrix": folder / "rmx.fits",
            "controller.gain": -1,
            "mirrors.dm.actuators": 81,
            "mirrors.dm.limits.min": -1000,
            "mirrors.dm.limits.max": 1000,
        }
    )
    return folder / "frame.fits", fits.getdata(folder / "slopes.fits"), fits.getdata(folder / "commands.fits")
