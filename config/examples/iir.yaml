# A tip-tilt loop whose filter rejects a vibration at 120 Hz, which no integrator can.
#   aortc run iir.yaml
#   aortc sim iir.yaml --seeing 0.1 --vibration-hz 120 --vibration-um 2    # in a second terminal
version: 1
name: iir
rate_hz: 1000
start: closed

sensors:
  - name: tip-tilt
    type: vector                 # tip and tilt, in the mirror's own units
    source: {zmq: "ipc://iir-sensor.sock"}
    frame: {width: 2, height: 1, dtype: float32}

reconstructor: {matrix: [[1, 0], [0, 1]]}

# With w = 2 pi 120 / 1000, the denominator is (1 - 1/z) (1 - 2 cos(w) / z + 1/z^2): an integrator and a
# resonator. For a delay of one frame, the numerator puts the closed loop's poles at 0.5 and 0.9 exp(+-iw).
controller:
  type: iir
  numerator: [0.645794, -0.991865, 0.595]         # or a row for each output
  denominator: [1, -2.457937, 2.457937, -1]

mirrors:
  - name: mirror
    actuators: 2
    sink: {zmq: "ipc://iir-mirror.sock"}
    limits: {min: -10, max: 10}

control: {zmq: "ipc://iir-control.sock"}
telemetry: {zmq: "ipc://iir-telemetry.sock"}
