"""fs_batch_operations: what it does, foresees and reports."""

import json
import os
import random
import re
import shutil
from pathlib import Path

import pytest
from harness import Link, snapshot, write_tree
from harness.batches import (
    BATCH,
    FAILING,
    batch,
    copy,
    delete,
    edit,
    mkdir,
    move,
    rolled_back,
    serve,
    write,
)
from harness.journal import picture


def texts(base):
    files = (path for path in base.rglob("*") if path.is_file() and "props" not in path.parts)
    return {str(path.relative_to(base)): path.read_text() for path in files}


def codes(report):
    return [row.get("code", "ok") for row in report["results"]]


def test_refactoring_is_one_call_whose_steps_build_on_each_other(world):
    world.write({"a": "one\r\n", "old/x.py": "import a\n", "junk/deep/file": "", "é\n": "odd"})
    with serve(world) as client:
        operations = [
            move("a", "c"),
            move("c", "new/place/d"),
            edit("new/place/d", "one", "two"),
            move("old", "lib"),
            edit("lib/x.py", "import a", "import d"),
            write("made/notes", "draft\0"),
            write("made/notes", "draft"),
            edit("made/notes", "draft", "final"),
            copy("lib", "made/lib"),
            delete("junk"),
            mkdir("junk/empty"),
            move("é\\x0a", "plain"),
        ]
        report = batch(client, *operations)
    assert report["status"] == "success"
    assert report["results"][0] == {"operation": move("a", "c"), "success": True}
    assert report["results"][6]["operation"] == {"type": "write", "path": "made/notes"}
    assert (world.workspace / "new/place/d").read_bytes() == b"two\r\n"
    assert texts(world.workspace) == {
        "new/place/d": "two\n",
        "lib/x.py": "import d\n",
        "made/notes": "final",
        "made/lib/x.py": "import d\n",
        "plain": "odd",
    }
    assert os.listdir(world.workspace / "junk") == ["empty"]


def test_links_are_moved_and_deleted_themselves(world):
    world.write({"real/file": "kept", "one": Link("real"), "two": Link("real/file"), "a": "same"})
    os.link(world.workspace / "a", world.workspace / "b")
    with serve(world) as client:
        batch(client, copy("two", "plain"), move("two", "three"), delete("one"), move("a", "b"))
    assert os.readlink(world.workspace / "three") == "real/file"
    assert not (world.workspace / "plain").is_symlink()
    assert texts(world.workspace).keys() == {"real/file", "three", "plain", "b"}


REFUSED = [
    (delete("missing"), "FILE_NOT_FOUND"),
    (delete("."), "INVALID_OPERATION"),
    (delete("keys"), "SENSITIVE_FILE_ACCESS"),
    (delete("unseen"), "FILE_NOT_FOUND"),
    (copy("keys", "leak"), "SENSITIVE_FILE_ACCESS"),
    (copy("file", ".env"), "SENSITIVE_FILE_ACCESS"),
    (copy("out/secret.txt", "leak"), "SYMLINK_ESCAPE"),
    (copy("pipe", "leak"), "NOT_A_FILE"),
    (copy("folder", "folder/inner"), "INVALID_OPERATION"),
    (copy("file", "folder"), "FILE_EXISTS"),
    (copy("props/huger", "again"), "FILE_SIZE_EXCEEDED"),
    (move("keys/.env", "leak"), "SENSITIVE_FILE_ACCESS"),
    (move("folder", "folder/inner"), "INVALID_OPERATION"),
    (move("folder", "props"), "FILE_EXISTS"),
    (write("file/below", ""), "NOT_A_DIRECTORY"),
    (write("folder", ""), "NOT_A_FILE"),
    (write("loop", ""), "SYMLINK_LOOP"),
    (write("fixed", ""), "PERMISSION_DENIED"),
    (edit("pipe", "a", "b"), "NOT_A_FILE"),
    (mkdir("file"), "FILE_EXISTS"),
]


