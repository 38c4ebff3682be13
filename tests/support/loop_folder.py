"""Gives a program an /etc/aortc of the test's own, in a mount namespace that hides the real /etc."""

import subprocess
from pathlib import Path

import pytest

UNSHARE = ["unshare", "--map-root-user", "--mount"]
# Debian's shared libraries are found through the cache and the alternatives.
MOUNT = 'mount --bind /etc/alternatives "$0/alternatives" && mount --rbind "$0" /etc && exec "$@"'


def private_etc(folder: Path) -> list[str]:
    """Makes `folder/aortc`. Returns the words to put before a command, which then sees `folder` as /etc."""
    for name in ("aortc", "alternatives"):
        (folder / name).mkdir(parents=True)
    (folder / "ld.so.cache").write_bytes(Path("/etc/ld.so.cache").read_bytes())
    prefix = [*UNSHARE, "sh", "-c", MOUNT, str(folder)]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine gives no mount namespace")
    return prefix
