"""The dashboard's server, and its metrics under the real Prometheus."""

import json
import math
import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import yaml
import zmq

from support.alarms import diverging_loop, lose_position
from support.config import random_frames
from support.control import Control
from support.dashboard import Dashboard, fetch, prometheus_program
from support.messages import encode
from support.peers import Peer
from support.program import PATIENCE_S, REPOSITORY, eventually, refusal
from support.rig import free_tcp_endpoint
from support.sky import MISSHAPEN, REPORT, send_report

FRAME = random_frames(1)[0]
FAULT_ALERT = quote('ALERTS{alertname="AortcFault"}')
RULES = REPOSITORY / "docs/prometheus-alerts.yaml"


@pytest.fixture
def dashboard(config):
    config["control.zmq"] = "ipc://control.sock"
    with Dashboard(config.write("watched.yaml")) as dashboard:
        yield dashboard


def promtool(*arguments, text=None):
    command = [prometheus_program("promtool"), *arguments]
    result = subprocess.run(command, input=text, capture_output=True, timeout=PATIENCE_S)
    assert result.returncode == 0, result


def test_the_metrics_agree_with_telemetry_and_have_an_edge_at_the_deadline(rig, dashboard):
    rig.config.update({"deadline_us": 33.5, "telemetry.stages": True})
    assert dashboard.samples() == {("aortc_up", frozenset({("loop", "rig")})): 0}
    rig.start()
    for _ in range(50):
        rig.step(FRAME)
    rig.camera.send(FRAME[:5])
    status = rig.telemetry.counted(51)
    total = rig.telemetry.until("latency", lambda body: body["total"]["count"] == 50)["total"]
    dashboard.await_sample("aortc_frames_total", 1, loop="rig", sensor="wfs", outcome="rejected")
    dashboard.await_sample("aortc_stage_seconds_count", 50, loop="rig", stage="product")
    samples = dashboard.await_sample("aortc_latency_seconds_count", 50, loop="rig")

    def value(name, **labels):
        return samples[f"aortc_{name}", frozenset({"loop": "rig", **labels}.items())]

    assert [value("state", state=state) for state in ("open", "closed", "hold", "fault")] == [0, 1, 0, 0]
    assert value("frames_total", sensor="wfs", outcome="processed") == 50
    assert (value("late_frames_total"), value("deadline_seconds")) == (status["frames"]["late"], 33.5e-6)
    assert value("latency_seconds_sum") == pytest.approx(total["sum_us"] / 1e6)
    buckets = {
        float(dict(labels)["le"]): count
        for (name, labels), count in samples.items()
        if name == "aortc_latency_seconds_bucket"
    }
    assert 33.5e-6 in buckets and len(buckets) == 24
    for edge_s, count in buckets.items():
        assert count == sum(frames for edge_us, frames in total["bins"] if edge_us / 1e6 <= edge_s)
    promtool("check", "metrics", text=dashboard.get("/metrics"))

    rig.daemon.stop()
    assert len(dashboard.await_sample("aortc_up", 0, loop="rig")) == 1
    rig.start_daemon()
    dashboard.await_sample("aortc_latency_seconds_count", 0, loop="rig")


def test_a_real_prometheus_scrapes_it_and_raises_the_example_alert(rig, dashboard):
    rig.start()
    address = free_tcp_endpoint().removeprefix("tcp://")
    (block,) = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/runbook.md").read_text(), re.DOTALL)
    settings = yaml.safe_load(block.replace(":9640", f":{dashboard.port}"))
    settings |= {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(RULES)],
    }
    (file := rig.config.folder / "prometheus.yaml").write_text(yaml.safe_dump(settings))
    flags = [f"--config.file={file}", f"--web.listen-address={address}", f"--storage.tsdb.path={file}.data"]

    def query(expression):
        try:
            status, _, body = fetch(int(address.split(":")[1]), f"/api/v1/query?query={expression}")
        except ConnectionError:
            return []
        return json.loads(body)["data"]["result"] if status == 200 else []

    with subprocess.Popen(
        [prometheus_program("prometheus"), *flags], stderr=subprocess.DEVNULL
    ) as prometheus:
        try:
            for _ in range(7):
                rig.step(FRAME)
            (found,) = eventually(lambda: query("aortc_latency_seconds_count==7"), "the scraped histogram")
            assert found["metric"]["loop"] == "rig" and not query(FAULT_ALERT)
            rig.mirror.close()
            (alert,) = eventually(lambda: query(FAULT_ALERT), "an alert")
            assert (alert["metric"]["loop"], alert["metric"]["alertstate"]) == ("rig", "firing")
            eventually(lambda: query("aortc_faults_total==1"), "the count of faults")
        finally:
            prometheus.terminate()


