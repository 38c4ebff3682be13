#!/usr/bin/env bash
# Runs as root in the guest of scripts/test-systemd, which has no GPU and is slow. Stops at the first failure.
set -Eeuo pipefail
export SYSTEMD_COLORS=0
trap 'echo "FAILED: line $LINENO: $BASH_COMMAND"; journalctl --no-pager -n 60 -u "aortc*" -u "sim*"' ERR

config=/etc/aortc/example.yaml
run=/run/aortc/example

property() { systemctl show --value --property "$1" aortc@example; }
ctl() { aortc ctl "$config" "$@"; }
as() { setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"; }
exit_status() { "$@" >&2 && echo 0 || echo $?; }
# The unit's journal, with the lines of one priority, or of a range of them.
logged() { journalctl --sync && journalctl --unit aortc@example --priority "$1" --output cat; }

# expect WHAT PATTERN COMMAND...: a line of the command's output matches, now or within PATIENCE_S.
expect() {
  local output deadline=$((SECONDS + ${PATIENCE_S:-0}))
  while output=$("${@:3}" 2>&1 || true) && ! grep -qE -- "$2" <<<"$output"; do
    if ((SECONDS >= deadline)); then
      printf 'not ok: %s: expected %s, found:\n%s\n' "$1" "$2" "$output"
      return 1
    fi
    sleep 0.5
  done
  echo "ok: $1: $(grep -m 1 -E -- "$2" <<<"$output")"
}
eventually() { PATIENCE_S=120 expect "$@"; }

configure() {
  sed -e 's/^engine: graph/engine: cpu/' -e 's/^rate_hz: .*/rate_hz: 50/' \
    -e 's|ipc:///run/aortc/example/telemetry.sock|tcp://127.0.0.1:5557|' \
    /usr/share/doc/aortc/examples/example.yaml >"$config"
}

start_simulator() { systemd-run --quiet --collect --unit "$1" --uid member aortc sim "$config"; }

test_package() {
  systemctl --version | sed -n 1p
  dpkg --install /opt/aortc.deb
  expect "the package makes the user" '/nologin$' getent passwd aortc
  useradd --create-home --groups aortc member
  useradd outsider
  cd /home/member
  as member aortc demo | tee /run/demo.log
  expect "the demo runs outside the checkout" '^Strehl closed' cat /run/demo.log
  cd /
}

test_refusals() {
  configure
  echo 'gian: 0.3' >>"$config"
  expect "a bad configuration fails the start" '^1$' exit_status systemctl start aortc@example
  expect "its exit status" '^2$' property ExecMainStatus
  expect "it is not restarted" '^failed$' property SubState
  expect "the reason is logged as an error" 'example.yaml:[0-9]+: gian' logged err..err

  cp /usr/share/doc/aortc/examples/example.yaml "$config"
  expect "a missing GPU fails the start" '^1$' exit_status systemctl start aortc@example
  eventually "that is tried again" '^[1-9]' property NRestarts
  systemctl stop aortc@example
}

test_start() {
  configure
  systemctl start aortc@example
  expect "it is ready" '^running$' property SubState
  local process
  process=/proc/$(property MainPID)
  expect "its user and group" '^aortc:aortc$' stat -c %U:%G "$process"
  expect "it has no capability" '^CapBnd:\s0+$' cat "$process/status"
  expect "its system calls are filtered" '^Seccomp:\s2$' cat "$process/status"
  eventually "status text" '^open \(start\), 0 frames' property StatusText
  expect "the runtime folder" '^750 aortc:aortc$' stat -c '%a %U:%G' "$run"
  for socket in control wfs tip-tilt; do
    expect "the $socket socket" '^660 aortc:aortc$' stat -c '%a %U:%G' "$run/$socket.sock"
  done
  expect "the group may operate it" '^example: open' as member aortc ctl "$config" status
  expect "others may not" '^aortc: error' as outsider aortc ctl "$config" status --timeout 5
  expect "TCP works in the sandbox" 'open' timeout 60 aortc top "$config" --count 1
  expect "progress is logged as information" 'ready' logged info..info
}

test_reload() {
  sed -i 's/gain: 0.4/gain: 0.25/' "$config"
  systemctl reload aortc@example
  expect "a reload takes the new gain" '^0.25$' ctl get controller.gain
  sed -i -e 's/gain: 0.25/gain: 0.5/' -e 's/offset: 0 /offset: 7 /' "$config"
  expect "a reload with an offset beyond the limits fails" '^1$' exit_status systemctl reload aortc@example
  expect "the daemon runs on" '^running$' property SubState
  expect "with the old gain" '^0.25$' ctl get controller.gain
  configure
}

test_stop() {
  start_simulator sim-stop
  eventually "frames are counted" ', [1-9][0-9]* frames' property StatusText
  ctl close
  systemctl stop sim-stop
  eventually "losing the mirror is logged as an error" 'fault: the mirror' logged err..err
  expect "its detaching is logged as a warning" 'detached' logged warning..warning
  systemctl stop aortc@example
  systemctl start aortc@example
  expect "a fault outlasts a stop" 'fault \(earlier_fault\)' ctl status

  start_simulator sim-park
  eventually "the mirror is back" 'fault \(earlier_fault\), engine' ctl status
  ctl flatten
  # The ramp takes longer than the unit's TimeoutStopSec.
  ctl set safety.ramp_s=30 mirrors.tip-tilt.park=0.5
  local start=$SECONDS
  systemctl stop aortc@example
  expect "the stop waits for the ramp, in seconds" '^(29|3[0-9])$' echo $((SECONDS - start))
  systemctl stop sim-park
  systemctl start aortc@example
  expect "the start after a clean stop" 'open \(start\)' ctl status
  systemctl stop aortc@example
}

test_watchdog() {
  # systemd reads this file at each start, so only the first run stalls.
  mkdir -p /run/systemd/system/aortc@example.service.d
  printf '[Service]\nEnvironmentFile=-/run/drill\n' >/run/systemd/system/aortc@example.service.d/drill.conf
  systemctl daemon-reload
  echo AORTC_DRILL=stall:100 >/run/drill
  systemctl start aortc@example
  rm /run/drill
  start_simulator sim-stall
  eventually "the watchdog sees a stalled loop" 'Watchdog timeout' logged emerg..info
  eventually "the daemon is restarted" '^1$' property NRestarts
  eventually "it comes back in fault" '^fault \(unclean_exit\)' property StatusText
  systemctl stop sim-stall aortc@example
}

# The loop has no camera, so its mirror only ramps between zero, the park shape and the offset.
configure_makers_mirror() {
  cat >/etc/aortc/bench.yaml <<'END'
version: 1
engine: cpu
rate_hz: 50
sensors:
  - {name: wfs, type: vector, frame: {width: 5}, source: {zmq: "ipc:///run/aortc/bench/wfs.sock", bind: true}}
mirrors:
  - name: dm
    actuators: 5
    sink: {zmq: "ipc:///run/aortc/bench/dm.sock"}
    offset: 0.5
    park: 0.75
    limits: {min: -1, max: 1, step: 0.0625}
control: {zmq: "ipc:///run/aortc/bench/control.sock"}
END
  printf '%s\n' DRIVER=/opt/aortc-alpao MIRROR=dm SERIAL=BAX000 \
    STAND_IN=/var/lib/aortc-mirror STAND_IN_SERIAL=BAX000 >/etc/aortc/bench.mirror
}

# What the stand-in for the SDK was given for the first actuator.
written() { sed -n 's/^write \([^ ]*\).*/\1/p' /var/lib/aortc-mirror/calls; }
last_written() { written | tail -n 1; }
# The daemon starts from the driver's zero, so only its exit goes beyond the offset.
greatest_written() { written | sort -g | tail -n 1; }
jumps() { written | awk '($1 - last) ^ 2 > 0.0625 ^ 2 { ++jumps } { last = $1 } END { print jumps + 0 }'; }

test_makers_mirror() {
  configure_makers_mirror
  local driver=aortc-mirror@bench
  systemctl start "$driver" aortc@bench
  eventually "the driver's mirror reaches the offset" '^0.5$' last_written
  systemctl stop "$driver"
  expect "stopping the driver stops the loop" '^inactive$' systemctl is-active aortc@bench
  expect "which first parks the mirror" '^0.75$' greatest_written
  expect "the SDK is closed at zero" '^0$' last_written

  systemctl start "$driver" aortc@bench
  eventually "the mirror is back at the offset" '^0.5$' last_written
  systemctl kill --signal KILL "$driver"
  eventually "a killed driver is not restarted" '^failed$' systemctl is-active "$driver"
  eventually "its loop faults" 'fault \(mirror_lost\)' aortc ctl /etc/aortc/bench.yaml status
  systemctl start "$driver" || true
  eventually "the next driver refuses to start" '^2$' systemctl show --value --property ExecMainStatus "$driver"
  echo last >/var/lib/aortc-mirror/aortc-mirror-BAX000.mark
  systemctl start "$driver"
  eventually "it starts once the mark is answered" 'mirror_lost\), engine' aortc ctl /etc/aortc/bench.yaml status
  systemctl stop "$driver"
  expect "it ends at zero again" '^0$' last_written
  expect "moves of more than a step" '^0$' jumps
}

test_adapt() {
  local config=/etc/aortc/modal.yaml
  sed -e 's|ipc://modal-wfs.sock|tcp://127.0.0.1:5560|' -e 's|ipc://modal-|ipc:///run/aortc/modal/|' \
    /usr/share/doc/aortc/examples/modal.yaml >"$config"
  echo 'safety: {frame_timeout_s: 60, stale_periods: none, slow_mirror_s: none}' >>"$config"
  aortc sim "$config" --calibrate --modes 40
  systemctl start aortc-adapt@modal
  eventually "adapt waits for its loop" 'waiting: no daemon' journalctl --unit aortc-adapt@modal --output cat
  systemctl start aortc@modal
  start_simulator sim-modal
  eventually "it takes hold of the law" '"adapted":true' ctl status --json
  systemctl stop aortc-adapt@modal
  expect "it gives the law back as it stops" '"adapted":false' ctl status --json
  expect "its exit status" '^0$' systemctl show --value --property ExecMainStatus aortc-adapt@modal
  systemctl stop aortc@modal
  systemctl stop sim-modal
}

test_ranks() {
  local config=/etc/aortc/ranks.yaml unit=aortc-ranks@ranks
  sed -e 's|ipc://modal-wfs.sock|tcp://127.0.0.1:5561|' -e 's|ipc://modal-|ipc:///run/aortc/ranks/|' \
    /usr/share/doc/aortc/examples/modal.yaml >"$config"
  printf '%s\n' 'safety: {frame_timeout_s: 60, stale_periods: none, slow_mirror_s: none, ramp_s: 4}' \
    'gpu: {timeout_s: 5}' >>"$config"
  echo 'MPIRUN_OPTIONS=-n 2 --oversubscribe' >/etc/aortc/ranks.ranks
  of_job() { systemctl show --value --property "$1" "$unit"; }
  systemctl start $unit
  expect "the job is ready" '^running$' of_job SubState
  start_simulator sim-ranks
  eventually "it closes" '^closed .*, [1-9][0-9]* frames' of_job StatusText
  expect "status shows the second rank" '^rank 1 on' ctl status
  sleep 12
  expect "rank 0 feeds the watchdog" '^0$' of_job NRestarts
  systemctl stop $unit
  expect "it stops cleanly after a long ramp" '^success$' of_job Result
  systemctl stop sim-ranks

  systemctl start $unit
  expect "so the next start is in no fault" '^modal: open' ctl status
  kill -KILL "$(grep -lz '^OMPI_COMM_WORLD_RANK=1$' /proc/[0-9]*/environ 2>/dev/null | cut -d / -f 3)"
  eventually "the job is restarted after a rank dies" '^1$' of_job NRestarts
  eventually "it comes back in fault" '^modal: fault' ctl status
  systemctl stop $unit
}

metrics() {
  exec 3<>/dev/tcp/127.0.0.1/9640
  printf 'GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3
  cat <&3
}

# The steps of docs/first-loop.md for the service, by an administrator whose files are private by default.
test_first_loop() (
  umask 077
  aortc init --service first --width 32 --height 32 --rate 100 --actuators 21 --min -5 --max 5 --step 0.5
  echo 'safety: {frame_timeout_s: 60, stale_periods: none, slow_mirror_s: none}' >>/etc/aortc/first.yaml
  systemctl start aortc@first aortc-dashboard@first
  systemd-run --quiet --collect --unit sim-first aortc sim first --bench --photons 10000
  eventually "the dashboard's unit sees the loop" '^aortc_mirror_attached.* 1$' metrics
  aortc calibrate all first --lamp-off 'aortc sim first --light off' --lamp-on 'aortc sim first --light lamp'
  expect "calibrate all closes the service's loop" '^first: closed' aortc ctl first status
  systemctl restart aortc@first
  eventually "the calibration outlasts a restart" '^0$' exit_status aortc ctl first close
  systemctl stop aortc@first aortc-dashboard@first
  systemctl stop sim-first
)

# Shows systemd and nvidia-modprobe what they would see of a loaded driver with two GPUs and a MIG instance.
pretend_driver() {
  sed '/^Character devices:/a 195 nvidia-frontend\n235 nvidia-uvm\n236 nvidia-caps' /proc/devices >/run/devices
  printf '%s 1 0 - Live 0x0\n' nvidia nvidia_uvm >/run/modules
  mount --bind /run/devices /proc/devices
  mount --bind /run/modules /proc/modules
  mount --types tmpfs tmpfs /proc/driver
  local minor gpu instance=/proc/driver/nvidia/capabilities/gpu0/mig/gi1
  for minor in 0 3; do
    gpu=/proc/driver/nvidia/gpus/0000:0$minor:00.0
    mkdir -p "$gpu"
    printf 'Model: \t\t none\nDevice Minor: \t %s\n' "$minor" >"$gpu/information"
  done
  mkdir -p "$instance/ci0"
  printf 'DeviceFileMinor: 12\nDeviceFileMode: 292\nDeviceFileModify: 1\n' >"$instance/access"
  printf 'DeviceFileMinor: 13\nDeviceFileMode: 292\nDeviceFileModify: 1\n' >"$instance/ci0/access"
}

# Opens a device as the daemon's user, under the unit's device policy.
open_in_unit() {
  echo "$BASHPID" >"/sys/fs/cgroup$(property ControlGroup)/cgroup.procs"
  as aortc head -c 0 "$1"
}

test_device_nodes() {
  configure
  pretend_driver
  systemctl start aortc@example
  expect "it starts with a driver and no nvidia-modprobe" '^running$' property SubState
  systemctl stop aortc@example

  dpkg --install /opt/nvidia-modprobe_*.deb
  systemctl start aortc@example
  local node
  for node in nvidiactl=195:255 nvidia0=195:0 nvidia3=195:3 nvidia-uvm=235:0 nvidia-uvm-tools=235:1 \
    nvidia-caps/nvidia-cap12=236:12 nvidia-caps/nvidia-cap13=236:13; do
    expect "/dev/${node%=*} is made" "^${node#*=}$" stat -c %Hr:%Lr "/dev/${node%=*}"
    # The kernel looks for a driver only once the policy has let the call through.
    expect "the daemon may open it" 'No such device' open_in_unit "/dev/${node%=*}"
  done
  mknod --mode 666 /dev/other c 237 0
  expect "but no other device" 'Operation not permitted' open_in_unit /dev/other
  systemctl stop aortc@example

  sed '/nvidia-uvm/d' /run/devices >/run/devices-without-uvm
  mount --bind /run/devices-without-uvm /proc/devices
  rm /dev/nvidia-uvm
  expect "a node that cannot be made fails the start" '^1$' exit_status systemctl start aortc@example
  eventually "that is logged as an error" '^nvidia-modprobe -u -c 0 failed' logged err..err
  umount /proc/devices
  eventually "it starts once the driver is whole" '^running$' property SubState
  expect "and may open the late node" 'No such device' open_in_unit /dev/nvidia-uvm
  systemctl stop aortc@example

  umount /proc/devices /proc/modules /proc/driver
  systemctl start aortc@example
  expect "it starts with nvidia-modprobe and no driver" '^running$' property SubState
}

test_removal() {
  dpkg --remove aortc
  expect "removing the package stops the loop" '^inactive$' property ActiveState
  expect "it keeps the configuration" '^0$' exit_status test -f "$config"
}

test_package
test_first_loop
test_refusals
test_start
test_reload
test_stop
test_watchdog
test_makers_mirror
test_adapt
test_ranks
test_device_nodes
test_removal
echo "All checks passed"
