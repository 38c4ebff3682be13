# The centre of gravity of each box's brightest pixels, which needs no fixed threshold.
#   aortc sim brightest.yaml --calibrate
#   aortc run brightest.yaml
#   aortc sim brightest.yaml    # in a second terminal
version: 1
name: brightest
rate_hz: 1000
start: closed

sensors:
  - name: wfs
    source: {zmq: "ipc://brightest-wfs.sock"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid:
      method: brightest
      pixels: 12                 # of the 36 in a box

reconstructor: {matrix: brightest.sim/control.fits}
controller: {type: integrator, gain: 0.5, leak: 0.01}

mirrors:
  - name: dm
    actuators: 97
    sink: {zmq: "ipc://brightest-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://brightest-control.sock"}
telemetry: {zmq: "ipc://brightest-telemetry.sock"}
