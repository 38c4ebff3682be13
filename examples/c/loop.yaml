# A tip-tilt loop between camera.c and mirror.c: see docs/drivers.md.
name: drivers
rate_hz: 100
engine: cpu

sensors:
  - name: wfs
    source: {zmq: "ipc://wfs.sock"}
    frame: {width: 24, height: 16, dtype: uint16}
    dark: 10
    subapertures: {grid: [3, 2], pitch: 8, size: 8}

reconstructor:
  matrix:
    - [0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0, 0, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0, 0, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05]

# The stand-in camera does not see the mirror, so only the leak keeps the command off its limits.
controller: {gain: 0.3, leak: 0.2}

mirrors:
  - name: dm
    actuators: 2
    sink: {zmq: "ipc://dm.sock"}
    limits: {min: -1, max: 1, step: 0.1}

control: {zmq: "ipc://control.sock"}
telemetry: {zmq: "ipc://telemetry.sock"}
