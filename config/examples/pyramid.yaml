# A pyramid sensor: slopes from the differences between four images of the pupil.
#   aortc sim pyramid.yaml --calibrate
#   aortc run pyramid.yaml
#   aortc sim pyramid.yaml    # in a second terminal
version: 1
name: pyramid
rate_hz: 500
start: closed

sensors:
  - name: wfs
    type: pyramid
    source: {zmq: "ipc://pyramid-wfs.sock"}
    frame: {width: 24, height: 24, dtype: uint16}
    dark: 100
    pupils:
      origins: [[1, 1], [13, 1], [1, 13], [13, 13]]   # the corners [x, y] of A, B, C and D
      size: 10
      valid: 1                   # or an image of one pupil, non-zero where a pixel is used
    normalisation: mean          # divides by the mean light; pixel divides each point by its own
    reference: pyramid.sim/reference-wfs.fits   # the slopes of a flat wavefront

reconstructor: {matrix: pyramid.sim/control.fits}
controller: {type: integrator, gain: 0.5, leak: 0.01}

mirrors:
  - name: dm
    actuators: 69
    sink: {zmq: "ipc://pyramid-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://pyramid-control.sock"}
telemetry: {zmq: "ipc://pyramid-telemetry.sock"}
