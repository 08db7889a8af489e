"""Each form of manifest, and what becomes of its requests."""

import json
from subprocess import CompletedProcess
from typing import Any

import pytest
from harness import World
from harness.bundles import Entry, mcpb, tar_gz
from harness.checks import error_line
from harness.launches import audit_lines, own_audit
from harness.packages import refusal, stored
from harness.registry import Registry, configure
from harness.world import Argument

PACKAGE = "/run/wardfs/package"
REPORTER = """#!/usr/bin/python3 -S
import json, os, sys
print(json.dumps({
    "arguments": sys.argv[1:], "variables": dict(os.environ), "folder": os.getcwd(),
    "seen": [word for word in sys.argv[1:] if os.path.exists(word)],
    "writable": [word for word in [".", *sys.argv[1:]] if os.access(word, os.W_OK)],
}))
"""
TARBALL = tar_gz([Entry("server", REPORTER, mode=0o755), Entry("lib/x", "")])


def launch(world: World, *arguments: Argument, **options: Any) -> CompletedProcess[str]:
    return world.wardfs("launch", *arguments, check=False, **options)


def report(world: World, *arguments: Argument, **options: Any) -> Any:
    result = world.wardfs("launch", *arguments, **options)
    return json.loads(result.stdout) | {"complaints": result.stderr}


def bundle(arguments: list[str], env: dict[str, str] | None = None, **members: Any) -> bytes:
    linux = {"command": "/usr/bin/python3", "args": ["-S", "${__dirname}${/}main.py", *arguments]}
    config = {"command": "python.exe", "env": env or {}, "platform_overrides": {"linux": linux}}
    server = {"type": "python", "entry_point": "main.py", "mcp_config": config}
    return mcpb({"main.py": REPORTER}, **{"server": server} | members)


def saved(world: World, content: bytes) -> str:
    (world.root / "server.mcpb").write_bytes(content)
    return str(world.root / "server.mcpb")


def test_a_manifest_only_requests(world: World, registry: Registry) -> None:
    world.write({"data/x": "", "vars": "TOKEN=t\nOTHER=o\n"}, world.home)
    data = str(world.home / "data")
    registry.publish(
        bundle=TARBALL,
        entrypoints=[
            {"os": "darwin", "arch": "arm64", "command": "./mac"},
            {"os": "linux", "arch": "riscv64", "command": "server", "args": [data, "${HOME}"]},
        ],
        permissions_requested={
            "network": ["*.example.com"], "environment": ["HOME", "TOKEN"], "subprocess": True,
            "filesystem": ["/tmp", "~/data"],
        },
    )
    bare = report(world, "acme/tool@1.0.0", env={"TOKEN": "t"})
    assert (bare["arguments"], bare["folder"]) == ([data, "${HOME}"], PACKAGE)
    assert bare["seen"] == bare["writable"] == [] and "TOKEN" not in bare["variables"]
    remedies = [line.partition("grant it with ")[2] for line in bare["complaints"].splitlines()]
    assert list(filter(None, remedies)) == [
        "--allow-net '*.example.com'", "--allow-env TOKEN", f"--allow-write {data}",
        "--allow-subprocess",
    ]

    configure(world, allow_net=["*.example.com"], allow_subprocess=True)
    flags = "--allow-write", data, "--env-file", world.home / "vars"
    granted = report(world, "acme/tool@1.0.0", *flags)
    assert granted["writable"] == [data] and "grant it" not in granted["complaints"]
    assert granted["variables"]["TOKEN"] == "t" and "OTHER" not in granted["variables"]

    info = json.loads(world.wardfs("info", "acme/tool@1.0.0", "--json").stdout)
    assert info["requested"]["write"] == ["/tmp", "~/data"] and info["granted"]["write"] == []
    withheld = [row["request"] for row in info["withheld"]]
    assert withheld == ["the variable TOKEN", f"writing {data}"]
    assert f"--allow-write {data}" in world.wardfs("info", "acme/tool@1.0.0").stdout

    for refused in ("--allow-write", world.home / ".mcp"), ("--workspace", world.home / "missing"):
        launch = world.wardfs("launch", "acme/tool@1.0.0", *refused, check=False)
        shown = world.wardfs("info", "acme/tool@1.0.0", *refused, check=False)
        assert (shown.returncode, shown.stdout, shown.stderr) == (1, "", launch.stderr)


