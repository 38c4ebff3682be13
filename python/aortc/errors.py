"""What goes wrong between a client and the daemon. A wrong argument raises ValueError or TypeError."""


class AortcError(Exception):
    """The base of all that follow."""


class ConfigError(AortcError, ValueError):
    """An endpoint, a configuration file or a key is unfit."""


class Timeout(AortcError, TimeoutError):
    """Something did not come in time. A request that was sent may still take effect."""


class Unreachable(Timeout):
    """No daemon answered in time, and nothing was sent."""


class AccessDenied(AortcError, PermissionError):
    """The daemon does not admit this client's key."""


class ConnectionLost(AortcError, ConnectionError):
    """The daemon went away during a request or a measurement."""


class ProtocolError(AortcError):
    """A message is malformed, or does not fit those before it."""


class LeaseLost(AortcError):
    """Leased values may have ended before their block did."""


class Refused(AortcError):
    """The daemon refused a request. `key` names the setting at fault, if there is one."""

    def __init__(self, code: str, key: str, message: str) -> None:
        super().__init__(code, key, message)
        self.code, self.key, self.message = code, key, message

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class RecordingError(AortcError, ValueError):
    """A recording is missing, damaged or of a newer format, or lacks what was asked of it."""
