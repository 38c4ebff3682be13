# Two fast sensors in step and a slow tip-tilt one, as with laser stars and a faint natural star. Their
# slopes are joined in this order. The matrix takes tip and tilt from the slow sensor alone.
#   aortc sim several-sensors.yaml --calibrate
#   aortc run several-sensors.yaml
#   aortc sim several-sensors.yaml --async-frames 5    # in a second terminal
version: 1
name: several-sensors
rate_hz: 1000
start: closed

sensors:
  - name: laser-1                # the first sensor paces the loop
    source: {zmq: "ipc://several-sensors-laser-1.sock"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid: {method: cog, threshold: 3}
  - name: laser-2
    sync: frame                  # paired by frame counter; time pairs by time stamp
    source: {zmq: "ipc://several-sensors-laser-2.sock"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid: {method: cog, threshold: 3}
  - name: star
    sync: async                  # a sample enters once, and its slopes are 0 until the next
    max_age_s: 1                 # with no sample for this long, the loop holds
    source: {zmq: "ipc://several-sensors-star.sock"}
    frame: {width: 8, height: 8, dtype: uint16}
    subapertures: {grid: [1, 1], pitch: 8, size: 8}
    centroid: {method: cog, threshold: 3}

reconstructor: {matrix: several-sensors.sim/control.fits}
controller: {type: integrator, gain: 0.5, leak: 0.002}

mirrors:
  - name: dm
    actuators: 97
    sink: {zmq: "ipc://several-sensors-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://several-sensors-control.sock"}
telemetry: {zmq: "ipc://several-sensors-telemetry.sock"}