def test_the_stricter_limit_wins(world: World, registry: Registry) -> None:
    limits = {"max_memory": "300M", "max_fds": 500, "timeout": "1h30m0s", "max_cpu": 1000}
    registry.publish(bundle=TARBALL, limits_recommended=limits)
    configure(world, max_memory="1G", max_fds=200)
    assert "--max-open-files" in report(world, "acme/tool@1.0.0")["complaints"]
    expected = {"max_memory": 300 << 20, "max_fds": 200, "timeout_seconds": 5400, "max_cpu": 1000}
    assert audit_lines(world)[0]["limits"].items() >= expected.items()


def test_the_later_form_is_read(world: World, registry: Registry) -> None:
    entrypoint = {"command": ["../server", "a"], "args": ["b"], "env": {"M": "1"}, "workdir": "lib"}
    registry.publish(
        bundle=TARBALL, runtime={"type": "python"}, entrypoint=entrypoint,
        permissions={"network": {"outbound": ["example.com"]}}, resources={"memory_mb": 256},
        certification={"level": 1, "score": 60},
    )
    seen = report(world, "acme/tool@1.0.0")
    assert (seen["arguments"], seen["folder"]) == (["a", "b"], f"{PACKAGE}/lib")
    assert seen["variables"]["M"] == "1"
    for said in ("--allow-net example.com", "memory 256 MiB", "a score of only 60"):
        assert said in seen["complaints"]

    configure(world, min_score=70)
    assert launch(world, "acme/tool@1.0.0").returncode == 3


def test_a_manifests_timeout_and_port_apply(world: World, registry: Registry) -> None:
    sleeper = tar_gz([Entry("server", "#!/bin/sh\nexec sleep 60\n", mode=0o755)])
    registry.publish(bundle=sleeper, limits_recommended={"timeout": "100ms"})
    assert launch(world, "acme/tool@1.0.0").returncode == 5
    registry.publish("acme/web", transport={"type": "http", "port": registry.port})
    assert f"127.0.0.1:{registry.port}: Address already" in launch(world, "acme/web@1.0.0").stderr


@pytest.mark.parametrize(
    "members, cause",
    [
        ({"entrypoints": [{"os": "windows", "command": "x"}]}, "none for Linux"),
        ({"entrypoints": [{"os": "linux", "command": "x", "args": [1]}]}, "a list of strings"),
        ({"transport": {"type": "http"}}, "needs a port"),
        ({"limits_recommended": {"max_memory": "lots"}}, '"max_memory" must be a size'),
        ({"permissions_requested": {"network": ["a"] * 513}}, "over 512 items"),
    ],
)
def test_a_bad_manifest_is_refused_before_its_bundle_is_fetched(
    world: World, registry: Registry, members: dict[str, Any], cause: str
) -> None:
    published = registry.publish(**members)
    result = launch(world, "acme/tool@1.0.0")
    assert result.returncode == 3 and cause in error_line(result)
    assert registry.count(published.bundle_path) == 0


@pytest.mark.parametrize(
    "policy, requests",
    [
        ({"allowed_packages": ["acme/other", "acm"]}, 0),
        ({"allowed_origins": ["official"]}, 1),
        ({"min_cert_level": 2}, 1),
    ],
)
def test_policy_refuses_before_any_download(
    world: World, registry: Registry, policy: dict[str, Any], requests: int
) -> None:
    registry.publish(bundle=TARBALL)
    configure(world, **policy)
    for command in ("launch", "pull"):
        result = world.wardfs(command, "acme/tool@1.0.0", check=False)
        assert result.returncode == 3 and next(iter(policy)) in error_line(result)
    assert len(registry.requests) <= 2 * requests
    assert own_audit(world, "SELECT op FROM denials") == [("launch",)]


def test_a_file_is_allowed_by_its_path_not_by_its_claim(world: World, registry: Registry) -> None:
    registry.publish(bundle=TARBALL)
    file = saved(world, bundle([], name="acme"))
    configure(world, allowed_packages=["ACME", "*"], min_cert_level=2, cert_level_mode="warn")
    assert "certification level 1" in report(world, "acme/tool@1.0.0")["complaints"]
    assert launch(world, file).returncode == 3
    configure(world, allowed_packages=[str(world.root)])
    report(world, file)


