"""Who a world's programs run as."""

import os
import pwd
from dataclasses import dataclass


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
