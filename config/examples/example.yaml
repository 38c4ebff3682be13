# A loop for the service. Copy it to /etc/aortc/NAME.yaml, put NAME in place of "example" throughout, and run
#   aortc check /etc/aortc/NAME.yaml && systemctl enable --now aortc@NAME
# It is a tip-tilt loop, so that its arrays fit in the file. Any of them may be a FITS file instead.
version: 1
name: example
rate_hz: 1000
engine: graph                    # an error without a GPU; cpu needs none, and auto takes what there is
gpu: {device: 0, launch: while}
start: open                      # close it with: aortc ctl /etc/aortc/example.yaml close

# On a core that nothing else uses (see aortc doctor):
# realtime: {spin: true, cores: [3]}

sensors:
  - name: wfs
    type: shack_hartmann
    # The daemon binds every socket, so the camera and the mirror's driver need only be in the group aortc.
    source: {zmq: "ipc:///run/aortc/example/wfs.sock", bind: true}
    frame: {width: 16, height: 16, dtype: uint16}
    dark: 0                      # or dark.fits, beside this file
    subapertures: {grid: [2, 2], origin: [0, 0], pitch: 8, size: 8}
    centroid: {method: cog, threshold: 8}
    reference: 0
    slope_order: xxyy

reconstructor:
  matrix:                        # a row for each actuator, a column for each slope; or control.fits
    - [0.25, 0.25, 0.25, 0.25, 0, 0, 0, 0]
    - [0, 0, 0, 0, 0.25, 0.25, 0.25, 0.25]

controller: {type: integrator, gain: 0.4, leak: 0.01}

mirrors:
  - name: tip-tilt
    actuators: 2
    sink: {zmq: "ipc:///run/aortc/example/tip-tilt.sock"}
    offset: 0                    # the flat shape
    limits: {min: -1, max: 1, step: 0.1}   # take these from the mirror's data sheet

control: {zmq: "ipc:///run/aortc/example/control.sock"}   # systemctl reload needs it
telemetry: {zmq: "ipc:///run/aortc/example/telemetry.sock", interval_s: 1}