INPUTS = {
    "folders": {"type": "directory", "multiple": True, "default": ["${HOME}/Desktop"]},
    "depth": {"type": "number", "default": 3, "max": 9},
    "fast": {"type": "boolean"},
    "api-key": {"type": "string", "sensitive": True, "required": True},
}
WITH_INPUTS = bundle(
    ["--depth=${user_config.depth}", "${user_config.fast}", "${user_config.folders}"],
    {"KEY": "Bearer ${user_config.api-key}", "FAST": "${user_config.fast}"},
    user_config=INPUTS,
)
SECRET = {"API_KEY": "hunter2${HOME}"}


def test_inputs_fill_a_bundles_placeholders(world: World) -> None:
    world.write({"Desktop/x": "", "a b/x": ""}, world.home)
    desktop, other = str(world.home / "Desktop"), str(world.home / "a b")
    file = saved(world, WITH_INPUTS)

    plain = report(world, file, "--allow-env=API_KEY", env=SECRET)
    assert plain["arguments"] == ["--depth=3", "", desktop] and plain["seen"] == []
    assert plain["variables"]["KEY"] == "Bearer hunter2${HOME}" and "FAST" not in plain["variables"]
    assert f"--allow-read {desktop}" in plain["complaints"]

    configure(world, user_config={file: {"api-key": "hunter2"}})
    assert report(world, file, "--workspace", ".")["writable"] == [str(world.workspace)]

    flags = "--set=folders=~/Desktop", f"--set=folders={other}", "--set=fast=Yes", "--set=depth=9"
    given = report(world, file, *flags)
    assert given["arguments"] == ["--depth=9", "true", desktop, other]
    assert (given["seen"], given["writable"]) == ([desktop, other], [])
    assert "hunter2" not in f"{audit_lines(world)} {own_audit(world, 'SELECT * FROM records')}"


def taking_a_path(world: World, **declaration: object) -> str:
    """Its server prints whether it can see the path."""
    script = "import os; print(os.path.exists(os.environ['PLACE']))"
    config = {
        "command": "/usr/bin/python3", "args": ["-Sc", script],
        "env": {"PLACE": "${user_config.place}"},
    }
    inputs = {"place": {"type": "file", **declaration}}
    return saved(world, mcpb(server={"mcp_config": config}, user_config=inputs))


def test_a_manifest_cannot_make_a_variable_into_a_grant(world: World) -> None:
    world.write({"diary": "x"}, world.home)
    diary = str(world.home / "diary")
    flags = taking_a_path(world), "--allow-env=PLACE"
    bare = launch(world, *flags, env={"PLACE": diary})
    assert bare.stdout == "False\n" and "--allow-read PATH" in bare.stderr
    assert launch(world, *flags, "--allow-read", diary, env={"PLACE": diary}).stdout == "True\n"


def test_a_sensitive_path_is_neither_shown_nor_audited(world: World) -> None:
    world.write({"hunter2": "x"}, world.home)
    file = taking_a_path(world, sensitive=True)
    configure(world, user_config={file: {"place": "~/hunter2"}})
    result = launch(world, file)
    assert result.stdout == "False\n" and "--allow-read PATH" in result.stderr
    assert "hunter2" not in f"{result.stderr} {audit_lines(world)} {world.wardfs('info', file)}"


def test_a_link_that_a_server_could_have_made_grants_nothing(world: World) -> None:
    world.write({"diary": "x", "data": None}, world.home)
    (world.home / "data/store").symlink_to(world.home / "diary")
    flags = taking_a_path(world), "--set=place=~/data/store"
    assert launch(world, *flags).stdout == "True\n"
    result = launch(world, *flags, "--allow-write=~/data")
    assert result.returncode == 1 and "could redirect the link" in error_line(result)


def test_a_secret_stays_off_the_command_line_whatever_the_manifest_calls_it(world: World) -> None:
    inputs = {"api-key": {"type": "string"}}
    file = saved(world, bundle(["${user_config.api-key}"], user_config=inputs))
    result = launch(world, file, "--allow-env=API_KEY", env=SECRET)
    assert result.returncode == 3 and "give it with --set" in error_line(result)
    assert report(world, file, "--set=api-key=public")["arguments"] == ["public"]


