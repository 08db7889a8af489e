"""What programs do with a file's content and attributes."""

import errno
import mmap
import os
import random
import re
import stat
import struct
import tempfile
from pathlib import Path

import pytest

from harness import libc, raises_errno

MIB = 1 << 20
NOISE = random.Random(1).randbytes(3 * MIB + 17)


def test_bytes_arrive_unchanged_in_both_directions(world):
    world.write({"old": NOISE})
    view = world.mount()
    (view / "new").write_bytes(NOISE)
    assert (view / "old").read_bytes() == NOISE
    assert (world.workspace / "new").read_bytes() == NOISE


def test_random_writes_and_truncations_match_a_plain_file(world, view):
    dice = random.Random(2)
    with open(view / "f", "w+b", 0) as guarded, open(world.root / "f", "w+b", 0) as plain:
        for _ in range(300):
            offset, length, cut = dice.randrange(MIB), dice.randrange(20000), dice.random() < 0.2
            for file in (guarded, plain):
                if cut:
                    file.truncate(offset)
                else:
                    os.pwrite(file.fileno(), NOISE[length:2 * length], offset)
            span = (50000, dice.randrange(MIB))
            assert os.pread(guarded.fileno(), *span) == os.pread(plain.fileno(), *span)
    assert (world.workspace / "f").read_bytes() == (world.root / "f").read_bytes()


def test_appenders_inside_and_outside_overwrite_nothing(world, view):
    with open(view / "log", "ab", 0) as inside, open(world.workspace / "log", "ab", 0) as outside:
        for _ in range(3):
            inside.write(b"in\n")
            outside.write(b"out\n")
    assert (world.workspace / "log").read_bytes() == b"in\nout\n" * 3
    assert (view / "log").read_bytes() == b"in\nout\n" * 3


def test_open_flags_keep_their_meaning(world, view):
    (view / "file").write_text("content")
    (view / "link").symlink_to("file")
    for name, flags, expected in [
        ("file", os.O_CREAT | os.O_EXCL, errno.EEXIST),
        ("file", os.O_DIRECTORY, errno.ENOTDIR),
        ("link", os.O_NOFOLLOW, errno.ELOOP),
        ("missing", os.O_RDONLY, errno.ENOENT),
        (".", os.O_WRONLY, errno.EISDIR),
    ]:
        with raises_errno(expected):
            os.open(view / name, flags)
    os.close(os.open(view / "file", os.O_WRONLY | os.O_CREAT))
    assert (view / "file").read_text() == "content"
    os.close(os.open(view / "file", os.O_WRONLY | os.O_TRUNC))
    assert (view / "file").stat().st_size == (world.workspace / "file").stat().st_size == 0


def test_truncating_by_name_shrinks_and_grows(world, view):
    (view / "file").write_text("content")
    os.truncate(view / "file", 3)
    os.truncate(view / "file", 5)
    assert (view / "file").read_bytes() == (world.workspace / "file").read_bytes() == b"con\0\0"


