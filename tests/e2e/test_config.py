"""Settings: their sources, how they merge, and what a wrong one is told."""

import json
import os
from pathlib import Path

import pytest
from harness import Link, error_line

REPOSITORY = Path(__file__).resolve().parents[2]
PERSONAL = ".config/wardfs/config.json"
EXAMPLE = {
    "allowedSubdirectories": ["src", "tests", "docs"],
    "blockedPaths": [".git", ".env", "node_modules", ".ssh"],
    "blockedPatterns": ["*.key", "*.pem", "*.env", "*secret*", "*password*"],
    "maxFileSize": 104857600,
    "maxBatchSize": 1073741824,
    "maxOperationsPerMinute": 100,
    "enableAuditLog": True,
    "requireConfirmation": True,
    "readOnly": False,
}


def show(world, *flags, **options):
    return world.wardfs("help", "settings", "--json", *flags, **options)


def described(world, *flags, **options):
    return json.loads(show(world, *flags, **options).stdout)


def values_in(output):
    return {key: entry["value"] for key, entry in json.loads(output).items()}


def values(world, *flags, **options):
    return values_in(show(world, *flags, **options).stdout)


def refusal(world, *flags, **options):
    result = show(world, *flags, check=False, **options)
    assert result.returncode == 1
    return error_line(result)


def test_the_published_schema_is_current(world):
    published = (REPOSITORY / "schema/config.schema.json").read_text()
    assert json.loads(published) == json.loads(world.wardfs("help", "schema").stdout), (
        "run: build/wardfs help schema > schema/config.schema.json"
    )


def test_the_defaults_load_as_a_config(world):
    schema = json.loads(world.wardfs("help", "schema").stdout)["$defs"]["settings"]["properties"]
    defaults = {key: entry["default"] for key, entry in schema.items() if "default" in entry}
    assert len(defaults) > 20
    assert values(world, "--config", world.config_file(defaults)) == values(world)


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_file_servers_config_loads_as_it_is(world, wrapped):
    example = {"workspaceRoot": str(world.workspace), **EXAMPLE}
    config = {"$schema": "config.schema.json", **({"security": example} if wrapped else example)}
    loaded = values(world, "--config", world.config_file(config), cwd=world.home)
    assert example.items() <= loaded.items()


def test_a_bom_and_crlf_change_nothing(world):
    text = json.dumps(EXAMPLE, indent=2).replace("\n", "\r\n")
    world.write({"windows.json": text.encode("utf-8-sig")})
    assert EXAMPLE.items() <= values(world, "--config", "windows.json").items()


def test_a_config_can_come_from_a_pipe(world):
    world.write({"app": None})
    output = world.sh("""wardfs help settings --json --config <(echo '{"workspaceRoot":"app"}')""")
    assert values_in(output)["workspaceRoot"] == str(world.workspace / "app")


def test_the_strongest_source_wins(world):
    def agent(*flags, **options):
        entry = described(world, *flags, **options)["agent"]
        return entry["value"], entry["source"]

    assert agent() == ("agent", "default")
    world.write({PERSONAL: '{"agent": "personal"}'}, world.home)
    assert agent() == ("personal", str(world.home / PERSONAL))
    file = world.config_file({"agent": "file"})
    assert agent("--config", file) == ("file", str(file))
    env = {"WARDFS_AGENT": "variable"}
    assert agent("--config", file, env=env) == ("variable", "WARDFS_AGENT")
    assert agent("--agent", "flag", "--config", file, env=env) == ("flag", "--agent")


@pytest.mark.parametrize(
    "key, variable",
    [
        ("blockedPaths", "WARDFS_BLOCKED_PATHS"),
        ("blockedPatterns", "WARDFS_BLOCKED_PATTERNS"),
        ("hiddenPaths", "WARDFS_HIDDEN_PATHS"),
        ("readOnlyPaths", "WARDFS_READ_ONLY_PATHS"),
    ],
)
def test_block_lists_add_up(world, key, variable):
    world.write({PERSONAL: json.dumps({key: ["a"]})}, world.home)
    world.write({".wardfs.json": json.dumps({key: ["c"]})})
    entry = described(world, "--config", world.config_file({key: []}), env={variable: "b"})[key]
    assert list(zip(entry["value"], entry["itemSources"])) == [
        ("a", str(world.home / PERSONAL)),
        ("b", variable),
        ("c", str(world.workspace / ".wardfs.json")),
    ]


def test_other_lists_are_replaced_but_allow_adds(world):
    world.write({PERSONAL: '{"allowedPatterns": ["a"]}'}, world.home)
    file = world.config_file({"allowedPatterns": ["b"], "largeFilePaths": []})
    loaded = values(world, "--allow", "[c],d", "--config", file, "--allow", "e")
    assert loaded["allowedPatterns"] == ["b", "[c],d", "e"]
    assert loaded["largeFilePaths"] == []


