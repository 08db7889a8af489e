"""The mount table, read and repaired without calling into any mount."""

import os
import re
import stat
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import libc

CONNECTIONS = Path("/sys/fs/fuse/connections")

# Unmounts must reach every copy of a view, in this namespace and those below, or its guard stays.
PREPARE_NAMESPACE = f"""
mount --make-rslave /
mount --make-rshared /
mountpoint -q {CONNECTIONS} || mount -t fusectl fusectl {CONNECTIONS}
scratch=$(mktemp -d)
mount -t tmpfs tmpfs "$scratch"
mknod -m 666 "$scratch/fuse" c 10 229
mount --bind "$scratch/fuse" /dev/fuse
umount "$scratch"
rmdir "$scratch"
"""


@dataclass(frozen=True)
class Mount:
    path: Path
    connection: str

    def abort(self) -> None:
        """Fails every request, waiting or yet to come."""
        with suppress(OSError):
            (CONNECTIONS / self.connection / "abort").write_text("1")

    def detach(self) -> None:
        tool = ["umount", "-cil"] if os.geteuid() == 0 else ["fusermount3", "-uz"]
        subprocess.run([*tool, str(self.path)], capture_output=True, timeout=10)


def enter_private_namespace() -> None:
    """Gives root's tests a /dev/fuse that is open to all, and mounts that cannot outlive them."""
    libc.unshare(libc.CLONE_NEWNS)
    subprocess.run(["sh", "-ec", PREPARE_NAMESPACE], check=True)


def open_way_to(folders: Sequence[Path]) -> None:
    """
    Lets any user of the private namespace reach FOLDERS by their own paths. A folder above them
    that is closed to others is covered by an open one, which holds nothing but the way down.
    """
    covers = set()
    hidden: dict[Path, int] = {}
    for folder in folders:
        closed = [above for above in folder.parents if not above.stat().st_mode & stat.S_IXOTH]
        if closed and not any(map(folder.is_relative_to, hidden)):
            covers.add(closed[-1])
            hidden[folder] = os.open(folder, os.O_PATH)

    for cover in covers:
        libc.mount("tmpfs", cover, "tmpfs", options="mode=755")
    for folder, fd in hidden.items():
        subprocess.run(["mkdir", "--parents", folder], umask=0o022, check=True)
        libc.mount(f"/proc/self/fd/{fd}", folder, flags=libc.MS_BIND | libc.MS_REC)
        os.close(fd)


def under(folder: Path) -> list[Mount]:
    """The FUSE mounts at or below FOLDER, newest first."""
    found = []
    for line in reversed(Path("/proc/thread-self/mountinfo").read_bytes().splitlines()):
        _, _, device, _, escaped, *_ = line.split(b" ")
        path = Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda m: bytes([int(m[1], 8)]), escaped)))
        if b" - fuse" in line and path.is_relative_to(folder):
            found.append(Mount(path, device.decode().partition(":")[2]))
    return found


def is_mounted(path: Path) -> bool:
    """True of a stale mount too."""
    return any(mount.path == path for mount in under(path))
