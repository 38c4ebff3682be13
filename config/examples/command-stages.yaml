# Everything that may stand between the controller and a mirror's driver.
#   aortc sim command-stages.yaml --calibrate
#   aortc run command-stages.yaml
#   aortc sim command-stages.yaml    # in a second terminal
version: 1
name: command-stages
rate_hz: 1000
start: closed

sensors:
  - name: wfs
    source: {zmq: "ipc://command-stages-wfs.sock"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid: {method: cog, threshold: 3}

reconstructor: {matrix: command-stages.sim/control.fits}
controller: {type: integrator, gain: 0.5, leak: 0.01}

mirrors:
  - name: dm
    actuators: 69
    sink: {zmq: "ipc://command-stages-dm.sock", image: true}   # commands have the map's shape
    counts: {dtype: uint16, scale: 5000, zero: 32768}   # and are whole drive counts
    map:                         # actuators from 1; with a map, any shape may be an image
      - [ 0,  0,  1,  2,  3,  4,  5,  0,  0]
      - [ 0,  6,  7,  8,  9, 10, 11, 12,  0]
      - [13, 14, 15, 16, 17, 18, 19, 20, 21]
      - [22, 23, 24, 25, 26, 27, 28, 29, 30]
      - [31, 32, 33, 34, 35, 36, 37, 38, 39]
      - [40, 41, 42, 43, 44, 45, 46, 47, 48]
      - [49, 50, 51, 52, 53, 54, 55, 56, 57]
      - [ 0, 58, 59, 60, 61, 62, 63, 64,  0]
      - [ 0,  0, 65, 66, 67, 68, 69,  0,  0]
    dead:                        # these stay at their offset
      - [0, 0, 0, 0, 0, 0, 0, 0, 0]
      - [0, 0, 0, 0, 0, 0, 0, 1, 0]
      - [0, 0, 0, 0, 0, 0, 0, 0, 0]
      - [0, 0, 0, 0, 0, 0, 0, 0, 0]
      - [0, 0, 0, 0, 0, 0, 0, 0, 0]
      - [0, 0, 0, 0, 0, 0, 0, 0, 0]
      - [0, 0, 0, 0, 0, 0, 0, 0, 0]
      - [0, 0, 0, 0, 0, 0, 0, 0, 0]
      - [0, 0, 0, 0, 0, 0, 0, 0, 0]
    slaves:                      # [slave, master, weight], counted from 0
      - [2, 8, 0.5]
      - [2, 1, 0.5]
    remove_piston: true
    offset: 0.5                  # the flat shape
    limits: {min: -5, max: 5, step: 0.5, neighbour: 5}   # neighbour: between adjacent actuators

  - name: tip-tilt
    actuators: 2
    sink: {zmq: "ipc://command-stages-tip-tilt.sock"}
    offsets:                     # named channels, which add to the offset
      alignment: [0.2, 0]
      user: [0, -0.1]
    disturbance:                 # a row for each frame: here a small circle
      sequence: [[1, 0], [0, 1], [-1, 0], [0, -1]]
      gain: 0.02
      repeat: true
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://command-stages-control.sock"}
telemetry: {zmq: "ipc://command-stages-telemetry.sock"}
