# Three mirrors. The loop drives a tip-tilt mirror and a tweeter; slow offloads hand the tweeter's mean
# shape to a woofer, and the mean tip and tilt to the telescope.
#   aortc sim woofer-tweeter.yaml --calibrate
#   aortc run woofer-tweeter.yaml
#   aortc sim woofer-tweeter.yaml    # in a second terminal
version: 1
name: woofer-tweeter
rate_hz: 1000
start: closed

sensors:
  - name: wfs
    source: {zmq: "ipc://woofer-tweeter-wfs.sock"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid: {method: cog, threshold: 3}

reconstructor: {matrix: woofer-tweeter.sim/control.fits}   # its rows for the woofer are 0
controller: {type: integrator, gain: 0.5, leak: 0.01}

mirrors:                         # the command vector is split over these in order
  - name: tip-tilt
    actuators: 2
    sink: {zmq: "ipc://woofer-tweeter-tip-tilt.sock"}
    limits: {min: -5, max: 5, step: 0.5}
  - name: woofer
    actuators: 21
    sink: {zmq: "ipc://woofer-tweeter-woofer.sock"}
    limits: {min: -10, max: 10, step: 0.1}
  - name: tweeter
    actuators: 97
    sink: {zmq: "ipc://woofer-tweeter-tweeter.sock"}
    limits: {min: -3, max: 3, step: 0.5}

offloads:
  - name: woofer
    from: tweeter
    to: woofer
    matrix: woofer-tweeter.sim/offload-woofer.fits   # (woofer's actuators, tweeter's)
    gain: 0.5
    interval_s: 0.02
  - name: telescope
    from: tip-tilt
    to: {zmq: "ipc://woofer-tweeter-telescope.sock"}
    matrix: [[1, 0], [0, 1]]
    gain: 0.3
    interval_s: 0.05
    limits: {step: 0.1}
    output: increment            # each move; absolute sends their sum

control: {zmq: "ipc://woofer-tweeter-control.sock"}
telemetry: {zmq: "ipc://woofer-tweeter-telemetry.sock"}
