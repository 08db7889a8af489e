"""Real programs do in a view exactly what they do in a plain directory."""

import json

import pytest

from harness import Link, snapshot

LISTING = r"""
find . -name .git -prune -o -mindepth 1 \( -type d -printf '%p %M\n' -o -printf '%p %M %n %l\n' \) |
    sort
"""
FIXED_DATES = {"GIT_AUTHOR_DATE": "1700000000 +0000", "GIT_COMMITTER_DATE": "1700000000 +0000"}


def compare(world, script, tree=None, prepare="", config=None, varying=()):
    """
    Runs SCRIPT in a plain directory and in a view, expects the same output and files of both, and
    returns the output. TREE and PREPARE come before the mount. The content of paths with a
    component in VARYING depends on the place or the time.
    """
    plain = world.root / "plain"
    world.write({"plain": None}, world.root)
    for folder in (plain, world.workspace):
        world.write(tree or {}, folder)
        world.sh(prepare, folder, env=FIXED_DATES)
    view = world.mount(config=config)

    def output(folder):
        text = world.sh(f"exec 2>&1\n{script}", folder, env=FIXED_DATES)
        return text.replace(str(folder), "$PWD")

    def files(folder):
        skipped = {".git", *varying}
        found = snapshot(folder)
        return {path: found[path] for path in found if skipped.isdisjoint(path.split("/"))}

    expected = output(plain)
    assert output(view) == expected
    assert world.sh(LISTING, view) == world.sh(LISTING, plain)
    assert files(world.workspace) == files(plain)
    return expected


PROJECT = {
    "README": "one\n",
    "src/main.c": "int main(void) { return 0; }\n",
    "src/link": Link("main.c"),
    "tests/server.key": "a key for tests\n",
}
COMMIT_ALL = "git init -q -b main; git add .; git commit -qm first\n"


def in_repository(world, script, prepare="", **options):
    return compare(world, script, PROJECT, COMMIT_ALL + prepare, **options)


def test_git_makes_a_repository_and_commits(world):
    output = compare(world, f"""
        mkdir src; echo one > src/a; echo two > b; chmod +x b
        {COMMIT_ALL}
        git mv src lib; echo more >> b; git commit -qam second
        git status --short; git fsck --strict; git log --format='%H %s' --stat
    """)
    assert "{src => lib}/a" in output


def test_git_sees_a_clean_tree_and_reads_a_tracked_key(world):
    output = in_repository(world, "git status --short; git diff; cat tests/server.key")
    assert output == "a key for tests\n"


def test_git_stashes_around_a_tracked_key(world):
    output = in_repository(world, """
        echo two >> README; echo new > untracked; rm tests/server.key
        git stash -q --include-untracked
        git status --short; cat README tests/server.key
        git stash pop -q; git checkout -q tests/server.key
        git status --short; cat tests/server.key
    """)
    assert output == "one\na key for tests\n M README\n?? untracked\na key for tests\n"


def test_git_checks_a_tracked_key_out_again(world):
    keyless = "git switch -qc keyless; git rm -qr tests; git commit -qm drop; git switch -q main"
    output = in_repository(world, """
        git switch -q keyless; test ! -e tests
        git switch -q main; git status --short; cat tests/server.key
    """, prepare=keyless)
    assert output == "a key for tests\n"


def test_git_merges_and_rebases_a_branch_with_a_sensitive_name(world):
    output = in_repository(world, """
        git switch -qc secret-token; echo a > a; git add a; git commit -qm a
        git switch -q main; echo b > b; git add b; git commit -qm b
        git rebase -q main secret-token; git switch -q main; git merge -q secret-token
        git log --format=%s
    """)
    assert output == "a\nb\nfirst\n"


def test_git_collects_garbage(world):
    output = in_repository(world, """
        for n in 1 2 3 4 5; do echo $n >> README; git commit -qam $n; done
        git gc -q --aggressive --prune=now; git fsck --strict
        git count-objects -v | grep -E '^(count|packs)'; git show HEAD~4:README
    """)
    assert output == "count: 0\npacks: 1\none\n1\n"


def test_git_works_in_a_worktree(world):
    output = in_repository(world, """
        git worktree add -q -b side trees/side
        (cd trees/side; cat tests/server.key; echo two >> README; git commit -qam side)
        git worktree move trees/side trees/moved; git -C trees/moved status --short
        git worktree remove trees/moved; git show side:README
    """)
    assert output == "a key for tests\none\ntwo\n"


@pytest.mark.parametrize("transport", ["--local", "--no-local"])
def test_git_clones_the_workspace_into_itself(world, transport):
    output = in_repository(world, f"""
        git clone -q {transport} . copy
        git -C copy status --short; git -C copy fsck --strict; cat copy/tests/server.key
        git clone -q {transport} . gone; rm -rf gone
    """)
    assert output == "a key for tests\n"


def test_git_clones_another_repository_with_keys_when_that_is_allowed(world):
    other = world.root / "other"
    world.write({f"other/{name}": item for name, item in PROJECT.items()}, world.root)
    world.sh(COMMIT_ALL, other)
    output = compare(world, f"""
        git clone -q {other} copy; git -C copy status --short; cat copy/tests/server.key
    """, config={"allowCreatingSensitiveFiles": True})
    assert output == "a key for tests\n"


def test_git_finds_a_restored_symlink_unchanged(world):
    assert in_repository(world, "rm src/link; git restore src/link; git status --short") == ""


@pytest.mark.parametrize("backupcopy", ["yes", "no"])
def test_vim_saves(world, backupcopy):
    output = compare(world, f"""
        vim -es -N -u NONE -i NONE -c 'set backup backupskip= backupcopy={backupcopy}' \\
            -c 'set swapfile updatecount=1 undofile' \\
            -c '%s/old/new/' -c write -c 'normal! omore' -c wq notes
        cat notes notes~
    """, {"notes": "old\n"}, varying=[".notes.un~"])
    assert output == "new\nmore\nnew\n"


