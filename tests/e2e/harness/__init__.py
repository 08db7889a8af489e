"""What the end-to-end tests share."""

from .checks import error_line, raises_errno, wait_until
from .mounts import is_mounted
from .tree import Link, snapshot, write_tree
from .world import World

__all__ = [
    "Link",
    "World",
    "error_line",
    "is_mounted",
    "raises_errno",
    "snapshot",
    "wait_until",
    "write_tree",
]
