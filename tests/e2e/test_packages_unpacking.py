"""Local bundles, and what an archive may hold."""

import fcntl
import gzip
import json
import mmap
import os
import random
import stat
import tarfile
from pathlib import Path

import pytest
from harness import wait_until
from harness.bundles import Entry, digest_of, mcpb, mcpb_manifest, signed, tar_gz, zip_of
from harness.packages import answer, files_in, refusal, store_of, stored
from harness.registry import configure

MANIFEST = Entry("manifest.json", json.dumps(mcpb_manifest()))
both_formats = pytest.mark.parametrize("pack", [zip_of, tar_gz])


def place(world, bundle, name="server.mcpb"):
    (world.workspace / name).write_bytes(bundle)
    return name


def test_a_bundle_is_unpacked_under_its_digest(world):
    bundle = mcpb({"lib/a.js": "one"}, name="weather")
    pulled = answer(world, "pull", place(world, bundle, "My Server.MCPB"))

    assert (pulled["package"], pulled["version"]) == ("weather", "1.0.0")
    assert (pulled["kind"], pulled["origin"], pulled["was_cached"]) == ("mcpb", "local", False)
    assert pulled["bundle_digest"] == digest_of(bundle)
    assert files_in(pulled["folder"])["lib/a.js"] == b"one"
    copy = answer(world, "pull", place(world, bundle, "copy.mcpb"))
    assert (copy["folder"], copy["was_cached"]) == (pulled["folder"], True)


@both_formats
def test_any_tree_of_files_comes_out_as_it_went_in(world, pack):
    chance = random.Random(9)
    folders = ["", "a/", "a/b c/", "a/b c/ü/", "日本/", "..x/", "-r/"]
    files = {
        f"{chance.choice(folders)}{chance.choice(['f', 'é', '.', 'a..'])}{number}": (
            chance.randbytes(chance.choice([0, 1, 100, 70_000]))
        )
        for number in range(100)
    }
    entries = [Entry(chance.choice(["", "./"]) + name, data) for name, data in files.items()]
    entries += [MANIFEST, *(Entry(name or "./", type=tarfile.DIRTYPE) for name in folders)]
    chance.shuffle(entries)

    pulled = answer(world, "pull", place(world, pack(entries)), env={"LC_ALL": "C"})
    assert files_in(pulled["folder"]) == files | {MANIFEST.name: MANIFEST.data()}


@pytest.mark.parametrize("size", [1500, 200_000])
def test_a_signature_is_passed_over(world, size):
    bundle = signed(mcpb({"a": "one"}), b"MCPB_SIG_V1 PK\5\6".ljust(size, b"s"))
    assert files_in(answer(world, "pull", place(world, bundle))["folder"])["a"] == b"one"


@both_formats
def test_modes_are_ours(world, pack):
    entries = [Entry("run", mode=0o6777), Entry("shut/", "", tarfile.DIRTYPE, 0), Entry("shut/a")]
    folder = Path(answer(world, "pull", place(world, pack([MANIFEST, *entries])))["folder"])

    assert stat.S_IMODE((folder / "run").stat().st_mode) & ~0o055 == 0o500
    assert stat.S_IMODE((folder / "shut").stat().st_mode) & ~0o055 == 0o700


@both_formats
def test_what_is_not_a_plain_tree_is_refused_and_leaves_nothing(world, pack):
    configure(world, max_files=20, max_unpacked_size="1M")
    outside = world.root / "outside"
    cases = [
        ("leads out", [Entry("../" * 7 + "outside")]),
        ("leads out", [Entry("a/../../b")]),
        ("leads out", [Entry(str(outside))]),
        ("is a link", [Entry("a", str(world.root), tarfile.SYMTYPE), Entry("a/outside")]),
        ("is a device", [Entry("a", type=tarfile.CHRTYPE)]),
        ("clashes", [Entry("a", "1"), Entry("./a", "2")]),
        ("clashes", [Entry("a"), Entry("a/b")]),
        ("clashes", [Entry("a/b"), Entry("a")]),
        ("over 255 bytes", [Entry("x" * 256)]),
        ("over 1023 bytes", [Entry("x/" * 600 + "x")]),
        ("raise max_files", [Entry(f"{number}") for number in range(20)]),
        ("raise max_files", [Entry("x/" * 30 + "x")]),
        ("raise max_unpacked_size", [Entry(name, bytes(600_000)) for name in "ab"]),
    ]
    if pack is tar_gz:
        cases += [
            ("is a link", [Entry("a", "manifest.json", tarfile.LNKTYPE)]),
            ("is a device", [Entry("a", type=tarfile.FIFOTYPE)]),
        ]
    for problem, entries in cases:
        assert problem in refusal(world, 3, "pull", place(world, pack([MANIFEST, *entries])))
        assert stored(world) == [] and not outside.exists()


def test_what_is_no_bundle_is_refused_with_the_cause(world):
    configure(world, max_bundle_size="1M")
    sound = mcpb({"a": random.Random(1).randbytes(5000)})
    cases = [
        ("no zip or tar.gz", b"<html>Not found</html>" * 100),
        ("no zip or tar.gz", b""),
        ("compressed twice", gzip.compress(tar_gz([MANIFEST]))),
        ("damaged", sound[:-200]),
        ("damaged", sound[:2000] + bytes(10) + sound[2010:]),
        ("no manifest.json", zip_of([Entry("inner/manifest.json", "{}")])),
        ("line 1", zip_of([Entry("manifest.json", "{,}")])),
        ("raise max_bundle_size", bytes(1_100_000)),
    ]
    for problem, bundle in cases:
        assert problem in refusal(world, 3, "pull", place(world, bundle))
        assert stored(world) == []
    assert "No such file" in refusal(world, 1, "pull", "missing.mcpb")
    assert "mcpb pack" in refusal(world, 1, "pull", "./")


def test_a_file_is_read_again_only_when_it_has_changed(world):
    def loads():
        return world.wardfs("pull", "server.mcpb", env={"LD_DEBUG": "files"}).stderr

    place(world, mcpb({"a": "one"}))
    assert "libarchive" in loads()
    wait_until(lambda: "libarchive" not in loads() and stored(world, "notes/*"), "a note")

    place(world, mcpb({"a": "two"}))
    assert files_in(answer(world, "pull", "server.mcpb")["folder"])["a"] == b"two"


def test_a_file_that_changes_unseen_is_not_kept_under_its_former_digest(world):
    good, bad = (tar_gz([MANIFEST, Entry("a", text)]).ljust(4096, b"\0") for text in ("1", "2"))
    world.wardfs("pull", place(world, mcpb(), "first.mcpb"))
    entry = store_of(world) / f"entries/bundle-{digest_of(good).replace(':', '-')}"
    entry.mkdir()
    lock = os.open(entry, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)  # stops the pull between hashing and unpacking

    with open(world.workspace / place(world, good), "r+b") as file:
        with mmap.mmap(file.fileno(), 0) as mapped:
            mapped[:] = good  # only the first write to a page moves the file's times
            pull = world.spawn(world.binary, "pull", "server.mcpb")
            waiting = f"-> FLOCK  ADVISORY  READ {pull.pid} "
            wait_until(lambda: waiting in Path("/proc/locks").read_text(), "the pull to wait")
            mapped[:] = bad
    entry.rmdir()
    os.close(lock)

    assert "changed while it was read" in pull.communicate()[1]
    assert not entry.exists()
