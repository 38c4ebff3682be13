# A bench with no calibration at all: see docs/calibration.md.
version: 1
rate_hz: 1000

sensors:
  - name: wfs
    type: shack_hartmann
    source: {zmq: "ipc://wfs.sock"}
    frame: {width: 96, height: 96, dtype: uint16}
    centroid: {threshold: 3}

controller: {type: integrator, gain: 0.4, leak: 0.01}

mirrors:
  - name: dm
    actuators: 81
    sink: {zmq: "ipc://dm.sock"}
    limits: {min: -5, max: 5, step: 2}   # microns of surface

safety: {frame_timeout_s: 30}            # a simulation is slower than a camera
control: {zmq: "ipc://control.sock"}
telemetry: {zmq: "ipc://telemetry.sock"}
state_dir: .