def test_each_example_alert_fires_for_a_bad_loop_and_not_for_a_good_one(folder):
    promtool("check", "rules", RULES)
    series = {  # the good loop's values and the bad one's
        'up{job="aortc", LOOP}': ("1+0x20", "0+0x20"),
        "aortc_up{LOOP}": ("1+0x20", "0+0x20"),
        'aortc_state{state="fault", LOOP}': ("0+0x20", "1+0x20"),
        'aortc_state{state="hold", LOOP}': ("0+0x20", "1+0x20"),
        'aortc_frames_total{outcome="processed", sensor="slow", LOOP}': ("0+1x20", "5+0x20"),
        "aortc_latency_seconds_count{LOOP}": ("0+10000x20", "0+10000x20"),
        "aortc_late_frames_total{LOOP}": ("0+5x20", "0+20x20"),
        'aortc_frames_total{outcome="processed", LOOP}': ("0+10000x20", "0+10000x20"),
        'aortc_frames_total{outcome="lost", LOOP}': ("0+50x20", "0+200x20"),
        'aortc_mirror_position_known{mirror="dm", LOOP}': ("1+0x20", "0+0x20"),
        'aortc_offload_position_known{offload="mount", LOOP}': ("1+0x20", "0+0x20"),
        "aortc_frame_rate_off_nominal{LOOP}": ("0+0x20", "1+0x20"),
        "aortc_diverging{LOOP}": ("0+0x20", "1+0x20"),
        'aortc_silent_actuators{mirror="dm", LOOP}': ("0+0x20", "1+0x20"),
        "aortc_gpu_neighbours{LOOP}": ("0+0x20", "1+0x20"),
    }
    inputs = [
        {"series": name.replace("LOOP", f'loop="{loop}"'), "values": values}
        for name, both in series.items()
        for loop, values in zip(("good", "bad"), both, strict=True)
    ]
    names = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]
    expected = [{"labels": f'{{alertname="{name}", loop="bad"}}', "value": 1} for name in names]
    check = {
        "expr": 'count by (alertname, loop) (ALERTS{alertstate="firing"})',
        "eval_time": "3m",
        "exp_samples": expected,
    }
    case = {"interval": "10s", "input_series": inputs, "promql_expr_test": [check]}
    (file := folder / "rules.yaml").write_text(
        yaml.safe_dump({"rule_files": [str(RULES)], "evaluation_interval": "10s", "tests": [case]})
    )
    promtool("test", "rules", file)


def test_a_run_that_was_replaced_unseen_is_stale_until_the_next_speaks(rig, dashboard):
    rig.start()
    dashboard.await_sample("aortc_up", 1, loop="rig")
    with closing(Control(rig.config)) as control:
        control.do("set", {"telemetry.interval_s": 3600})
    eventually(lambda: b'"interval_s":3600' in dashboard.get("/loops/0/overview"), "the long interval")
    dashboard.process.send_signal(signal.SIGSTOP)
    rig.daemon.kill()
    with closing(Peer(zmq.XPUB, rig.config.endpoint("telemetry"), bind=True)) as silent:
        dashboard.process.send_signal(signal.SIGCONT)
        next(parts for parts in silent.incoming("the dashboard") if parts == [b"\x01stages"])
        assert list(dashboard.samples().values()) == [0]


