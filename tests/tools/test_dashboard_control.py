"""The orders of `aortc dashboard --control`, sent as its page sends them."""

import json
import signal
from contextlib import closing, contextmanager

import numpy as np
import pytest
import zmq

from support.control import controlled_rig
from support.dashboard import Dashboard, fetch
from support.peers import Peer
from support.program import eventually, refusal

rig = pytest.fixture(controlled_rig, name="rig")


@pytest.fixture
def dashboard(rig):
    rig.start()
    with Dashboard(rig.config.folder / "loop.yaml", "--control") as dashboard:
        eventually(lambda: overview(dashboard)["control"]["gain"], "the gain")
        yield dashboard


def overview(dashboard):
    return json.loads(dashboard.get("/loops/0/overview"))[0]


def post(dashboard, body, path="/loops/0/order", method="POST", **changes):
    headers = {"Origin": dashboard.url.rstrip("/"), "Authorization": f"Bearer {dashboard.token}"} | changes
    headers = {name: value for name, value in headers.items() if value is not None}
    return fetch(dashboard.port, path, method, headers=headers, body=body)


def order_text(dashboard, op, **fields):
    loop = overview(dashboard)
    return json.dumps(
        {"op": op, "run": loop["status"]["run"], "shown_ms": loop["control"]["shown_ms"]} | fields
    )


def give(dashboard, op, **fields):
    status, _, body = post(dashboard, order_text(dashboard, op, **fields))
    assert status == 200, body
    return json.loads(body)["number"]


def outcome(dashboard, number):
    def ended():
        (order,) = (one for one in overview(dashboard)["control"]["orders"] if one["number"] == number)
        return order["outcome"] != "waiting" and f"{order['outcome']} {order['message']}".strip()

    return eventually(ended, "the order's outcome")


