"""fs_search_files: its arguments, its results and their bounds."""

import os

import pytest
from harness import Link
from harness.mcp import NO_RATE_LIMIT, Client
from harness.search import build, every_result, found, found_lines, search


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


def matches(client, query, **arguments):
    (result,) = search(client, query, **arguments)["results"]
    return result["matches"]


def test_a_result_is_a_file_with_its_lines_and_says_how_it_was_found(world, client):
    world.write({"src/a.cc": "one\r\nstd::vector<int> two;\r\n", "vector.md": "", "other": "x"})
    os.utime(world.workspace / "src/a.cc", (0, 1_700_000_000.25))
    answer = search(client, "VECTOR")
    assert answer["results"][0] == {
        "path": f"{world.workspace}/src/a.cc",
        "size": 28,
        "mtime": "2023-11-14T22:13:20.250Z",
        "type": ".cc",
        "matches": [{"line": 2, "text": "std::vector<int> two;"}],
    }
    assert (answer["status"], answer["count"], answer["method"]) == ("success", 2, "index")
    assert search(client, "VECTOR", useIndex=False) == answer | {"method": "scan"}
    assert search(client, "vector", searchType="name")["method"] == "names"
    assert found(world, client, "vector", searchType="name") == ["vector.md"]
    assert found(world, client, "vector", searchType="content") == ["src/a.cc"]
    assert found(world, client, "VECTOR", caseSensitive=True) == []


def test_names_match_as_text_glob_or_regex(world, client):
    odd = os.fsdecode(b"caf\xe9.py")
    world.write(dict.fromkeys(["a.py", "src/B.PY", "src/x/c.h", "[id].tsx", "Été.md", odd], ""))
    world.write({"link.py": Link("a.py"), "linked": Link("src")})
    os.mkfifo(world.workspace / "pipe.py")

    def named(query, **arguments):
        return found(world, client, query, **arguments)

    assert named("*.py") == ["a.py", "caf\\xe9.py", "src/B.PY"]
    assert named("*.py", caseSensitive=True, limit=1) == ["a.py", "caf\\xe9.py"]
    assert named("src/**/*.{h,py}") == ["src/B.PY", "src/x/c.h"]
    assert named("./x/*", path="src") == named("rc/x", path="linked") == ["src/x/c.h"]
    assert named("[id].tsx") == ["[id].tsx"]
    assert named("ÉTÉ") == named("éT?.*") == ["Été.md"]
    assert named(r"^[ab]\.", regex=True) == ["a.py", "src/B.PY"]
    assert named("!*a[../") == named("src") == []


def test_filters_of_type_size_and_date(world, client):
    world.write({"old.c": "word", "new.C": "word" * 5, "new.h": "word" * 9, "a.tar.gz": "word"})
    os.utime(world.workspace / "old.c", (0, 1_700_000_000))

    def filtered(**arguments):
        return found(world, client, "word", **arguments)

    for spelling in ".c", "c", "*.c":
        assert filtered(fileTypes=[spelling]) == ["new.C", "old.c"]
    assert filtered(fileTypes=[".h", ".tar.gz"]) == ["a.tar.gz", "new.h"]
    assert filtered(minSize=20, maxSize=20) == ["new.C"]
    assert "old.c" in filtered(modifiedAfter="2023-11-14T23:13:19+01:00")
    for date in "2023-11-14T22:13:20.000Z", "2023-11-15", "2023-11-14 22:14", "2h":
        assert filtered(modifiedAfter=date) == ["a.tar.gz", "new.C", "new.h"]
    assert found(world, client, "", minSize=21) == ["new.h"]


