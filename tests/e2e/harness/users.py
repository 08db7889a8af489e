"""Who a world's programs run as."""

import os
import pwd
from dataclasses import dataclass

from . import libc


@dataclass(frozen=True)
class User:
    uid: int
    gid: int


def current() -> User:
    return User(os.geteuid(), os.getegid())


def ordinary() -> User:
    if os.geteuid() != 0:
        return current()
    nobody = pwd.getpwnam("nobody")
    return User(nobody.pw_uid, nobody.pw_gid)


def become(user: User) -> None:
    """Gives up root for good, in every thread."""
    os.setgroups([])
    os.setresgid(user.gid, user.gid, user.gid)
    os.setresuid(user.uid, user.uid, user.uid)
    libc.set_dumpable()  # or this process's entries in /proc would stay root's
    folders = os.environ["PATH"].split(":")
    os.environ["PATH"] = ":".join(folder for folder in folders if os.access(folder, os.X_OK))
