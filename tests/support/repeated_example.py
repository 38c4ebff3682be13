"""An example that is closed several times in one test."""

import itertools

from support.examples import Example, Residuals

_RUNS = itertools.count()


class RepeatedExample(Example):
    """Each run drives new sinks, since a daemon remembers a sink's last fault whatever its `state_dir`."""

    def close(self, *flags: str, frames: int = 150) -> Residuals:
        sinks = [mirror["sink"] for mirror in self.tree["mirrors"]]
        sinks += [
            offload["to"] for offload in self.tree.get("offloads", []) if isinstance(offload["to"], dict)
        ]
        for sink in sinks:
            sink["zmq"] = f"ipc://sink-{next(_RUNS)}.sock"
        return super().close(*flags, frames=frames)
