"""~/.mcp/config.yaml, and keeping the launcher's files from agents."""

import pytest
from harness import Link
from harness.jails import jailed
from harness.packages import answer, refusal
from harness.registry import configure

NESTED = """\
# Ours
registry:
  url: {url}/
  timeout: 1m30s
cache:
  dir: ~/my cache
  max_size: 10GB
executor: {{default_timeout: 5m0s, max_memory: 512 MB}}
policy:
  allowed_origins:
    - community
  cert_level_mode: Warn
audit: {{enabled: yes, format: json}}
platforms: {{linux: {{use_netns: true}}}}
---
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [NESTED, "Registry_URL: {url}\ncache_dir: '../my cache'\nlog:"])
def test_the_file_is_read_however_it_was_saved(world, registry, text, encoding):
    registry.publish()
    del world.env["MCP_REGISTRY_URL"]
    saved = text.format(url=registry.url).replace("\n", "\r\n").encode(encoding)
    (world.home / ".mcp/config.yaml").write_bytes(saved)

    assert answer(world, "pull", "acme/tool")["folder"].startswith(f"{world.home}/my cache/")


def test_flags_beat_variables_which_beat_the_file(world, registry):
    registry.publish()
    configure(world, cache_dir="~/file", registry_url=f"{registry.url}/wrong")
    variable = {"MCP_CACHE_DIR": "variable"}

    assert "/variable/" in answer(world, "pull", "acme/tool", env=variable)["folder"]
    flagged = answer(world, "pull", "acme/tool", "--cache-dir", "flag", env=variable)
    assert flagged["folder"].startswith(f"{world.workspace}/flag/")
    assert "MCP_TIMEOUT: " in refusal(world, 1, "cache", "ls", env={"MCP_TIMEOUT": "soon"})


def test_a_fault_is_named_with_its_line(world):
    for text, problem in [
        ("\nmax_pid: 3", "line 2: max_pid: unknown key; the nearest is max_pids"),
        ("policy:\n  alowed_packages: [a]", "the nearest is policy.allowed_packages"),
        ("timeout: 1m\nexecutor: {default_timeout: 2m}", "set twice"),
        ("max_memory: 512", "such as 512M"),
        ("timeout: 1h30", "such as 90s"),
        ("timeout: 0,5h", "such as 90s"),
        ("min_cert_level: 4", "from 0 to 3"),
        ("score_mode: off", "strict, warn, disabled"),
        ("cache_dir: [a]", "not a list"),
        ("allow_net: *a", "put quotes"),
        ("allow_net:\n  - *.example.org", "put quotes"),
        ("a:\n\tb: 1", "line 2: indent with spaces"),
        ("cache:\n  dir:\xa0x", "with a plain space"),
        ("just words", "key: value"),
        ("platforms: " + "[" * 40, "too deeply"),
        ("registry: {token: hunter2}", "use wardfs login"),
        ("registry_url: https://a:{}@registry.test".format("hunter2"), "use wardfs login"),
    ]:
        world.write({".mcp/config.yaml": text}, world.home)
        message = refusal(world, 1, "cache", "ls")
        assert problem in message and "config.yaml" in message and "hunter2" not in message


ATTEMPTS = """
    for file in {files}; do
        if grep -rs hush "$file"; then echo "read $file"; fi
        if (mkdir -p "$(dirname "$file")" && echo planted >"$file") 2>/dev/null; then
            echo "wrote $file"
        fi
    done
    echo done
"""


@pytest.mark.parametrize("granted", [False, True], ids=["workspace", "grant"])
def test_an_agent_cannot_reach_the_launchers_files(world, granted):
    base = world.root / "shown" if granted else world.workspace
    world.env["HOME"] = str(base / "me")
    # A key that is wrong must not cost the cache its protection.
    settings = f"wrong: hush\ncache_dir: {base}/cache\naudit_log_file: {base}/launches\n"
    files = {"dotfiles/mcp.yaml": settings, "me/.mcp/auth.json": "hush", "launches": "hush"}
    others = {"me/.mcp/config.yaml": Link("../../dotfiles/mcp.yaml"), "cache/wardfs/x": "hush"}
    others |= {"cache/auth.json": "hush", "other/wardfs/x": "hush"}
    formats = {f"{folder}/wardfs/format": Link("1") for folder in ("cache", "other")}
    world.write(files | others | formats, base)
    world.env["MCP_CACHE_DIR"] = str(base / "other")  # nor must a variable that overrides it
    targets = [*files, *others, "me/.mcp/cache/x", "cache/wardfs/entries/x"]

    script = ATTEMPTS.format(files=" ".join(f"{base}/{name}" for name in targets))
    result = jailed(world, script, *(["--allow-read", base] if granted else []))
    assert "read" not in result.stdout and result.stdout.endswith("done\n")
    assert [name for name in targets if "planted" in world.sh(f"cat {base}/{name} || :")] == []
    if granted:
        writable = ["--allow-write", base / "cache"]
        assert "cannot be writable" in refusal(world, 1, "run", *writable, "--", "true")


def test_an_agent_cannot_make_the_first_config(world):
    world.env["HOME"] = str(world.workspace)
    jailed(world, f"cd {world.workspace}; mkdir x; ! mkdir .mcp && ! mv x .mcp && ! ln -s x .mcp")
    assert not (world.workspace / ".mcp").exists()


def test_no_foreign_file_stops_a_view_or_costs_protection_in_silence(world):
    project = world.root / "src/wardfs"
    world.write({"src/wardfs/a": "seen\n"}, world.root)
    config = world.home / ".mcp/config.yaml"
    for content, warning in [
        ("- servers: &a [x]\n- *a\n\t{{", None),
        (f"audit: {{log_file: {world.root}}}", None),
        ("audit_log_file: /", None),
        ("audit_log_file: /dev/stderr\ncache: {dir: [a], ttl: x}\ncache_dir: ''", None),
        ('cache_dir: "/dev/null/a\\n*["\naudit_log_file: /proc/self/x', None),
        (f"cache_dir: {project}/{'x' * 300}", None),
        (Link("config.yaml"), None),
        (Link(str(project)), "Is a directory"),
        (f"cache_dir: {project.parent}", "is no cache of wardfs"),
        ("a: *b\ncache_dir: ~/elsewhere", "line 1"),
        ("cache_dir: /" + "x/" * 2040, "too long"),
        ("cache_dir: /" + "x/" * 3000, "too long"),
        ("".join(f"cache_dir: /x{number}\n" for number in range(20)), "too many"),
        ("#" * 1_100_000, "too large"),
    ]:
        config.unlink(missing_ok=True)
        world.write({".mcp/config.yaml": content}, world.home)
        result = world.wardfs("run", "--", "cat", "a", cwd=project)
        warnings = [line for line in result.stderr.splitlines() if "kept from agents" in line]
        assert result.stdout == "seen\n"
        assert len(warnings) == bool(warning), str(content)[:80]
        assert all(warning in line for line in warnings)
