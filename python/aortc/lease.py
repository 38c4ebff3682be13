"""Keeps values on a lease for as long as a block runs."""

import copy
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from aortc.errors import AortcError, LeaseLost, Timeout
from aortc.requests import Reply
from aortc.sockets import Deadline

if TYPE_CHECKING:
    from aortc.controller import Controller

_POLL_S = 0.005


class _Lease:
    def __init__(self, controller: "Controller", values: Mapping[str, Any], lease_s: float) -> None:
        self._controller, self._values, self._lease_s = controller, copy.deepcopy(values), lease_s
        if not lease_s > 0:
            raise ValueError(f"lease_s: found {lease_s}, expected above 0")
        self._earlier_faults = controller.status()["faults"]
        # Counted from the request, since the lease runs during the ramp that the reply waits for.
        self._expiry = Deadline(lease_s)
        self.first = controller.set(self._values, lease_s=lease_s)
        if self._expiry.passed:
            raise LeaseLost(
                f"the lease of {lease_s:g} s ran out during the change: expected a longer lease_s"
            )
        self._failure: AortcError | None = None
        self._ending = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, name="aortc-lease", daemon=True)
        self._renewer.start()

    def end(self) -> None:
        self._ending.set()
        self._renewer.join()
        try:
            if self._failure:
                raise self._failure
            last = self._renew(lease_s=0)
        except AortcError as error:
            raise LeaseLost(f"the lease on {', '.join(self._values)} was not kept: {error}") from error
        deadline = Deadline(self._controller.timeout_s)
        while not self._has_reverted(last):
            if deadline.passed:
                raise Timeout(f"the daemon did not restore {', '.join(self._values)} {deadline}")
            time.sleep(_POLL_S)

    def _has_reverted(self, last: Reply) -> bool:
        status = self._controller.request("status", if_run=last.run).result
        return bool(status["generation"] > last.generation and (status["settled"] or not status["attached"]))

    def _renew(self, lease_s: float) -> Reply:
        # Setting a disturbance again would start it again after a fault had stopped it.
        status = self._controller.status()
        if status["state"] == "fault" or status["faults"] != self._earlier_faults:
            raise AortcError("the loop is in fault, or has been")
        if self._expiry.passed:
            raise AortcError("it ran out while this process was held up")
        self._expiry = Deadline(lease_s)
        return self._controller.set(self._values, lease_s=lease_s, if_run=self.first.run)

    def _keep_renewing(self) -> None:
        try:
            while not self._ending.wait(self._expiry.left_s / 3):
                self._renew(self._lease_s)
        except AortcError as error:
            self._failure = error


@contextmanager
def leased(controller: "Controller", values: Mapping[str, Any], lease_s: float) -> Iterator[Reply]:
    lease = _Lease(controller, values, lease_s)
    try:
        yield lease.first
    except BaseException as error:
        try:
            lease.end()
        except AortcError as second:
            error.add_note(str(second))
        raise
    lease.end()