def test_a_daemon_that_says_something_else_costs_no_other_its_metrics(rig):
    rig.start()
    endpoint = f"ipc://{rig.config.folder}/other.sock"
    with (
        closing(Peer(zmq.XPUB, endpoint, bind=True)) as other,
        Dashboard(endpoint, rig.config.folder / "loop.yaml") as dashboard,
    ):
        next(parts for parts in other.incoming("the dashboard") if parts == [b"\x01status"])
        for body in (b'{"run": 1, "interval_s": 100, "name": "odd"}', b'{"run": 2}'):
            other.socket.send_multipart([b"status", body])
        eventually(lambda: b"odd" in dashboard.get("/loops/0/overview"), "its status")
        assert (
            dashboard.await_sample("aortc_up", 1, loop="rig")["aortc_up", frozenset({("loop", endpoint)})]
            == 0
        )


def test_a_backlog_holds_up_neither_pages_nor_a_stop(config, dashboard):
    backlog = 900
    with closing(Peer(zmq.XPUB, config.endpoint("telemetry"), bind=True)) as daemon:
        next(parts for parts in daemon.incoming("the dashboard") if parts == [b"\x01status"])
        slow_to_parse = [{}] * 5000
        for number in range(backlog):
            status = {"run": 1, "interval_s": 100, "number": number, "padding": slow_to_parse}
            daemon.socket.send_multipart([b"status", json.dumps(status).encode()])
        seen = eventually(lambda: json.loads(dashboard.get("/loops/0/overview"))[0]["status"], "a status")
        assert seen["number"] < backlog - 1
        dashboard.stop()


def test_stages_that_are_switched_off_leave_the_metrics(rig, dashboard):
    rig.config["telemetry.stages"] = True
    rig.start()
    dashboard.await_sample("aortc_stage_seconds_count", 0, loop="rig", stage="send")
    with closing(Control(rig.config)) as control:
        control.do("set", {"telemetry.stages": False})
    eventually(lambda: b"stage_seconds" not in dashboard.get("/metrics"), "them to go")


def test_a_restart_in_fault_keeps_the_cause(rig, dashboard):
    def last_fault():
        (loop,) = json.loads(dashboard.get("/loops/0/overview"))
        return (
            loop["status"] and loop["last_fault"] and (loop["status"]["cause"], loop["last_fault"]["cause"])
        )

    rig.start()
    rig.mirror.close()
    eventually(lambda: last_fault() == ("mirror_lost", "mirror_lost"), "the fault")
    shapes = eventually(lambda: json.loads(dashboard.get("/loops/0/fault")), "its shapes")
    rig.daemon.stop()
    rig.start_daemon()
    eventually(lambda: last_fault()[0] == "earlier_fault", "the new run")
    assert last_fault()[1] == "mirror_lost" and json.loads(dashboard.get("/loops/0/fault")) == shapes


def test_it_is_read_only_on_loopback_and_serves_only_what_is_built_in(dashboard):
    status, headers, page = fetch(dashboard.port, "/")
    assert status == 200 and "default-src 'self'" in headers["Content-Security-Policy"]
    for link in re.findall(r'(?:src|href)="(?!data:)(.*?)"', page.decode()):
        assert "//" not in link and dashboard.get(f"/{link}")
    assert [fetch(dashboard.port, "/metrics", method)[0] for method in ("POST", "PUT", "DELETE")] == [405] * 3
    for path in [
        "/../watched.yaml",
        "/watched.yaml",
        "/loops/",
        "/loops/1/detail",
        "/loops/x/detail",
    ]:
        assert fetch(dashboard.port, path)[0] == 404
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [words[1] for words in sockets if words[3] == "0A"]
    assert [place for place in listening if place.endswith(f":{dashboard.port:04X}")] == [
        f"0100007F:{dashboard.port:04X}"
    ]


