"""Envelopes, ids, conditions, and requests that are malformed or too large."""

import json

import numpy as np
import pytest
import zmq

from support.config import HEIGHT, WIDTH
from support.control import controlled_rig, request_parts
from support.messages import encode
from support.program import eventually

rig = pytest.fixture(controlled_rig, name="rig")

DARK = np.ones((HEIGHT, WIDTH), np.float32)
SET_DARK, DARK_PART = request_parts("set", {"sensors.wfs.dark": DARK})


@pytest.mark.parametrize("kind", [zmq.REQ, zmq.DEALER], ids=["REQ", "DEALER"])
def test_every_op_from_either_socket(rig, kind):
    rig.start()
    control = rig.add_control(kind)
    control.do("set", {"sensors.wfs.dark": DARK})
    assert np.array_equal(control.get("sensors.wfs.dark"), DARK)
    assert np.array_equal(control.do("save")["result"]["values"]["sensors.wfs.dark"], DARK)
    control.do("reload", {"force": True})
    assert control.get("sensors.wfs.dark") == 0
    for op, state in dict(pause="hold", resume="closed", open="open", close="closed", flatten="open").items():
        control.do(op)
        assert control.status()["state"] == state


def test_other_forms_of_a_request(rig):
    rig.start_daemon()
    control = rig.add_control()
    control.socket.send_multipart([SET_DARK, DARK_PART[:64], DARK_PART[64:]])
    assert control.receive()["result"] == {"changed": ["sensors.wfs.dark"]}
    control.socket.send_multipart([b"", b'{"op": "status"}'])
    delimiter, reply = next(control.incoming("a reply"))
    assert (delimiter, json.loads(reply)["ok"]) == (b"", True)
    for any_id in (0, -1.5, 2**64 - 1, "é\n", None):
        control.do("status", id=any_id)


def test_conditions(rig):
    rig.start_daemon()
    control = rig.add_control()
    status = control.status()
    now = {"if_run": status["run"], "if_generation": status["generation"]}
    for op, args in [("set", {"controller.gain": 1}), ("open", {}), ("reload", {})]:
        for name, value in now.items():
            error = control.refusal(op, args, **now | {name: value + 1})
            assert (error["code"], error["key"]) == ("conflict", name)
    for gain in (0.1, 0.2):  # both are on their way before either is judged
        control.send("set", {"controller.gain": gain}, **now)
    assert [control.receive()["ok"] for _ in range(2)] == [True, False]
    assert control.get("controller.gain") == 0.1


def test_get_gives_the_values_of_the_generation_that_it_names(rig):
    rig.config["controller.gain"] = 0
    rig.start_daemon()
    reader, writer = rig.add_control(), rig.add_control()
    for generation in range(1, 200):
        writer.send("set", {"controller.gain": generation / 256})
        answered = False
        while not answered:
            answered = writer.socket.poll(0)
            seen = reader.status()["generation"]
            reply = reader.do("get", {"key": "controller.gain"})
            assert reply["generation"] >= seen
            assert reply["result"]["controller.gain"] == reply["generation"] / 256
        assert writer.receive()["generation"] == generation


def test_a_repeated_id_gets_the_first_reply_and_does_nothing(rig):
    rig.start_daemon()
    control = rig.add_control()
    first = control.do("set", {"controller.gain": 0.1}, id=7)
    control.do("set", {"controller.gain": 0.2})
    assert control.ask("set", {"controller.gain": 0.1}, id=7) == first
    assert control.ask("set", {"controller.gain": 0.5}, id=7) == first
    assert rig.add_control(zmq.REQ).ask("set", {"controller.gain": 0.1}, id=7) == first
    assert control.get("controller.gain") == 0.2
    # Another client's different request is no repeat.
    assert (
        rig.add_control().do("set", {"controller.gain": 0.6}, id=7)["generation"] == first["generation"] + 2
    )


def test_a_repeat_during_a_ramp_waits_for_the_same_reply(rig):
    rig.config["safety.ramp_s"] = 100
    generation = rig.start().header.generation
    for _ in range(2):
        rig.control.send("set", {"mirrors.dm.offset": 0.5}, id=1)
    rig.control.await_status(settled=False)
    rig.add_control().do("set", {"safety.ramp_s": 0})
    first = rig.control.receive()
    assert (first["generation"], rig.control.receive()) == (generation + 1, first)
    assert rig.control.status()["generation"] == generation + 2


