"""The configuration's keys, as `aortc schema` publishes them."""

import functools
import json

from support.program import succeeds

ENTRY_NAMES = {"sensors": "wfs", "mirrors": "dm", "offloads": "slow"}


@functools.cache
def key_changes():
    """When each key may change: live, open or restart. KEY stands for a name that the user chooses."""

    def walk(rule, path):
        if "x-aortc" in rule:
            yield ".".join(path), rule["x-aortc"]["change"]
            return
        for one in rule.get("anyOf", []):
            yield from walk(one, path)
        if "items" in rule:
            yield from walk(rule["items"], [*path, ENTRY_NAMES[path[0]]])
        for name, inner in (rule.get("properties", {}) | {"KEY": rule.get("additionalProperties")}).items():
            if inner:
                yield from walk(inner, [*path, name])

    return dict(walk(json.loads(succeeds("schema")), []))


def keys_that_change(when):
    return {key for key, change in key_changes().items() if change == when}
