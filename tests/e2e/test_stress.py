"""
Many things at once, for the sanitizers to watch. Each test works for about $STRESS_SECONDS, of
which a world allows up to 40.
"""

import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import snapshot, wait_until
from harness.journal import Vandal, json_lines, listed, undo
from harness.mcp import NO_RATE_LIMIT, Client
from harness.watches import Watch

pytestmark = pytest.mark.threads

SECONDS = int(os.environ.get("STRESS_SECONDS", 1))
UNATTENDED = {**NO_RATE_LIMIT, "requireConfirmation": False}
UNLIMITED = {"maxDeletesPerMinute": 100_000_000, "maxFileSize": 1 << 30}

STRESSORS = {
    "names": "dentry dir dirdeep dirmany getdent rename touch",
    "attributes": "access chdir chmod chown fstat open utime xattr",
    "content": "copy-file fallocate fpunch hdd iomix readahead seek sync-file",
    "locks": "fcntl flock lockf locka lockofd msync",
}
if SECONDS > 1:  # these finish their thousands of names however short the time is
    STRESSORS |= {name: name for name in ["filename", "link", "symlink"]}
SIZED = "fallocate hdd iomix readahead sync-file msync"

FIO_JOBS = {
    "buffered": "--rw=randrw --ioengine=psync",
    "write-only": "--rw=write --ioengine=psync --do_verify=0",
    "direct": "--rw=randwrite --ioengine=libaio --iodepth=8 --direct=1",
    "mapped": "--rw=randwrite --ioengine=mmap",
    "sync": "--rw=randwrite --ioengine=psync --sync=1 --size=512k",
    "fsync": "--rw=randwrite --ioengine=pvsync --fsync=16",
}


def until_time_is_up():
    deadline = time.monotonic() + SECONDS
    turn = 0
    while turn == 0 or time.monotonic() < deadline:
        yield turn
        turn += 1


def wait_until_same(view, workspace):
    def agree():
        try:
            return snapshot(view) == snapshot(workspace)
        except FileNotFoundError:
            return False

    wait_until(agree, "the view to agree with the disk")


@pytest.mark.parametrize("group", STRESSORS)
def test_stress_ng(world, group):
    world.write({"bystander": "untouched"})
    before = snapshot(world.workspace)
    view = world.mount(config=UNLIMITED)
    world.run(
        "stress-ng", "--verify", f"--timeout={SECONDS}", f"--temp-path={view}",
        *(f"--{name}=1" for name in STRESSORS[group].split()),
        *(f"--{name}-bytes=4M" for name in SIZED.split()),
        "--copy-file-bytes=128M", "--seek-size=4M", "--dir-dirs=64", "--dentries=64",
        "--chdir-dirs=64", "--open-max=64", "--dirdeep-inodes=200",
        cwd=view,
        timeout=120,
    )
    wait_until_same(view, world.workspace)
    world.unmount()
    assert listed(undo(world), "leave") == []
    assert snapshot(world.workspace) == before


def test_fio_reads_back_what_it_wrote_in_the_view_and_on_the_disk(world):
    view = world.mount()
    jobs = [word for name, job in FIO_JOBS.items() for word in [f"--name={name}", *job.split()]]
    common = ["fio", f"--size={2 * SECONDS}m", "--bsrange=4k-128k", "--verify=crc32c"]
    common += ["--verify_fatal=1", "--verify_state_save=0"]
    world.run(*common, *jobs, cwd=view, timeout=120)

    checks = [word for word in jobs if word != "--do_verify=0"]
    for place in [view, world.workspace]:
        world.run(*common, "--verify_only", *checks, cwd=place, timeout=120)


def test_readers_see_each_write_that_goes_past_their_cache(world, view):
    """A write-only file is written directly, while others have it cached, mapped and dirty."""
    script = """
        import mmap, os, sys, time
        page, deadline = int(sys.argv[1]) * 4096, time.monotonic() + int(sys.argv[2])
        writer, reader = os.open("file", os.O_WRONLY), os.open("file", os.O_RDWR)
        mapped = mmap.mmap(reader, 0)
        while time.monotonic() < deadline:
            direct, through_map = os.urandom(8), os.urandom(8)
            mapped[page + 8:page + 16] = through_map
            os.pwrite(writer, direct, page)
            assert os.pread(reader, 16, page) == direct + through_map
            assert mapped[page:page + 16] == direct + through_map
    """
    (view / "file").write_bytes(bytes(4 * 4096))
    users = [world.spawn_python(script, str(page), str(SECONDS), cwd=view) for page in range(4)]
    assert [user.communicate(timeout=120)[1] for user in users] == [""] * 4


