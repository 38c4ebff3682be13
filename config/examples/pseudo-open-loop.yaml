# Pseudo-open-loop control: the mirror's own part is taken out of the slopes, so the matrix sees the whole
# turbulence, as a tomographic reconstructor must.
#   aortc sim pseudo-open-loop.yaml --calibrate
#   aortc run pseudo-open-loop.yaml
#   aortc sim pseudo-open-loop.yaml    # in a second terminal
version: 1
name: pseudo-open-loop
rate_hz: 1000
start: closed

sensors:
  - name: wfs
    source: {zmq: "ipc://pseudo-open-loop-wfs.sock"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid: {method: cog, threshold: 3}

reconstructor: {matrix: pseudo-open-loop.sim/control.fits}

controller:
  type: integrator
  gain: 0.5
  pseudo_open_loop:
    interaction: pseudo-open-loop.sim/interaction.fits   # (slopes, actuators)
    delay_frames: 1              # from a command to the slopes that show it; may be fractional

mirrors:
  - name: dm
    actuators: 97
    sink: {zmq: "ipc://pseudo-open-loop-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://pseudo-open-loop-control.sock"}
telemetry: {zmq: "ipc://pseudo-open-loop-telemetry.sock"}
