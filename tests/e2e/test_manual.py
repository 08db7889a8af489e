"""The manual's generated pages, and the scripts that write and check the manual."""

import re
import subprocess

from harness.commands import helps, options_in
from harness.world import REPOSITORY


def script(name, *arguments, cwd=None):
    command = [REPOSITORY / "scripts" / name, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_the_generated_pages_are_current():
    result = script("docs", "--check")
    assert result.returncode == 0, result.stderr


def test_a_stale_page_is_named_and_left_alone(tmp_path):
    assert script("docs", tmp_path).returncode == 0
    (tmp_path / "settings.md").write_text("stale")

    result = script("docs", "--check", tmp_path)

    assert result.returncode == 1
    assert re.findall(r"\w+\.md", result.stderr) == ["settings.md"]
    assert (tmp_path / "settings.md").read_text() == "stale"


def test_every_command_is_listed_with_its_options(world):
    page = (REPOSITORY / "docs/commands.md").read_text()
    sections = dict(section.split("\n", 1) for section in page.split("\n## ")[1:])
    for name, text in helps(world).items():
        listed = re.findall(r"--[\w-]+", sections[name] + sections["Options of every command"])
        assert set(options_in(text)) <= set(listed), name


def test_only_broken_links_are_reported(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "a.c").write_text("/* See docs/a.md and docs/gone.md. */\n")
    (tmp_path / "docs/a.md").write_text(
        "# A `--flag`'s use\n## Twice\n## Twice\n"
        "[a](#a---flags-use) [b](a.md#twice-1) [c](../a.c) [d](https://example.org/x) `[e](code)`\n"
        "```\n# Comment\n[f](code)\n```\n"
        '[g](#comment) [`h`](../b.c)\n<img src="gone.png">\n'
    )

    result = script("check-links", "a.c", "docs/a.md", cwd=tmp_path)

    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "a.c:1: docs/gone.md: no such file",
        "docs/a.md:9: #comment: no such heading",
        "docs/a.md:9: ../b.c: no such file",
        "docs/a.md:10: gone.png: no such file",
    ]
