"""A guard's needs stay bounded, and a slow request holds up no other."""

import errno
import os
import time
from pathlib import Path

from harness import processes, wait_until
from harness.surroundings import other_filesystem, stopped

FEW_DESCRIPTORS = ["prlimit", "--nofile=1024:1024"]


def open_descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def test_a_big_tree_is_walked_and_removed_with_few_descriptors(world):
    world.write({f"tree/{n % 50}/{n % 1500}/{n}": "line\n" for n in range(3000)})
    view = world.mount(through=FEW_DESCRIPTORS)
    output = world.sh("""
        find tree -type d | wc -l
        find tree -type f -exec cat {} + | wc -l
        mv tree moved; grep -r line moved | wc -l
        rm -r moved
    """, view)
    assert output.split() == ["1551", "3000", "3000"]
    assert os.listdir(world.workspace) == []


def test_running_out_of_descriptors_fails_an_open_and_nothing_more(world):
    world.write({str(number): "content" for number in range(1100)})
    view = world.mount(through=FEW_DESCRIPTORS)
    count, number = map(int, world.python("""
        import os, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
        try:
            for count in range(1100):
                os.open(str(count), os.O_RDONLY)
        except OSError as error:
            print(count, error.errno)
    """, view).split())
    assert count >= 512 and number in (errno.EMFILE, errno.ENFILE)
    wait_until(lambda: world.run("cat", view / "1099", check=False).stdout == "content")


def test_finished_work_leaves_no_descriptors_behind(world, view):
    (guard,) = world.guards()
    before = open_descriptors(guard)
    world.python("""
        import fcntl, os
        for _ in range(200):
            with open("file", "w") as file:
                fcntl.lockf(file, fcntl.LOCK_EX)
                fcntl.flock(file, fcntl.LOCK_EX)
                os.listdir()
                os.unlink("file")
    """, view)
    wait_until(lambda: open_descriptors(guard) < before + 20, "the guard to close its files")


def test_an_idle_guard_uses_no_processor(world, view):
    (guard,) = world.guards()

    def ticks():
        return Path(f"/proc/{guard}/stat").read_text().rpartition(")")[2].split()[11:13]

    def rests():
        before = ticks()
        time.sleep(0.5)
        return ticks() == before

    (view / "file").write_text("content")
    wait_until(rests, "the guard to rest")


def test_stuck_fsyncs_hold_up_no_other_request(world):
    world.write({"slow": None, "quick/file": "content"})
    world.write({"disk": None}, world.root)
    with other_filesystem(world, world.root / "disk", at=world.workspace / "slow") as disk:
        view = world.mount()
        syncers = [world.spawn_python(f"""
            import os
            fd = os.open("slow/{number}", os.O_CREAT | os.O_WRONLY)
            print("open"); input(); print("syncing")
            os.fsync(fd)
        """, cwd=view) for number in range(12)]
        assert [syncer.stdout.readline() for syncer in syncers] == ["open\n"] * 12

        with stopped(disk):
            for syncer in syncers:
                print(file=syncer.stdin, flush=True)
                assert syncer.stdout.readline() == "syncing\n"
                wait_until(lambda: processes.is_asleep(syncer.pid), "the fsync to start")
            output = world.sh("echo new > new; sync new; ls; cat file", view / "quick", timeout=20)
            assert output == "file\nnew\ncontent"
            assert [syncer.poll() for syncer in syncers] == [None] * 12
        assert [syncer.wait() for syncer in syncers] == [0] * 12
