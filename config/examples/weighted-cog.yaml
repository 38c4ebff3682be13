# A weighted centre of gravity, which gives less say to the noisy pixels far from a faint spot.
#   aortc sim weighted-cog.yaml --calibrate
#   aortc run weighted-cog.yaml
#   aortc sim weighted-cog.yaml --photons 100    # in a second terminal
version: 1
name: weighted-cog
rate_hz: 1000
start: closed

sensors:
  - name: wfs
    source: {zmq: "ipc://weighted-cog-wfs.sock"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid:
      method: weighted_cog
      threshold: 1
      weights:                   # one box, which stands for all; or a whole frame
        - [0.1, 0.2, 0.3, 0.3, 0.2, 0.1]
        - [0.2, 0.5, 0.7, 0.7, 0.5, 0.2]
        - [0.3, 0.7,   1,   1, 0.7, 0.3]
        - [0.3, 0.7,   1,   1, 0.7, 0.3]
        - [0.2, 0.5, 0.7, 0.7, 0.5, 0.2]
        - [0.1, 0.2, 0.3, 0.3, 0.2, 0.1]

reconstructor: {matrix: weighted-cog.sim/control.fits}
controller: {type: integrator, gain: 0.5, leak: 0.01}

mirrors:
  - name: dm
    actuators: 97
    sink: {zmq: "ipc://weighted-cog-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://weighted-cog-control.sock"}
telemetry: {zmq: "ipc://weighted-cog-telemetry.sock"}
