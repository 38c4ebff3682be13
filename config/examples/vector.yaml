# Values that another program has measured. The simulator sends the coefficients of 35 low-order modes.
#   aortc sim vector.yaml --calibrate
#   aortc run vector.yaml
#   aortc sim vector.yaml    # in a second terminal
version: 1
name: vector
rate_hz: 1000
start: closed

sensors:
  - name: modes
    type: vector
    source: {zmq: "ipc://vector-modes.sock"}
    frame: {width: 35, height: 1, dtype: float32}

reconstructor: {matrix: vector.sim/control.fits}
controller: {type: integrator, gain: 0.5, leak: 0.01}

mirrors:
  - name: dm
    actuators: 69
    sink: {zmq: "ipc://vector-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://vector-control.sock"}
telemetry: {zmq: "ipc://vector-telemetry.sock"}
