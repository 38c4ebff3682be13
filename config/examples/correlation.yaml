# Each box is correlated with a reference image, as for laser and solar spots.
#   aortc sim correlation.yaml --calibrate
#   aortc run correlation.yaml
#   aortc sim correlation.yaml    # in a second terminal
version: 1
name: correlation
rate_hz: 1000
start: closed

sensors:
  - name: wfs
    source: {zmq: "ipc://correlation-wfs.sock"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid:
      method: correlation
      search: 2                  # the largest whole shift tried, in pixels
      image:                     # one box, which stands for all; or a whole frame
        - [  0,   1,   3,   3,   1,   0]
        - [  1,  12,  42,  42,  12,   1]
        - [  3,  42, 145, 145,  42,   3]
        - [  3,  42, 145, 145,  42,   3]
        - [  1,  12,  42,  42,  12,   1]
        - [  0,   1,   3,   3,   1,   0]

reconstructor: {matrix: correlation.sim/control.fits}
controller: {type: integrator, gain: 0.5, leak: 0.01}

mirrors:
  - name: dm
    actuators: 97
    sink: {zmq: "ipc://correlation-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://correlation-control.sock"}
telemetry: {zmq: "ipc://correlation-telemetry.sock"}
