# A tip-tilt loop that predicts a drift, and a vibration at 120 Hz along x, in the form of an LQG
# controller.
#   aortc run state-space.yaml
#   aortc sim state-space.yaml --seeing 0.1 --vibration-hz 120 --vibration-um 2    # in a second terminal
version: 1
name: state-space
rate_hz: 1000
start: closed

sensors:
  - name: tip-tilt
    type: vector                 # tip and tilt, in the mirror's own units
    source: {zmq: "ipc://state-space-sensor.sock"}
    frame: {width: 2, height: 1, dtype: float32}

reconstructor: {matrix: [[1, 0], [0, 1]]}

# x' = a x + b y, and the command is -(c x + d y): minus the disturbance that the next frame should see.
controller:
  type: state_space
  a:
    - [1, 0, 0, 0]                  # the drift in x
    - [0, 0.728968, -0.684547, 0]   # the vibration, which turns by 2 pi 120 / 1000 in each frame
    - [0, 0.684547, 0.728968, 0]
    - [0, 0, 0, 1]                  # the drift in y
  b: [[0.459, 0], [0.187, 0], [0, 0], [0, 0.5]]   # how a residual corrects each state
  c: [[1, 0.728968, -0.684547, 0], [0, 0, 0, 1]]
  d: [[0.646, 0], [0, 0.5]]

mirrors:
  - name: mirror
    actuators: 2
    sink: {zmq: "ipc://state-space-mirror.sock"}
    limits: {min: -10, max: 10}

control: {zmq: "ipc://state-space-control.sock"}
telemetry: {zmq: "ipc://state-space-telemetry.sock"}
