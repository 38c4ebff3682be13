# The first of the two loops around law.py: see docs/control-laws.md. It sends the law `matrix @ slopes`.
name: measure
rate_hz: 100
engine: cpu
start: closed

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

# This passes the products on as they are.
controller: {gain: -1, leak: 1}

# No real mirror is here, so the limits are out of the way.
mirrors:
  - name: products
    actuators: 2
    sink: {zmq: "ipc://products.sock"}
    limits: {min: -1000, max: 1000, step: none}

control: {zmq: "ipc://measure-control.sock"}
telemetry: {zmq: "ipc://measure-telemetry.sock"}
