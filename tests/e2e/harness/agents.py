"""
The real agents that tests/agents pins, set up in a world's home and pointed at a scripted model.

    claude = agents.set_up("claude", settings={"sandbox": {"enabled": True}})
    agents.model.script = ["echo hello > greeting"]
    claude.run()

Their other traffic is switched off, and their proxy refuses what is left. Under root they also get
a network namespace with nothing but loopback.
"""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

import pytest

from . import libc
from .jails import Terminal
from .model import ANSWER, Json, ScriptedModel
from .node import find_node
from .world import REPOSITORY, Argument, World

PACKAGES = REPOSITORY / "tests/agents/node_modules"
API_KEY = "scripted-key"
PROMPT = "proceed"


def merged(base: Mapping[str, Any], extra: Mapping[str, Any]) -> Json:
    """BASE with EXTRA laid over it, at every depth. None removes a key."""
    result = dict(base)
    for key, value in extra.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, Mapping) and isinstance(result.get(key), Mapping):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


def _toml_value(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{json.dumps(key)} = {_toml_value(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml_value, value)) + "]"
    return json.dumps(value)


def toml(table: Mapping[str, object], header: Sequence[str] = ()) -> str:
    text = f"[{'.'.join(map(json.dumps, header))}]\n" if header else ""
    for key, value in table.items():
        if not isinstance(value, Mapping):
            text += f"{json.dumps(key)} = {_toml_value(value)}\n"
    for key, value in table.items():
        if isinstance(value, Mapping):
            text += toml(value, [*header, key])
    return text


class Agent:
    """What every agent has. A subclass says how one is set up, started and left."""

    command: str
    settings_file: str  # in the home
    headless: Sequence[str]  # the arguments that run PROMPT, and ask nothing
    interactive: Sequence[str] = ()
    ready: str  # what its screen shows once it takes a prompt
    quit_command = "/quit"

    def __init__(self, world: World, model: ScriptedModel) -> None:
        self.world = world
        self.model = model
        self.env: dict[str, str] = {}

    def default_settings(self) -> Json:
        raise NotImplementedError

    def default_env(self) -> dict[str, str]:
        raise NotImplementedError

    def default_files(self) -> Json:
        """Its other files in the home, which hold JSON."""
        return {}

    def argv(
        self, arguments: Sequence[Argument], jail: bool = True, flags: Sequence[Argument] = ()
    ) -> list[Argument]:
        wrapper = ["wardfs", "run", *flags, "--"] if jail else []
        return [*wrapper, self.command, *arguments]

    def run(
        self,
        *arguments: Argument,
        jail: bool = True,
        flags: Sequence[Argument] = (),
        **options: Any,
    ) -> CompletedProcess[str]:
        """Runs the script headless. ARGUMENTS replace the usual ones, and FLAGS go to wardfs."""
        self.model.results = []
        argv = self.argv(arguments or self.headless, jail, flags)
        return self.world.run(*argv, env=self.env, **options)

    @contextmanager
    def terminal(
        self, *arguments: Argument, jail: bool = True, flags: Sequence[Argument] = ()
    ) -> Iterator[Terminal]:
        """Starts it in a terminal. Go on with `converse`, after any questions that it asks."""
        self.model.results = []
        argv = self.argv(arguments or self.interactive, jail, flags)
        with Terminal(self.world, self.env) as terminal:
            terminal.resize(40, 120)
            terminal.enter(shlex.join(map(str, argv)))
            yield terminal

    def converse(self, terminal: Terminal) -> int:
        """Types the prompt, waits for the answer and quits. Returns the exit status."""
        terminal.expect_on_screen(self.ready)
        terminal.submit(PROMPT)
        terminal.expect_on_screen(ANSWER)
        terminal.submit(self.quit_command)
        return terminal.status()


class Claude(Agent):
    command = "claude"
    settings_file = ".claude/settings.json"
    interactive = ("--dangerously-skip-permissions",)
    headless = ("-p", PROMPT, *interactive)
    ready = "bypass permissions on"
    quit_command = "/exit"

    def default_settings(self) -> Json:
        return {"skipDangerousModePermissionPrompt": True}

    def default_env(self) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": API_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        }

    def default_files(self) -> Json:
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [API_KEY], "rejected": []},
            "projects": {str(self.world.workspace): {"hasTrustDialogAccepted": True}},
        }
        return {".claude.json": state}


