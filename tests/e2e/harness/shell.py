"""
Finds the commands of a `bash -e` script whose failure would go unnoticed.

Such a script stops neither for `! command` nor for a command left of `&&`, unless that is the last
thing it does. To make either count, write `|| exit` after it; to let it fail, `|| true`.
"""

import re
from collections.abc import Sequence

# What the shell does not read as commands: here-documents, quotes, comments and tests.
OPAQUE = re.compile(
    r"""(?<!<)<<-?\s*['"]?(\w+)['"]?.*?\n\s*\1$
    | \\. | '[^']*' | "(?:\\.|[^"\\])*" | (?<!\S)\#[^\n]* | \[\[\s.*?\s\]\] | \(\(.*?\)\)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
SUBSHELL = re.compile(r"\(([^()]*)\)")
OPENERS = re.compile(r"(?:(?:then|do|else|\{|\w*_ ?\{)\s+)*")


def script_that_stops(argv: Sequence[object]) -> str | None:
    """The script in a command line that holds `sh -e -c SCRIPT`, in any spelling."""
    words = list(map(str, argv))
    for start, word in enumerate(words):
        if word in ("sh", "bash"):
            options = ""
            for at in range(start + 1, len(words) - 1):
                if not re.fullmatch(r"-[a-z]+|pipefail", words[at]):
                    break
                options += words[at] if words[at].startswith("-") else ""
                if "c" in options:
                    return words[at + 1] if "e" in options else None
    return None


def unheeded(script: str) -> list[str]:
    """The lists of commands in SCRIPT that can fail without stopping it, with quotes as `_`."""
    text = OPAQUE.sub(lambda match: "" if match[0][0] == "#" else "_", script)
    found = []
    while subshell := SUBSHELL.search(text):
        found += _unheeded_lists(subshell[1])
        text = f"{text[:subshell.start()]}_{text[subshell.end():]}"
    return found + _unheeded_lists(text)


def _unheeded_lists(text: str) -> list[str]:
    joined = re.sub(r"(&&|\|)\s*\n", r"\1 ", text)
    lists = [each.strip() for each in re.split(r"[;\n]", joined) if each.strip()]
    found = []
    for each in lists[:-1]:
        commands = OPENERS.sub("", each, count=1)
        is_condition = re.match(r"(if|elif|while|until)\s", commands)
        last_resort = commands.rpartition("||")[2].strip()
        if not is_condition and (last_resort.startswith("! ") or "&&" in last_resort):
            found.append(commands)
    return found
