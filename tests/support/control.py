"""A client of the control socket in plain pyzmq, written from docs/messages.md."""

import json
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import zmq

from support.config import Array, Config
from support.messages import decode, encode
from support.peers import Command, Json, Peer
from support.program import eventually
from support.rig import Rig

ORDERS = ["close", "open", "pause", "resume", "flatten"]


def request_parts(op: str, args: Json | None = None, **fields: Any) -> list[bytes]:
    """NumPy arrays among the arguments become further parts."""
    arrays: list[bytes] = []

    def refer_to(array: Array) -> Json:
        arrays.append(encode(array))
        return {"array": len(arrays) - 1}

    return [json.dumps({"op": op, "args": args or {}} | fields, default=refer_to).encode(), *arrays]


class Control(Peer):
    def __init__(self, config: Config, kind: int = zmq.DEALER) -> None:
        super().__init__(kind, config.endpoint("control"), bind=False)

    def send(self, op: str, args: Json | None = None, **fields: Any) -> Any:
        """Returns the request's id, by default a new one."""
        fields.setdefault("id", uuid.uuid4().hex)
        self.socket.send_multipart(request_parts(op, args, **fields))
        return fields["id"]

    def receive(self) -> Json:
        """The next reply, with its arrays in their places."""
        text, *parts = next(self.incoming("a reply"))

        def resolve(node: Json) -> Any:
            return decode(parts[node["array"]])[1].reshape(node["shape"]) if "array" in node else node

        reply: Json = json.loads(text, object_hook=resolve)
        assert reply.keys() == {
            "id",
            "ok",
            "run",
            "generation",
            "sequence",
            "result" if reply["ok"] else "error",
        }
        return reply

    def ask(self, op: str, args: Json | None = None, **fields: Any) -> Json:
        sent = self.send(op, args, **fields)
        reply = self.receive()
        assert reply["id"] == sent
        return reply

    def do(self, op: str, args: Json | None = None, **fields: Any) -> Json:
        """Returns the reply, which must be a success."""
        reply = self.ask(op, args, **fields)
        assert reply["ok"], reply
        return reply

    def refusal(self, op: str, args: Json | None = None, **fields: Any) -> Json:
        """Returns the error, and checks that the generation stayed."""
        generation = self.status()["generation"]
        reply = self.ask(op, args, **fields)
        assert not reply["ok"], reply
        assert reply["generation"] == generation
        error: Json = reply["error"]
        assert error.keys() == {"code", "key", "message"}
        return error

    def get(self, key: str) -> Any:
        return self.do("get", {"key": key})["result"][key]

    def status(self) -> Json:
        status: Json = self.do("status")["result"]
        return status

    def await_status(self, **fields: Any) -> Json:
        def matching() -> Json | None:
            status = self.status()
            return status if fields.items() <= status.items() else None

        return eventually(matching, f"a status with {fields}")


class ControlledRig(Rig):
    """A rig with a control socket. `control` connects when the rig starts."""

    control: Control

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        config["control.zmq"] = "ipc://control.sock"

    def start(self, env: Mapping[str, str] | None = None) -> Command:
        greeting = super().start(env)
        self.control = self.add_control()
        return greeting

    def add_control(self, kind: int = zmq.DEALER) -> Control:
        control = Control(self.config, kind)
        self._peers.callback(control.close)
        return control

    def change(self, values: Json) -> Json:
        """Sets values in the daemon, and in `config`, which references follow."""
        reply = self.control.do("set", values)
        self.config.update(values)
        return reply

    def catch_up(self, reply: Json) -> Command:
        """Reads the commands that were sent before this reply, and returns the last."""

        def is_last(command: Command) -> bool:
            return bool(command.header.run == reply["run"] and command.header.sequence >= reply["sequence"])

        if not is_last(self.mirror.history[-1]):
            self.mirror.until(is_last, f"command {reply['sequence']}")
        return self.mirror.history[-1]

    def is_at(self, shape: Array | list[float]) -> bool:
        return bool(np.array_equal(self.catch_up(self.control.do("status")).values, shape))


def controlled_rig(config: Config) -> Iterator[ControlledRig]:
    """For a test module's own `rig` fixture."""
    with ControlledRig(config) as rig:
        yield rig