class Codex(Agent):
    command = "codex"
    settings_file = ".codex/config.toml"
    headless = ("exec", "--skip-git-repo-check", PROMPT)
    ready = "scripted"

    def default_settings(self) -> Json:
        provider = {"name": "Test", "base_url": f"{self.model.url}/v1", "env_key": "OPENAI_API_KEY"}
        return {
            "model": "scripted",
            "model_provider": "test",
            "model_providers": {"test": provider},
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access",
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            # Its daemon would outlive a bare run.
            "features": {"plugins": False, "daemon_auto_start": False, "daemon_updates": False},
            "tui": {"show_tooltips": False},
            "projects": {str(self.world.workspace): {"trust_level": "trusted"}},
        }

    def default_env(self) -> dict[str, str]:
        return {"OPENAI_API_KEY": API_KEY}


class Gemini(Agent):
    command = "gemini"
    settings_file = ".gemini/settings.json"
    interactive = ("--yolo",)
    headless = ("-p", PROMPT, *interactive)
    ready = "Type your message"

    def default_settings(self) -> Json:
        return {
            "model": {"name": "scripted"},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }

    def default_env(self) -> dict[str, str]:
        return {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": API_KEY}

    def default_files(self) -> Json:
        return {".gemini/trustedFolders.json": {str(self.world.workspace): "TRUST_FOLDER"}}


class OpenCode(Agent):
    command = "opencode"
    settings_file = ".config/opencode/opencode.json"
    headless = ("run", PROMPT)
    ready = "Ask anything"
    quit_command = "/exit"

    def default_settings(self) -> Json:
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": API_KEY},
            "models": {"scripted": {}},
        }
        return {"model": "test/scripted", "provider": {"test": provider}, "autoupdate": False}

    def default_env(self) -> dict[str, str]:
        return {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "npm_config_offline": "true",  # it installs its plugins' library at each start
        }


KINDS: dict[str, type[Agent]] = {kind.command: kind for kind in [Claude, Codex, Gemini, OpenCode]}


class Agents:
    def __init__(self, world: World, model: ScriptedModel) -> None:
        self.world = world
        self.model = model

    def set_up(
        self,
        command: str,
        settings: Mapping[str, Any] | None = None,
        env: Mapping[str, str | None] | None = None,
        files: Mapping[str, Any] | None = None,
    ) -> Agent:
        """Writes the agent's files. SETTINGS, ENV and FILES are `merged` into its defaults."""
        agent = KINDS[command](self.world, self.model)
        network = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]:
            network[name] = self.model.url
        agent.env = merged({**network, "SHELL": "/bin/bash", **agent.default_env()}, env or {})

        contents = merged(agent.default_files(), files or {})
        contents[agent.settings_file] = merged(agent.default_settings(), settings or {})
        for name, content in contents.items():
            text = toml(content) if name.endswith(".toml") else json.dumps(content)
            self.world.write({name: text}, self.world.home)
        return agent


@contextmanager
def open_to_all(folder: Path) -> Iterator[Path]:
    """FOLDER at a path that an ordinary user can reach, as root's checkout may not be."""
    if os.geteuid() != 0:
        yield folder
        return
    with ExitStack() as finally_:
        parent = Path(tempfile.mkdtemp(prefix="wardfs-packages-"))
        finally_.callback(parent.rmdir)
        parent.chmod(0o755)
        place = parent / folder.name
        place.mkdir()
        finally_.callback(place.rmdir)
        subprocess.run(["mount", "--bind", "--read-only", folder, place], check=True)
        finally_.callback(subprocess.check_call, ["umount", "--lazy", place])
        yield place


@contextmanager
def _loopback_only() -> Iterator[None]:
    """Puts this thread, and what it starts, in a new network namespace. Only root can."""
    if os.geteuid() != 0:
        yield
        return
    with open("/proc/thread-self/ns/net") as original:
        libc.unshare(libc.CLONE_NEWNET)
        try:
            libc.bring_up_loopback()
            yield
        finally:
            libc.setns(original.fileno(), libc.CLONE_NEWNET)


@pytest.fixture
def agents_path(private_namespace: None) -> Iterator[str]:
    """What to put in front of PATH for the agents, pnpm and a Node that can run them."""
    assert PACKAGES.is_dir(), f"{PACKAGES} is missing: scripts/test installs it"
    node = Path(find_node(20))
    with ExitStack() as stack:
        folders = [stack.enter_context(open_to_all(PACKAGES.resolve())) / ".bin"]
        if node.is_absolute():
            folders.append(stack.enter_context(open_to_all(node.resolve().parents[1])) / "bin")
        yield ":".join(map(str, folders))


@pytest.fixture
def model() -> Iterator[ScriptedModel]:
    with _loopback_only(), ScriptedModel() as made:
        yield made


@pytest.fixture
def agents(agents_path: str, model: ScriptedModel, user_world: World) -> Agents:
    """Sets agents up in `user_world`, and puts them on its PATH."""
    user_world.env["PATH"] = f"{agents_path}:{user_world.env['PATH']}"
    return Agents(user_world, model)