def test_failures_are_foreseen_alike_in_every_mode(world):
    world.write({"secret.txt": "outside"}, world.root)
    world.write({"file": "text", "folder/x": "", "keys/.env": "", "unseen": "", "fixed": ""})
    world.write({"out": Link(".."), "loop": Link("loop")})
    world.sh("mkfifo pipe; chmod a-w fixed")
    with serve(world, hiddenPaths=["unseen"]) as client:
        os.truncate(os.open(world.workspace / "props/huger", os.O_CREAT | os.O_WRONLY), 2**27)
        before = sorted(world.sh("find . -printf '%p %T@\n'").splitlines())
        operations = [operation for operation, _ in REFUSED]
        for arguments in ({"dryRun": True}, {"atomic": False}):
            report = batch(client, *operations, **arguments)
            assert codes(report) == [code for _, code in REFUSED]
            assert report["status"] == "failed"
        for operation, code in REFUSED:
            error = client.error(BATCH, operations=[write("first", ""), operation])
            assert (error["code"], error["details"]["outcome"]) == (code, "nothing was changed")
            assert error["message"].startswith(f"operation 2 of 2 ({operation['type']}): ")
    assert sorted(world.sh("find . -printf '%p %T@\n'").splitlines()) == before
    assert ("keys/.env",) in world.audit("select path from denials where op = 'delete'")


def test_dry_run_follows_earlier_steps_and_tells_what_goes(world):
    world.write({"a": "old", "b": "", "tree/x": "", "tree/y": ""})
    with serve(world) as client:
        before = snapshot(world.workspace / "tree")
        report = batch(
            client,
            move("a", "b"),
            edit("b", "old", "new"),
            edit("b", "old", "newer"),
            delete("a"),
            copy("b", "tree/x"),
            edit("tree/x", "new", "newest"),
            delete("tree"),
            dryRun=True,
        )
    rows = report["results"]
    assert (report["status"], report["dryRun"]) == ("failed", True)
    assert [row["success"] for row in rows] == [True, True, False, False, True, True, True]
    assert (rows[0]["overwrites"], rows[4]["overwrites"], rows[6]["entries"]) == (1, 1, 3)
    assert snapshot(world.workspace / "tree") == before
    assert world.audit("select count(*) from changes") == [(0,)]


def test_batch_that_is_not_atomic_reports_each_step(world):
    world.write({"a": "a", "b": "b"})
    with serve(world) as client:
        report = batch(client, delete("a"), delete("a"), FAILING, move("b", "c"), atomic=False)
    assert report["status"] == "partial"
    assert [row["success"] for row in report["results"]] == [True, False, False, True]
    assert report["results"][2]["rule"] == "maxWriteBytes"
    assert texts(world.workspace) == {"c": "b"}
    assert sorted(os.listdir(world.workspace / "props")) == ["gate", "huge"]


def test_step_does_not_overwrite_what_a_failed_one_should_have_removed(world):
    world.write({"a": "precious", "b": "b"})
    with serve(world, maxDeletesPerMinute=1, onRateLimit="deny") as client:
        world.write({"first": ""})
        report = batch(client, delete("first"), delete("a"), copy("b", "a"), atomic=False)
    assert codes(report) == ["ok", "RATE_LIMIT_EXCEEDED", "FILE_EXISTS"]
    assert (world.workspace / "a").read_text() == "precious"


def test_bad_input_is_refused_before_anything_is_done(world):
    world.write({"a": "x" * 600})
    cases = [
        ([], "VALIDATION_ERROR"),
        (json.dumps([delete("a")]), "VALIDATION_ERROR"),
        ([delete("a"), {"type": "copy", "source": "a"}], "VALIDATION_ERROR"),
        ([{**delete("a"), "destination": "b"}], "VALIDATION_ERROR"),
        ([delete("a"), delete("../a")], "PATH_TRAVERSAL"),
        ([delete("a"), delete("/elsewhere")], "WORKSPACE_BOUNDARY_VIOLATION"),
        ([copy("a", "b"), write("c", "x" * 600)], "BATCH_SIZE_EXCEEDED"),
        ([mkdir("b")] * 1001, "BATCH_SIZE_EXCEEDED"),
    ]
    with serve(world, maxBatchSize=1000) as client:
        for operations, code in cases:
            assert client.error(BATCH, operations=operations, atomic=False)["code"] == code
    assert world.audit("select count(*) from changes") == [(0,)]


def test_file_that_the_person_is_asked_about_is_not_refused_beforehand(world):
    world.write({"private": "words"})
    with serve(world, askPaths=["private"]) as client:
        report = batch(client, copy("private", "copy"), delete("private"), dryRun=True)
    assert [row["success"] for row in report["results"]] == [True, False]


def test_only_losses_need_confirmation(world):
    world.write({"a": "a", "b": "b", "c": "c"})
    with serve(world, requireConfirmation=True) as client:
        batch(client, write("a", "A"), edit("b", "b", "B"), write("own", ""), delete("own"))
        for operations, line in [
            ([move("c", "d"), write("nul", "a\0b"), delete("d")], "delete c"),
            ([copy("a", "b")], "overwrite b"),
            ([move("a", "b")], "overwrite b"),
        ]:
            before = texts(world.workspace)
            asked = json.dumps(client.error(BATCH, operations=operations))
            assert line in asked and texts(world.workspace) == before
            token = re.findall(r'"confirmationToken": "(.*?)"', asked)[0]
            batch(client, *operations, confirmationToken=token)
    assert texts(world.workspace) == {"b": "A", "nul": "a\0b"}


