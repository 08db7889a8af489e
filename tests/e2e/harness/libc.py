"""System calls that Python does not wrap."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

AT_FDCWD = -100
CLONE_NEWNET = 0x40000000
CLONE_NEWNS = 0x20000
FALLOC_FL_KEEP_SIZE = 1
FALLOC_FL_PUNCH_HOLE = 2
IFF_UP = 1
IN_CREATE = 0x100
MS_BIND = 0x1000
MS_REC = 0x4000
PR_SET_DUMPABLE = 4
RENAME_NOREPLACE = 1
RENAME_EXCHANGE = 2
SIOCSIFFLAGS = 0x8914

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object) -> int:
    result: int = _libc[name](*arguments)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def fallocate(fd: int, mode: int, offset: int, length: int) -> None:
    _call("fallocate64", fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length))


def inotify_watch(folder: Path, mask: int) -> int:
    """A new inotify descriptor that watches FOLDER."""
    fd = _call("inotify_init1", os.O_CLOEXEC)
    _call("inotify_add_watch", fd, bytes(folder), mask)
    return fd


def rename(old: Path, new: Path, flags: int) -> None:
    _call("renameat2", AT_FDCWD, bytes(old), AT_FDCWD, bytes(new), flags)


def mount(source: str, target: Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    texts = map(os.fsencode, (source, str(target), kind))
    _call("mount", *texts, ctypes.c_ulong(flags), options.encode())


def set_dumpable() -> None:
    _call("prctl", PR_SET_DUMPABLE, ctypes.c_ulong(1))


def unshare(flags: int) -> None:
    _call("unshare", flags)


def setns(fd: int, kind: int) -> None:
    _call("setns", fd, kind)


def bring_up_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def dirty_pages(path: Path) -> int:
    """How many of the file's pages have yet to reach the disk; 0 if the kernel cannot say."""
    cachestat = ctypes.c_long(451)
    whole_file, counts = (ctypes.c_uint64 * 2)(), (ctypes.c_uint64 * 5)()
    with path.open() as file:
        ctypes.CDLL(None).syscall(cachestat, file.fileno(), whole_file, counts, 0)
    return int(counts[1])
