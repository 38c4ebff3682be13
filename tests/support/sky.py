"""Reports on the sky as docs/adapt.md describes them, sent the way that `aortc adapt` does."""

from typing import Any

from support.control import Control

REPORT: dict[str, Any] = {
    "adapt": {
        "state": "adapting",
        "laws": "ppiop",
        "gains": [0.9, 0.8, 0.4, 0.3, 0.7],
        "improvement": 2.5,
        "fallbacks": 3,
        "ncpa_share": 0.75,
    },
    "delay_frames": 2.25,
    "optical_gain": 0.85,
    "optical_gains": [0.8, 0.8, 0.85, 0.9, 0.9],
    "flux": {"wfs": 78000},
    "stroke_used": {"dm": 0.42},
    "residual_rms": 0.123,
    "variances": {"open": [1, 0.5, 0.25, 0.125, 0.0625], "closed": [0.01, 0.004, 0.001, 0.0002, -0.0001]},
    "psd": {
        "hz": [0, 1, 10, 47, 100],
        "open": [2, 1, 0.01, 0.1, 1e-5],
        "closed": [0, 1e-5, 1e-4, 1e-3, 2e-5],
    },
    "lines": [
        {"hz": 47, "mode": 1, "open_rms": 0.3, "closed_rms": 0.02},
        {"hz": 81.5, "mode": 0, "open_rms": 0.1, "closed_rms": 0.04},
    ],
    "silent_actuators": [{"mirror": "dm", "actuator": 1}, {"mirror": "dm", "actuator": 4}],
    "r0_m": 0.144,
    "seeing_arcsec": 0.7,
    "coherence_time_s": 0.0045,
    "error_nm": {"fitting": 120, "temporal": 40, "noise": 30, "total": 130},
    "strehl": 0.78,
    "wavelength_m": 1.65e-6,
}
# Only the residual can be read.
MISSHAPEN: dict[str, Any] = {
    "adapt": ["adapting"],
    "residual_rms": 0.5,
    "strehl": "high",
    "flux": [1, 2],
    "stroke_used": {"dm": "all"},
    "psd": {"hz": [1, 2], "open": [1, 2, 3], "closed": {"0": 1}},
    "variances": 7,
    "lines": [None, 4],
    "silent_actuators": {"mirror": "dm"},
    "error_nm": {"total": [1]},
    "r0_m": None,
}


def send_report(control: Control, report: dict[str, Any]) -> None:
    control.do("_sky", {"report": report})