NAMES = ["a", "b", "c", "d", "d/a", "d/b", "d/e", "d/e/a", "f/g/h", "to d", "to d/a", "to a"]


def random_tree(chance):
    tree = {name: f"{name} text" for name in ["a", "b", "d/a", "d/e/a"] if chance.random() < 0.9}
    return {**tree, "d": None, "to d": Link("d"), "to a": Link("d/a")}


def random_operation(chance, base):
    one, two = (f"{base}/{chance.choice(NAMES)}" for _ in range(2))
    return chance.choice(
        [copy(one, two), move(one, two), delete(one), write(one, "new text"), mkdir(one)]
        + [edit(one, "text", "text!")]
    )


def copy_plainly(source, target):
    if source.is_dir() and not source.is_symlink():
        target.mkdir(exist_ok=True)
        for name in os.listdir(source):
            copy_plainly(source / name, target / name)
    else:
        target.unlink(missing_ok=True)
        shutil.copy(source, target, follow_symlinks=False)


def do_plainly(root, operation):
    path = root / (operation.get("source") or operation["path"])
    target = root / operation["destination"] if "destination" in operation else path
    target.parent.mkdir(parents=True, exist_ok=True)
    match operation["type"]:
        case "copy":
            copy_plainly(path.resolve(), target.parent.resolve() / target.name)
        case "move":
            path.rename(target)
        case "delete":
            (shutil.rmtree if path.is_dir() and not path.is_symlink() else Path.unlink)(path)
        case "write":
            path.write_text(operation["content"])
        case "edit":
            path.write_text(path.read_text().replace("text", "text!"))
        case "mkdir":
            path.mkdir(exist_ok=True)


def test_random_batches_do_what_was_foreseen_and_what_plain_calls_do(world):
    twin = world.root / "twin"
    with serve(world) as client:
        for seed in range(120):
            chance, base = random.Random(seed), f"case{seed}"
            tree = random_tree(chance)
            for root in (world.workspace, twin):
                write_tree(root / base, tree)
            operations = [random_operation(chance, base) for _ in range(7)]

            foreseen = batch(client, *operations, dryRun=True)["results"]
            assert batch(client, *operations, atomic=False)["results"] == foreseen, seed
            for operation, row in zip(operations, foreseen):
                if row["success"]:
                    do_plainly(twin, operation)
            assert snapshot(world.workspace / base) == snapshot(twin / base), seed


def test_every_file_of_a_batch_of_copies_is_copied_and_reported(world):
    with serve(world) as client:
        for seed in range(100):
            chance = random.Random(seed)
            sizes = chance.choices([0, 1, 100, 70_000], [3, 3, 3, 1], k=chance.randint(1, 5))
            files = {f"{seed}/f{i}": chance.randbytes(size) for i, size in enumerate(sizes)}
            world.write(files)
            operations = [copy(name, f"{name}{chance.choice(['.b', '.d/é'])}") for name in files]

            report = batch(client, *operations, atomic=chance.random() < 0.5)
            assert report["results"] == [{"operation": o, "success": True} for o in operations]
            for operation in operations:
                for end in ("source", "destination"):
                    content = (world.workspace / operation[end]).read_bytes()
                    assert content == files[operation["source"]], seed


def test_atomic_moves_all_happen_or_none(world):
    with serve(world) as client:
        for seed in range(100):
            chance, base = random.Random(seed), world.workspace / str(seed)
            model = {name: name for name in "abcd"}
            write_tree(base, model)
            before, operations = picture(base), []
            for _ in range(chance.randint(1, 5)):
                source = chance.choice(sorted(model))
                target = chance.choice([n for n in ["a", "b", "c", "e", "s/f"] if n != source])
                model[target] = model.pop(source)
                operations.append(move(f"{seed}/{source}", f"{seed}/{target}"))

            rolled_back(client, *operations[: chance.randint(1, len(operations))])
            assert picture(base) == before, seed
            batch(client, *operations)
            assert texts(base) == model, seed


@pytest.mark.parametrize("tool", [BATCH, "fs_history"])
def test_read_only_hides_the_tool(world, tool):
    with serve(world, "--read-only") as client:
        assert tool not in json.dumps(client.request("tools/list"))
