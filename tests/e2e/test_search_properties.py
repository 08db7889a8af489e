"""Seeded properties of search: complete, current, and the same as ripgrep."""

import fnmatch
import os
import random
import re
import shutil

import pytest
from harness.mcp import NO_RATE_LIMIT, Client
from harness.search import build, found, found_lines, ripgrep, ripgrep_lines, search

CASES = 100
WORDS = (
    *"alpha Alpha ALPHA beta kernel Kernel mask masks a ab x9 std::vector<int> foo_bar()".split(),
    *'"quoted" it\'s NEAR(a AND OR NOT * ^caret $dollar a.b a-b {x} [y] \\back'.split(),
    *("100%", "--", "\t"),
    *"\u212aernel ma\u017fk straße STRA\u1e9eE ΟΔΟΣ οδος οδοσ привет ПРИВЕТ 日本語 é É 😀".split(),
)
PIECES = (r"\w+", r"\s*", r"\d", ".*", "[a-k]", r"[^\s]+", "x?", r"\b", "(?:ab)*", " ", " ")
NAMES = ("a", "b", "src", "lib", "build", "é", "a b", ".hidden")
SUFFIXES = (".c", ".h", ".o", ".log", ".md")
RULES = (
    *"*.o *.log !a.log build/ /lib lib/ src/*.h **/b/*.c a/** !*/ !*.c !build b.* /*.md".split(),
    *("[ab].h", "# a", "a b", "src/**/a.*", "?.md ", "!src/**", "a/**/", ""),
)


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


@pytest.fixture
def rng(request):
    return random.Random(request.node.name)


def random_folder(rng):
    return "".join(f"{rng.choice(NAMES)}/" for _ in range(rng.randint(0, 3)))


def random_file(rng):
    return random_folder(rng) + rng.choice(NAMES) + rng.choice(SUFFIXES)


def random_content(rng):
    lines = [" ".join(rng.choices(WORDS, k=rng.randint(0, 4))) for _ in range(rng.randint(0, 5))]
    if rng.random() < 0.05:
        lines.append("-" * rng.randint(2030, 2050) + rng.choice(WORDS) + "." * 3000)
    if rng.random() < 0.05:
        lines *= 30
    text = rng.choice(["\n", "\r\n"]).join(lines) + rng.choice(["", "\n"])
    plain = text.encode()
    return rng.choice(
        [
            *[plain] * 5,
            text.encode("utf-8-sig"),
            text.encode("utf-16"),
            ("\ufeff" + text).encode("utf-16-be"),
            text.encode("latin-1", "replace"),
            plain.replace(b" ", b"\xe2\x84 ", 1),
            b"\0" + plain,
        ]
    )


def random_literal(rng):
    text = " ".join(rng.choices(WORDS, k=rng.choice([1, 1, 2])))
    start = rng.choice([0, rng.randrange(len(text))])
    return text[start:][: rng.choice([1, 2, 3, 5, 99, 99])]


def random_regex(rng):
    def literal():
        return re.sub(r"[][\\.*+?(){}|^$]", r"\\\g<0>", random_literal(rng))

    def piece():
        group = f"({literal()}|{literal()}){rng.choice(['', '?', '+', '{0,2}', '{1}'])}"
        return rng.choice([literal(), literal() + rng.choice("?*+"), rng.choice(PIECES), group])

    def branch():
        pieces = [rng.choice(WORDS[:8]), *(piece() for _ in range(rng.randint(0, 2)))]
        rng.shuffle(pieces)
        return rng.choice(["", "", "^"]) + "".join(pieces) + rng.choice(["", "", "", "$"])

    return "|".join(branch() for _ in range(rng.choice([1, 1, 2])))


def files_of(world):
    paths = world.workspace.rglob("*")
    return sorted(path for path in paths if path.is_file() and ".git" not in path.parts)


def change_something(world, rng):
    """On the disk, as the person's editor would."""
    victim = rng.choice([path for path in files_of(world) if path.suffix])
    target = world.workspace / random_file(rng)
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = victim.parent if victim.parent != world.workspace else target.parent
    moved = world.workspace / f"moved{rng.randrange(10**6)}"

    match rng.choice("create create append rewrite rename link delete move prune rules".split()):
        case "append":
            with victim.open("ab") as file:
                file.write(b"" if b"\0" in victim.read_bytes() else rng.choice(WORDS).encode())
        case "rewrite":
            before = victim.stat()
            victim.write_bytes((rng.choice(WORDS).encode() * before.st_size)[: before.st_size])
            os.utime(victim, ns=(before.st_atime_ns, before.st_mtime_ns))
        case "rename":
            victim.rename(target)
        case "link" if not target.exists():
            os.link(victim, target)
        case "delete":
            victim.unlink()
        case "move" if folder != world.workspace:
            folder.rename(moved)
        case "prune" if len(folder.relative_to(world.workspace).parts) > 1:
            shutil.rmtree(folder)
        case "rules":
            write_random_rules(world, rng)
        case _:
            target.write_bytes(random_content(rng))