def test_the_strict_profile_records_everything(world):
    entry = described(world, "--profile", "strict", env={"WARDFS_AUDIT_LEVEL": "access"})
    assert (entry["auditLevel"]["value"], entry["auditLevel"]["source"]) == ("all", "--profile")


def test_paths_in_a_file_start_from_its_folder(world):
    config = '{"workspaceRoot": "../app", "stateDir": "~/state"}'
    world.write({"configs/a.json": config, "real": None, "app": Link("real")})
    loaded = values(world, "--config", "configs/a.json")
    assert loaded["workspaceRoot"] == str(world.workspace / "real")
    assert loaded["stateDir"] == str(world.home / "state")


def test_state_follows_xdg_unless_that_is_relative(world):
    def state(value):
        return Path(values(world, env={"XDG_STATE_HOME": value})["stateDir"])

    assert state(f"{world.root}/xdg") == world.root / "xdg/wardfs"
    assert state("xdg") == state("") == world.home / ".local/state/wardfs"


@pytest.mark.parametrize(
    "variable, text, key, value",
    [
        ("READ_ONLY", " TRUE\r", "readOnly", True),
        ("ENABLE_AUDIT_LOG", "0", "enableAuditLog", False),
        ("ENABLE_AUDIT_LOG", "", "enableAuditLog", True),
        ("ON_RATE_LIMIT", " Deny ", "onRateLimit", "deny"),
        ("MAX_FILE_SIZE", " 9007199254740991 ", "maxFileSize", 2**53 - 1),
        ("MAX_WRITE_BYTES", "0", "maxWriteBytes", 0),
        ("MAX_WRITE_BYTES", "None", "maxWriteBytes", None),
        ("HIDDEN_PATHS", "a b, c,", "hiddenPaths", ["a b", "c"]),
        ("HIDDEN_PATHS", ' ["a,b"]', "hiddenPaths", ["a,b"]),
        ("SOMETHING_ELSE", "1", "readOnly", False),
    ],
)
def test_variables_are_read_as_people_type_them(world, variable, text, key, value):
    assert values(world, env={f"WARDFS_{variable}": text})[key] == value


@pytest.mark.parametrize(
    "variable, text, words",
    [
        ("READ_ONLY", "maybe", "must be true or false"),
        ("MAX_FILE_SIZE", "10MB", "must be a whole number"),
        ("MAX_FILE_SIZE", "9" * 30, "must be a whole number"),
        ("HIDDEN_PATHS", "[Ss]ecret", 'write it as ["a", "b"]'),
        ("READONLY", "1", "did you mean WARDFS_READ_ONLY?"),
        ("BLOCKED_PATH", "a", "did you mean WARDFS_BLOCKED_PATHS?"),
    ],
)
def test_a_wrong_variable_is_named(world, variable, text, words):
    message = refusal(world, env={f"WARDFS_{variable}": text})
    assert f"WARDFS_{variable}" in message and words in message