def test_bad_arguments_name_their_cause(world, client):
    world.write({"a/file": "", "b/file": "", ".env": ""})
    os.mkfifo(world.workspace / "pipe")
    for arguments, code, cause in [
        ({"query": "a(", "regex": True}, "VALIDATION_ERROR", "missing closing parenthesis"),
        ({"query": "a\nb"}, "VALIDATION_ERROR", "line break"),
        ({"query": r"a\n\s*b", "regex": True}, "VALIDATION_ERROR", "line break"),
        ({"query": "a\0b"}, "VALIDATION_ERROR", "NUL"),
        ({"query": "a" * 4097}, "VALIDATION_ERROR", "4096"),
        ({"query": "", "searchType": "content"}, "VALIDATION_ERROR", "empty"),
        ({"query": "../*", "searchType": "name"}, "VALIDATION_ERROR", '".."'),
        ({"modifiedAfter": "03/04"}, "VALIDATION_ERROR", "modifiedAfter"),
        ({"fileTypes": ["c,h"]}, "VALIDATION_ERROR", "c,h"),
        ({"minSize": 2, "maxSize": 1}, "VALIDATION_ERROR", "minSize"),
        ({"cursor": "nonsense"}, "VALIDATION_ERROR", "cursor"),
        ({"cursor": "0:./a/file", "path": "b"}, "VALIDATION_ERROR", "cursor"),
        ({"path": "../x"}, "PATH_TRAVERSAL", ".."),
        ({"path": "/etc"}, "WORKSPACE_BOUNDARY_VIOLATION", "outside"),
        ({"path": "gone"}, "FILE_NOT_FOUND", "gone"),
        ({"path": "pipe"}, "NOT_A_FILE", "pipe"),
        ({"path": ".env"}, "SENSITIVE_FILE_ACCESS", ".env"),
    ]:
        error = client.error("fs_search_files", **arguments)
        assert error["code"] == code and cause in error["message"], (arguments, error)
    assert found(world, client, r"[^\n]*\\n", regex=True) == []


def test_a_line_break_in_a_set_is_no_reason_to_refuse(world, client):
    world.write({"a": "int main"})
    for query in r"[^\n]+main", r"[^[:space:]\n]+ main":
        assert found(world, client, query, regex=True) == ["a"]


