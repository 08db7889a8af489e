"""Whatever happens in a watched folder is reported, and a filter lets only its matches through."""

import os
import random
import re
import shutil
from itertools import count

import pytest
from harness.mcp import NO_RATE_LIMIT, Client
from harness.watches import Watch

CASES = 120
STEMS = ["main", "a b", "é", ".dot", "x.c"]
SUFFIXES = [".c", ".h", ".C", ".txt", ""]
FOLDERS = ["", "src/", "src/deep/", "lib/"]

# Each glob, and what it means.
FILTERS = {
    "*.c": r"(.*/)?[^/]*\.c",
    "**/*.h": r"(.*/)?[^/]*\.h",
    "*.{h,txt}": r"(.*/)?[^/]*\.(h|txt)",
    "src/*": r"src/[^/]*",
    "src/**": r"src/.*",
    "src/**/*.c": r"src/(.*/)?[^/]*\.c",
    "main*": r"(.*/)?main[^/]*",
    "?[0-9]*": r"(.*/)?[^/][0-9][^/]*",
    "/*.txt": r"[^/]*\.txt",
}


class Changer:
    """Changes one file at a time, and says which event that should give."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.files = []
        self.numbers = count()

    def new_name(self):
        pick = self.random.choice
        return f"{pick(FOLDERS)}{pick(STEMS)}{next(self.numbers)}{pick(SUFFIXES)}"

    def change(self, base):
        kind = self.random.choice(["create", "create", "modify", "delete", "rename"])
        if kind == "create" or not self.files:
            self.files.append(self.new_name())
            os.close(os.open(base / self.files[-1], os.O_CREAT))
            return "create", self.files[-1]

        name = self.random.choice(self.files)
        if kind == "modify":
            with (base / name).open("a") as file:
                file.write("more")
            return kind, name

        self.files.remove(name)
        if kind == "delete":
            (base / name).unlink()
            return kind, name
        self.files.append(self.new_name())
        (base / name).rename(base / self.files[-1])
        return kind, name, self.files[-1]


@pytest.fixture
def client(world):
    world.write({folder.rstrip("/"): None for folder in FOLDERS if folder})
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


@pytest.mark.parametrize("through_a_view", [False, True])
def test_every_change_is_reported_as_what_it_is(world, client, through_a_view):
    base = world.mount() if through_a_view else world.workspace
    changer = Changer(3)
    watch = Watch(client)
    for case in range(CASES):
        expected = [" ".join(changer.change(base))]
        assert watch.events() == expected, case


def test_only_events_that_match_a_filter_are_reported(world, client):
    changer = Changer(4)
    seen = set()
    for case in range(CASES):
        filters = changer.random.sample(sorted(FILTERS), changer.random.randint(1, 3))
        pattern = re.compile("|".join(FILTERS[each] for each in filters))

        with Watch(client, filters=filters) as watch:
            for _ in range(3):
                kind, *paths = changer.change(world.workspace)
                shown = [path for path in paths if pattern.fullmatch(path)]
                if len(shown) == 1 and kind == "rename":
                    kind = "delete" if shown[0] == paths[0] else "create"
                seen.add((kind, len(paths), len(shown)))
                expected = [" ".join([kind, *shown])] if shown else []
                assert watch.events() == expected, (case, filters, paths)
    assert len(seen) == 10, "every kind was both let through and held back, whole and by halves"


def read_tree(root):
    """Each path with its content; a folder has None."""
    return {
        str(path.relative_to(root)): None if path.is_dir() else path.read_text()
        for path in root.rglob("*")
    }


def scramble(chance, root, outside, numbers):
    """Tries one of the changes that programs make, few of them tidy."""
    def pick():
        base = outside if chance.random() < 0.1 else root
        return base.joinpath(*chance.choices("abc", k=chance.choice([1, 1, 2, 2, 3])))

    path, other = pick(), pick()
    try:
        chance.choice([
            *[lambda: path.write_text(str(next(numbers)))] * 4,
            *[lambda: path.rename(other)] * 4,
            path.mkdir,
            path.unlink,
            lambda: shutil.rmtree(path),
        ])()
    except OSError:
        pass


STALE = "to be read again"


def replay(tree, event, root):
    """Applies an event, which has to make sense where it stands."""
    path = os.path.relpath(event["path"], root)
    if event["type"] == "rename":
        old = os.path.relpath(event["oldPath"], root)
        assert old in tree
        for each in [each for each in tree if f"{each}/".startswith(f"{old}/")]:
            tree[path + each[len(old):]] = tree.pop(each)
    elif event["type"] == "delete":
        del tree[path]
    else:
        assert (path in tree) == (event["type"] == "modify") or event.get("isDirectory")
        tree[path] = None if event.get("isDirectory") else STALE


def test_the_events_of_any_burst_lead_from_the_old_tree_to_the_new(world, client):
    chance, numbers = random.Random(5), count()
    root, outside = world.workspace / "lib", world.workspace / "src"
    watch = Watch(client, "lib")
    for case in range(CASES):
        tree = read_tree(root)
        for _ in range(chance.randint(1, 40)):
            scramble(chance, root, outside, numbers)

        events = watch.fetch(limit=2000)["events"]
        for event in events:
            replay(tree, event, root)
        now = read_tree(root)
        assert {path: now.get(path) if text == STALE else text
                for path, text in tree.items()} == now, (case, events)