def test_a_server_with_concurrent_calls_amid_outside_churn(world):
    world.write({f"tree/d{i}/f{j}": f"needle {i} {j}\n" * 50 for i in range(4) for j in range(10)})
    world.write({"churn": None})
    tree = snapshot(world.workspace / "tree")
    vandal = Vandal(world.workspace / "churn", 1)

    with Client(world, config=UNATTENDED) as client, Watch(client) as watch:
        for turn in until_time_is_up():
            home = f"work{turn % 2}"
            moves = [
                {"type": "write", "path": f"{home}-a", "content": str(turn)},
                {"type": "copy", "source": "tree/d0", "destination": f"{home}-d"},
                {"type": "delete", "path": f"{home}-d"},
            ]
            sure = [
                client.start_call("fs_copy_directory", source="tree", destination=f"{home}/{turn}"),
                client.start_call("fs_batch_operations", operations=moves),
                client.start_call("fs_search_files", query="needle 3 9", path="tree"),
                client.start_call("fs_get_watch_events", sessionId=watch.id),
            ]
            doomed = [{"type": "mkdir", "path": "undone"}, {"type": "delete", "path": "missing"}]
            racing = [
                client.start_call("fs_batch_operations", operations=doomed),
                client.start_call("fs_search_files", query="line", path="churn"),
                client.start_call("fs_sync_directory", source="churn", destination="mirror"),
                client.start_call("fs_build_index"),
                client.start_call("directory_tree", path="churn"),
            ]
            vandal.work(60)
            results = [client.response(call)["result"] for call in sure + racing]
            assert not any(result.get("isError") for result in results[:len(sure)]), results
            assert "d3/f9" in json.dumps(results[2])
            assert snapshot(world.workspace / home / str(turn)) == tree
            assert not (world.workspace / "undone").exists()


def test_a_view_ends_up_true_after_churn_on_both_sides(world, view):
    def churn(base, seed):
        vandal = Vandal(base, seed)
        # A mapping of a file that the other side truncates would end the test with SIGBUS.
        vandal.operations.remove(vandal.write_mapped)
        for _ in until_time_is_up():
            vandal.work(20)

    with ThreadPoolExecutor() as pool:
        list(pool.map(churn, [view, view, view, world.workspace], range(4)))
    wait_until_same(view, world.workspace)


def test_eight_agents_leave_their_files_right_and_can_each_be_undone(world):
    agents = [f"agent{number}" for number in range(8)]
    world.write({f"shared/{agent}-{n}": f"old {n}\n" for agent in agents for n in range(6)})
    shared = world.workspace / "shared"
    before = snapshot(shared)

    def work(agent):
        """Returns what its files must hold. All of the agents' files are in one folder."""
        chance = random.Random(agent)
        files = {name: text for name, (_, text) in before.items() if name.startswith(agent)}
        with Client(world, "--agent", agent, config=UNATTENDED) as client:
            client.text("list_directory", path="shared")
            for turn in until_time_is_up():
                first, second, third = chance.sample(sorted(files), 3)
                moved, text = f"{agent}-moved{turn}", f"{agent} {turn}\n" * chance.randrange(1, 999)
                client.text("write_file", path=f"shared/{first}", content=text)
                client.text("append_file", path=f"shared/{second}", content=text)
                client.text("move_file", source=f"shared/{third}", destination=f"shared/{moved}")
                files[first] = text.encode()
                files[second] += text.encode()
                files[moved] = files.pop(third)
        return files

    with ThreadPoolExecutor(len(agents)) as pool:
        expected = {name: text for own in pool.map(work, agents) for name, text in own.items()}
    assert {name: text for name, (_, text) in snapshot(shared).items()} == expected

    runs = json_lines(world, "runs")
    assert sorted(run["agent"] for run in runs) == agents
    for run in random.Random(8).sample(runs, len(runs)):
        assert listed(undo(world, str(run["run"])), "leave") == []
    assert snapshot(shared) == before
