# A matched filter: each slope is a weighted sum of a box's pixels, over their flux. These weights are the
# derivative of the simulated spot over each pixel's variance.
#   aortc sim matched-filter.yaml --calibrate
#   aortc run matched-filter.yaml
#   aortc sim matched-filter.yaml    # in a second terminal
version: 1
name: matched-filter
rate_hz: 1000
start: closed

sensors:
  - name: wfs
    source: {zmq: "ipc://matched-filter-wfs.sock"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid:
      method: matched_filter
      filter_x:                  # one box, which stands for all; or a whole frame
        - [-0.11, -0.57, -0.36,  0.36,  0.57,  0.11]
        - [-0.96, -1.47, -0.54,  0.54,  1.47,  0.96]
        - [-1.83, -1.64, -0.56,  0.56,  1.64,  1.83]
        - [-1.83, -1.64, -0.56,  0.56,  1.64,  1.83]
        - [-0.96, -1.47, -0.54,  0.54,  1.47,  0.96]
        - [-0.11, -0.57, -0.36,  0.36,  0.57,  0.11]
      filter_y:
        - [-0.11, -0.96, -1.83, -1.83, -0.96, -0.11]
        - [-0.57, -1.47, -1.64, -1.64, -1.47, -0.57]
        - [-0.36, -0.54, -0.56, -0.56, -0.54, -0.36]
        - [ 0.36,  0.54,  0.56,  0.56,  0.54,  0.36]
        - [ 0.57,  1.47,  1.64,  1.64,  1.47,  0.57]
        - [ 0.11,  0.96,  1.83,  1.83,  0.96,  0.11]

reconstructor: {matrix: matched-filter.sim/control.fits}
controller: {type: integrator, gain: 0.5, leak: 0.01}

mirrors:
  - name: dm
    actuators: 97
    sink: {zmq: "ipc://matched-filter-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://matched-filter-control.sock"}
telemetry: {zmq: "ipc://matched-filter-telemetry.sock"}
