# A GigE Vision camera. For a real one, give its address. To let sim play it, work in a network of your own:
# enter `unshare --map-root-user --net bash`, run `ip link set lo up`, and then:
#   aortc sim gige.yaml --calibrate
#   aortc run gige.yaml &
#   aortc sim gige.yaml
version: 1
name: gige
rate_hz: 1000
start: closed

sensors:
  - name: wfs
    source:
      genicam: 127.0.0.1
      features: {ExposureTimeAbs: 900, TriggerMode: "Off"}
    frame: {width: 48, height: 48, dtype: uint16}
    subapertures: {grid: [8, 8], pitch: 6, size: 6}
    centroid: {threshold: 3}

reconstructor: {matrix: gige.sim/control.fits}
controller: {type: integrator, gain: 0.5, leak: 0.01}

mirrors:
  - name: dm
    actuators: 97
    sink: {zmq: "ipc://gige-dm.sock"}
    limits: {min: -5, max: 5, step: 0.5}

control: {zmq: "ipc://gige-control.sock"}
telemetry: {zmq: "ipc://gige-telemetry.sock"}