@pytest.mark.parametrize(
    "text, words",
    [
        ("", "it is empty"),
        ("[]", "must be an object"),
        ('{"security": 1}', "must be an object"),
        ('{\n"readOnly": true\n"agent": "a"}', "line 3, column 1"),
        ("{}".encode("utf-16"), "save the text as UTF-8"),
        ('{"blockedPath": []}', 'unknown key "blockedPath"; the nearest is "blockedPaths"'),
        ('{"security": {"read_only": true}}', 'the nearest is "readOnly"'),
        ('{"Security": {}}', 'the nearest is "security"'),
        ('{"readOnly\\u0000x": true}', "unknown key"),
        ('{"readOnly": true, "readOnly": false}', '"readOnly" appears twice'),
        ('{"security": {}, "security": {}}', '"security" appears twice'),
        ('{"security": {}, "readOnly": true}', "move it inside"),
        ('{"readOnly": "true"}', 'readOnly must be true or false, not the text "true"'),
        ('{"profile": "lax"}', "profile must be default or strict"),
        ('{"maxFileSize": 1.5}', "maxFileSize must be a whole number"),
        ('{"maxFileSize": null}', "maxFileSize must be a whole number"),
        ('{"maxFileSize": 9007199254740993}', "to 9007199254740991"),
        ('{"maxWriteBytes": -1}', "null or a whole number from 0"),
        ('{"maxDeletesPerMinute": 0}', "from 1 to"),
        ('{"agent": "a\\nb"}', "agent must be printable"),
        ('{"stateDir": ""}', "stateDir is empty"),
        ('{"blockedPaths": ".env"}', "blockedPaths must be a list of strings"),
        ('{"blockedPaths": ["a", 2]}', "blockedPaths item 2 must be a string"),
        ('{"blockedPaths": ["a\\u0000b"]}', "item 1 holds \\u0000"),
        ('{"blockedPaths": [" .env"]}', "begins or ends with a space"),
        pytest.param(json.dumps({"blockedPaths": ["a" * 4096]}), "4095 bytes", id="long item"),
        pytest.param(json.dumps({"blockedPaths": ["a"] * 10001}), "10000 items", id="long list"),
        pytest.param("{}" + " " * 2**22, "larger than 4 MiB", id="huge"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(world, text, words):
    world.write({"wrong.json": text})
    message = refusal(world, "--config", "wrong.json")
    assert message.startswith(f"wardfs: {world.workspace}/wrong.json: ") and words in message


def test_a_config_that_cannot_be_read_is_not_skipped(world):
    assert "missing.json: No such file" in refusal(world, "--config", "missing.json")
    assert "--config is empty" in refusal(world, "--config", "")
    world.write({PERSONAL: Link("moved.json")}, world.home)
    assert "config.json: No such file" in refusal(world)


@pytest.mark.parametrize("name", [".wardfs.json", "mcp-filesystem-config.json"])
def test_a_workspace_tightens_even_what_flags_say(world, name):
    tighter = {
        "profile": "strict",
        "readOnly": True,
        "allowedPatterns": ["b"],
        "maxFileSize": 5,
        "maxWriteBytes": 0,
        "onRateLimit": "deny",
    }
    world.write({name: json.dumps({"workspaceRoot": ".", **tighter})})
    result = show(world, "--profile", "default", "--allow", "a", "--allow", "b")
    assert {**tighter, "auditLevel": "all"}.items() <= values_in(result.stdout).items()
    assert result.stderr == ""


def test_a_workspace_cannot_loosen_and_is_told_so_once(world):
    looser = {
        "workspaceRoot": "..",
        "stateDir": "state",
        "agent": "other",
        "allowedPatterns": [".env"],
        "allowedLinkTargets": ["/**"],
        "allowCreatingSensitiveFiles": True,
        "maxFileSize": 2**40,
        "enableAuditLog": False,
    }
    before = values(world)
    world.write({".wardfs.json": json.dumps(looser)})
    result = show(world)
    assert values_in(result.stdout) == before
    [warning] = result.stderr.splitlines()
    assert f".wardfs.json: ignoring {', '.join(looser)}:" in warning


def test_a_workspace_file_named_by_config_is_the_persons(world):
    world.write({".wardfs.json": '{"allowedPatterns": [".env"], "blockedPaths": ["a"]}'})
    result = show(world, "--config", "../workspace/.wardfs.json")
    loaded = values_in(result.stdout)
    assert (loaded["allowedPatterns"], loaded["blockedPaths"]) == ([".env"], ["a"])
    assert result.stderr == ""


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("other.json")])
def test_a_workspace_file_must_be_a_plain_one(world, make):
    world.write({"other.json": "{}"})
    make(world.workspace / ".wardfs.json")
    assert "make it a plain file" in refusal(world)


def test_a_wrong_workspace_file_stops_the_command(world):
    world.write({".wardfs.json": '{"blockedPath": ["a"]}'})
    assert '.wardfs.json: unknown key "blockedPath"' in refusal(world)


@pytest.mark.parametrize("folder", ["/", "/etc/", "/usr", "/bin", "/proc/sys", "/var/../home"])
def test_a_system_directory_is_no_workspace(world, folder):
    assert "is a system directory" in refusal(world, "--workspace", folder)


@pytest.mark.parametrize("folder", ["/usr/share", "/var/tmp", "/dev/shm"])
def test_projects_may_live_below_some_system_directories(world, folder):
    assert values(world, "--workspace", folder)["workspaceRoot"] == folder


@pytest.mark.parametrize(
    "folder, words",
    [
        ("missing", "does not exist"),
        ("file", "is not a folder"),
        ("link", "is a system directory"),
        (".ssh/keys", "folder of credentials"),
        (".local/state/wardfs/run", "state directory"),
        (".config/wardfs", "config folder"),
    ],
)
def test_an_unfit_workspace_is_refused(world, folder, words):
    folders = dict.fromkeys([".ssh/keys", ".local/state/wardfs/run", ".config/wardfs"])
    world.write({"file": "", "link": Link("/etc"), **folders}, world.home)
    assert words in refusal(world, "--workspace", f"~/{folder}")


def test_help_shows_where_a_value_came_from(world):
    text = world.wardfs("help", "settings", "--allow", ".env", env={"WARDFS_READ_ONLY": "1"}).stdout
    assert "Now: .env (from --allow)" in text
    assert "Now: true (from WARDFS_READ_ONLY)" in text


def test_help_lists_the_settings_even_when_none_load(world):
    assert "maxFileSize" in world.wardfs("help", "settings", cwd=Path("/")).stdout
    result = world.wardfs("help", "settings", "--profile", "lax", check=False)
    assert "maxFileSize" in result.stdout
    assert "--profile must be default or strict" in result.stderr and result.returncode == 1
