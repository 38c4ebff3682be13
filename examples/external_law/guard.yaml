# The second of the two loops around law.py: see docs/control-laws.md. It adds the law's moves to the correction,
# within the mirror's limits.
name: guard
rate_hz: 100
engine: cpu
start: closed

sensors:
  - name: moves
    type: vector
    source: {zmq: "ipc://moves.sock"}
    frame: {width: 2, height: 1, dtype: float32}

reconstructor:
  matrix: [[1, 0], [0, 1]]

controller: {gain: -1, leak: 0.01}

mirrors:
  - name: dm
    actuators: 2
    sink: {zmq: "ipc://dm.sock"}
    limits: {min: -1, max: 1, step: 0.1}

control: {zmq: "ipc://guard-control.sock"}
telemetry: {zmq: "ipc://guard-telemetry.sock"}