def test_context_gives_no_line_twice_even_across_the_blocks_of_a_large_file(world, client):
    world.write({"small": "1\n2\nhit\n4\nhit\n6\n7\n8\nhit"})
    assert matches(client, "hit", context=2) == [
        {"line": 3, "before": ["1", "2"], "text": "hit", "after": ["4"]},
        {"line": 5, "text": "hit", "after": ["6", "7"]},
        {"line": 9, "before": ["8"], "text": "hit"},
    ]

    # Blocks end at multiples of 128 KiB, which is every 8,192nd of these lines.
    lines = [f"{number:015}" for number in range(1, 140_000)]
    numbers = [8192 * block + block // 4 % 2 for block in range(1, 17)]
    for number in numbers:
        lines[number - 1] = "needle".ljust(15)
    for name, encoding in ("large", "utf-8"), ("wide", "utf-16"):
        world.write({name: "\n".join(lines).encode(encoding)})
        assert matches(client, "needle", path=name, context=2) == [
            {"line": n, "before": lines[n - 3:n - 1], "text": lines[n - 1], "after": lines[n:n + 2]}
            for n in numbers
        ]


def test_a_long_line_is_cut_around_its_match(world, client):
    world.write({"bundle.js": ("é" * 600_000 + "needle").encode() + b"\xff" + b"z" * 9999})
    (match,) = matches(client, r"ne+dle", regex=True)
    assert match["text"].startswith("…é") and match["text"].endswith("z…")
    assert "éneedle\ufffdz" in match["text"] and len(match["text"]) < 310


def test_a_nul_anywhere_makes_a_file_binary(world, client):
    world.write({"late": b"needle\n" * 200_000 + b"\0", "needle.bin": b"\0needle"})
    build(client)
    for use_index in True, False:
        (result,) = search(client, "needle", useIndex=use_index)["results"]
        assert result["path"].endswith("needle.bin") and "matches" not in result


def test_results_are_bounded_and_every_match_can_be_reached(world, client):
    world.write({f"{number:03}": ("hit " * 70 + "\n") * 25 for number in range(40)})
    world.write({"many": "hit\n" * 6000})
    assert len(client.text("fs_search_files", query="hit", limit=1000)) < 100_000
    first = search(client, "hit")["results"][0]
    assert (len(first["matches"]), first["moreMatches"]) == (20, 5)
    assert len(every_result(client, "hit", path="many")) > 1

    lines = found_lines(world, client, "hit")
    assert len(lines) == 41 and lines["many"] == list(range(1, 6001))


def test_a_cursor_holds_while_files_come_and_go(world, client):
    world.write(dict.fromkeys(["a/1", "a/2", "a/3", "a.b", "b/1"], "hit"))
    cursor = search(client, "hit", limit=2)["nextCursor"]
    world.sh("rm a/1 a/2; echo hit >a/0; echo hit >a/4")
    rest = search(client, "hit", cursor=cursor)["results"]
    assert [result["path"][-3:] for result in rest] == ["a/3", "a/4", "a.b", "b/1"]


def test_more_long_names_than_fit_in_one_answer_of_the_guard(world, client):
    names = [f"{number:03}" + '"\\' * 120 for number in range(400)]
    world.write(dict.fromkeys(names, "") | {names[-1]: "ab"})
    assert found(world, client, "ab", useIndex=False) == names[-1:]


def test_a_regex_that_is_too_much_work_is_reported_and_never_a_silent_miss(world, client):
    costly = "a" * 60 + "! ab"
    world.write({"costly": costly, "easy": "aab"})
    answer = search(client, r"(a|aa)+\w?b", regex=True)
    assert [result["path"] for result in answer["results"]] == [f"{world.workspace}/easy"]
    (skipped,) = answer["skipped"]
    assert (skipped["path"], skipped["code"]) == (f"{world.workspace}/costly", "MATCH_LIMIT")

    world.write({str(number): costly for number in range(10)})
    error = client.error("fs_search_files", query=r"(a|aa)+\w?b", regex=True)
    assert error["code"] == "MATCH_LIMIT"


def test_ignored_files_are_searched_when_asked_for_or_named(world, client):
    world.write(dict.fromkeys(["a.c", "b.log", "#c", "out/d.c", "out/e.log"], "hit"))
    world.write({".gitignore": "\ufeffout/\r\n*.log  \r\n\\#c\r\n./a.c\r\n"})
    assert len(found(world, client, "hit")) == 5, "as in git, it counts only in a repository"

    world.write({".git/notes": "hit"})
    assert found(world, client, "hit") == ["a.c"]
    assert found(world, client, "hit", path="out") == ["out/d.c"]
    assert found(world, client, "hit", path="b.log") == ["b.log"]
    assert len(found(world, client, "hit", includeIgnored=True)) == 6


def test_an_ignore_file_that_may_not_be_read_has_no_effect(world):
    world.write(dict.fromkeys("abcd", "hit") | {".ignore": "a", ".gitignore": "d"})
    world.write({".env": "b", ".git/info/exclude": "c"})
    os.link(world.workspace / ".env", world.workspace / ".rgignore")
    config = {"hiddenPaths": [".ignore"], "blockedPaths": [".git/info"]}
    with Client(world, config=config) as client:
        assert found(world, client, "hit") == ["a", "b", "c"]


def test_ignore_rules_are_bounded_for_each_search_and_not_for_all_together(world, client):
    for folder in "ab":
        world.write({f"{folder}/.ignore": "\n" * 600_000, f"{folder}/file": "hit"})
    for folder in "ab":
        assert found(world, client, "hit", path=folder) == [f"{folder}/file"]
    assert client.error("fs_search_files", query="hit")["code"] == "TOO_MANY_FILES"


def test_the_rules_of_a_repository_above_the_workspace_apply(world):
    world.write({".git": None, ".gitignore": "/app/out\n", "app/out/a": "hit", "app/b": "hit"})
    with Client(world, workspace=world.workspace / "app") as client:
        assert found(world, client, "hit") == ["app/b"]
        world.write({".gitignore": "b\n"})
        assert found(world, client, "hit") == ["app/out/a"]


def test_what_the_system_does_not_let_be_read_is_named(world):
    world.write({"closed": "hit", "folder/file": "hit", "open": "hit"})
    world.sh("chmod 0 closed folder")
    with Client(world) as client:
        answer = search(client, "hit")
        assert answer["count"] == 1
        assert [each["path"] for each in answer["skipped"]] == [f"{world.workspace}/closed"]
        world.sh("chmod 700 closed folder")
        assert found(world, client, "hit") == ["closed", "folder/file", "open"]