def test_a_foreign_host_name_is_refused_on_every_path(config):
    with Dashboard(config.write(), "--host", "RTC.example") as dashboard:
        foreign = [
            "other.example",
            "localhost.other.example:80",
            "127.0.0.1.example",
            "[rtc.example]",
            "[",
            "",
        ]
        for host in foreign:
            for path in ("/", "/main.js", "/metrics", "/loops/0/overview", "/absent"):
                status, _, body = fetch(dashboard.port, path, host=host)
                assert (status, b"--host" in body) == (403, True), (host, path)
        own = ["localhost:9640", "127.0.0.1", "192.0.2.7:80", "[::1]:9640", "[::1]", "rtc.example.:1"]
        for host in [*own, socket.gethostname()]:
            assert fetch(dashboard.port, "/metrics", host=host)[0] == 200, host


def test_clients_that_stall_hold_up_no_other(dashboard):
    with ExitStack() as stack:
        for request in 20 * [b"", b"GET / HT", 50 * b"GET /chart.min.js HTTP/1.1\r\nHost: localhost\r\n\r\n"]:
            stack.enter_context(socket.create_connection(("127.0.0.1", dashboard.port))).sendall(request)
        assert b"aortc_up" in dashboard.get("/metrics")


def test_arrays_are_asked_for_only_for_a_page_and_garbage_is_ignored(config, dashboard):
    with closing(Peer(zmq.XPUB, config.endpoint("telemetry"), bind=True)) as daemon:
        topics = (parts[0][1:] for parts in daemon.incoming("a subscription"))
        assert {next(topics) for _ in range(9)} == {
            b"latency",
            b"jitter",
            b"age",
            b"applied",
            b"stages",
            b"status",
            b"event",
            b"sky",
            b"fault_shapes",
        }
        dashboard.get("/metrics")
        assert not daemon.socket.poll(300)
        dashboard.get("/loops/0/overview")
        assert b"pixels." in {next(topics) for _ in range(4)}

        for topic in (b"status", b"latency", b"event", b"sky", b"layout", b"fault_shapes", b"slopes.wfs"):
            for body in (b"\xff", b"[]", b"{}", b'{"run": 1, "interval_s": "x"}', 9000 * b"[" + 9000 * b"]"):
                daemon.socket.send_multipart([topic, body])
        image = np.random.default_rng(0).integers(0, 60000, (600, 1030), dtype=np.uint16)
        daemon.socket.send_multipart([b"pixels.wfs", encode(image)])
        eventually(lambda: b"pixels.wfs" in dashboard.get("/loops/0/overview"), "the image")
    preview = np.frombuffer(dashboard.get("/loops/0/pixels.wfs"), np.float32)
    assert preview[:3].tolist() == [344, 200, 3]
    assert np.array_equal(
        preview[3:], np.pad(image, ((0, 0), (0, 2))).reshape(200, 3, 344, 3).max((1, 3)).ravel()
    )
    assert np.frombuffer(dashboard.get("/loops/0/slopes.wfs"), np.float32).tolist() == [0, 0, 1]
    assert list(dashboard.samples().values()) == [0] and dashboard.get("/loops/0/detail")


def test_loops_of_one_name_are_told_apart_and_any_label_is_valid(config):
    files = [config.write(name) for name in ("one.yaml", 'a "b" \\ c.yaml')]
    with Dashboard(*files, config.endpoint("telemetry")) as dashboard:
        promtool("check", "metrics", text=dashboard.get("/metrics"))
        labels = [loop["label"] for loop in json.loads(dashboard.get("/loops/0/overview"))]
    assert labels == [*map(str, files), config.endpoint("telemetry")]


def test_it_keeps_off_the_loops_core(config):
    cores = sorted(os.sched_getaffinity(0))
    config["realtime.cores"] = cores[-1:]
    with Dashboard(config.write()) as dashboard:
        assert sorted(os.sched_getaffinity(dashboard.process.pid)) == (cores[:-1] or cores)