def write_random_rules(world, rng):
    name = rng.choice([".gitignore", ".gitignore", ".ignore", ".rgignore", ".git/info/exclude"])
    rules = "\n".join(rng.choices(RULES, k=rng.randint(0, 3)))
    world.write({random_folder(rng) + name: rules})


def test_search_agrees_with_ripgrep_on_random_trees_edits_and_queries(world, client, rng):
    world.write({random_file(rng): random_content(rng) for _ in range(120)} | {".git": None})
    build(client)
    fruitful = 0
    for _ in range(CASES):
        for _ in range(rng.randint(0, 2)):
            change_something(world, rng)
        regex, exact, ignored = (rng.random() < chance for chance in (0.5, 0.5, 0.2))
        query = random_regex(rng) if regex else random_literal(rng)
        flags = ["-s" if exact else "-i", *["-F"] * (not regex), *["--no-ignore"] * ignored]

        lines = found_lines(
            world,
            client,
            query,
            regex=regex,
            caseSensitive=exact,
            includeIgnored=ignored,
            useIndex=rng.random() < 0.9,
            limit=rng.choice([7, 50]),
        )
        lines = {path: each for path, each in lines.items() if ".git/" not in path}
        assert lines == ripgrep_lines(world, query, *flags), (query, flags)
        fruitful += bool(lines)
    assert fruitful > CASES / 2


def test_the_files_searched_are_those_that_ripgrep_does_not_ignore(world, client, rng):
    world.write({random_file(rng): "" for _ in range(150)})
    sizes = set()
    for _ in range(CASES):
        write_random_rules(world, rng)
        listed = [path[2:] for path in ripgrep(world, "--files").splitlines()]
        expected = sorted(path for path in listed if ".git/" not in path)
        assert sorted(found(world, client, "", limit=1000)) == expected
        sizes.add(len(expected))
    assert len(sizes) > 20


def test_every_file_whose_name_matches_is_found(world, client, rng):
    """Property 5."""

    def name():
        return "".join(rng.choices("abAB.-_", k=rng.randint(0, 5))) + rng.choice(SUFFIXES)

    paths = sorted({random_folder(rng) + name() for _ in range(200)}, key=lambda p: p.split("/"))
    world.write(dict.fromkeys(paths, ""))
    for _ in range(CASES):
        exact = rng.random() < 0.5
        fold = str if exact else str.lower
        query = os.path.basename(rng.choice(paths))[rng.randint(0, 1):]
        if rng.random() < 0.5:
            query = "".join(rng.choice([each, each, "*", "?", f"[b{each}]"]) for each in query)
            query = re.sub(r"\*+", "*", query)

        def matches(name):
            return fold(query) in fold(name) or fnmatch.fnmatchcase(fold(name), fold(query))

        expected = [path for path in paths if matches(os.path.basename(path))]
        assert found(world, client, query, searchType="name", caseSensitive=exact) == expected


def test_a_selective_search_reads_only_the_files_that_match(world, rng):
    """Property 6 is one of time, which scripts/bench measures. This is what it rests on."""
    words = [f"{rng.getrandbits(96):024x}" for _ in range(1500)]
    world.write({f"{number % 30}/{number}.c": word for number, word in enumerate(words)})
    with Client(world, config=NO_RATE_LIMIT) as client:
        assert build(client)["filesRead"] == len(words)
        for number in rng.sample(range(len(words)), CASES):
            assert found(world, client, words[number]) == [f"{number % 30}/{number}.c"]
    assert world.audit("select count(*) from events where op = 'read'") == [(CASES,)]


def test_the_next_search_reflects_each_change_whoever_made_it(world, client, view, rng):
    """Property 7."""
    texts = {f"{number % 3}/{number}.txt": f"first{number}." for number in range(12)}
    world.write(texts)
    build(client)
    for case in range(CASES):
        path = rng.choice(sorted(texts))
        old, texts[path] = texts[path], f"word{case:03}."
        match rng.choice(["tool", "agent", "editor", "atomic"]):
            case "tool":
                client.text("write_file", path=path, content=texts[path])
            case "agent":
                (view / path).write_text(texts[path])
            case "editor":
                (world.workspace / path).write_text(texts[path])
            case "atomic":
                world.write({"draft": texts[path]})
                (world.workspace / "draft").rename(world.workspace / path)

        assert found(world, client, texts[path]) == [path]
        assert search(client, old) == dict(status="success", results=[], count=0, method="index")
        if case % 4 == 0:
            build(client)
    build(client)
    assert [found(world, client, text) for text in texts.values()] == [[path] for path in texts]
