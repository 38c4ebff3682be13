# A pyramid read as bare pixels: each over the frame's flux, less a reference. The matrix does the rest, so
# no pupil has to be located.
#   aortc sim intensities.yaml --calibrate
#   aortc run intensities.yaml
#   aortc sim intensities.yaml    # in a second terminal
version: 1
name: intensities
rate_hz: 500
start: closed

sensors:
  - name: wfs
    type: intensities
    source: {zmq: "ipc://intensities-wfs.sock"}
    frame: {width: 24, height: 24, dtype: uint16}
    dark: 100
    valid: 1                     # or an image, non-zero where a pixel is used
    reference: intensities.sim/reference-wfs.fits   # the normalised pixels of a flat wavefront

reconstructor: {matrix: intensities.sim/control.fits}
controller: {type: integrator, gain: 0.5, leak: 0.01}

mirrors:
  - name: dm
    actuators: 69
    sink: {zmq: "ipc://intensities-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://intensities-control.sock"}
telemetry: {zmq: "ipc://intensities-telemetry.sock"}