def test_refusals(config, dashboard):
    file = config.write()
    assert "is the port free" in refusal("dashboard", file, "--port", str(dashboard.port), status=1)
    assert "--port: found 65536" in refusal("dashboard", file, "--port", "65536")
    assert "--listen: found 'here'" in refusal("dashboard", file, "--listen", "here")
    assert "--host: found 'rtc:80'" in refusal("dashboard", file, "--port", "0", "--host", "rtc:80")
    assert "twice" in refusal("dashboard", file, file)
    config.remove("telemetry")
    assert "telemetry.zmq" in refusal("dashboard", config.write())


def test_an_unknown_position_is_in_the_metrics(rig, dashboard):
    lose_position(rig)
    samples = dashboard.await_sample("aortc_mirror_position_known", 0, loop="rig", mirror="dm")
    assert samples["aortc_diverging", frozenset({("loop", "rig")})] == 0


def test_the_time_to_the_mirror_and_divergence_are_in_the_metrics(rig, dashboard):
    with diverging_loop(rig):
        dashboard.await_sample("aortc_diverging", 1, loop="rig")
        dashboard.await_sample("aortc_mirror_position_known", 1, loop="rig", mirror="dm")
        dashboard.await_sample("aortc_applied_seconds_bucket", 6, loop="rig", le="0.002")
        dashboard.await_sample("aortc_applied_seconds_count", 10, loop="rig")


def of_the_sky(samples):
    """By name and by the value of any further label."""
    return {
        " ".join([name.removeprefix("aortc_"), *(value for key, value in labels if key != "loop")]): number
        for (name, labels), number in samples.items()
        if name.startswith(("aortc_sky", "aortc_adapt", "aortc_silent"))
    }


def test_the_sky_is_in_the_metrics_in_base_units_while_it_is_known(rig, dashboard):
    rig.start()
    assert of_the_sky(dashboard.await_sample("aortc_up", 1, loop="rig")) == {}
    with closing(Control(rig.config)) as control:
        send_report(control, REPORT)
        samples = dashboard.await_sample("aortc_sky_strehl_ratio", 0.78, loop="rig")
        promtool("check", "metrics", text=dashboard.get("/metrics"))
        idle = {f"adapt_state {state}": 0 for state in ("measuring", "fallen_back", "operator")}
        assert of_the_sky(samples) == pytest.approx(
            idle
            | {
                "adapt_state adapting": 1,
                "adapt_improvement_ratio": 2.5,
                "adapt_fallbacks_total": 3,
                "adapt_ncpa_held_ratio": 0.75,
                "silent_actuators dm": 2,
                "sky_residual_rms": 0.123,
                "sky_strehl_ratio": 0.78,
                "sky_wavelength_meters": 1.65e-6,
                "sky_r0_meters": 0.144,
                "sky_seeing_radians": math.radians(0.7 / 3600),
                "sky_coherence_time_seconds": 0.0045,
                "sky_optical_gain_ratio": 0.85,
                "sky_delay_seconds": 0.01125,  # at 200 Hz
                "sky_flux_counts wfs": 78000,
                "sky_stroke_used_ratio dm": 0.42,
                "sky_error_meters fitting": 120e-9,
                "sky_error_meters temporal": 40e-9,
                "sky_error_meters noise": 30e-9,
                "sky_error_meters total": 130e-9,
                "sky_line_hertz": 47,
                "sky_line_mode": 1,
                "sky_line_open_rms": 0.3,
                "sky_line_closed_rms": 0.02,
            }
        )

        send_report(control, dict.fromkeys(REPORT) | {"lines": [], "silent_actuators": []})
        samples = dashboard.await_sample("aortc_silent_actuators", 0, loop="rig", mirror="dm")
        assert of_the_sky(samples) == {"silent_actuators dm": 0}
        send_report(control, MISSHAPEN)
        samples = dashboard.await_sample("aortc_sky_residual_rms", 0.5, loop="rig")
        assert of_the_sky(samples) == {"sky_residual_rms": 0.5}

    rig.daemon.stop()
    dashboard.await_sample("aortc_up", 0, loop="rig")
    rig.start_daemon()
    assert of_the_sky(dashboard.await_sample("aortc_up", 1, loop="rig")) == {}