def test_emacs_locks_backs_up_and_saves(world):
    output = compare(world, """
        emacs -Q --batch --eval '(let ((backup-enable-predicate (lambda (_) t)))
            (find-file "notes")
            (insert "new\\n")
            (princ (if (file-symlink-p ".#notes") "locked\\n" "not locked\\n"))
            (save-buffer))'
        cat notes notes~
    """, {"notes": "old\n"})
    assert output == "locked\nnew\nold\nold\n"


def test_sed_edits_in_place_and_keeps_the_mode(world):
    output = compare(world, """
        chmod 440 notes; sed -i s/old/new/ notes; sed -i.bak s/new/newer/ notes
        stat -c %a notes; cat notes notes.bak
    """, {"notes": "old\n"})
    assert output == "440\nnewer\nnew\n"


AWKWARD_TREE = """
    mkdir -p from/deep/er from/empty from/closed; cd from
    seq 50000 > deep/er/numbers; ln deep/er/numbers twin; truncate -s 3M sparse
    ln -s deep/er/numbers link; ln -s nowhere dangling; mkfifo pipe
    echo x > 'with space'; echo y > closed/file; chmod 444 closed/file; chmod 555 closed
    find . -exec touch -h -d '2001-02-03 04:05:06.123456789' {} +
"""
TIMES = r"find to -printf '%p %T@\n' | sort"


def test_rsync_copies_and_then_finds_nothing_to_do(world):
    output = compare(world, f"""
        rsync -aHSX from/ to/; rsync -aHX --checksum --itemize-changes from/ to/; echo same
        {TIMES}
        rm from/link; echo more >> from/twin; rsync -aH --delete --inplace from/ to/
    """, prepare=AWKWARD_TREE)
    assert output.startswith("same\n")


def test_tar_packs_and_unpacks(world):
    output = compare(world, f"""
        tar --format=posix --sparse -czf all.tgz -C from .
        mkdir to; tar -xpf all.tgz -C to; tar --compare -f all.tgz -C to; rm all.tgz
        {TIMES}
    """, prepare=AWKWARD_TREE)
    assert "to/twin 981173106.123456789" in output


def test_tar_unpacks_links_that_climb_within_the_tree(world):
    output = compare(world, """
        tar -cf - -C from . | (mkdir to; tar -xf - -C to); cat to/bin/tool
    """, {"from/lib/tool": "tool\n", "from/bin/tool": Link("../lib/tool")})
    assert output == "tool\n"


def test_make_builds_with_gcc_and_rebuilds_only_what_changed(world):
    sources = {
        "Makefile": "app: main.o libanswer.a\n\tgcc -o $@ $^\n"
                    "libanswer.a: answer.o\n\tar rcs $@ $^\n",
        "main.c": '#include <stdio.h>\nint answer(void);\n'
                  'int main(void) { printf("%d\\n", answer()); }',
        "answer.c": "int answer(void) { return 41; }\n",
    }
    output = compare(world, """
        make -s -j2; ./app; make --question
        touch -d '1 minute ago' *; sed -i s/41/42/ answer.c
        make | grep -c '[.]c$'; ./app
    """, sources)
    assert output == "41\n1\n42\n"


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_sqlite_loses_nothing_to_concurrent_writers(world, journal):
    output = compare(world, f"""
        sqlite3 data.db 'pragma journal_mode = {journal}; create table t(n)'
        insert() {{
            seq -f 'insert into t values (%g);' 30 | sqlite3 -cmd '.timeout 50000' data.db
        }}
        insert & insert & insert & wait
        sqlite3 data.db 'vacuum; pragma integrity_check; select count(*), sum(n) from t'
    """, varying=["data.db", "data.db-wal", "data.db-shm"])
    assert output == f"{journal}\nok\n90|1395\n"


@pytest.mark.plain
def test_python_makes_a_venv_whose_pip_runs(world):
    output = compare(world, """
        /usr/bin/python3 -m venv env; . env/bin/activate
        python -c 'import sys; print(sys.prefix)'; pip list --format freeze | cut -d= -f1
    """, varying=["bin", "pyvenv.cfg", "__pycache__", "RECORD"])
    assert output.startswith("$PWD/env\npip\n")


@pytest.mark.plain
def test_npm_installs_links_and_runs_local_packages(world):
    def package(name):
        return {
            f"{name}/package.json": json.dumps({"name": name, "version": "1.0.0", "bin": "cli.js"}),
            f"{name}/cli.js": f"#!/usr/bin/env node\nconsole.log('{name} ran')\n",
        }

    manifest = {"name": "app", "version": "1.0.0", "scripts": {"start": "packed && linked"}}
    output = compare(world, """
        export npm_config_offline=true npm_config_audit=false npm_config_fund=false \\
            npm_config_update_notifier=false npm_config_loglevel=error
        npm pack ./packed >/dev/null; npm install ./packed-1.0.0.tgz ./linked >/dev/null
        npm ci >/dev/null; npm start --silent; readlink node_modules/.bin/packed
    """, {"package.json": json.dumps(manifest), **package("packed"), **package("linked")})
    assert output == "packed ran\nlinked ran\n../packed/cli.js\n"


def test_the_shell_appends_and_takes_a_large_here_document(world):
    output = compare(world, """
        echo one > log; echo two >> log; cat log
        TMPDIR=$PWD; cat > large <<END\n$(seq 30000)\nEND
        wc -l < large
    """)
    assert output == "one\ntwo\n30000\n"