def test_a_manifests_variables_act_on_its_server_alone(world: World) -> None:
    """The loader complains once for each program that is given the variable."""
    variables = {"LD_PRELOAD": "/no/such.so", "NODE_OPTIONS": "--no-warnings"}
    seen = report(world, saved(world, bundle([], variables)))
    assert seen["complaints"].count("/no/such.so") == 1
    assert seen["variables"]["NODE_OPTIONS"].endswith(" --no-warnings")


@pytest.mark.parametrize(
    "flag, cause",
    [
        ("--verbose", "needs a value for api-key; give it as the variable API_KEY"),
        ("--set=api-key=hunter2", "every user can read a command line"),
        ("--set=dept=1", "the nearest is depth"),
        ("--set=depth=10", "depth must be a number"),
        ("--set=fast=maybe", "true or false"),
    ],
)
def test_a_wrong_input_is_refused(world: World, flag: str, cause: str) -> None:
    result = launch(world, saved(world, WITH_INPUTS), flag)
    assert result.returncode == 1 and cause in error_line(result)
    assert "hunter2" not in f"{result.stderr} {audit_lines(world)}"


@pytest.mark.parametrize(
    "content, cause",
    [
        (bundle(["--key=${user_config.api-key}"], user_config=INPUTS), "on its command line"),
        (bundle([], compatibility={"platforms": ["darwin"]}), "Linux is not among"),
        (bundle([], server={"type": "uv", "entry_point": "main.py"}), "type uv"),
    ],
    ids=["secret", "platform", "uv"],
)
def test_an_unfit_bundle_is_refused(world: World, content: bytes, cause: str) -> None:
    result = launch(world, saved(world, content), "--allow-env=API_KEY", env=SECRET)
    assert result.returncode == 3 and cause in error_line(result)


@pytest.mark.parametrize("command", ["pull", "info"])
def test_what_cannot_be_launched_is_not_kept(
    world: World, registry: Registry, command: str
) -> None:
    registry.publish(entrypoints=[{"os": "windows", "command": "server.exe"}])
    file = saved(world, bundle([], server={"type": "uv", "entry_point": "main.py"}))

    assert "none for Linux" in refusal(world, 3, command, "acme/tool@1.0.0")
    assert "wardfs launch -- COMMAND" in refusal(world, 3, command, file)
    assert stored(world) == []


ENTRY = {
    "runtimeArguments": [{"type": "positional", "value": "-y"}],
    "packageArguments": [
        {"type": "positional", "value": "serve"},
        {"type": "named", "name": "--mode", "default": "slow", "choices": ["slow", "fast"]},
        {"type": "named", "name": "--unset"},
        {"type": "named", "name": "--quiet", "format": "boolean"},
        {"type": "named", "name": "--at", "value": "{host}:{x}", "variables": {"host": {}}},
        {"type": "positional", "valueHint": "root", "format": "filepath", "isRequired": True},
    ],
    "environmentVariables": [
        {"name": "API_KEY", "isSecret": True, "isRequired": True},
        {"name": "LEVEL", "default": "info"},
    ],
}


@pytest.mark.parametrize("kind", ["mcpb", "npm"])
def test_a_registry_entry_gives_arguments_and_variables(
    world: World, registry: Registry, kind: str
) -> None:
    if kind == "npm":
        entry = registry.host_npm("tool", {"cli": REPORTER}, bin={"tool": "cli"})
    else:
        entry = registry.host_mcpb(bundle([]))
    registry.list_server("com.example/tool", entry | ENTRY)
    flags = "com.example/tool@1.0.0", "--workspace", ".", "--set=quiet=true", "--set=host=db"

    assert "needs a value for API_KEY" in launch(world, *flags, env=SECRET).stderr
    seen = report(world, *flags, "--allow-env=API_KEY", env=SECRET)
    assert seen["arguments"] == [
        "serve", "--mode", "slow", "--quiet", "--at", "db:{x}", str(world.workspace)
    ]
    assert seen["variables"].items() >= {**SECRET, "LEVEL": "info"}.items()