@contextmanager
def frozen(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_an_order_needs_the_token_the_pages_origin_and_a_small_post(rig, dashboard):
    order = order_text(dashboard, "open")
    wrong = dashboard.token[:-1] + ("0" if dashboard.token[-1] != "0" else "1")
    for token in (None, "Bearer ", f"Bearer {wrong}", f"Bearer {dashboard.token[:-1]}", dashboard.token):
        assert post(dashboard, order, Authorization=token)[0] == 401
    for origin in (
        None,
        "null",
        "http://other.example",
        "http://127.0.0.1:1",
        dashboard.url[:-1] + ".example",
    ):
        assert post(dashboard, order, Origin=origin)[0] == 403
    assert post(dashboard, order, Host="other.example", Origin="http://other.example")[0] == 403
    assert [post(dashboard, None, method=method)[0] for method in ("GET", "PUT", "OPTIONS")] == [
        404,
        405,
        405,
    ]
    assert post(dashboard, order + " " * 1024)[0] == 413
    with pytest.raises(ConnectionError):
        post(dashboard, iter([order.encode(), b" " * 1024]))  # in chunks, with no length
    assert post(dashboard, order, "/loops/1/order")[0] == 404
    malformed = [
        "",
        "[" * 1000,
        "[]",
        '{"op": "open"}',
        order.replace("open", "reload"),
        order.replace("open", "gain"),
    ]
    assert {post(dashboard, body)[0] for body in malformed} == {400}
    assert overview(dashboard)["control"]["orders"] == [] and rig.control.status()["state"] == "closed"

    assert outcome(dashboard, give(dashboard, "open")) == "done" and rig.control.status()["state"] == "open"
    assert "frame-ancestors 'none'" in fetch(dashboard.port, "/")[1]["Content-Security-Policy"]
    for path in ("/", "/controls.js", "/metrics", "/loops/0/overview", "/loops/0/detail"):
        assert dashboard.token.encode() not in dashboard.get(path)


def test_without_the_flag_even_another_dashboards_token_gives_no_order(rig, dashboard):
    file = rig.config.folder / "loop.yaml"
    with Dashboard(file) as read_only, Dashboard(file, "--control") as second:
        assert second.token != dashboard.token
        read_only.token = dashboard.token
        order = order_text(dashboard, "open")
        assert [post(read_only, order, path)[0] for path in ("/loops/0/order", "/unlock")] == [405, 405]
    assert rig.control.status()["state"] == "closed"
    assert "loopback" in refusal("dashboard", file, "--control", "--listen", "192.0.2.7")
    assert "both sockets" in refusal("dashboard", rig.config.endpoint("telemetry"), "--control")


def test_the_page_cannot_reverse_a_filters_default_gain_or_go_by_way_of_zero(rig, dashboard):
    law = {"type": "iir", "numerator": np.array([0.3]), "denominator": np.array([1.0, -0.9])}
    rig.change({f"controller.{key}": value for key, value in (law | {"gain": None, "leak": None}).items()})
    assert "expected the sign of the present gain, 1" in outcome(
        dashboard, give(dashboard, "gain", gain=-0.5)
    )
    assert "open the loop instead" in outcome(dashboard, give(dashboard, "gain", gain=0))
    rig.change({"controller.gain": 0})
    assert "sign is unknown" in outcome(dashboard, give(dashboard, "gain", gain=-0.5))


def test_a_gain_scales_the_modes_and_overrules_adapt_only_if_asked_to(rig, dashboard):
    rig.change({"controller.gain": np.array([0.4, 0.2, 0, 0.1, 0.4])})
    eventually(lambda: overview(dashboard)["control"]["gain"]["count"] == 5, "the modal gains")
    assert outcome(dashboard, give(dashboard, "gain", gain=0.2)) == "done"
    assert "ratios" in outcome(dashboard, give(dashboard, "gain", gain=0))
    assert "sign" in outcome(dashboard, give(dashboard, "gain", gain=-0.2))
    assert outcome(dashboard, give(dashboard, "gain", gain=1e300)).startswith("refused")
    np.testing.assert_allclose(rig.control.get("controller.gain"), [0.2, 0.1, 0, 0.05, 0.2], rtol=1e-6)

    rig.control.do("open")
    rig.change({"reconstructor.modes_to_commands": np.eye(5), "controller.gain": 0.3})
    rig.control.do("set", {"controller.adapted.probe": 0, "lease_s": 600})
    eventually(lambda: overview(dashboard)["status"]["adapted"], "adapt's lease")
    assert "adapt" in outcome(dashboard, give(dashboard, "gain", gain=0.25))
    assert outcome(dashboard, give(dashboard, "gain", gain=0.25, overrules_adapt=True)) == "done"
    assert (rig.control.get("controller.gain"), rig.control.status()["adapted"]) == (0.25, False)


def test_an_order_reaches_neither_a_daemon_that_wakes_nor_its_successor(rig, dashboard):
    held_up = give(dashboard, "open", shown_ms=overview(dashboard)["control"]["shown_ms"] - 6000)
    assert "held up" in outcome(dashboard, held_up)
    with frozen(rig.daemon):
        number = give(dashboard, "open")
        assert dashboard.samples()
        assert outcome(dashboard, number) == "refused the daemon does not answer, so the order was not sent"
    assert outcome(dashboard, give(dashboard, "gain", gain=0.25)) == "done"  # which queues behind any `open`
    old = rig.control.status()
    assert old["state"] == "closed"

    rig.stop()
    assert outcome(dashboard, give(dashboard, "open")).startswith("refused")
    rig.restart()
    eventually(lambda: overview(dashboard)["control"]["gain"] == {"largest": 0.3, "count": 1}, "the new run")
    assert "restarted" in outcome(dashboard, give(dashboard, "flatten", run=old["run"]))
    assert outcome(dashboard, give(dashboard, "close")) == "done"
    assert rig.control.status()["generation"] == 0


def test_an_order_goes_only_to_the_daemon_whose_telemetry_is_shown(rig, config, folder):
    rig.start()
    other = f"ipc://{folder}/other.sock"
    with (
        closing(Peer(zmq.XPUB, other, bind=True)) as shown,
        Dashboard(config.write(), "--control", "--set", f"telemetry.zmq={other}") as dashboard,
    ):
        next(parts for parts in shown.incoming("the dashboard") if parts == [b"\x01status"])
        status = rig.control.status()
        shown.socket.send_multipart([b"status", json.dumps(status | {"run": status["run"] ^ 1}).encode()])
        eventually(lambda: overview(dashboard)["status"], "the status")
        eventually(lambda: "restarted" in outcome(dashboard, give(dashboard, "open")), "the daemon's refusal")
    assert rig.control.status()["state"] == "closed"
