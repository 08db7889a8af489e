"""The person's global git configuration holds in a jail, less their credentials."""

import pytest
from harness import Link
from harness.homes import MARK, install
from harness.jails import jailed


@pytest.fixture
def world(world):
    world.sh("git init -q; git commit -q --allow-empty -m base")
    return world


def test_every_key_reads_as_it_does_outside(world):
    world.sh(r"""
        git config --global user.name 'Zoë "Z" \o/'
        git config --global alias.token $'!echo "a # b"; \\\n\techo c '
        git config --global 'url.https://a.example/"x\.y.insteadOf' a:
        git config --global --add remote.origin.fetch one
        git config --global --add remote.origin.fetch two
        printf '[core]\n\tquotePath\n\tpager =\n[old.Style]\n\tkey = true\n' >>~/.gitconfig
        mkdir -p ~/.config/git; git config --file ~/.config/git/config pull.rebase true
    """)
    script = "git config --list; git config --global user.name"
    result = jailed(world, script)
    assert (result.stdout, result.stderr) == (world.sh(script), "")


@pytest.mark.parametrize(
    "setting, place",
    [
        ("", ".config/git/"),
        ("[core]\nexcludesFile = ~/dot/ignore\nattributesFile = ~/dot/attributes", "dot/"),
    ],
)
def test_ignored_files_are_neither_committed_nor_cleaned(world, setting, place):
    install(
        world,
        {
            ".gitconfig": setting,
            f"{place}ignore": "*.mine\n",
            f"{place}attributes": "*.c diff=own\n",
        },
    )
    world.write({"todo.mine": "notes", "app.c": ""})
    script = "git add -A; git clean -fdq; git ls-files; git check-attr diff app.c"
    assert jailed(world, script).stdout == "app.c\napp.c: diff: own\n"
    assert (world.workspace / "todo.mine").exists()


def test_hooks_aliases_and_filters_run_their_scripts(world):
    install(
        world,
        {
            ".gitconfig": "[core]\nhooksPath = ~/hooks\n[alias]\nhi = !sh ~/scripts/hi.sh\n"
            '[filter "loud"]\nclean = ~/scripts/loud\nrequired\n',
            "hooks/pre-commit": Link("../scanner/scan"),
            "scanner/scan": "#!/bin/sh\n! git diff --cached | grep FORBIDDEN",
            "scripts/hi.sh": "echo hi",
            "scripts/loud": "#!/bin/sh\ntr a-z A-Z",
            "scripts/other": MARK,
        },
    )
    world.write({".gitattributes": "*.txt filter=loud", "a.txt": "forbidden\n"})
    script = "git hi; git add -A; git commit -qm work || echo vetoed; ls ~/scripts"
    result = jailed(world, script)
    assert result.stdout.split() == ["hi", "vetoed", "hi.sh", "loud"]
    assert "+FORBIDDEN" in result.stderr


def test_lfs_commits_pointers_and_checks_out_content(world):
    world.sh("git lfs install --skip-repo; git lfs track '*.bin'")
    script = "seq 900 >a.bin; git add -A; git commit -qm work; rm a.bin; git checkout -q a.bin"
    jailed(world, script)
    assert "oid sha256" in world.sh("git show HEAD:a.bin")
    assert (world.workspace / "a.bin").read_text() == world.sh("seq 900")


def test_credentials_stay_out_and_are_named(world):
    install(
        world,
        {
            ".gitconfig": f"""
            [credential "https://a.example"]
            helper = "!echo password={MARK}"
            [http "https://a.example"]
            extraHeader = Authorization: Basic {MARK}
            sslVerify = true
            [url "https://{MARK}@b.example/"]
            insteadOf = https://b.example/
            [url "git@c.example:"]
            insteadOf = https://c.example/
            [include]
            path = .config/git/private
        """,
            ".config/git/private": f"[github]\ntoken = {MARK}\nuser = ada",
            ".git-credentials": MARK,
        },
    )
    result = jailed(world, "git config --global --includes --list; grep -r agent ~ || true")
    assert [line for line in result.stdout.split() if "include" not in line] == [
        "http.https://a.example.sslverify=true",
        "github.user=ada",
    ]
    assert result.stderr == (
        "wardfs: left out the credentials of git's credential.*.helper, git's http.*.extraheader, "
        "git's url.*.insteadof, git's github.token\n"
    )


def test_conditional_includes_are_judged_in_the_jail(world):
    install(
        world,
        {
            ".gitconfig": '[includeIf "gitdir:**/client/"]\npath = work/git\n'
            "[include]\npath = missing",
            "work/git": "[include]\npath = more",
            "work/more": "[user]\nemail = work@example.org",
        },
    )
    script = (
        "git config user.email || echo none; git init -q client; git -C client config user.email"
    )
    assert jailed(world, script).stdout.split() == ["none", "work@example.org"]


def test_a_config_that_a_variable_names_is_the_one(world):
    install(world, {".gitconfig": "[alias]\na = usual", "other": "[alias]\nb = named"})
    result = jailed(
        world, "git config --global --list", env={"GIT_CONFIG_GLOBAL": f"{world.home}/other"}
    )
    assert (result.stdout, result.stderr) == ("alias.b=named\n", "")


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_commits_are_unsigned_and_that_is_said(world, scope):
    world.sh(f"git config {scope} commit.gpgSign yes; git config {scope} tag.gpgSign true")
    result = jailed(world, "git commit -q --allow-empty -m work; git tag -m one v1")
    assert result.stderr.startswith(
        "wardfs: commits will be unsigned, since your keys stay outside"
    )
    assert "gpgsig" not in world.sh("git cat-file commit v1")


def test_signing_stays_on_for_a_jail_that_has_the_keys(world):
    world.sh("git config --global commit.gpgSign true; mkdir ~/.gnupg")
    result = jailed(world, "git config commit.gpgSign", "--allow-write", "~/.gnupg")
    assert (result.stdout, result.stderr) == ("true\n", "")


def test_the_jails_own_change_lasts_until_the_persons(world):
    world.sh("git config --global alias.x mine")
    jailed(world, "git config --global alias.x inside")
    assert jailed(world, "git config alias.x").stdout == "inside\n"
    assert world.sh("git config alias.x; git config --global alias.x later") == "mine\n"
    assert jailed(world, "git config alias.x").stdout == "later\n"


def test_a_config_in_the_workspace_brings_in_nothing_that_it_names(world):
    world.write({"gitconfig": "[user]\nname = Ada\n[core]\nexcludesFile = ~/private"})
    install(world, {".gitconfig": Link(world.workspace / "gitconfig"), "private": MARK})
    assert jailed(world, "git config user.name; test ! -e ~/private").stdout == "Ada\n"


def test_a_config_that_git_cannot_read_stops_the_run(world):
    install(world, {".gitconfig": "[core"})
    result = jailed(world, "true", check=False)
    assert result.returncode == 4 and f"git cannot read {world.home}/.gitconfig" in result.stderr
