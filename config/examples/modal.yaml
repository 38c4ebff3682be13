# Modal control: the matrix gives 40 modes, each with a gain of its own, and a basis turns them into
# commands.
#   aortc sim modal.yaml --calibrate --modes 40
#   aortc run modal.yaml
#   aortc sim modal.yaml    # in a second terminal
version: 1
name: modal
rate_hz: 1000
start: closed

sensors:
  - name: wfs
    source: {zmq: "ipc://modal-wfs.sock"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid: {method: cog, threshold: 3}

reconstructor:
  matrix: modal.sim/modal-control.fits      # (modes, slopes)
  modes_to_commands: modal.sim/basis.fits   # (actuators, modes): the smoothest first, each of 1 um rms

controller:
  type: integrator
  # Each of these is one number, or one for each mode.
  gain: [0.6, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6,
         0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5,
         0.4, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4,
         0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3]
  leak: 0.01
  limit: 2                       # no mode grows beyond this

mirrors:
  - name: dm
    actuators: 97
    sink: {zmq: "ipc://modal-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://modal-control.sock"}
telemetry: {zmq: "ipc://modal-telemetry.sock"}