def test_malformed_requests_are_answered_and_change_nothing(rig):
    rig.start_daemon()
    control = rig.add_control(zmq.REQ)
    generation = control.status()["generation"]
    for *parts, said in [
        (b"", "JSON"),
        (b"\xff\x00status", "JSON"),
        (b'{"op": "status"} x', "JSON"),
        (b'{"op": "set", "args": {"controller.gain": NaN}}', "JSON"),
        (b'{"op": "set", "args": {"controller.gain": 1e999}}', "JSON"),
        (b'{"op": "set", "args": {"controller.gain": 1, "controller.gain": 2}}', "twice"),
        (b"[" * 100_000, "deep"),
        (b" " * (1 << 20) + b"{}", "1 MB"),
        (b'"status"', "object"),
        (b"{}", "op"),
        (b'{"op": 5}', "op"),
        (b'{"op": "status", "id": [1]}', "id"),
        (b'{"op": "status", "id": "%s"}' % (b"x" * 1000), "id"),
        (b'{"op": "status", "args": []}', "args"),
        (b'{"op": "open", "if_generaton": 1}', "if_generaton"),
        (b'{"op": "open", "if_run": -1}', "if_run"),
        (b'{"op": "open", "args": {"mirror": "dm"}}', "mirror"),
        (b'{"op": "open", "args": {"mirrors": [1]}}', "mirrors"),
        (b'{"op": "get"}', "key"),
        (b'{"op": "set"}', "args"),
        (b'{"op": "reload", "args": {"force": 1}}', "force"),
        (b'{"op": "status"}', DARK_PART, "further parts"),
        (SET_DARK, b"short", "header"),
        (SET_DARK, DARK_PART[:-1], "bytes"),
        (SET_DARK, DARK_PART[:64], "bytes"),
        (SET_DARK, encode(DARK, magic=b"AOR2"), "AOR1"),
        (SET_DARK, encode(DARK, dtype=2), "dtype"),
        (SET_DARK, encode(DARK, (0, 3)), "rows"),
        (SET_DARK, encode(DARK, width=2**32 - 1, height=2**32 - 1, rows=2**32 - 1), "bytes"),
    ]:
        control.socket.send_multipart(parts)
        error = control.receive().get("error")
        assert error and error["code"] == "bad_request" and said in error["message"], (parts[0][:80], error)
        assert len(error["message"]) < 300
    control.socket.send(SET_DARK)
    assert control.receive()["error"]["key"] == "sensors.wfs.dark"
    assert control.refusal("explode")["code"] == "unknown_op"
    assert control.status()["generation"] == generation


def test_a_part_over_the_limit_costs_only_its_sender_the_connection(rig):
    rig.config["control.max_message_mb"] = 1
    rig.start_daemon()
    control, sender = rig.add_control(), rig.add_control()
    assert sender.refusal("set", {"sensors.wfs.dark": np.zeros((500, 512), np.float32)})["code"] == "invalid"
    with sender.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as disconnections:
        sender.send("set", {"controller.gain": 1, "sensors.wfs.dark": np.zeros((512, 512), np.float32)})
        assert disconnections.poll(30_000)
        sender.socket.disable_monitor()
    assert control.get("controller.gain") == 0.3


def test_a_client_that_never_reads_holds_up_no_other(rig):
    rig.start_daemon()
    with zmq.Context.instance().socket(zmq.DEALER) as deaf:
        deaf.linger, deaf.rcvhwm, deaf.sndhwm = 0, 1, 0
        deaf.connect(rig.config.endpoint("control"))
        for _ in range(3000):
            deaf.send(b'{"op": "status"}')
        deaf.send_multipart(request_parts("set", {"controller.gain": 1}))
        control = rig.add_control()
        rig.daemon.wait_log("controller.gain=1")
        assert control.get("controller.gain") == 1


def test_an_order_to_stop_is_never_taken_for_another_clients(rig):
    rig.start()
    for _ in range(2):
        rig.control.do("close")
        rig.add_control().do("open", id=1)
        assert rig.control.status()["state"] == "open"


def test_arrays_that_differ_only_far_in_are_no_repeat(rig):
    rig.config.update({"sensors.wfs.frame.width": 1024, "sensors.wfs.frame.height": 512})
    rig.start_daemon()
    dark = np.zeros((512, 1024), np.float32)
    for last in (1, 2):
        dark[-1, -1] = last
        rig.add_control().do("set", {"sensors.wfs.dark": dark}, id=1)
    assert rig.add_control().get("sensors.wfs.dark")[-1, -1] == 2


def test_unread_arrays_are_bounded(rig):
    rig.config.update({"sensors.wfs.frame.width": 2048, "sensors.wfs.frame.height": 2048})
    rig.config["sensors.wfs.dark"] = np.ones((2048, 2048), np.uint8)  # 16 MB in a reply
    rig.start_daemon()
    control, request = rig.add_control(), {"key": "sensors.wfs.dark"}
    with zmq.Context.instance().socket(zmq.DEALER) as deaf:
        deaf.linger, deaf.rcvhwm = 0, 1
        deaf.connect(rig.config.endpoint("control"))

        # It asks for as long as it takes, since its libzmq may take a reply or two off the queue at any time.
        def refusal():
            deaf.send_multipart(request_parts("get", request))
            return control.ask("get", request).get("error")

        assert eventually(refusal, "a refusal")["code"] == "busy"
    eventually(lambda: control.ask("get", request)["ok"], "the queue to go with its client")
