version: 1
name: 'rig'
rate_hz: 200
engine: 'cpu'
gpu:
  launch: 'while'
  residency: true
  block_rows: 16
  sensor_blocks: 0
  l2_percent: 40
  timeout_s: 10
cpu:
  threads: 1
start: 'closed'
state_dir: '/run/aortc/rig'
sensors:
  - name: 'wfs'
    source:
      zmq: 'ipc:///run/aortc/rig/wfs.sock'
    type: 'shack_hartmann'
    frame:
      width: 20
      height: 14
      dtype: 'uint16'
    subapertures:
      grid: [3, 2]
      origin: [1, 2]
      pitch: [6, 6]
      size: [5, 5]
reconstructor:
  matrix: 'reconstructor.matrix.000002.fits'
controller:
  gain: 0.5
  leak: 0.05
mirrors:
  - name: 'dm'
    actuators: 5
    sink:
      zmq: 'ipc:///run/aortc/rig/dm.sock'
    offset: 'mirrors.dm.offset.000000.fits'
    limits:
      min: -0.8
      max: 0.8
      step: 0.1
safety:
  ramp_s: 0.1
  frame_timeout_s: 600
  hold_s: 600
control:
  zmq: 'ipc:///run/aortc/rig/control.sock'
telemetry:
  zmq: 'ipc:///run/aortc/rig/telemetry.sock'
  interval_s: 0.02