def test_files_and_folders_can_be_synced(world, view):
    with open(view / "file", "wb", 0) as file:
        file.write(b"kept")
        os.fsync(file)
        os.fdatasync(file)
    folder = os.open(view, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
    assert (world.workspace / "file").read_bytes() == b"kept"


def test_a_shared_mapping_writes_through_even_after_its_file_is_closed(world, view):
    (view / "file").write_bytes(bytes(8192))
    output = world.python("""
        import mmap
        with open("file", "r+b") as file:
            first, second = mmap.mmap(file.fileno(), 0), mmap.mmap(file.fileno(), 0)
        first[4094:4098] = b"span"
        print(second[4094:4098].decode())
        first.flush()
    """, view)
    assert output == "span\n"
    assert (world.workspace / "file").read_bytes() == bytes(4094) + b"span" + bytes(4094)


def test_a_mapping_of_a_file_opened_for_appending_writes_in_place(world, view):
    (view / "file").write_text("before")
    world.python("""
        import mmap
        with open("file", "a+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
            mapping[:2] = b"BE"
            mapping.flush()
    """, view)
    assert (world.workspace / "file").read_text() == "BEfore"


def test_listing_a_folder_leaves_mappings_alone(world):
    world.write({"folder/file": NOISE})
    output = world.python("""
        import mmap, os
        with open("folder/file", "rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        before = mapping[:]
        os.listdir("folder")
        print(mapping[:] == before, len(before))
    """, world.mount())
    assert output == f"True {len(NOISE)}\n"


def test_a_write_only_handle_updates_readers_and_mappings_at_once(world):
    world.write({"file": "old"})
    path = world.mount() / "file"
    with path.open("rb", 0) as reader, path.open("ab", 0) as appender:
        writer = os.open(path, os.O_WRONLY)
        with mmap.mmap(reader.fileno(), 3, prot=mmap.PROT_READ) as mapping:
            for number in range(100, 200):
                os.pwrite(writer, b"%d" % number, 0)
                appender.write(b"+")
                assert mapping[:] == b"%d" % number
                assert os.pread(reader.fileno(), 200, 0) == mapping[:] + b"+" * (number - 99)
        os.close(writer)


@pytest.mark.parametrize("access", [os.O_WRONLY, os.O_RDWR])
@pytest.mark.parametrize(
    "on_open, on_write", [(os.O_SYNC, 0), (os.O_DSYNC, 0), (0, os.RWF_SYNC), (0, os.RWF_DSYNC)]
)
def test_a_synchronous_write_is_on_the_disk_when_it_returns(world, view, access, on_open, on_write):
    def dirty_pages_after(name, open_flags, write_flags):
        fd = os.open(view / name, os.O_CREAT | access | open_flags)
        os.pwritev(fd, [NOISE[:20000]], 0, write_flags)
        dirty = libc.dirty_pages(world.workspace / name)
        os.close(fd)
        return dirty

    if not any(dirty_pages_after(f"plain{attempt}", 0, 0) for attempt in range(3)):
        pytest.skip("needs a disk under the temporary folder, and cachestat (Linux 6.5)")
    assert dirty_pages_after("synced", on_open, on_write) == 0


def test_direct_io_reads_and_writes(world, view):
    with (
        mmap.mmap(-1, 8192) as aligned,
        open(os.open(view / "file", os.O_RDWR | os.O_CREAT | os.O_DIRECT), "r+b", 0) as file,
    ):
        for offset in (0, 8192, 16384):
            aligned[:] = NOISE[offset:offset + 8192]
            assert os.pwrite(file.fileno(), aligned, offset) == 8192
        assert os.preadv(file.fileno(), [aligned], 4096) == 8192
        assert aligned[:] == NOISE[4096:12288]
    assert (world.workspace / "file").read_bytes() == NOISE[:24576]


def test_fallocate_grows_reserves_and_punches(world, view):
    with open(view / "file", "w+b", 0) as file:
        file.write(b"x" * 12288)
        libc.fallocate(file.fileno(), 0, 0, 16384)
        libc.fallocate(file.fileno(), libc.FALLOC_FL_KEEP_SIZE, 0, MIB)
        assert os.fstat(file.fileno()).st_blocks * 512 >= MIB
        punch = libc.FALLOC_FL_KEEP_SIZE | libc.FALLOC_FL_PUNCH_HOLE
        libc.fallocate(file.fileno(), punch, 4096, 4096)
    expected = (b"x" * 4096 + bytes(4096)) * 2
    assert (view / "file").read_bytes() == (world.workspace / "file").read_bytes() == expected


def test_lseek_finds_holes_and_data(world, view):
    def landmarks(folder):
        with open(folder / "sparse", "rb", 0) as file:
            with raises_errno(errno.ENXIO):
                file.seek(9 * MIB, os.SEEK_DATA)
            return file.seek(0, os.SEEK_HOLE), file.seek(MIB, os.SEEK_DATA)

    with open(view / "sparse", "wb", 0) as file:
        file.write(b"start")
        os.pwrite(file.fileno(), b"end", 4 * MIB)
    assert landmarks(view) == landmarks(world.workspace)


def test_copy_file_range_honours_both_offsets(world, view):
    (view / "from").write_text("0123456789")
    (view / "to").write_text("abcdef")
    assert (view / "to").read_text() == "abcdef"
    with open(view / "from", "rb") as source, open(view / "to", "r+b") as target:
        assert os.copy_file_range(source.fileno(), target.fileno(), 100, 5, 3) == 5
    assert (view / "to").read_text() == (world.workspace / "to").read_text() == "abc56789"


def test_copy_file_range_reads_an_unlinked_file(view):
    with open(view / "from", "w+b", 0) as source, open(view / "to", "wb") as target:
        os.unlink(view / "from")
        source.write(NOISE[:100000])
        assert os.copy_file_range(source.fileno(), target.fileno(), MIB, 0) == 100000
    assert (view / "to").read_bytes() == NOISE[:100000]


def test_an_unlinked_file_stays_usable_and_leaves_no_trace(world, view):
    (view / "folder").mkdir()
    with open(view / "folder/file", "w+b", 0) as file:
        fd = file.fileno()
        (view / "folder/file").unlink()
        (view / "folder").rmdir()
        assert os.listdir(view) == os.listdir(world.workspace) == []

        file.write(b"still here")
        file.truncate(5)
        os.fchmod(fd, 0o640)
        os.utime(fd, ns=(1, 2))
        os.setxattr(fd, "user.note", b"kept")
        status = os.fstat(fd)
        assert (status.st_nlink, status.st_size, status.st_mtime_ns) == (0, 5, 2)
        assert stat.S_IMODE(status.st_mode) == 0o640
        assert os.getxattr(fd, "user.note") == b"kept"
        with open(f"/proc/self/fd/{fd}", "rb") as reopened:
            assert reopened.read() == b"still"


def test_an_open_file_outlives_its_replacement(view):
    (view / "file").write_text("old")
    (view / "next").write_text("newer")
    with open(view / "file") as file:
        (view / "next").rename(view / "file")
        assert (file.read(), os.fstat(file.fileno()).st_size) == ("old", 3)
    assert (view / "file").read_text() == "newer"


def test_o_tmpfile_fails_in_the_way_that_callers_fall_back_on(view):
    with raises_errno(errno.EOPNOTSUPP):
        os.open(view, os.O_TMPFILE | os.O_RDWR, 0o600)
    with tempfile.TemporaryFile(dir=view) as file:
        file.write(b"scratch")
        file.truncate(3)
        file.seek(0)
        assert (file.read(), os.listdir(view)) == (b"scr", [])


def test_times_keep_their_nanoseconds(world, view):
    (view / "file").touch()
    (view / "folder").mkdir()
    (view / "link").symlink_to("file")
    for number, name in enumerate(["file", "folder", "link"]):
        times = (1_000_000_000_123_456_789 + number, 4_000_000_000_987_654_321 + number)
        os.utime(view / name, ns=times, follow_symlinks=False)
        for status in ((view / name).lstat(), (world.workspace / name).lstat()):
            assert (status.st_atime_ns, status.st_mtime_ns) == times


def test_one_time_can_be_set_to_now_without_the_other(world, view):
    world.sh("touch -d @1000 file; touch -m file", view)
    status = (view / "file").stat()
    assert status.st_atime == 1000 and status.st_mtime > 1_000_000_000


def test_changes_update_the_attributes_of_file_and_folder(world, view):
    def attributes(path):
        status = path.stat()
        return status.st_size, status.st_nlink, status.st_mtime_ns, status.st_ctime_ns

    for script in ("echo a > file", "echo b >> file", "mkdir sub", "mv file f; mv f file"):
        world.sh(script, view)
        for name in ("file", "."):
            assert attributes(view / name) == attributes(world.workspace / name), script


def test_new_files_take_the_callers_umask_not_the_guards(world):
    world.mount(umask=0o077)
    output = world.sh("""
        umask 002; touch a; mkdir b; mkfifo c; umask 027; touch d; stat -c %a a b c d
    """, world.mountpoint)
    assert output.split() == ["664", "775", "664", "640"]


def test_extended_attributes_are_set_listed_and_removed(world, view):
    (view / "file").touch()
    (view / "folder").mkdir()
    for name in ("file", "folder"):
        path = view / name
        os.setxattr(path, "user.empty", b"")
        os.setxattr(path, "user.large", NOISE[:2000], os.XATTR_CREATE)
        assert {"user.empty", "user.large"} <= set(os.listxattr(path))
        assert os.getxattr(path, "user.empty") == b""
        assert os.getxattr(path, "user.large") == NOISE[:2000]
        assert os.getxattr(world.workspace / name, "user.large") == NOISE[:2000]
        with raises_errno(errno.EEXIST):
            os.setxattr(path, "user.large", b"", os.XATTR_CREATE)
        os.removexattr(path, "user.large")
        with raises_errno(errno.ENODATA):
            os.getxattr(path, "user.large")
        with raises_errno(errno.ENODATA):
            os.setxattr(path, "user.large", b"", os.XATTR_REPLACE)


def test_setting_an_access_list_changes_the_mode_at_once(world, view):
    owner, group, others, nobody = 0x01, 0x04, 0x20, 0xFFFFFFFF
    entries = [owner, 0o4, nobody, group, 0o4, nobody, others, 0o0, nobody]
    (view / "file").touch(0o600)
    assert world.sh("stat -c %a file", view) == "600\n"
    os.setxattr(view / "file", "system.posix_acl_access", struct.pack("<IHHIHHIHHI", 2, *entries))
    # Unlike Python, stat(1) asks for the mode alone, which the kernel answers from its cache.
    assert world.sh("stat -c %a file", view) == world.sh("stat -c %a file") == "440\n"


def test_statfs_describes_the_real_filesystem(world, view):
    seen, real = os.statvfs(view), os.statvfs(world.workspace)
    assert (seen.f_frsize, seen.f_blocks) == (real.f_frsize, real.f_blocks)
    assert seen.f_namemax == real.f_namemax


@pytest.mark.parametrize("bit", [stat.S_ISUID, stat.S_ISGID], ids=["setuid", "setgid"])
def test_set_id_bits_on_files_are_refused(world, view, bit):
    (view / "file").touch(0o600)
    with raises_errno(errno.EPERM):
        os.chmod(view / "file", 0o755 | bit)
    with raises_errno(errno.EPERM):
        os.open(view / "new", os.O_CREAT | os.O_WRONLY, 0o755 | bit)
    with raises_errno(errno.EPERM):
        os.mknod(view / "new", stat.S_IFREG | 0o755 | bit)
    assert os.listdir(world.workspace) == ["file"]
    assert stat.S_IMODE((world.workspace / "file").stat().st_mode) == 0o600


def test_folders_may_be_setgid_and_sticky(world, view):
    (view / "shared").mkdir()
    (view / "shared").chmod(0o3775)
    assert stat.S_IMODE((world.workspace / "shared").stat().st_mode) == 0o3775


def replies_during(world, work):
    """How many messages the guard sends meanwhile, among its other writes."""

    def count():
        [guard] = world.guards()
        return int(re.search(r"syscw: (\d+)", Path(f"/proc/{guard}/io").read_text())[1])

    before = count()
    work()
    return count() - before


def test_small_files_come_with_their_first_open(world):
    contents = {str(size): NOISE[:size] for size in range(1, 128 << 10, 1311)}
    world.write(contents)
    with open(world.workspace / "1", "rb") as file:
        try:
            os.preadv(file.fileno(), [bytearray(1)], 0, os.RWF_NOWAIT)
        except OSError:
            pytest.skip("this filesystem cannot tell whether a read would wait")
    view = world.mount(config={"enableAuditLog": False})
    os.listdir(view)

    def read_all():
        for name, content in contents.items():
            assert (view / name).read_bytes() == content
            assert (view / name).stat().st_size == len(content)

    # The content, and the answers to the open, to Python's isatty and to the release.
    assert replies_during(world, read_all) <= 4 * len(contents)


def test_a_cached_write_takes_one_request(world):
    view = world.mount(config={"enableAuditLog": False})
    with open(view / "object", "w+b", 0) as file:
        replies = replies_during(world, lambda: [file.write(b"x") for _ in range(200)])
    # Each is a write to the disk too.
    assert 400 <= replies < 450
